// Runs one call on another chunk.
//
// A function's check, or a call to foreign code, jumps to a stub that the post-link step wrote. The stub leaves a
// request under the stack pointer, and comes here with the code to run in r11. So this is entered as if the caller had
// called it, and takes the callee's place:
//
//     old chunk                                  new chunk
//     caller's frame                             header
//     arguments on the stack  ---- copied ---->  arguments
//     return address                             return address, into __morestack
//     rbp, request, saved registers              callee's frame
//
// 1. Only r11 and the flags change, on the way in and on the way out. So every calling convention works.
// 2. The frame here and its return address fit in LDB_SLACK_BYTES.
// 3. If the stack pointer is not in the current chunk, the call runs where it is. That covers signal handlers, the
//    scratch stack, and coroutines with stacks of their own. None of them may touch the shelves, which the code that
//    they interrupted may be using.
// 4. The callee may park, and return on another worker. Nothing thread-local is kept across it.
// 5. gdb follows a stack to lower addresses only out of a function with this name. So the entries have no symbols.

#include "stacks/x86_64/shelves.inc"

#define REQUEST_SHELF (LDB_REQUEST_SHELF + 8)(%rbp)
#define REQUEST_ARGUMENT_BYTES (LDB_REQUEST_ARGUMENT_BYTES + 8)(%rbp)
#define SAVED_RAX -16(%rbp)
#define SAVED_RCX -24(%rbp)
#define SAVED_RDX -32(%rbp)
#define FRAME_BYTES 32

// Goes on only if the code in r11 lacks the room that foreign code is promised.
.macro unless_foreign_fits
        mov     %rax, -24(%rsp)
        lea     LDB_SLACK_BYTES(%rsp), %rax
        sub     LIMIT, %rax
        cmp     FIELD(LDB_SHELVES_FOREIGN_ROOM), %rax
        mov     -24(%rsp), %rax
        jae     .Lrun_in_place
        movl    $(LDB_FOREIGN_CLASS << LDB_SHELF_BYTES_LOG2), LDB_REQUEST_SHELF(%rsp)
.endm

// Leaves the current chunk in rcx, and how much of it is used in rdx.
.macro open_frame
        push    %rbp
        .cfi_def_cfa_offset 16
        .cfi_offset %rbp, -16
        mov     %rsp, %rbp
        .cfi_def_cfa_register %rbp
        mov     %rax, SAVED_RAX
        mov     %rcx, SAVED_RCX
        mov     %rdx, SAVED_RDX
        mov     CURRENT, %rcx
        mov     %rcx, %rdx
        sub     %rbp, %rdx
        jb      .Lnot_on_a_chunk
        lea     LDB_SLACK_BYTES(%rbp), %rax
        cmp     LDB_CHUNK_LIMIT(%rcx), %rax     // not LIMIT: a signal may have come in the middle of run_on
        jb      .Lnot_on_a_chunk
.endm

// Takes a chunk from the shelf in rax, and leaves the stack pointer at its header. Handlers run on the signal stack, so
// it may be null for a moment.
.macro link_chunk
        add     LDB_CHUNK_DEPTH(%rcx), %rdx
        cmp     FIELD(LDB_SHELVES_MOST_BYTES), %rdx
        ja      .Ltoo_deep
1:      mov     SHELF(LDB_SHELF_TOP, %rax), %rsp
        test    %rsp, %rsp
        jz      9f
        mov     %rdx, LDB_CHUNK_DEPTH(%rsp)
        mov     LDB_CHUNK_LINK(%rsp), %rdx
        mov     %rdx, SHELF(LDB_SHELF_TOP, %rax)
        incq    SHELF(LDB_SHELF_TAKEN, %rax)
        mov     %rcx, LDB_CHUNK_LINK(%rsp)
        mov     %rsp, %rdx
        run_on  %rdx
.endm

// The rare branch of the link_chunk before it.
.macro restock
9:      mov     FIELD(LDB_SHELVES_SCRATCH), %rsp
        call    ldb_restock_keeping_registers
        jmp     1b
.endm

.macro restore_registers
        mov     SAVED_RAX, %rax
        mov     SAVED_RCX, %rcx
        mov     SAVED_RDX, %rdx
.endm

.macro close_frame
        leave
        .cfi_def_cfa %rsp, 8
        .cfi_restore %rbp
.endm

.macro as_in_frame
        .cfi_def_cfa %rbp, 16
        .cfi_offset %rbp, -16
.endm

        .text
        .globl  ldb_link_code_start, ldb_link_code_end
        .hidden ldb_link_code_start, ldb_link_code_end
        .p2align 6
ldb_link_code_start:
        int3
        .p2align 6
        .type   __morestack, @function
__morestack:
        .cfi_startproc
        .cfi_personality 0x1b, ldb_link_personality

// Without arguments on the stack, which is nearly every call.
.Lcall_foreign:
        unless_foreign_fits
.Llink:
        open_frame
        mov     REQUEST_SHELF, %eax
        link_chunk
        restore_registers
        call    *%r11

        mov     LDB_CHUNK_LINK(%rsp), %r11
        run_on  %r11
        mov     %rax, SAVED_RAX
        mov     REQUEST_SHELF, %eax
        mov     SHELF(LDB_SHELF_TOP, %rax), %r11
        mov     %r11, LDB_CHUNK_LINK(%rsp)
        mov     %rsp, SHELF(LDB_SHELF_TOP, %rax)
        incq    SHELF(LDB_SHELF_GIVEN, %rax)
        mov     SAVED_RAX, %rax
        close_frame
        ret

        as_in_frame
        restock
.Ltoo_deep:
        mov     FIELD(LDB_SHELVES_SCRATCH), %rsp
        call    ldb_abort_too_deep
.Lnot_on_a_chunk:
        restore_registers
        close_frame
.Lrun_in_place:
        jmp     *%r11

// With arguments, whose size is an upper bound. A function that calls alloca always comes this way, because its frame
// here returns whatever chunks that linked. If it has room already, it asks for the first class, which means no chunk.
        .p2align 4
.Lcall_foreign_with_large_arguments:           // the stub asks for twice their size, and this for twice the room
        mov     %rax, -24(%rsp)
        mov     FIELD(LDB_SHELVES_ROOMY_SHELF), %eax
        cmp     LDB_REQUEST_SHELF(%rsp), %eax
        cmovb   LDB_REQUEST_SHELF(%rsp), %eax
        mov     %eax, LDB_REQUEST_SHELF(%rsp)
        mov     -24(%rsp), %rax
        jmp     .Llink_with_arguments
.Lcall_foreign_with_arguments:
        unless_foreign_fits
.Llink_with_arguments:
        open_frame
        lea     -16(%rdx), %rax                 // all that there is above the return address
        cmp     $0x7fffffff, %rax
        jae     2f
        cmp     REQUEST_ARGUMENT_BYTES, %eax
        jae     2f
        mov     %eax, REQUEST_ARGUMENT_BYTES
2:      lea     -FRAME_BYTES(%rbp), %rsp
        mov     REQUEST_SHELF, %eax
        test    %eax, %eax
        jz      3f
        link_chunk

        // An argument is aligned to no more than its size. The copy keeps that, up to a page.
3:      mov     REQUEST_ARGUMENT_BYTES, %ecx
        lea     16(%rcx), %eax
        bsr     %eax, %eax
        xor     %edx, %edx
        bts     %eax, %edx
        dec     %edx
        and     $4095, %edx
        mov     %rsp, %rax
        sub     %rcx, %rax
        sub     %rbp, %rax
        sub     $16, %rax
        and     %rdx, %rax
        add     %rcx, %rax
        sub     %rax, %rsp
        jmp     5f
4:      mov     16(%rbp, %rcx), %rax
        mov     %rax, (%rsp, %rcx)
5:      sub     $8, %rcx
        jae     4b
        restore_registers
        call    *%r11

        lea     -FRAME_BYTES(%rbp), %rsp
        mov     %rax, SAVED_RAX
        mov     %rcx, SAVED_RCX
        mov     %rdi, SAVED_RDX
        mov     %rbp, %rdi
        call    ldb_unlink_after
        mov     SAVED_RAX, %rax
        mov     SAVED_RCX, %rcx
        mov     SAVED_RDX, %rdi
        close_frame
        ret

        as_in_frame
        restock
        .cfi_endproc
        .size   __morestack, . - __morestack
ldb_link_code_end:
        int3

// Fills the shelf in rax. Vector registers hold arguments, and the C library may clear their upper halves.
#define VECTOR_COMPONENTS 0xe6                  // SSE, AVX and AVX-512
#define XSAVE_BYTES 2688
#define XSAVE_HEADER 512

function ldb_restock_keeping_registers
        push    %rbp
        .cfi_def_cfa_offset 16
        .cfi_offset %rbp, -16
        mov     %rsp, %rbp
        .cfi_def_cfa_register %rbp
        .irp    register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
        push    %\register
        .endr
        mov     %eax, %edi
        shr     $LDB_SHELF_BYTES_LOG2, %edi
        sub     $XSAVE_BYTES, %rsp
        and     $-64, %rsp
        cmpb    $0, FIELD(LDB_SHELVES_HAS_XSAVE)
        je      1f

        .irp    offset, 0, 8, 16, 24, 32, 40, 48, 56
        movq    $0, XSAVE_HEADER + \offset(%rsp)
        .endr
        mov     $VECTOR_COMPONENTS, %eax
        xor     %edx, %edx
        xsave   (%rsp)
        call    ldb_restock
        mov     $VECTOR_COMPONENTS, %eax
        xor     %edx, %edx
        xrstor  (%rsp)
        jmp     2f

1:      fxsave  (%rsp)
        call    ldb_restock
        fxrstor (%rsp)

2:      lea     -9 * 8(%rbp), %rsp
        .irp    register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
        pop     %\register
        .endr
        close_frame
        ret
end ldb_restock_keeping_registers

// The post-link step fills this. A stub moves no stack pointer, so one rule unwinds them all.
        .section .text.unlikely.ldb_stubs, "ax", @progbits
function ldb_stubs
        .fill   LDB_STUB_AREA_BYTES, 1, 0xcc
end ldb_stubs

// struct link_stamp
        .section .rodata
        .globl  ldb_stamp
        .hidden ldb_stamp
        .type   ldb_stamp, @object
        .p2align 3
ldb_stamp:
        .long   LDB_LAYOUT_VERSION, 0, 0, 0
        .long   ldb_worker_shelves@tpoff + LDB_SHELVES_FOREIGN_ROOM
        .long   ldb_stubs - ldb_stamp
        .long   .Llink - ldb_stamp, .Llink_with_arguments - ldb_stamp
        .long   .Lcall_foreign - ldb_stamp, .Lcall_foreign_with_arguments - ldb_stamp
        .long   .Lcall_foreign_with_large_arguments - ldb_stamp
        .long   ldb_switch_away - ldb_stamp, ldb_vfork - ldb_stamp
        .size   ldb_stamp, . - ldb_stamp

        .section .note.GNU-stack, "", @progbits
