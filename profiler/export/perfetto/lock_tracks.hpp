// Each hold of a lock.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <utility>

#include "profiler/export/perfetto/tracks.hpp"

namespace ldb::exporting::perfetto {

class lock_tracks {
 public:
  explicit lock_tracks(canvas& page)
      : page_{page}, lanes_{{page.packets, "lock holds", &page.threads, -1}, canvas::most_lanes} {}

  void add(const trace::event& happened) {
    // A hold whose release was lost would seem to last until the lock's next one.
    if (happened.kind == trace::event_kind::loss_begin) end_all(happened.time, "events were lost");
    if (happened.kind == trace::event_kind::skip_begin) end_all(happened.time, "not recorded");
    if (happened.kind == trace::event_kind::lock_acquire || happened.kind == trace::event_kind::earlier_hold)
      held_[key_of(happened)] = happened;
    if (happened.kind != trace::event_kind::lock_release) return;
    if (const auto taken = held_.extract(key_of(happened))) write(taken.mapped(), happened.time, "");
  }

  void finish(std::uint64_t end_time) { end_all(end_time, "the recording ended"); }

 private:
  using hold_key = std::pair<std::uint64_t, trace::thread_id>;

  static bool is_shared(const trace::event& happened) {
    return static_cast<trace::lock_mode>(happened.detail) == trace::lock_mode::shared;
  }

  static hold_key key_of(const trace::event& happened) {
    return {happened.object, is_shared(happened) ? happened.thread : trace::no_thread};
  }

  void end_all(std::uint64_t time, std::string_view why) {
    for (const auto& [key, taken] : held_) write(taken, time, why);
    held_.clear();
  }

  void write(const trace::event& taken, std::uint64_t end, std::string_view why) {
    const arguments details = {{"thread", taken.thread},
                               {"at", page_.words.stack(taken.site)},
                               {"mode", is_shared(taken) ? "shared" : ""},
                               {"end", why}};
    if (!page_.slice(lanes_, taken.time, end, page_.words.name(taken.name, "a lock"), details)) ++page_.left_out.holds;
  }

  canvas& page_;
  lane_set lanes_;
  std::map<hold_key, trace::event> held_;
};

}  // namespace ldb::exporting::perfetto
