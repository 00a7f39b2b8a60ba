// The zones, nested by thread. A zone's beginning is written at the first end inside it, when it is known to reach into
// the window.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <queue>
#include <string_view>
#include <vector>

#include "profiler/export/perfetto/tracks.hpp"

namespace ldb::exporting::perfetto {

class zone_tracks {
 public:
  explicit zone_tracks(canvas& page) : page_{page} {}

  void add(trace::thread_id thread, const trace::zone_edge& edge);
  void finish(std::uint64_t end_time);

 private:
  // Edges come thread by thread, each some milliseconds' worth. Unless they are put in order of time, every thread
  // would keep a lane for all of those.
  static constexpr std::size_t most_waiting_edges = 1 << 17;

  struct waiting_edge {
    std::uint64_t time = 0;
    std::uint64_t order = 0;
    trace::thread_id thread = trace::no_thread;
    trace::name_id name = trace::no_name;
    bool is_end = false;

    friend auto operator<=>(const waiting_edge&, const waiting_edge&) = default;
  };

  struct open_zone {
    std::string_view name;  // two ids may stand for the same text
    std::uint64_t start = 0;
  };

  struct thread_state {
    std::vector<open_zone> open;
    std::size_t written = 0;   // how many of those have begun on the lane
    std::size_t too_deep = 0;  // open, but not among them
    std::uint64_t now = 0;
    track_id lane = no_track;
  };

  void take_edge();
  void end_named(trace::thread_id id, thread_state& thread, std::string_view name);
  void end_innermost(trace::thread_id id, thread_state& thread, std::string_view why);

  canvas& page_;
  std::priority_queue<waiting_edge, std::vector<waiting_edge>, std::greater<>> waiting_;
  std::uint64_t edges_added_ = 0;
  std::map<trace::thread_id, thread_state> threads_;  // those with open zones
};

}  // namespace ldb::exporting::perfetto
