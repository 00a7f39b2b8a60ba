// LDB's own method: the scanner reads the frames of a running thread, and so sees calls that have not returned.
//
// At the level `scan` each frame links a record under its worker's head. The thread pushes and pops them while this
// reads, without a lock. So:
//
// 1. A reading counts only if no switch came during it. Otherwise the frames might be another thread's.
// 2. Memory is read through the kernel. A record that was popped may hold any pointer.
// 3. A frame is believed only once two readings in a row have found it, the same in every word.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "profiler/recorder/thread_words.hpp"

namespace ldb::detail {

struct open_frame {
  trace::thread_id thread;
  std::uint64_t generation;
  std::uintptr_t function;  // an address in it
};

class frame_reader {
 public:
  explicit frame_reader(const thread_words& words) noexcept : words_{words} {}

  // Gives the frames that are worth telling of: first when they are `least_age` old, and then as their age grows.
  std::span<const open_frame> read(std::uint64_t now, std::uint64_t least_age, std::uint64_t longest_silence);

  // Switches do not keep the threads' chains apart while nothing is recorded. So an older frame may be any thread's.
  void ignore_until(std::uint64_t time) noexcept { oldest_generation_ = time; }

 private:
  struct record {
    std::uintptr_t previous;
    std::uint64_t generation;
    std::uintptr_t function;

    friend bool operator==(const record&, const record&) = default;
  };

  struct seen_frame {
    std::uintptr_t address;
    record contents;
    std::uint64_t next_telling = 0;
  };

  bool read_chain(std::uintptr_t head, std::uint64_t now);
  const record* record_at(std::uintptr_t address);

  const thread_words& words_;
  std::uint64_t oldest_generation_ = 0;
  std::uint64_t turn_ = 0;
  std::uintptr_t head_ = 0;
  std::uint64_t next_reading_ = 0;   // even if the head has not changed
  std::vector<seen_frame> earlier_;  // outermost first
  std::vector<seen_frame> present_;
  std::vector<open_frame> told_;

  std::uintptr_t window_start_ = 0;
  std::size_t window_bytes_ = 0;
  alignas(record) std::array<std::byte, 1024> window_{};
};

}  // namespace ldb::detail
