#include "tests/model/checker/search.hpp"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <sstream>

#include "tests/model/checker/model.hpp"
#include "tests/model/checker/relacy.hpp"
#include "tests/model/checker/schedule.hpp"

namespace ldb::model {
namespace {

// A schedule with more is taken for one that never ends.
constexpr unsigned most_steps = 100'000;

struct hoped_case {
  const char* what;
  bool was_seen;
};

void (*current_scenario)() = nullptr;
std::vector<hoped_case> hoped_cases;

struct one_schedule : rl::test_suite<one_schedule, 1> {
  static constexpr rl::thread_id_t dynamic_thread_count = most_kernel_threads - 1;

  void thread(unsigned /*index*/) {
    begin_memory();
    begin_kernel_threads();
    current_scenario();
    end_kernel_threads();
    end_memory();
  }
};

// rl::simulate() would compile a third scheduler, which is not used.
rl::test_result_e run_relacy(rl::test_params& parameters, std::ostream& failed_schedule) {
  const bool is_replay = parameters.collect_history;
  using at_random = rl::random_scheduler<most_kernel_threads>;
  using exhaustive = rl::context_bound_scheduler<most_kernel_threads>;
  if (parameters.search_type == rl::sched_random)
    return rl::run_test<one_schedule, at_random>(parameters, failed_schedule, is_replay);
  return rl::run_test<one_schedule, exhaustive>(parameters, failed_schedule, is_replay);
}

const char* name_of(rl::test_result_e verdict) noexcept {
  switch (verdict) {
    case rl::test_result_data_race:
      return "a data race";
    case rl::test_result_deadlock:
      return "a deadlock";
    case rl::test_result_livelock:
      return "a loop without end";
    case rl::test_result_user_assert_failed:
      return "a false expectation";
    default:
      return rl::test_result_str(verdict);
  }
}

std::string last_steps_of(std::string history) {
  constexpr std::size_t most_bytes_shown = 60'000;
  history.resize(std::min(history.size(), history.find("\nthread 0:")));  // from there it repeats them by thread
  if (history.size() > most_bytes_shown) history.erase(0, history.find('\n', history.size() - most_bytes_shown) + 1);
  return history;
}

}  // namespace

search_result search(void (*scenario)(), const search_plan& plan) {
  current_scenario = scenario;
  hoped_cases.clear();

  std::ostringstream history;
  std::ostream nowhere{nullptr};
  rl::test_params parameters;
  parameters.search_type = plan.random_schedules != 0 ? rl::sched_random : rl::sched_bound;
  parameters.iteration_count = plan.random_schedules;
  parameters.context_bound = plan.preemptions;
  parameters.execution_depth_limit = most_steps;
  parameters.output_stream = &history;
  parameters.progress_stream = &nowhere;

  rl::ostringstream failed_schedule;
  const rl::test_result_e verdict = run_relacy(parameters, failed_schedule);
  search_result result;
  result.schedules = parameters.stop_iteration;
  for (const auto& [what, was_seen] : hoped_cases)
    if (!was_seen) result.never_seen.emplace_back(what);
  if (verdict == rl::test_result_success) return result;

  result.failure = name_of(verdict);
  parameters.initial_state = failed_schedule.str();
  parameters.collect_history = true;
  parameters.iteration_count = result.schedules;
  if (run_relacy(parameters, nowhere) != verdict || parameters.stop_iteration != result.schedules) {
    std::cerr << "model: a failure did not repeat; make the scenario depend on nothing but choose()\n";
    std::abort();
  }
  result.history = last_steps_of(history.str());
  return result;
}

void expect(bool holds, const char* what, std::source_location where) noexcept {
  if (!holds) rl::ctx().fail_test(what, rl::test_result_user_assert_failed, for_history(where));
}

void sometimes(bool holds, const char* what) noexcept {
  auto known = std::ranges::find(hoped_cases, what, &hoped_case::what);
  if (known == hoped_cases.end()) known = hoped_cases.insert(known, {what, false});
  known->was_seen |= holds;
}

unsigned choose(unsigned limit) noexcept { return rl::rand(limit); }

bool rarely() noexcept {
  constexpr unsigned one_in = 8;
  return rl::ctx().is_random_sched() && choose(one_in) == 0;
}

}  // namespace ldb::model
