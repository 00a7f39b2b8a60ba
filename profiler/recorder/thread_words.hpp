// What compiled frames and zones find in thread-local storage. It is all zero on a kernel thread that is not observed.
//
// A generation is a tick of time. A frame keeps the one that it was born in, and at its return compares that with the
// horizon. Only a frame from before the horizon logs itself, so a fast call writes no memory that another CPU reads.
//
// 1. The generation never goes back. Otherwise a frame born after a stale write would seem as old as that write.
// 2. The horizon is the scanner's previous tick, not a fixed time ago. So a short call that merely spans the end of a
//    gap between ticks logs nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <ldb/detail/atomic.hpp>

#include "base/x86_64/cpu.hpp"
#include "profiler/format/event.hpp"
#include "profiler/recorder/frame_layout.hpp"

namespace ldb::detail {

class call_log;
struct zone_block;

// The lowest bit of a generation, which is otherwise a time in ticks.
inline constexpr std::uint64_t made_by_worker = 1;

// In place of the thread, just after a recording has begun in the middle of a turn.
inline constexpr trace::thread_id unknown_turn = ~trace::thread_id{0};

struct alignas(LDB_WORDS_ALIGNMENT) thread_words {
  // The scanner writes the first two, and reads the others.
  atomic<std::uint64_t> generation{0};
  atomic<std::uint64_t> horizon{0};
  atomic<std::uint64_t> turn{0};  // a sequence lock over the next three, and over whose frames `head` leads to
  atomic<trace::thread_id> thread{trace::no_thread};
  atomic<std::uint64_t> turn_began{0};
  atomic<std::uintptr_t> stack_top{0};

  alignas(cache_line_bytes) void (*log_call)() = nullptr;
  atomic<std::uintptr_t> head{0};  // the innermost frame's record
  call_log* calls = nullptr;

  zone_block* own_zones = nullptr;
  atomic<zone_block*> open_zones{nullptr};  // the same, while it says that this thread is running
};

static_assert(sizeof(thread_words) == LDB_WORDS_BYTES && offsetof(thread_words, generation) == LDB_WORDS_GENERATION &&
              offsetof(thread_words, horizon) == LDB_WORDS_HORIZON &&
              offsetof(thread_words, thread) == LDB_WORDS_THREAD &&
              offsetof(thread_words, log_call) == LDB_WORDS_LOG_CALL &&
              offsetof(thread_words, head) == LDB_WORDS_HEAD && offsetof(thread_words, calls) == LDB_WORDS_CALL_LOG);

// Each object with frames has a weak definition of both, so that it links without ldb.
extern "C" {
extern constinit thread_local thread_words ldb_frames;
extern atomic<std::uint8_t> ldb_frame_levels;  // each such module sets its bit as it is loaded
}

// Of the calling kernel thread, as of now.
inline thread_words& own_words() noexcept {
  thread_words* words = nullptr;
  LDB_ADDRESS_OF_THREAD_LOCAL(ldb_frames, words);
  return *words;
}

}  // namespace ldb::detail
