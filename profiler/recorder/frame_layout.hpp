// The numbers on which the compilers' plugins, the assembly and the recorder agree. thread_words.hpp and call_log.hpp
// say what the fields mean, and assert these offsets. Compiled programs hold the first group, so those never change.
#pragma once

#define LDB_WORDS_BYTES 128
#define LDB_WORDS_ALIGNMENT 64
#define LDB_WORDS_GENERATION 0
#define LDB_WORDS_HORIZON 8
#define LDB_WORDS_LOG_CALL 64
#define LDB_WORDS_HEAD 72

// A frame's record, at the level `scan`.
#define LDB_RECORD_PREVIOUS 0
#define LDB_RECORD_GENERATION 8
#define LDB_RECORD_FUNCTION 16
#define LDB_RECORD_BYTES 24

// The bits of ldb_frame_levels.
#define LDB_HAS_STAMPS 1
#define LDB_HAS_RECORDS 2

#define LDB_WORDS_THREAD 24
#define LDB_WORDS_CALL_LOG 80

#define LDB_LOG_WRITTEN 0
#define LDB_LOG_LOST 8
#define LDB_LOG_MASK 16
#define LDB_LOG_ENTRIES 24
#define LDB_LOG_LINK_CODE_START 32
#define LDB_LOG_LINK_CODE_BYTES 40
#define LDB_LOG_IS_BUSY 48
#define LDB_LOG_COUNTS_CYCLES 49
#define LDB_LOG_READ 64

#define LDB_ENTRY_GENERATION 0
#define LDB_ENTRY_END 8
#define LDB_ENTRY_FUNCTION 16
#define LDB_ENTRY_CALLER 24
#define LDB_ENTRY_THREAD 32
#define LDB_ENTRY_BYTES 40
