// What a frame calls as it returns, if it has outlived its generation. rdi holds that generation, and rsi the frame's
// address. It changes only those two and the flags, and takes 56 bytes of stack at most, which every chunk has spare.

#include "profiler/recorder/frame_layout.hpp"

#define SYSTEM_CALL_CLOCK_GETTIME 228
#define CLOCK_MONOTONIC 1

.macro save register
        push    \register
        .cfi_adjust_cfa_offset 8
.endm

.macro restore register
        pop     \register
        .cfi_adjust_cfa_offset -8
.endm

        .text
        .globl  ldb_log_call
        .hidden ldb_log_call
        .type   ldb_log_call, @function
        .p2align 4
ldb_log_call:
        .cfi_startproc
        save    %rax
        save    %rcx
        save    %rdx
        mov     ldb_frames@gottpoff(%rip), %rdx
        mov     %fs:LDB_WORDS_CALL_LOG(%rdx), %rcx
        test    %rdi, %rdi                      // it was born before the recording
        jz      .Lreturn
        test    %rcx, %rcx
        jz      .Lreturn
        cmpb    $0, LDB_LOG_IS_BUSY(%rcx)       // a signal interrupted this very code
        jne     .Ldrop
        movb    $1, LDB_LOG_IS_BUSY(%rcx)

1:      mov     8(%rsi), %rax
        sub     LDB_LOG_LINK_CODE_START(%rcx), %rax
        cmp     LDB_LOG_LINK_CODE_BYTES(%rcx), %rax
        jae     2f
        mov     (%rsi), %rsi
        jmp     1b

2:      mov     LDB_LOG_WRITTEN(%rcx), %rax
        sub     LDB_LOG_READ(%rcx), %rax
        cmp     LDB_LOG_MASK(%rcx), %rax
        ja      .Lfull
        cmpq    $0, LDB_LOG_ENTRIES(%rcx)
        je      .Lfull
        mov     LDB_LOG_WRITTEN(%rcx), %rax
        and     LDB_LOG_MASK(%rcx), %rax
        imul    $LDB_ENTRY_BYTES, %rax
        add     LDB_LOG_ENTRIES(%rcx), %rax
        mov     %rdi, LDB_ENTRY_GENERATION(%rax)
        mov     %rax, %rdi
        mov     8(%rsi), %rax
        mov     %rax, LDB_ENTRY_CALLER(%rdi)
        mov     24(%rsp), %rax
        mov     %rax, LDB_ENTRY_FUNCTION(%rdi)
        mov     %fs:LDB_WORDS_THREAD(%rdx), %rax
        mov     %rax, LDB_ENTRY_THREAD(%rdi)

        cmpb    $0, LDB_LOG_COUNTS_CYCLES(%rcx)
        je      .Lask_the_kernel
        rdtsc
        shl     $32, %rdx
        or      %rax, %rdx
.Lhas_time:
        mov     %rdx, LDB_ENTRY_END(%rdi)
        incq    LDB_LOG_WRITTEN(%rcx)

        // A new generation, so that the next call is told from this one. No interrupt can split the exchange.
        or      $1, %rdx
        mov     ldb_frames@gottpoff(%rip), %rsi
        mov     %fs:LDB_WORDS_GENERATION(%rsi), %rax
        cmp     %rdx, %rax
        jae     .Lfinish
        cmpxchg %rdx, %fs:LDB_WORDS_GENERATION(%rsi)
.Lfinish:
        movb    $0, LDB_LOG_IS_BUSY(%rcx)
.Lreturn:
        .cfi_remember_state
        restore %rdx
        restore %rcx
        restore %rax
        ret
        .cfi_restore_state

.Lfull:
        movb    $0, LDB_LOG_IS_BUSY(%rcx)
.Ldrop:
        incq    LDB_LOG_LOST(%rcx)
        jmp     .Lreturn

// The vDSO would need more stack. The timespec goes where the entry's time will, and over the field after it.
.Lask_the_kernel:
        save    %rcx
        save    %r11
        lea     LDB_ENTRY_END(%rdi), %rsi
        mov     8(%rsi), %rdx
        mov     $CLOCK_MONOTONIC, %edi
        mov     $SYSTEM_CALL_CLOCK_GETTIME, %eax
        syscall
        imul    $1000000000, (%rsi), %rax
        add     8(%rsi), %rax
        mov     %rdx, 8(%rsi)
        mov     %rax, %rdx
        lea     -LDB_ENTRY_END(%rsi), %rdi
        restore %r11
        restore %rcx
        jmp     .Lhas_time
        .cfi_endproc
        .size   ldb_log_call, . - ldb_log_call

        .section .note.GNU-stack, "", @progbits
