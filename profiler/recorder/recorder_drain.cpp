#include <algorithm>
#include <chrono>

#include "base/check.hpp"
#include "base/service_thread.hpp"
#include "profiler/recorder/recorder.hpp"

namespace ldb::detail {
namespace {

using namespace std::chrono_literals;

// The drain comes back sooner the fuller it found a ring, but at least this often: it is what SIGKILL can take.
constexpr std::chrono::microseconds longest_pause = 10ms;
constexpr std::chrono::microseconds shortest_pause = 250us;
constexpr double comfortable_fill = 0.125;

// A spinning scanner has the last free CPU, so each pass is a gap in its ticks. It calls the drain when there is need.
constexpr std::chrono::microseconds watched_pause = 50ms;

// While no thread runs. Any event ends it, as the scanner tells of its waking.
constexpr std::chrono::microseconds resting_pause = 250ms;

std::chrono::microseconds next_pause(std::chrono::microseconds pause, double fill) noexcept {
  if (fill > comfortable_fill) return std::max(pause / 4, shortest_pause);
  return fill < comfortable_fill / 4 ? std::min(pause * 2, longest_pause) : pause;
}

// For an output that was added later than the first. A time before its own becomes zero.

std::uint64_t shifted(std::uint64_t time, std::uint64_t zero) noexcept { return time - std::min(time, zero); }

std::vector<trace::event> shifted(std::span<const trace::event> events, std::uint64_t zero) {
  std::vector<trace::event> all{events.begin(), events.end()};
  for (trace::event& each : all) {
    each.time = shifted(each.time, zero);
    if (trace::has_time_as_object(each.kind)) each.object = shifted(each.object, zero);
  }
  return all;
}

trace::zone_run shifted(trace::zone_run run, std::uint64_t zero) {
  for (trace::zone_edge& edge : run.edges) edge.time = shifted(edge.time, zero);
  return run;
}

trace::sample shifted(trace::sample taken, std::uint64_t zero) {
  taken.time = shifted(taken.time, zero);
  taken.turn_began = shifted(taken.turn_began, zero);
  return taken;
}

constinit thread_local bool is_drain = false;

}  // namespace

bool is_on_drain() noexcept { return is_drain; }

void recorder::hurry_if_filling() noexcept {
  const std::unique_lock lock{mutex_, std::try_to_lock};
  if (!lock) return;
  double fill = kernel_threads_ring_.fill();
  for (const auto& ring : rings_) fill = std::max(fill, ring ? ring->fill() : 0);
  for (const auto& each : probes_) fill = std::max(fill, each->calls.fill());
  if (fill > comfortable_fill) hurry_.give();
}

void recorder::wait_for_next_pass(std::chrono::microseconds pause) {
  if (outlets_.empty()) {
    hurry_.take();
    return;
  }
  if (pause == longest_pause) {
    is_resting_.store(true, seq_cst);
    const bool may_rest = scanner_.is_dormant() && kernel_threads_ring_.fill() == 0;
    if (!may_rest) is_resting_.store(false, relaxed);
    pause = may_rest ? resting_pause : scanner_.is_watching() ? watched_pause : pause;
  }
  hurry_.take(monotonic_now() + pause / 1ns);
  is_resting_.store(false, relaxed);
}

void recorder::drain_until_finished() noexcept {
  is_drain = true;
  try {
    ask_for_short_slices();
    std::vector<event_ring*> rings;
    std::vector<std::shared_ptr<probe>> probes;
    std::vector<const std::function<void()>*> tasks;
    std::chrono::microseconds pause = shortest_pause;

    for (bool last = false; !last;) {
      wait_for_next_pass(pause);
      std::unique_lock lock{mutex_};
      last = finishing_;
      ++passes_begun_;
      tasks = std::exchange(tasks_, {});
      probes = probes_;
      std::erase_if(probes_, [&](const std::shared_ptr<probe>& each) {  // after this pass, which takes all it has
        const bool has_ended = each->is_detached.load(acquire);
        lost_by_closed_probes_ += has_ended ? each->calls.lost() : 0;
        return has_ended;
      });
      cut_ = clock_.after();  // under the lock, so a ring that opens later has nothing older
      const instant cut_instant = monotonic_now();
      rings.assign(1, &kernel_threads_ring_);
      for (const auto& ring : rings_)
        if (ring) rings.push_back(ring.get());
      lock.unlock();

      for (event_ring* ring : rings) ring->start_reading();
      const double details_fill = drain_details(probes, cut_instant);
      pause = next_pause(pause, std::max(details_fill, drain_events(rings)));
      for (const outlet& each : outlets_) each.to->end_pass(time_for(each));
      probes.clear();

      for (const std::function<void()>* task : tasks) (*task)();
      if (!tasks.empty()) pause = shortest_pause;
      choose_effort();
      if (last)
        for (const outlet& each : outlets_) each.to->finish(time_for(each), last_graph_);

      lock.lock();
      ++passes_done_;
      changed_.notify_all();
    }
  } catch (const std::bad_alloc&) {
    warn("out of memory for the trace. Recording stops here; the program goes on");
    for (const outlet& each : outlets_) each.to->abandon();
    pause_all_probes();
  }
  outlets_.clear();
  const std::lock_guard lock{mutex_};
  finished_ = true;
  changed_.notify_all();
}

void recorder::choose_effort() {
  effort wanted = effort::least;
  for (const outlet& each : outlets_) wanted = std::max(wanted, each.to->wanted_effort());
  if (std::exchange(effort_, wanted) != wanted) scanner_.set_effort(wanted);
}

// Calls and the kernel's switches stay behind, to be merged with the events. Gives how full the fullest buffer was.
double recorder::drain_details(std::span<const std::shared_ptr<probe>> probes, instant cut_instant) {
  zones_.start_reading();
  const double fill = details_.collect(probes, cut_, cut_instant);
  details_.note_losses(trace::detail_kind::zones, zones_.lost(), cut_);
  details_.note_losses(trace::detail_kind::samples, scanner_.lost_samples(), cut_);

  std::vector<trace::sample> samples = scanner_.take_samples();
  std::erase_if(samples, [&](const trace::sample& each) { return each.time < start_ticks_; });
  const std::uint64_t lost = lost_events();
  for (const outlet& each : outlets_) each.to->begin_pass(!samples.empty(), lost - each.lost_before);

  const auto hand_on = [&](const auto& some) {
    for (const outlet& each : outlets_) each.zero == 0 ? each.to->add(some) : each.to->add(shifted(some, each.zero));
  };
  for (trace::sample& each : samples) {
    each.time = since_start(each.time);
    each.turn_began = std::min(since_start(each.turn_began), each.time);
    hand_on(each);
  }
  return std::max(fill, zones_.drain(hand_on, clock_, start_ticks_, cut_));
}

[[gnu::always_inline]] inline void recorder::take_event(const trace::event& next, std::uint16_t worker) {
  using enum trace::event_kind;
  trace::event& taken = batch_[batch_size_] = next;
  taken.time = since_start(next.time);
  taken.worker = worker;
  if (next.kind == request_begin || next.kind == request_end) {
    const std::uint64_t age_ns = next.other != 0 ? shifted(as_arrival(clock_, next.time), next.other) : 0;
    taken.other = next.kind == request_begin ? age_ns : 0;
    if (next.kind == request_end) slowest_in_batch_ns_ = std::max(slowest_in_batch_ns_, age_ns);
  } else if (next.kind >= loss_begin || next.kind == trace::event_kind{}) [[unlikely]] {
    if (next.kind == loss_begin && !losing_.insert(worker).second) return;
    if ((next.kind == loss_end && losing_.erase(worker) == 0) || next.kind == trace::event_kind{}) return;
    if (trace::has_time_as_object(next.kind)) taken.object = std::min(since_start(next.object), taken.time);
  }
  if (details_.prepare(taken) && ++batch_size_ == batch_.size()) hand_on_events();
}

void recorder::hand_on_events() {
  const event_batch batch{std::span{batch_}.first(std::exchange(batch_size_, 0)),
                          std::exchange(slowest_in_batch_ns_, 0)};
  for (const outlet& each : outlets_) {
    if (each.zero == 0) {
      each.to->add(batch);
    } else {
      const std::vector<trace::event> own = shifted(batch.events, each.zero);
      each.to->add(event_batch{own, batch.slowest_ns});
    }
  }
}

// Gives how full the fullest ring was.
double recorder::drain_events(const std::vector<event_ring*>& rings) {
  struct source {
    event_ring* ring;
    std::uint64_t taken;
  };
  const auto has_due_event = [&](const event_ring& ring) { return ring.front() && ring.front()->time <= cut_; };
  const auto is_later = [](const source& left, const source& right) {
    return left.ring->front()->time > right.ring->front()->time;
  };

  // Only its producer can end a gap in a ring, and that may be stuck. But one that has been empty since the last pass
  // has had room for whatever came.
  std::vector<std::uint16_t> done_losing;
  for (const event_ring* ring : rings)
    if (ring->front() == nullptr && losing_.contains(ring->worker())) done_losing.push_back(ring->worker());

  std::vector<source> heap;
  for (event_ring* ring : rings)
    if (has_due_event(*ring)) heap.push_back({ring, 0});
  std::ranges::make_heap(heap, is_later);

  std::span<const trace::event> details = details_.events();
  const auto take_details_until = [&](std::uint64_t time) {
    for (; !details.empty() && details.front().time <= time; details = details.subspan(1))
      take_event(details.front(), details.front().worker);
  };

  double fill = 0;
  while (!heap.empty()) {
    std::ranges::pop_heap(heap, is_later);
    auto& [ring, taken] = heap.back();
    const std::uint64_t run_end = heap.size() > 1 ? heap.front().ring->front()->time : cut_;
    for (; ring->front() && ring->front()->time <= run_end; ring->pop(), ++taken) {
      const trace::event& next = *ring->front();
      take_details_until(next.time);
      take_event(next, ring->worker());
    }
    if (has_due_event(*ring)) {
      std::ranges::push_heap(heap, is_later);
    } else {
      ring->finish_reading();
      fill = std::max(fill, static_cast<double>(taken) / static_cast<double>(ring->capacity()));
      heap.pop_back();
    }
  }
  take_details_until(cut_);
  for (const std::uint16_t worker : done_losing)
    take_event({.time = cut_, .kind = trace::event_kind::loss_end}, worker);
  hand_on_events();

  // A worker ends its own gap before it rests. Kernel threads may never write again.
  const std::lock_guard lock{kernel_threads_lock_};
  if (kernel_threads_ring_.is_losing()) kernel_threads_ring_.try_to_end_gap(clock_.after());
  return fill;
}

}  // namespace ldb::detail
