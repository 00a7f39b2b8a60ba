#include "profiler/export/perfetto/zone_tracks.hpp"

#include <algorithm>
#include <utility>

namespace ldb::exporting::perfetto {

void zone_tracks::add(trace::thread_id thread, const trace::zone_edge& edge) {
  waiting_.push({edge.time, edges_added_++, thread, edge.name, edge.is_end});
  if (waiting_.size() > most_waiting_edges) take_edge();
}

void zone_tracks::finish(std::uint64_t end_time) {
  while (!waiting_.empty()) take_edge();
  for (auto& [id, thread] : threads_) {
    thread.now = std::max(thread.now, end_time);
    while (!thread.open.empty()) end_innermost(id, thread, "the recording ended");
  }
}

void zone_tracks::take_edge() {
  const waiting_edge edge = waiting_.top();
  waiting_.pop();
  thread_state& thread = threads_[edge.thread];
  if (edge.name == trace::no_name) {
    // They are known to have lasted only until the edge before this.
    while (!thread.open.empty()) end_innermost(edge.thread, thread, "edges were lost");
  } else {
    thread.now = std::max(thread.now, edge.time);
    const std::string_view name = page_.words.name(edge.name, "zone");
    if (edge.is_end && thread.too_deep > 0) {
      --thread.too_deep;
    } else if (edge.is_end) {
      end_named(edge.thread, thread, name);
    } else if (thread.open.size() < canvas::most_depth) {
      thread.open.push_back({name, thread.now});
    } else {
      ++thread.too_deep;
      if (page_.shown.holds(thread.now)) ++page_.left_out.zones;
    }
  }
  if (thread.open.empty()) threads_.erase(edge.thread);
}

// With coroutines, the innermost zone of a name need not be the innermost of all. Those inside it are cut in two.
void zone_tracks::end_named(trace::thread_id id, thread_state& thread, std::string_view name) {
  const auto found = std::ranges::find(thread.open.rbegin(), thread.open.rend(), name, &open_zone::name);
  if (found == thread.open.rend()) return;
  const std::vector<open_zone> inside{found.base(), thread.open.end()};
  for (std::size_t left = inside.size(); left > 0; --left) end_innermost(id, thread, "goes on in the next slice");
  end_innermost(id, thread, "");
  for (const open_zone& zone : inside) thread.open.push_back({zone.name, thread.now});
}

void zone_tracks::end_innermost(trace::thread_id id, thread_state& thread, std::string_view why) {
  const window shown = page_.shown;
  if (thread.written == thread.open.size() || shown.clip(thread.open.back().start, thread.now)) {
    lane_set& lanes = page_.tracks_of(id).zones;
    if (thread.lane == no_track) thread.lane = lanes.take(std::max(thread.open.front().start, shown.from));
    if (thread.lane == no_track) {
      ++page_.left_out.zones;
    } else {
      for (; thread.written < thread.open.size(); ++thread.written) {
        const open_zone& zone = thread.open[thread.written];
        page_.packets.begin(thread.lane, std::max(zone.start, shown.from), zone.name, {{"thread", id}});
      }
      const std::uint64_t end = std::min(thread.now, shown.to);
      page_.packets.end(thread.lane, end, {{"end", why}});
      if (--thread.written == 0) lanes.give_back(std::exchange(thread.lane, no_track), end);
    }
  }
  thread.open.pop_back();
}

}  // namespace ldb::exporting::perfetto
