// Requests, each from the arrival of its bytes to its end, and the explanation of one.
#pragma once

#include <cstdint>

#include "profiler/analysis/id_map.hpp"
#include "profiler/export/perfetto/tracks.hpp"

namespace ldb::exporting::perfetto {

class request_tracks {
 public:
  explicit request_tracks(canvas& page);

  void add(const trace::event& happened);
  void finish(std::uint64_t end_time);

  // A track of its own: the request, under it what it was doing, and under that the cause.
  void explain(const analysis::timeline& request);

 private:
  void write(const trace::event& begun, std::uint64_t end, bool has_ended);

  canvas& page_;
  lane_set lanes_;
  lazy_track overflow_;
  counter open_count_;
  analysis::id_map<trace::event> open_;  // their beginnings
};

}  // namespace ldb::exporting::perfetto
