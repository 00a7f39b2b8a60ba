// Measures every zone, and leaves out of the trace most of the hot ones, and the details that no one asked for.
//
// A hot zone's beginning is held back until its end, or until something inside it has to be written. So whatever is
// written has all the zones around it, and one that is unusually long can still be kept.
#pragma once

#include <cstdint>
#include <vector>

#include "base/random.hpp"
#include "profiler/format/records.hpp"
#include "profiler/recorder/adaptive/focus.hpp"
#include "profiler/recorder/adaptive/heat_gauge.hpp"
#include "profiler/recorder/adaptive/omission_log.hpp"

namespace ldb::detail {

// What those that watch the zones and the timeline tell of them.
struct adaptive_parts {
  path_table& paths;
  deviation_finder& deviations;
  heat_gauge& heat;
  focus& closer_look;
  omission_log& omitted;
};

class zone_filter {
 public:
  static constexpr std::uint32_t one_in = 128;

  zone_filter(const adaptive_parts& parts, const dictionary& names) noexcept : parts_{parts}, names_{names} {}

  // Gives what to write, which is valid until the next call.
  const trace::zone_run& filter(const trace::zone_run& run);

  // After each window, and when other zones are to be sampled.
  void start_afresh() noexcept { ++round_; }

  // At the end: the beginnings that are still held back.
  std::vector<trace::zone_run> take_open();

 private:
  struct open_zone {
    std::uint64_t begin = 0;
    trace::name_id name = trace::no_name;
    path_index path = no_path;   // none if it is hidden, or beyond the limits
    path_index inner = no_path;  // the path under which the next one lies
    bool is_hidden = false;
    bool is_beyond_limits = false;
  };

  // The first `written` of them have been.
  struct thread_zones {
    std::vector<open_zone> open;
    std::size_t written = 0;
  };

  struct path_sampling {
    std::uint32_t round = 0;
    bool is_sampled = false;
    bool is_detail = false;
    std::uint32_t until_next = 0;
    std::uint64_t longest_kept_ns = 0;  // in this round
  };

  void begin(thread_zones& thread, const trace::zone_edge& edge);
  void end(thread_zones& thread, const trace::zone_edge& edge);
  void end_out_of_order(thread_zones& thread, const trace::zone_edge& edge);
  void write_open(thread_zones& thread);
  path_sampling& sampling_of(path_index path);
  bool is_kept(path_sampling& sampling, std::uint64_t length_ns);

  const adaptive_parts parts_;
  const dictionary& names_;
  by_id<thread_zones> threads_;  // those with open zones
  thread_zones spare_;
  per_path<path_sampling> sampling_;
  std::uint32_t round_ = 1;
  fast_random random_{1};
  trace::zone_run kept_;
};

}  // namespace ldb::detail
