// Two thin doors to Boost.Context's jump_fcontext.
//
// jump_fcontext ends in a jump, not a return. Entered by a call, it would leave one entry too many on the processor's
// return predictor, and every return after a switch would miss. So it is entered by a jump here.
//
// With linked stacks the current chunk belongs to the thread, and changes here: no compiled code may run in between.

#ifdef LDB_LINKED_STACKS
#include "stacks/x86_64/shelves.inc"
#endif

        .text

// transfer ldb_switch(void* context, void* data)
        .globl  ldb_switch
        .hidden ldb_switch
        .type   ldb_switch, @function
        .p2align 4
ldb_switch:
        .cfi_startproc
#ifdef LDB_LINKED_STACKS
        push    CURRENT
        .cfi_adjust_cfa_offset 8
        push    LIMIT
        .cfi_adjust_cfa_offset 8
#endif
        lea     ldb_switch_resumes(%rip), %rax
        push    %rax
        .cfi_adjust_cfa_offset 8
        jmp     jump_fcontext@PLT
        .cfi_adjust_cfa_offset -8
        .globl  ldb_switch_resumes
        .hidden ldb_switch_resumes
ldb_switch_resumes:
#ifdef LDB_LINKED_STACKS
        pop     %rcx
        .cfi_adjust_cfa_offset -8
        mov     %rcx, LIMIT
        pop     %rcx
        .cfi_adjust_cfa_offset -8
        mov     %rcx, CURRENT
#endif
        ret
        .cfi_endproc
        .size   ldb_switch, . - ldb_switch

// The outermost frame of every thread, where debuggers, unwinders and frame-pointer walks stop. It gets a transfer
// whose data points to a context_entry, calls that, and leaves for the context that the call returns.
        .globl  ldb_thread_entry
        .hidden ldb_thread_entry
        .type   ldb_thread_entry, @function
        .p2align 4
ldb_thread_entry:
        .cfi_startproc
        .cfi_undefined rip
        xor     %ebp, %ebp
#ifdef LDB_LINKED_STACKS
        mov     FIELD(LDB_SHELVES_STARTING), %rax
        run_on  %rax
#endif
        sub     $8, %rsp
        call    *(%rsi)
        mov     %rax, %rdi
        mov     %rdx, %rsi
        jmp     jump_fcontext@PLT
        .cfi_endproc
        .size   ldb_thread_entry, . - ldb_thread_entry

        .section .note.GNU-stack, "", @progbits
