// Every way but a call and its return in which the stack pointer goes from chunk to chunk: alloca, exceptions, longjmp
// and vfork. It is assembly because compiled code might link a chunk for itself while it unlinks the others.

#include "stacks/x86_64/shelves.inc"

// Jumps unless `address` is in the chunk at `header`. Changes rcx.
.macro unless_in header, address, elsewhere
        cmp     \header, \address
        ja      \elsewhere
        lea     LDB_SLACK_BYTES(\address), %rcx
        cmp     LDB_CHUNK_LIMIT(\header), %rcx
        jb      \elsewhere
.endm

        .text

// worker_shelves* ldb_shelves()
function ldb_shelves
        mov     %fs:0, %rax
        lea     ldb_worker_shelves@tpoff(%rax), %rax
        ret
end ldb_shelves

// bool ldb_rewind(void* address)
//
// As ldb_unlink_after, for code that is about to move its stack pointer to `address`. A move up within one chunk
// unlinks nothing: if that is not the current one, this is a coroutine whose stack is a local array, and the chunks
// after it hold the frames of whoever resumed it.
function ldb_rewind
        cmp     %rsp, %rdi
        jb      ldb_unlink_after
        mov     CURRENT, %rax
1:      test    %rax, %rax
        jz      ldb_unlink_after
        unless_in %rax, %rsp, 2f
        cmp     %rax, %rdi
        ja      ldb_unlink_after
        mov     $1, %eax
        ret
2:      mov     LDB_CHUNK_LINK(%rax), %rax
        jmp     1b
end ldb_rewind

// bool ldb_unlink_after(void* address)
//
// Unlinks the chunks after the one that holds `address`. False, with nothing done, if none holds it. It uses no stack,
// and changes only rax, rcx and r11. The caller may be on one of those chunks: they go on this worker's own shelves,
// and stay as they are until the thread links another or parks.
function ldb_unlink_after
        mov     CURRENT, %rax
1:      test    %rax, %rax
        jz      5f
        unless_in %rax, %rdi, 4f

2:      mov     CURRENT, %r11
        unless_in %r11, %rdi, 3f
        run_on  %r11                            // a handler may be jumping out of the middle of another run_on
        mov     $1, %eax
        ret

3:      mov     LDB_CHUNK_LINK(%r11), %rax
        run_on  %rax
        mov     LDB_CHUNK_LIMIT(%r11), %eax
        and     $LDB_CLASS_MASK, %eax
        shl     $LDB_SHELF_BYTES_LOG2, %eax
        mov     SHELF(LDB_SHELF_TOP, %rax), %rcx
        mov     %rcx, LDB_CHUNK_LINK(%r11)
        mov     %r11, SHELF(LDB_SHELF_TOP, %rax)
        incq    SHELF(LDB_SHELF_GIVEN, %rax)
        jmp     2b

4:      mov     LDB_CHUNK_LINK(%rax), %rax
        jmp     1b
5:      ret
end ldb_unlink_after

// void* ldb_make_room(void* stack_pointer, size_t bytes)
//
// Gives the stack pointer from which an alloca of `bytes` fits: the same one, or one in a chunk that it has linked.
function ldb_make_room
        mov     %rdi, %rax
        mov     CURRENT, %rdx
        unless_in %rdx, %rdi, 1f
        mov     ldb_stamp + LDB_STAMP_ALLOCA_RESERVE(%rip), %ecx
        add     LIMIT, %rcx
        mov     %rdi, %rdx
        sub     %rcx, %rdx
        jb      2f
        cmp     %rsi, %rdx
        jb      2f
1:      ret
2:      lea     ldb_link_for_alloca(%rip), %rdx
        jmp     ldb_call_unlinked
end ldb_make_room

// void ldb_set_current(chunk* linked)
function ldb_set_current
        run_on  %rdi
        ret
end ldb_set_current

// void* ldb_call_unlinked(void* first, size_t second, void* (*function)(void*, size_t))
//
// Calls the function on a stack where it links nothing, so that it may hold the pool's lock.
function ldb_call_unlinked
        push    %rbp
        .cfi_def_cfa_offset 16
        .cfi_offset %rbp, -16
        mov     %rsp, %rbp
        .cfi_def_cfa_register %rbp
        mov     CURRENT, %rax
        unless_in %rax, %rbp, 1f
        mov     FIELD(LDB_SHELVES_SCRATCH), %rsp
1:      and     $-16, %rsp
        call    *%rdx
        leave
        .cfi_def_cfa %rsp, 8
        .cfi_restore %rbp
        ret
end ldb_call_unlinked

// The personality of __morestack's frames. It unlinks as the unwinder passes, and needs no landing pad.
//
// If the search found only a noexcept frame, the unwinder will call the terminate handler, and that may park on the
// unwinder's own chunk. So then no chunk goes back on a shelf.
#define CLEANUP_PHASE 2
#define CONTINUE_UNWIND 8
#define DWARF_RBP 6
#define CLASS_OF_GNU_CXX 0x474e5543432b2b       // "GNUCC++", above the lowest byte
#define LANDING_PAD_FOUND (-16)                 // __cxa_exception::catchTemp, from the unwinder's header

function ldb_link_personality
        test    $CLEANUP_PHASE, %esi
        jz      4f
        shr     $8, %rdx
        mov     $CLASS_OF_GNU_CXX, %rax
        sub     %rdx, %rax
        jnz     1f
        mov     LANDING_PAD_FOUND(%rcx), %rax
1:      push    %rax                            // zero if it will terminate
        .cfi_adjust_cfa_offset 8
        mov     %r8, %rdi
        mov     $DWARF_RBP, %esi
        call    _Unwind_GetGR@PLT
        mov     %rax, %rdi
        pop     %rax
        .cfi_adjust_cfa_offset -8
        test    %rax, %rax
        jz      2f
        call    ldb_unlink_after
        jmp     4f

2:      mov     CURRENT, %rax
3:      test    %rax, %rax
        jz      4f
        mov     %rax, %rdx
        mov     LDB_CHUNK_LINK(%rdx), %rax
        unless_in %rdx, %rdi, 3b
        run_on  %rdx
4:      mov     $CONTINUE_UNWIND, %eax
        ret
end ldb_link_personality

// Calls swapcontext or its like, which is in r10, as foreign code. The context that it goes to has a stack of its own,
// even if that is an array in one of this thread's frames, and so must find no chunk to link to.
function ldb_switch_away
        push    CURRENT
        .cfi_adjust_cfa_offset 8
        movq    $0, CURRENT
        movq    $0, LIMIT
        call    *%r10
        pop     %rcx
        .cfi_adjust_cfa_offset -8
        test    %rcx, %rcx
        jz      1f
        run_on  %rcx
1:      ret
end ldb_switch_away

// The longjmp family, for the program and for every library that it loads. Each has the room of foreign code.
// __longjmp_chk would take a jump to a chunk at a lower address for one into a frame that has returned.
#define SAVED_STACK_POINTER 48
#define POINTER_GUARD %fs:0x30

.macro jump_like name, is_checked
        .weak   \name
        .type   \name, @function
        .p2align 4
\name:
        .cfi_startproc
        .irp    register, rbx, rdi, rsi
        push    %\register
        .cfi_adjust_cfa_offset 8
        .cfi_rel_offset %\register, 0
        .endr
        call    ldb_library_jumps
        mov     %rax, %rbx
        mov     8(%rsp), %rdi
        mov     SAVED_STACK_POINTER(%rdi), %rdi
        ror     $17, %rdi
        xor     POINTER_GUARD, %rdi
        call    ldb_rewind
        .if \is_checked
        test    %eax, %eax
        cmovz   %rdx, %rbx
        .endif
        mov     %rbx, %rax
        .irp    register, rsi, rdi, rbx
        pop     %\register
        .cfi_adjust_cfa_offset -8
        .cfi_restore %\register
        .endr
        jmp     *%rax
end \name
.endm

        jump_like longjmp, 0
        jump_like _longjmp, 0
        jump_like siglongjmp, 0
        jump_like __longjmp_chk, 1

// The child of vfork shares the shelves, and never returns from its exec. The parent unlinks what that linked. The
// return address waits in a register, because the child overwrites the stack.
#define SYSTEM_CALL_VFORK 58

function ldb_vfork
        pop     %rsi
        .cfi_adjust_cfa_offset -8
        .cfi_register %rip, %rsi
        mov     $SYSTEM_CALL_VFORK, %eax
        syscall
        push    %rsi
        .cfi_adjust_cfa_offset 8
        .cfi_offset %rip, -8
        mov     %eax, %edx
        mov     %rsp, %rdi
        call    ldb_unlink_after
        mov     %edx, %eax
        test    %eax, %eax
        js      1f
        ret
1:      push    %rax
        .cfi_adjust_cfa_offset 8
        call    __errno_location@PLT
        pop     %rdx
        .cfi_adjust_cfa_offset -8
        neg     %edx
        mov     %edx, (%rax)
        mov     $-1, %eax
        ret
end ldb_vfork

        .section .note.GNU-stack, "", @progbits
