// What happened to the program from outside: workers off their CPUs, stops of the process, and losses of the recorder.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

#include "profiler/export/perfetto/tracks.hpp"

namespace ldb::exporting::perfetto {

class system_tracks {
 public:
  explicit system_tracks(canvas& page);

  void add(const trace::event& happened);
  void finish(const survey& surveyed);

 private:
  struct worker_state {
    std::optional<trace::event> taken_off;
    std::optional<std::uint64_t> losing_since;
    std::uint64_t drawn_until = 0;  // on its kernel track
  };

  void end_absence(std::uint16_t worker, std::uint64_t time, arguments details);
  void write_absence(std::uint16_t worker, std::uint64_t length_ns, std::uint64_t end, std::string_view name,
                     arguments details);
  void end_loss(std::uint16_t worker, std::uint64_t time, std::uint64_t count);

  canvas& page_;
  lane_set gaps_;
  std::uint64_t skipping_since_ = 0;
  std::map<std::uint16_t, worker_state> workers_;
};

}  // namespace ldb::exporting::perfetto
