// Slow calls on their way from one kernel thread to the drain. x86_64/log_call.S is the producer. A full log drops and
// counts. It is apart from the event ring so that a flood of calls costs the timeline nothing, and so that a signal
// handler's frames can log while the code that it interrupted writes an event.
#pragma once

#include <cstddef>
#include <cstdint>
#include <ldb/detail/atomic.hpp>

#include "base/clock.hpp"
#include "base/mapping.hpp"
#include "profiler/format/event.hpp"

namespace ldb::detail {

struct logged_call {
  std::uint64_t generation;
  std::uint64_t end;
  std::uintptr_t function;  // an address in it
  std::uintptr_t caller;
  trace::thread_id thread;
};

// Code whose return addresses are no callers, but links between chunks of stack.
struct code_range {
  std::uintptr_t start = 0;
  std::size_t bytes = 0;
};

extern "C" [[gnu::visibility("hidden")]] void ldb_log_call();

class call_log {
 public:
  // Without memory it drops everything.
  call_log(std::size_t bytes, const tick_clock& clock, code_range links) noexcept;

  std::uint64_t lost() const noexcept { return lost_.load(relaxed); }

  double fill() const noexcept {
    const std::uint64_t read = read_.load(acquire);
    return static_cast<double>(written_.load(relaxed) - read) / static_cast<double>(mask_ + 1);
  }

  // A handler that jumped out of the producer has left it marked as busy.
  void on_switch() noexcept { is_busy_ = false; }

  // Shows `visit` the calls that ended by `cut`. Gives how full the log was.
  template <typename Visit>
  double take_until(std::uint64_t cut, Visit visit) {
    const std::uint64_t written = written_.load(acquire);
    std::uint64_t next = read_.load(relaxed);
    const double found = fill();
    for (; next < written && entries_[next & mask_].end <= cut; ++next) visit(entries_[next & mask_]);
    read_.store(next, release);
    return found;
  }

 private:
  alignas(cache_line_bytes) atomic<std::uint64_t> written_{0};  // the producer's line
  atomic<std::uint64_t> lost_{0};
  std::uint64_t mask_;
  logged_call* entries_ = nullptr;
  code_range links_;
  bool is_busy_ = false;
  bool counts_cycles_;

  alignas(cache_line_bytes) atomic<std::uint64_t> read_{0};
  mapping memory_;
};

}  // namespace ldb::detail
