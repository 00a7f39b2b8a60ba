#include "runtime/profiling/thread_list.hpp"

#include <chrono>
#include <list>
#include <memory>
#include <thread>

#include "profiler/recorder/definition_feed.hpp"
#include "runtime/profiling/roster.hpp"
#include "runtime/profiling/session.hpp"
#include "sched/census.hpp"

namespace ldb::detail {
namespace {

constexpr std::int64_t glance_period = millisecond;
constexpr std::int64_t longest_glance = second;  // a worker must get a CPU for one of the kernel's ticks

// Takes one sample of a worker, if it is still in the same turn by then.
class glance {
 public:
  glance(worker& which, const running_thread& found, const observer::outside_view& view, std::uint16_t number)
      : worker_{which}, found_{found}, number_{number} {
    words_.thread.store(found.id, relaxed);
    words_.stack_top.store(found.stack_top, relaxed);
    words_.turn_began.store(clock_.after() - glance_period, relaxed);
    sampler_.emplace(view.thread, sampler_use::glance, words_, view.stacks, clock_, glance_period, false);
  }

  // True once there is nothing more to wait for.
  bool attend(std::vector<trace::sample>& samples) {
    std::optional<trace::sample> taken = sampler_->attend(clock_.after());
    if (const running_thread now = find_running(worker_); now.id != found_.id || now.turn != found_.turn) return true;
    if (!taken) return false;
    taken->time = taken->turn_began = 0;
    taken->worker = number_;
    samples.push_back(std::move(*taken));
    return true;
  }

 private:
  thread_words words_;
  worker& worker_;
  const running_thread found_;
  const std::uint16_t number_;
  const tick_clock clock_;
  std::optional<sampler> sampler_;
};

// A worker that gets on with its work is left alone.
void sample_long_turns(scheduler& threads, std::uint16_t first_number, std::vector<trace::sample>& samples) {
  std::vector<running_thread> earlier;
  earlier.reserve(threads.size());
  for (std::size_t index = 0; index < threads.size(); ++index)
    earlier.push_back(find_running(threads.worker_at(index)));
  std::this_thread::sleep_for(std::chrono::nanoseconds{glance_period});

  std::list<glance> glances;
  for (std::size_t index = 0; index < threads.size(); ++index) {
    worker& each = threads.worker_at(index);
    const running_thread found = find_running(each);
    const std::optional<observer::outside_view> view = each.observing().view();
    if (view && found.id != trace::no_thread && found.turn == earlier[index].turn)
      glances.emplace_back(each, found, *view, static_cast<std::uint16_t>(first_number + index));
  }
  for (const instant give_up = monotonic_now() + longest_glance; monotonic_now() < give_up;) {
    glances.remove_if([&](glance& each) { return each.attend(samples); });
    if (glances.empty()) return;
    std::this_thread::sleep_for(std::chrono::nanoseconds{glance_period});
  }
}

}  // namespace

// It has a dictionary of its own, so that a look leaves the process's as it was.
std::string list_threads(const listing_options& options) {
  const auto names = std::make_unique<dictionary>();
  prologue states;
  std::vector<trace::sample> samples;
  const auto tell = [&](const trace::event& told) {
    states.add({&told, 1});
    if (options.see) options.see(told);
  };
  census_request wanted{.names = *names, .only_those_involved = options.only_those_involved, .tell = tell};
  roster::of_process().visit([&](scheduler& threads) {
    wanted.now = cycle_count();
    take_census(threads, wanted);
    if (options.takes_samples && threads.settings().observing.samples)
      sample_long_turns(threads, wanted.first_worker, samples);
    wanted.first_worker += static_cast<std::uint16_t>(threads.size());
  });

  trace::process_info process = describe_process();
  process.mode = "threads";
  roster::of_process().describe(process);
  std::string bytes;
  trace::writer output{[&](std::string_view block) { bytes += block; }, process};
  definition_feed definitions{*names, output};
  definitions.catch_up();
  definitions.update_mappings();
  for (const trace::sample& each : samples) output.add(each);
  output.flush();
  bytes += states.finish(0);
  output.finish(0);
  return bytes;
}

}  // namespace ldb::detail
