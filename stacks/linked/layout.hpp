// The numbers on which the assembly, the pools and the post-link step agree. chunk.hpp, shelves.hpp and stamp.hpp say
// what the fields mean, and assert these offsets.
#pragma once

// Raise it with any change here, to the sled or to the stubs.
#define LDB_LAYOUT_VERSION 1

// What a frame that ends at the limit leaves free under it: a return address, and a link's own frame.
#define LDB_SLACK_BYTES 64

#define LDB_CHUNK_LINK 0
#define LDB_CHUNK_LIMIT 8
#define LDB_CHUNK_DEPTH 16

#define LDB_CLASS_MASK 63
#define LDB_FIRST_CLASS 0
#define LDB_FOREIGN_CLASS 1

#define LDB_SHELVES_CURRENT 0
#define LDB_SHELVES_STARTING 8
#define LDB_SHELVES_MOST_BYTES 16
#define LDB_SHELVES_FOREIGN_ROOM 24
#define LDB_SHELVES_SCRATCH 32
#define LDB_SHELVES_ROOMY_SHELF 40
#define LDB_SHELVES_HAS_XSAVE 44
#define LDB_SHELVES_FIRST_SHELF 64

#define LDB_SHELF_BYTES_LOG2 5
#define LDB_SHELF_TOP 0
#define LDB_SHELF_TAKEN 8
#define LDB_SHELF_GIVEN 16

// The word of the thread control block that glibc keeps for split stacks. Zero means a native stack.
#define LDB_LIMIT_WORD 0x70

// Where a stub leaves its request, from the stack pointer at the callee's entry.
#define LDB_REQUEST_SHELF (-16)
#define LDB_REQUEST_ARGUMENT_BYTES (-12)

#define LDB_STAMP_ALLOCA_RESERVE 12
#define LDB_STUB_AREA_BYTES (512 * 1024)
