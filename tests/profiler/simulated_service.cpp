#include "tests/profiler/simulated_service.hpp"

#include <array>
#include <cmath>
#include <map>
#include <random>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "profiler/export/diff_output.hpp"

namespace ldb::test {
namespace {

task* find_task(task& within, const std::string& name) {
  if (within.name == name) return &within;
  for (task& each : within.inside)
    if (task* const found = find_task(each, name)) return found;
  return nullptr;
}

class simulation {
 public:
  simulation(const simulated_service& plan, script& story, std::uint32_t seed)
      : plan_{plan}, story_{story}, random_{seed} {}

  void run() {
    const bool has_calls = plan_.marked == simulated_service::marking::calls;
    tick_us_ = plan_.tick_us;
    story_.at(plan_.begins_midway ? 3'600'000'000 : 0);
    if (has_calls) tell_of_ticks(0);
    if (plan_.begins_midway) {
      story_.zones(thread_, {{story_.now() * us, "-left open"}}).after(1).end(thread_, 999'999);
    } else {
      thread_ = story_.start("server");
    }
    const trace::chain_id idle = story_.site({"serve"});
    auto due = static_cast<double>(story_.now());
    for (int number = 0; number < plan_.requests; ++number) {
      story_.after(1).stop(thread_, reason::io_read, idle);
      due = std::max(due + plan_.period_us, static_cast<double>(story_.now() + 1));
      story_.at(static_cast<std::uint64_t>(due)).poll(thread_).run(thread_).after(1);
      if (number == plan_.crowded_out_at) tell_of_ticks(std::exchange(tick_us_, 250));
      serve(number);
    }
    if (has_calls) tell_of_ticks(tick_us_);
  }

 private:
  void tell_of_ticks(std::uint64_t so_far_us) {
    story_.ticks(tick_us_, so_far_us, tick_us_ < 50 ? trace::scanner_spins : 0);
  }

  void serve(int number) {
    const task& kind = plan_.kinds[random_() % plan_.kinds.size()];
    const std::uint64_t request = plan_.has_requests ? story_.begin(thread_, kind.name) : 0;
    if (number >= plan_.lost_from && number < plan_.lost_to) {
      story_.begin_loss().after(3000).end_loss(10);
    } else {
      stack_ = {"serve"};
      for (const task& each : kind.inside) perform(each);
    }
    if (plan_.has_requests) story_.after(1).end(thread_, request);
  }

  std::uint64_t varied(double microseconds) {
    const double off = static_cast<double>(random_() % 2001) / 1000 - 1;
    return static_cast<std::uint64_t>(std::llround(microseconds * (1 + plan_.jitter * off)));
  }

  void edge(char sign, const std::string& name) {
    if (plan_.marked == simulated_service::marking::zones)
      story_.after(1).zones(thread_, {{story_.now() * us, sign + name}}).after(1);
  }

  void perform(const task& work) {
    for (int turn = 0; turn < work.times; ++turn) {
      edge('+', work.name);
      const std::uint64_t began = story_.now();
      stack_.insert(stack_.begin(), work.name);
      story_.after(varied(work.own_us * plan_.machine));
      if (work.preempted_us > 0)
        story_.kernel(trace::event_kind::worker_off, 1)
            .after(varied(work.preempted_us))
            .kernel(trace::event_kind::worker_on);
      if (work.waits_in != reason::none) {
        trace::chain_id& site = wait_sites_[stack_];
        if (site == trace::no_chain) site = story_.site(stack_);
        story_.stop(thread_, work.waits_in, site).after(varied(work.wait_us)).poll(thread_).run(thread_);
      }
      for (const task& each : work.inside) perform(each);
      stack_.erase(stack_.begin());
      log_call(work.name, began);
      edge('-', work.name);
    }
  }

  // If it has lived through two ticks.
  void log_call(const std::string& name, std::uint64_t began) {
    if (plan_.marked != simulated_service::marking::calls || story_.now() / tick_us_ < began / tick_us_ + 2) return;
    trace::chain_id& site = call_sites_[{name, stack_[0]}];
    if (site == trace::no_chain) site = story_.call_site(name, stack_[0]);
    story_.call(thread_, site, began);
  }

  const simulated_service& plan_;
  script& story_;
  std::mt19937 random_;
  thread_id thread_ = 77;
  std::uint64_t tick_us_ = 0;
  std::vector<std::string> stack_;  // innermost first
  std::map<std::vector<std::string>, trace::chain_id> wait_sites_;
  std::map<std::vector<std::string>, trace::chain_id> call_sites_;
};

}  // namespace

simulated_service::simulated_service()
    : kinds{{"GET", 0, {{"handle_get", 100, {{"parse", 150}, {"lookup", 120, {{"hash", 200}}}}}}},
            {"PUT", 0, {{"handle_put", 60, {{"store", 300, {{"hash", 200}}}, {"reply", 100}}}}}} {}

task& simulated_service::find(const std::string& name, std::size_t kind) {
  for (; kind < kinds.size(); ++kind)
    if (task* const found = find_task(kinds[kind], name)) return *found;
  throw std::logic_error{"no task is named " + name};
}

std::unique_ptr<script> simulated_service::record(std::uint32_t seed) const {
  auto story = std::make_unique<script>();
  simulation{*this, *story, seed}.run();
  return story;
}

analysis::diff::run_summary simulated_service::summarize(std::uint32_t seed) const {
  const std::unique_ptr<script> story = record(seed);
  std::istringstream input{story->bytes()};
  return analysis::diff::summarize_run(input, *story);
}

std::vector<std::string> outline(const std::vector<analysis::diff::deviation>& list) {
  static constexpr std::array metrics{"duration", "count", "wait", "load", "descheduled", "queueing", "speed"};
  std::vector<std::string> lines;
  for (const analysis::diff::deviation& each : list) {
    std::string line = (each.is_internal ? "internal " : "external ") + std::string{exporting::change_word(each)} +
                       ' ' + metrics.at(static_cast<std::size_t>(each.what));
    for (const std::string& name : each.path) line += (&name == &each.path.front() ? ' ' : '>') + name;
    lines.push_back(std::move(line));
  }
  return lines;
}

analysis::diff::comparison compare(const simulated_service& base, const simulated_service& changed,
                                   std::uint32_t baselines, std::uint32_t seed) {
  std::vector<analysis::diff::named_run> runs;
  runs.reserve(baselines + 1);
  for (std::uint32_t each = 1; each <= baselines; ++each) runs.push_back({"base", base.summarize(100 * seed + each)});
  runs.push_back({"new", changed.summarize(100 * seed)});
  return analysis::diff::compare_runs(std::move(runs));
}

}  // namespace ldb::test
