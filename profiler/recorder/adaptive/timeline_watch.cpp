#include "profiler/recorder/adaptive/timeline_watch.hpp"

#include <algorithm>
#include <utility>

namespace ldb::detail {
namespace {

using trace::event_kind;
using trace::path_kind;

constexpr std::uint64_t sample_bytes_like_an_event = 16;

}  // namespace

timeline_watch::turn& timeline_watch::turn_of(std::uint16_t worker) {
  if (worker == trace::no_worker) return kernel_threads_;
  if (worker >= turns_.size()) turns_.resize(worker + 1U);
  return turns_[worker];
}

path_index timeline_watch::origin_of(trace::thread_id thread) {
  const auto found = threads_.find(thread);
  return found != threads_.end() ? found->second.origin : no_path;
}

void timeline_watch::add(const trace::event& happened) {
  parts_.heat.add_to_timeline(1);
  if (happened.kind != event_kind::call) ++turn_of(happened.worker).events;
  switch (happened.kind) {
    case event_kind::spawn:
      spawn(happened);
      break;
    case event_kind::context_switch:
      context_switch(happened);
      break;
    case event_kind::request_begin:
    case event_kind::request_suspend:
    case event_kind::request_resume:
    case event_kind::request_end:
      request(happened);
      break;
    case event_kind::call:
      call(happened);
      break;
    case event_kind::ticks:
      tick_ns_ = happened.object;
      break;
    case event_kind::scanner_gap:
      gap_start_ = happened.object;
      gap_end_ = happened.time;
      break;
    case event_kind::loss_begin:
    case event_kind::loss_end:
      forget();
      break;
    default:
      break;
  }
  slices_.add(happened);
}

void timeline_watch::add(const trace::sample& taken) {
  std::uint64_t events = 1;
  for (const trace::stack_piece& piece : taken.stack) events += piece.bytes.size() / sample_bytes_like_an_event;
  parts_.heat.add_to_timeline(events);
  if (const path_index origin = origin_of(taken.thread); origin != no_path) parts_.heat.add(origin, events);
  slices_.add(taken);
}

void timeline_watch::spawn(const trace::event& happened) {
  if ((happened.detail & trace::spawned_kernel_thread) != 0) return;
  thread_facts& child = threads_[happened.thread];
  child.origin = parts_.paths.of(path_kind::spawn_site, happened.site);
  if (const auto open = requests_.find(happened.object); open != requests_.end())
    child.inherited = parts_.paths.of(path_kind::request, open->second.name);
}

// What a worker does in its loop, such as waking threads, counts for the turn that comes next.
void timeline_watch::context_switch(const trace::event& happened) {
  if (happened.worker == trace::no_worker) return;
  turn& present = turn_of(happened.worker);
  if (happened.thread != trace::no_thread) {
    const std::uint64_t events = std::exchange(present.events, 0);
    if (present.origin != no_path) parts_.heat.add(present.origin, events);
    if (happened.site != trace::no_chain) {
      const path_index point = parts_.paths.of(path_kind::blocking_point, happened.site);
      parts_.heat.add(point, events);
      if (present.start != 0) {
        parts_.deviations.add(point, happened.time - std::min(happened.time, present.start));
        parts_.closer_look.note_span(point, happened.thread, present.start, happened.time);
      }
    }
  }
  if (static_cast<trace::reason>(happened.detail) == trace::reason::exit) {
    if (const auto ended = threads_.find(happened.thread); ended != threads_.end()) {
      parts_.closer_look.note_span(ended->second.inherited, happened.thread, 0, happened.time);
      threads_.erase(happened.thread);
    }
  }
  present.start = happened.time;
  present.origin = happened.other != trace::no_thread ? origin_of(happened.other) : no_path;
}

void timeline_watch::request(const trace::event& happened) {
  if (happened.kind == event_kind::request_begin) {
    if (requests_.size() == most_open_entries) requests_.clear();
    requests_[happened.object] = {happened.name, happened.time, happened.other, happened.time};
    return;
  }
  auto found = requests_.find(happened.object);
  if (found == requests_.end()) return;
  const std::uint64_t leg_start = std::exchange(found.value().leg_start, happened.time);
  if (happened.kind == event_kind::request_resume) return;
  parts_.closer_look.note_span(parts_.paths.of(path_kind::request, found->second.name), happened.thread, leg_start,
                               happened.time);
  if (happened.kind != event_kind::request_end) return;
  end_request(found->second, happened.time);
  requests_.erase(happened.object);
}

void timeline_watch::end_request(const open_request& ended, std::uint64_t now) {
  const path_index path = parts_.paths.of(path_kind::request, ended.name);
  const std::uint64_t handler_ns = now - std::min(now, ended.begin);
  const std::uint64_t latency_ns = ended.waited_ns + handler_ns;
  parts_.deviations.add(path, latency_ns);
  parts_.deviations.count_request(latency_ns);
  slices_.note_occurrence(path, latency_ns);
  slices_.note_occurrence(parts_.paths.of(path_kind::handler, ended.name), handler_ns);

  // Steps down that are four times those up come to rest at the twentieth percentile.
  const auto latency = static_cast<double>(latency_ns);
  double& usual = usual_latency_ns_[path];
  usual = usual == 0 ? latency : usual * (latency > usual ? 1 + 1.0 / 256 : 1 - 4.0 / 256);
  slices_.note_request(now, latency_ns, static_cast<std::uint64_t>(std::max(latency - 1.5 * usual, 0.0)));
}

// Its birth is placed as the analysis would: late if it lies in a gap, and else in the middle of its generation.
void timeline_watch::call(const trace::event& happened) {
  const path_index path = parts_.paths.of(path_kind::call, happened.site);
  std::uint64_t birth = happened.object;
  if (birth >= gap_start_ && birth < gap_end_ && (happened.detail & trace::generation_of_worker) == 0) {
    birth = gap_end_;
  } else if ((happened.detail & trace::generation_of_worker) == 0) {
    birth += tick_ns_ / 2;
  }
  const std::uint64_t duration_ns = happened.time - std::min(happened.time, birth);
  parts_.heat.add(path, 1);
  if (const path_index origin = turn_of(happened.worker).origin; origin != no_path) parts_.heat.add(origin, 1);
  if (duration_ns >= least_call_ns_) parts_.deviations.add(path, duration_ns);
  parts_.closer_look.note_span(path, happened.thread, birth, happened.time);
  slices_.note_occurrence(path, duration_ns);
}

void timeline_watch::forget() {
  for (turn& each : turns_) each.start = 0;
  if (threads_.size() > most_threads_kept_over_a_loss) threads_ = {};
}

}  // namespace ldb::detail
