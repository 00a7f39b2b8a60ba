// The paths that are being looked at more closely, and the detail zones that are on for them.
//
// Nothing says ahead which detail zones lie under a path. So all are turned on for a moment, and those that are seen
// within the path stay on. The others' edges never reach the trace. That search is repeated now and then, for a branch
// that is seldom taken.
#pragma once

#include <cstdint>
#include <ldb/detail/atomic.hpp>
#include <vector>

#include "profiler/recorder/adaptive/deviation_finder.hpp"
#include "profiler/recorder/dictionary.hpp"

namespace ldb::detail {

class focus {
 public:
  // Detail zones are recorded only while `switch_of_details` is set.
  focus(const path_table& paths, dictionary& names, atomic<bool>& switch_of_details) noexcept
      : paths_{paths}, names_{names}, switch_{switch_of_details} {}
  focus(const focus&) = delete;
  ~focus() { switch_.store(false, relaxed); }

  bool is_active() const noexcept { return !subjects_.empty(); }

  // At the end of each window. `tick_ns` is the tick that a closer look has.
  std::vector<trace::decision> review(deviation_finder::changes found, std::uint64_t now, std::uint64_t tick_ns);

  // A detail zone begins, inside the zone `around`. Gives whether it is to be recorded.
  bool admit(trace::name_id detail, path_index around, trace::thread_id thread, std::uint64_t time);

  // A thread spent this time on a path that is not a zone.
  void note_span(path_index path, trace::thread_id thread, std::uint64_t start, std::uint64_t end) {
    if (is_searching_) [[unlikely]]
      search_span(path, thread, start, end);
  }

 private:
  struct subject {
    finding cause;
    std::vector<trace::name_id> zones{};
    std::size_t zones_told = 0;
    bool was_searched = false;  // since the present search began
  };

  struct sighting {
    std::uint64_t time;
    trace::name_id detail;
  };

  bool is_explained(const finding& outer) const;
  bool is_wanted(trace::name_id detail) const noexcept;
  void search_span(path_index path, trace::thread_id thread, std::uint64_t start, std::uint64_t end);
  void set_switches(bool has_new_subject, std::uint64_t now);

  const path_table& paths_;
  dictionary& names_;
  atomic<bool>& switch_;

  std::vector<subject> subjects_;
  bool is_searching_ = false;
  std::uint64_t search_began_ = 0;
  by_id<std::vector<sighting>> sightings_;  // by thread, during a search
  std::size_t sighting_count_ = 0;
};

}  // namespace ldb::detail
