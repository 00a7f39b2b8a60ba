#include "profiler/recorder/recorder.hpp"

#include <algorithm>

#include "base/service_thread.hpp"

namespace ldb::detail {
namespace {

constexpr std::size_t kernel_threads_share = 8;  // they get an eighth of the events' buffer
constexpr std::size_t pool_threads_log_bytes = 64 << 10;
constexpr std::size_t events_in_a_batch = 512;  // which stay in the first-level cache

}  // namespace

recorder::recorder(buffer_sizes sizes, tick_clock clock, const probe_settings& probing)
    : clock_{clock},
      sizes_{sizes},
      probing_{probing},
      batch_(events_in_a_batch),
      kernel_threads_ring_{sizes.events / kernel_threads_share, trace::no_worker},
      zones_{sizes.zones},
      scanner_{probing, clock, [this](const trace::event& happened) { record_from_kernel_thread(happened); },
               [this] { hurry_if_filling(); }},
      stops_{[this] { record_from_kernel_thread({.kind = trace::event_kind::continued}); }},
      drain_{start_service_thread("ldb-drain", [this] { drain_until_finished(); })} {}

std::uint64_t recorder::lost_events() const {
  const std::lock_guard lock{mutex_};
  std::uint64_t total = lost_by_closed_rings_ + kernel_threads_ring_.lost();
  for (const auto& ring : rings_) total += ring ? ring->lost() : 0;
  return total;
}

std::uint64_t recorder::lost_details() const {
  const std::lock_guard lock{mutex_};
  std::uint64_t total = lost_by_closed_probes_ + zones_.lost();
  for (const auto& each : probes_) total += each->calls.lost();
  return total;
}

probe* recorder::open_probe(const observed_thread& thread, std::uint16_t worker, stack_finder stacks,
                            code_range links) noexcept try {
  const std::lock_guard one_at_a_time{probes_mutex_};
  std::unique_lock lock{mutex_};
  const std::size_t log_bytes =
      worker != trace::no_worker ? sizes_.calls / std::max<std::size_t>(workers_, 1) : pool_threads_log_bytes;
  probes_.reserve(probes_.size() + 1);
  lock.unlock();
  const auto made = std::make_shared<probe>(thread, worker, stacks, log_bytes, clock_, links, scanner_.signals());
  if (worker != trace::no_worker) made->kernel.emplace(thread.id, probing_.kernel, clock_);
  if (!are_probes_paused_) resume(*made);
  lock.lock();
  probes_.push_back(made);
  return made.get();
} catch (const std::exception&) {
  return nullptr;
}

// Without memory for the scanner's list, it goes without the scanner.
void recorder::resume(probe& paused) {
  paused.resume(probing_, clock_);
  try {
    scanner_.add(paused);
  } catch (const std::bad_alloc&) {
    paused.pause();
  }
}

void recorder::close_probe(probe& ended) noexcept {
  const std::lock_guard one_at_a_time{probes_mutex_};
  scanner_.remove(ended);
  ended.pause();
  ended.detach();
}

// Only the drain takes probes off the list, and whoever adds one has the probes' mutex.
void recorder::resume_probes() {
  after_pass([this] {
    const std::lock_guard one_at_a_time{probes_mutex_};
    if (!std::exchange(are_probes_paused_, false)) return;
    resumed_at_.store(clock_.after(), relaxed);
    for (const auto& each : probes_)
      if (!each->is_detached.load(relaxed)) resume(*each);
  });
}

void recorder::pause_probes() {
  after_pass([this] { pause_all_probes(); });
}

void recorder::pause_all_probes() noexcept {
  const std::lock_guard one_at_a_time{probes_mutex_};
  if (std::exchange(are_probes_paused_, true)) return;
  for (const auto& each : probes_) {
    if (each->is_detached.load(relaxed)) continue;
    scanner_.remove(*each);
    each->pause();
    if (each->kernel) each->kernel->pause();
  }
  arrivals().clear();
  const std::lock_guard lock{mutex_};
  for (const auto& ring : rings_)
    if (ring) ring->give_memory_back();
}

zone_block* recorder::take_zone_block(std::uint16_t worker) noexcept {
  bool is_scarce = false;
  zone_block* const taken = zones_.take(worker, is_scarce);
  if (is_scarce) hurry_.give();
  return taken;
}

void recorder::count_workers() {
  scanner_.set_workers(rings_.size() - static_cast<std::size_t>(std::count(rings_.begin(), rings_.end(), nullptr)));
}

std::vector<event_ring*> recorder::open_rings(std::size_t workers) {
  const std::size_t bytes = (sizes_.events - sizes_.events / kernel_threads_share) / workers;
  const std::lock_guard lock{mutex_};
  std::vector<std::unique_ptr<event_ring>> made;
  for (std::size_t number = 0; made.size() < workers; ++number) {
    if (number == rings_.size()) rings_.emplace_back();
    if (!rings_[number]) made.push_back(std::make_unique<event_ring>(bytes, static_cast<std::uint16_t>(number)));
  }
  std::vector<event_ring*> opened;
  opened.reserve(workers);
  for (auto& ring : made) {
    opened.push_back(ring.get());
    rings_[opened.back()->worker()] = std::move(ring);
  }
  workers_ = workers;
  count_workers();
  return opened;
}

void recorder::close_rings(const std::vector<event_ring*>& rings) {
  std::unique_lock lock{mutex_};
  const auto wait_for_whole_pass = [&] {
    const std::uint64_t wanted = passes_begun_ + 1;
    hurry_.give();
    changed_.wait(lock, [&] { return finished_ || passes_done_ >= wanted; });
  };

  wait_for_whole_pass();
  // A ring's number goes to a later worker, which must not inherit an open gap.
  if (std::ranges::any_of(rings, &event_ring::is_losing)) {
    for (event_ring* ring : rings)
      if (ring->is_losing()) ring->try_to_end_gap(clock_.after());
    wait_for_whole_pass();
  }

  std::vector<std::unique_ptr<event_ring>> closed;
  for (const event_ring* ring : rings) {
    lost_by_closed_rings_ += ring->lost();
    closed.push_back(std::move(rings_[ring->worker()]));
  }
  count_workers();
  const std::uint64_t last_user = passes_begun_;
  changed_.wait(lock, [&] { return finished_ || passes_done_ >= last_user; });
}

std::uint64_t recorder::record_from_kernel_thread(trace::event happened) noexcept {
  std::unique_lock lock{kernel_threads_lock_};
  happened.time = clock_.after();
  kernel_threads_ring_.push(happened);
  lock.unlock();
  if (is_resting_.load(seq_cst) && is_resting_.exchange(false, relaxed)) hurry_.give();
  return happened.time;
}

bool recorder::after_pass(const std::function<void()>& task) {
  std::unique_lock lock{mutex_};
  if (finishing_ || finished_) return false;
  tasks_.push_back(&task);
  const std::uint64_t wanted = passes_begun_ + 1;
  hurry_.give();
  changed_.wait(lock, [&] { return finished_ || passes_done_ >= wanted; });
  return passes_done_ >= wanted;
}

std::uint64_t recorder::add_output(std::shared_ptr<output> added) {
  std::uint64_t began = 0;
  after_pass([&] {
    began = cut_;
    if (outlets_.empty()) {
      start_ticks_ = cut_;
      const std::lock_guard lock{mutex_};
      for (const auto& each : probes_)
        if (each->worker != trace::no_worker) details_.assume(each->worker, each->was_in_turn.load(relaxed));
    }
    std::vector<trace::event> open_losses;
    open_losses.reserve(losing_.size());
    for (const std::uint16_t worker : losing_)
      open_losses.push_back({.kind = trace::event_kind::loss_begin, .worker = worker});
    added->add(event_batch{open_losses});
    outlets_.push_back({std::move(added), since_start(cut_), lost_events()});
    choose_effort();
    scanner_.set_effort(effort_);
  });
  return began;
}

bool recorder::end_output(const output& ended) {
  return after_pass([&] {
    const auto found = std::ranges::find(outlets_, &ended, [](const outlet& each) { return each.to.get(); });
    if (found == outlets_.end()) return;
    found->to->finish(time_for(*found), {});
    outlets_.erase(found);
  });
}

void recorder::describe_runtime(std::size_t workers, const std::string& io_backend) {
  after_pass([&] {
    for (const outlet& each : outlets_) each.to->describe_runtime(workers, io_backend);
  });
}

void recorder::finish(trace::graph_summary graph) {
  scanner_.stop();
  {
    const std::lock_guard lock{mutex_};
    if (std::exchange(finishing_, true)) return;
    last_graph_ = std::move(graph);
  }
  hurry_.give();
  drain_.join();
}

}  // namespace ldb::detail
