// Measures the requests, the calls and the turns between blocking points, as their events pass on to the slicer.
#pragma once

#include <cstdint>
#include <vector>

#include "profiler/recorder/adaptive/slicer.hpp"
#include "profiler/recorder/adaptive/zone_filter.hpp"

namespace ldb::detail {

class timeline_watch {
 public:
  // Shorter calls than `least_call_ns` are logged or not by chance, and by the tick, so they are not compared.
  timeline_watch(const adaptive_parts& parts, slicer& slices, std::uint64_t least_call_ns) noexcept
      : parts_{parts}, slices_{slices}, least_call_ns_{least_call_ns} {}

  void add(const trace::event& happened);
  void add(const trace::sample& taken);

 private:
  struct turn {
    std::uint64_t start = 0;      // zero if it is not known
    std::uint64_t events = 0;     // but for calls
    path_index origin = no_path;  // the spawn site of its thread
  };

  struct thread_facts {
    path_index origin = no_path;
    path_index inherited = no_path;  // the name of its request
  };

  struct open_request {
    trace::name_id name = trace::no_name;
    std::uint64_t begin = 0;
    std::uint64_t waited_ns = 0;
    std::uint64_t leg_start = 0;
  };

  turn& turn_of(std::uint16_t worker);
  path_index origin_of(trace::thread_id thread);
  void spawn(const trace::event& happened);
  void context_switch(const trace::event& happened);
  void request(const trace::event& happened);
  void end_request(const open_request& ended, std::uint64_t now);
  void call(const trace::event& happened);
  void forget();

  const adaptive_parts parts_;
  slicer& slices_;
  const std::uint64_t least_call_ns_;

  std::vector<turn> turns_;  // by worker
  turn kernel_threads_;
  by_id<thread_facts> threads_;
  by_id<open_request> requests_;
  per_path<double> usual_latency_ns_;

  // The scanner's latest.
  std::uint64_t tick_ns_ = 0;
  std::uint64_t gap_start_ = 0;
  std::uint64_t gap_end_ = 0;
};

}  // namespace ldb::detail
