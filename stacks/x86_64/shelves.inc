// How assembly names the fields of linked/shelves.hpp.

#include "stacks/linked/layout.hpp"

#define LIMIT %fs:LDB_LIMIT_WORD
#define FIELD(offset) %fs:ldb_worker_shelves@tpoff + offset
#define CURRENT FIELD(LDB_SHELVES_CURRENT)

// `which` is a register that holds the class times the size of a shelf.
#define SHELF(offset, which) %fs:ldb_worker_shelves@tpoff + LDB_SHELVES_FIRST_SHELF + offset(which)

// Makes the chunk in the register `header` the current one, and leaves its limit there.
.macro run_on header
        mov     \header, CURRENT
        mov     LDB_CHUNK_LIMIT(\header), \header
        mov     \header, LIMIT
.endm

.macro function name
        .globl  \name
        .hidden \name
        .type   \name, @function
        .p2align 4
\name:
        .cfi_startproc
.endm

.macro end name
        .cfi_endproc
        .size   \name, . - \name
.endm
