// The synthetic trace of a server with one thread, from a description of what its requests do.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "profiler/analysis/diff/comparison.hpp"
#include "tests/profiler/script.hpp"

namespace ldb::test {

struct task {
  std::string name;
  double own_us = 0;
  std::vector<task> inside{};
  int times = 1;
  reason waits_in = reason::none;
  double wait_us = 0;
  double preempted_us = 0;
};

struct simulated_service {
  enum class marking { zones, calls, nothing };

  // GET > handle_get > {parse, lookup > hash}, and PUT > handle_put > {store > hash, reply}.
  simulated_service();

  task& find(const std::string& name, std::size_t kind = 0);  // the first of that name, from that kind of request on

  std::unique_ptr<script> record(std::uint32_t seed) const;
  analysis::diff::run_summary summarize(std::uint32_t seed) const;

  std::vector<task> kinds;  // of request
  marking marked = marking::calls;
  bool has_requests = true;
  int requests = 240;
  double period_us = 4000;
  double machine = 1;  // stretches all running time
  double jitter = 0.1;
  std::uint64_t tick_us = 5;
  int crowded_out_at = -1;  // from this request on, the scanner sleeps between ticks
  bool begins_midway = false;
  int lost_from = 0;  // the requests whose events are lost, in part
  int lost_to = 0;
};

// Each as "internal slower duration GET>handle_get>parse".
std::vector<std::string> outline(const std::vector<analysis::diff::deviation>& list);

analysis::diff::comparison compare(const simulated_service& base, const simulated_service& changed,
                                   std::uint32_t baselines = 1, std::uint32_t seed = 0);

}  // namespace ldb::test
