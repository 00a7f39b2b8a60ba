// Finds the threads that wait for each other, in what a census tells.
#pragma once

#include <map>
#include <vector>

#include "profiler/format/event.hpp"

namespace ldb::detail {

class wait_cycles {
 public:
  void add(const trace::event& told) {
    if (told.kind == trace::event_kind::earlier_hold) holders_[told.object] = told.thread;
    if (told.kind == trace::event_kind::earlier_state && trace::awaits_one_thread(trace::earlier_reason(told)))
      waits_[told.thread] = told;
  }

  // For a thread in a ring.
  bool joins(trace::thread_id thread) const { return trace::earlier_reason(waits_.at(thread)) == trace::reason::join; }

  // A thread waits for one other at most, so each is passed once.
  std::vector<std::vector<trace::thread_id>> find() const {
    std::vector<std::vector<trace::thread_id>> rings;
    std::map<trace::thread_id, trace::thread_id> reached_from;
    for (const auto& [first, wait] : waits_) {
      if (reached_from.contains(first)) continue;
      trace::thread_id last = first;
      while (last != trace::no_thread && reached_from.emplace(last, first).second) last = awaited_by(last);
      if (last == trace::no_thread || reached_from[last] != first) continue;
      std::vector<trace::thread_id>& ring = rings.emplace_back(1, last);
      while (awaited_by(ring.back()) != last) ring.push_back(awaited_by(ring.back()));
    }
    return rings;
  }

 private:
  trace::thread_id awaited_by(trace::thread_id thread) const {
    const auto wait = waits_.find(thread);
    if (wait == waits_.end()) return trace::no_thread;
    if (joins(thread)) return wait->second.object;
    const auto holder = holders_.find(wait->second.object);
    return holder != holders_.end() ? holder->second : trace::no_thread;
  }

  std::map<trace::thread_id, trace::event> waits_;
  std::map<std::uint64_t, trace::thread_id> holders_;  // by lock
};

}  // namespace ldb::detail
