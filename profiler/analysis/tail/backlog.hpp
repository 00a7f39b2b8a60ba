// The queue that a stall leaves behind: at a worker, at a lock, or before a thread that serves others.
//
// Waiting in it is the stall's doing only if the queue would not have been there anyway. There are two tests:
// 1. The queue goes away in time. A saturated server's never does.
// 2. No one waits much longer than the stall lasted. A stall adds at most its own length to a wait, so a queue that
//    goes on growing is the load's doing.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "profiler/analysis/tail/history.hpp"

namespace ldb::analysis {

// The usual length of something follows a fall quickly, and a rise slowly. Zero is none yet.
constexpr void follow_usual(std::uint64_t& usual_ns, std::uint64_t seen_ns) noexcept {
  if (usual_ns == 0) usual_ns = seen_ns;
  usual_ns = seen_ns < usual_ns ? (usual_ns + seen_ns) / 2 : usual_ns + std::min(seen_ns - usual_ns, usual_ns + 8) / 8;
}

class backlog {
 public:
  static constexpr std::uint64_t max_drain_ratio = 16;  // to the stall's length, as under a load of 94%
  // A stall ended now. A much smaller one than the last is only part of that one's drain.
  [[gnu::noinline]] void begin(const stall& cause, std::uint64_t now) {
    const auto open = std::ranges::find_if(waiting_, [&](const marked_span& each) { return is_in_time(each, now); });
    waiting_.erase(waiting_.begin(), open);
    if (waiting_.empty()) longest_ns_ = 0;
    longest_ns_ = std::max(longest_ns_, cause.length_ns());
    if (!waiting_.empty()) {
      if (cause.length_ns() < waiting_.back().cause.length_ns() / 2 && is_in_time(waiting_.back(), now)) return;
      waiting_.back().end = now;
      if (waiting_.size() == most_stalls_in_a_row) waiting_.erase(waiting_.begin());
    }
    waiting_.push_back({now, never, cause});
  }

  // Someone has just got through the queue.
  void note_wait(std::uint64_t waited_ns) noexcept {
    if (waited_ns / max_wait_ratio > longest_ns_) waiting_.clear();
  }

  // The queue was gone at `time`.
  void drained(std::uint64_t time, std::vector<marked_span>& drains) {
    if (waiting_.empty() || time < since()) return;
    waiting_.back().end = time;
    for (const marked_span& each : waiting_)
      if (is_in_time(each, time) && each.start < each.end) drains.push_back(each);
    waiting_.clear();
  }

  std::uint64_t since() const noexcept { return waiting_.empty() ? 0 : waiting_.back().start; }

  // The start of the oldest stall whose queue may yet drain in time; the present if there is none.
  std::uint64_t undecided_since(std::uint64_t now) const noexcept {
    for (const marked_span& each : waiting_)
      if (is_in_time(each, now)) return each.cause.start;
    return now;
  }

 private:
  static constexpr std::uint64_t max_wait_ratio = 2;
  static constexpr std::size_t most_stalls_in_a_row = 8;

  static bool is_in_time(const marked_span& drain, std::uint64_t time) noexcept {
    return (time - drain.start) / max_drain_ratio <= drain.cause.length_ns();
  }

  std::vector<marked_span> waiting_;  // for the queue to go
  std::uint64_t longest_ns_ = 0;
};

}  // namespace ldb::analysis
