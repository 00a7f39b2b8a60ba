// Where threads were while they kept a worker for long, by the samples.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "profiler/analysis/call_site.hpp"
#include "profiler/analysis/delay_log.hpp"
#include "profiler/analysis/sampled_place.hpp"

namespace ldb::analysis {

struct long_turn_place {
  sampled_place place;
  std::uint64_t time_ns = 0;
  std::uint64_t blocked_ns = 0;  // the part of that asleep in the kernel
  std::uint64_t samples = 0;
};

struct long_turn_function {
  std::string name;  // as call_site::function() chooses it; empty if unknown
  std::uint64_t time_ns = 0;
  std::uint64_t samples = 0;
  bool is_biased = false;               // most of its samples could not have landed in a system call
  std::vector<long_turn_place> places;  // the longest first
};

// A sample stands for the time since the one before it in its turn, less what the worker spent waiting for a CPU.
class long_turn_counter {
 public:
  // Every event of a pass before that of the samples.
  void collect(const trace::event& happened);

  void add(const trace::sample& taken, const trace::definitions& defined);

  // The longest first. Adds a warning for each library that could not be unwound.
  std::vector<long_turn_function> finish(const trace::definitions& defined, site_resolver& sites, symbolizer& symbols,
                                         std::vector<std::string>& warnings);

 private:
  struct weights {
    std::uint64_t samples = 0;
    std::uint64_t blocked_ns = 0;
    std::uint64_t running_ns = 0;
    std::uint64_t fair_samples = 0;  // running ones that could have landed in a system call
    std::uint64_t fair_ns = 0;       // what they would stand for without the others

    void add(const weights& more) noexcept;
  };

  struct worker_state {
    std::uint64_t preempted_at = 0;
    std::uint64_t turn_began = 0;
    std::uint64_t last_sample = 0;
    std::uint64_t last_fair_sample = 0;
  };

  static long_turn_function divide(const std::string& name, const std::map<sampled_place, weights>& places);

  unwinder unwinder_;
  delay_log preemptions_;
  std::map<std::uint16_t, worker_state> workers_;
  std::map<trace::chain, weights> chains_;
};

}  // namespace ldb::analysis
