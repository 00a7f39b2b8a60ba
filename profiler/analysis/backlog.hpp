// The queue that a stall leaves behind, at a worker or at a lock.
//
// Waiting in it is the stall's doing only if the queue would not have been there anyway. The evidence is that it goes
// away: soon, and before another stall of like size. A server that is simply saturated never gives that evidence, and
// its queueing is blamed on no one.
#pragma once

#include <cstdint>
#include <vector>

#include "profiler/analysis/history.hpp"

namespace ldb::analysis {

class backlog {
 public:
  // A queue under 80% load takes four times as long to drain as it took to build. Beyond that the load is at fault.
  static constexpr std::uint64_t max_drain_ratio = 4;

  // A stall of `length_ns` ended now. A much smaller one than the last is only part of that one's drain.
  void begin(stall* cause, std::uint64_t length_ns, std::uint64_t now) noexcept {
    if (in_time(now) && length_ns < length_ns_ / 2) return;
    cause_ = cause;
    length_ns_ = length_ns;
    since_ = now;
  }

  // The queue was gone at `time`.
  void drained(std::uint64_t time, std::vector<marked_span>& drains) {
    if (time < since_) return;
    if (in_time(time) && time > since_) drains.push_back({since_, time, cause_});
    cause_ = nullptr;
  }

  std::uint64_t since() const noexcept { return since_; }

  // From when on the queueing may yet turn out to be a stall's doing.
  std::uint64_t undecided_since(std::uint64_t now) const noexcept { return in_time(now) ? since_ : now; }

 private:
  bool in_time(std::uint64_t time) const noexcept {
    return cause_ != nullptr && time - since_ <= times(max_drain_ratio, length_ns_);
  }

  stall* cause_ = nullptr;
  std::uint64_t length_ns_ = 0;
  std::uint64_t since_ = 0;
};

}  // namespace ldb::analysis
