#include "profiler/recorder/detail_feed.hpp"

#include <algorithm>
#include <utility>

#include "profiler/recorder/dictionary.hpp"

namespace ldb::detail {

double detail_feed::collect(std::span<const std::shared_ptr<probe>> probes, std::uint64_t cut, instant cut_instant) {
  events_.clear();
  double fill = 0;
  for (const std::shared_ptr<probe>& each : probes) {
    const std::size_t first = events_.size();
    fill = std::max(fill, each->calls.take_until(cut, [&](const logged_call& call) {
      // The worker's own loop may call the program's allocator.
      if (call.thread == trace::no_thread || call.thread == unknown_turn) return;
      events_.push_back({.time = call.end,
                         .kind = trace::event_kind::call,
                         .detail = static_cast<std::uint8_t>(call.generation & made_by_worker),
                         .site = dictionary::of_process().call_site(std::array{call.function, call.caller}),
                         .thread = call.thread,
                         .object = call.generation});
    }));
    add_loss(trace::detail_kind::calls, each->calls.lost(), each->calls_lost, cut);
    if (each->kernel) {
      each->kernel->take_until(cut, cut_instant, events_);
      add_loss(trace::detail_kind::kernel_switches, each->kernel->lost(), each->switches_lost, cut);
    }
    for (trace::event& added : std::span{events_}.subspan(first)) added.worker = each->worker;
  }
  std::ranges::sort(events_, {}, &trace::event::time);
  return fill;
}

void detail_feed::add_loss(trace::detail_kind what, std::uint64_t total, std::uint64_t& told, std::uint64_t cut) {
  if (total == told) return;
  events_.push_back({.time = cut,
                     .kind = trace::event_kind::details_lost,
                     .detail = static_cast<std::uint8_t>(what),
                     .worker = trace::no_worker,
                     .object = total - std::exchange(told, total)});
}

void detail_feed::note_losses(trace::detail_kind what, std::uint64_t total, std::uint64_t cut) {
  add_loss(what, total, told_losses_[static_cast<std::size_t>(what)], cut);
}

void detail_feed::assume(std::uint16_t worker, bool runs_thread) {
  if (worker >= workers_.size()) workers_.resize(worker + 1U);
  workers_[worker] = {.runs_thread = runs_thread};
}

// A worker that sleeps for want of work is no news, and a lightly loaded one does so for each request. Only a long
// sleep is told of, at its end: the kernel may have been late to wake it.
bool detail_feed::prepare_rare(trace::event& happened) {
  using enum trace::event_kind;
  constexpr std::uint64_t least_told_sleep_ns = 500'000;
  if (happened.worker == trace::no_worker) return true;
  if (happened.worker >= workers_.size()) workers_.resize(happened.worker + 1U);
  worker_state& state = workers_[happened.worker];
  if (happened.kind == context_switch) state.runs_thread = happened.other != trace::no_thread;
  if (happened.kind == worker_off) {
    state.is_off = state.runs_thread || happened.detail != 0;
    state.idle_since = state.is_off ? 0 : happened.time;
    return state.is_off;
  }
  const std::uint64_t idle_since = std::exchange(state.idle_since, 0);
  if (happened.kind != worker_on) return true;
  if (idle_since != 0 && happened.time >= idle_since + least_told_sleep_ns)
    happened.object = happened.time - idle_since;
  return std::exchange(state.is_off, false) || happened.detail != 0 || happened.object != 0;
}

}  // namespace ldb::detail
