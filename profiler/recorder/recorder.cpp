#include "profiler/recorder/recorder.hpp"

#include <algorithm>
#include <chrono>

#include "base/check.hpp"
#include "base/service_thread.hpp"
#include "profiler/format/writer.hpp"
#include "profiler/recorder/definition_feed.hpp"

namespace ldb::detail {
namespace {

using namespace std::chrono_literals;

// The drain comes back sooner the fuller it found a ring, but at least this often: it is what SIGKILL can take.
constexpr std::chrono::microseconds longest_pause = 10ms;
constexpr std::chrono::microseconds shortest_pause = 250us;
constexpr double comfortable_fill = 0.125;

// A spinning scanner has the last free CPU, so each pass is a gap in its ticks. It calls the drain when there is need.
constexpr std::chrono::microseconds watched_pause = 50ms;

constexpr std::size_t kernel_threads_share = 8;  // they get an eighth of the buffer
constexpr std::size_t calls_share = 4;
constexpr std::size_t most_unwritten_bytes = 64 << 10;
constexpr std::size_t pool_threads_log_bytes = 64 << 10;

std::chrono::microseconds next_pause(std::chrono::microseconds pause, double fill) noexcept {
  if (fill > comfortable_fill) return std::max(pause / 4, shortest_pause);
  return fill < comfortable_fill / 4 ? std::min(pause * 2, longest_pause) : pause;
}

}  // namespace

recorder::recorder(unique_fd file, std::string path, trace::process_info process, std::size_t buffer_bytes,
                   tick_clock clock, const probe_settings& probing)
    : clock_{clock},
      start_ticks_{clock.after()},
      path_{std::move(path)},
      buffer_bytes_{buffer_bytes},
      probing_{probing},
      file_{std::move(file)},
      kernel_threads_ring_{buffer_bytes / kernel_threads_share, trace::no_worker},
      zones_{buffer_bytes},
      scanner_{probing, clock, [this](const trace::event& happened) { record_from_kernel_thread(happened); },
               [this] { hurry_if_filling(); }},
      stops_{[this] { record_from_kernel_thread({.kind = trace::event_kind::continued}); }},
      process_{std::move(process)},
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

void recorder::describe_runtime(std::size_t workers, const std::string& io_backend) {
  const std::lock_guard lock{mutex_};
  if (process_.workers != 0) return;
  process_.workers = workers;
  process_.io_backend = io_backend;
}

probe* recorder::open_probe(std::uint16_t worker, stack_finder stacks, code_range links) noexcept try {
  std::unique_lock lock{mutex_};
  const std::size_t workers = std::max<std::size_t>(process_.workers, 1);
  lock.unlock();
  const bool is_worker = worker != trace::no_worker;
  const std::size_t log_bytes = is_worker ? buffer_bytes_ / calls_share / workers : pool_threads_log_bytes;
  const auto made = std::make_shared<probe>(worker, log_bytes, clock_, links, scanner_.signals());
  try {
    if (is_worker) made->kernel.emplace(probing_.kernel, clock_);
    if (is_worker && probing_.sample_period > 0)
      made->samples.emplace(made->words, stacks, clock_, probing_.sample_period,
                            probing_.kernel == kernel_source::perf);
    lock.lock();
    probes_.push_back(made);
    lock.unlock();
    scanner_.add(*made);
  } catch (...) {
    close_probe(*made);
    throw;
  }
  return made.get();
} catch (const std::exception&) {
  return nullptr;
}

void recorder::close_probe(probe& ended) noexcept {
  scanner_.remove(ended);
  ended.detach();
}

zone_block* recorder::take_zone_block(std::uint16_t worker) noexcept {
  bool is_scarce = false;
  zone_block* const taken = zones_.take(worker, is_scarce);
  if (is_scarce) hurry_.give();
  return taken;
}

void recorder::hurry_if_filling() noexcept {
  const std::unique_lock lock{mutex_, std::try_to_lock};
  if (!lock) return;
  double fill = kernel_threads_ring_.fill();
  for (const auto& ring : rings_) fill = std::max(fill, ring ? ring->fill() : 0);
  for (const auto& each : probes_) fill = std::max(fill, each->calls.fill());
  if (fill > comfortable_fill) hurry_.give();
}

void recorder::count_workers() {
  scanner_.set_workers(rings_.size() - static_cast<std::size_t>(std::count(rings_.begin(), rings_.end(), nullptr)));
}

std::vector<event_ring*> recorder::open_rings(std::size_t workers) {
  const std::size_t bytes = (buffer_bytes_ - buffer_bytes_ / kernel_threads_share) / workers;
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

void recorder::record_from_kernel_thread(trace::event happened) noexcept {
  const std::lock_guard lock{kernel_threads_lock_};
  happened.time = clock_.after();
  kernel_threads_ring_.push(happened);
}

void recorder::finish(trace::graph_summary resources) {
  scanner_.stop();
  {
    const std::lock_guard lock{mutex_};
    if (std::exchange(finishing_, true)) return;
    resources_ = std::move(resources);
  }
  hurry_.give();
  drain_.join();
}

// A pass makes one system call, unless it has much to write. The scanner may be waiting for the drain's CPU.
void recorder::write(std::string_view bytes) {
  unwritten_ += bytes;
  if (unwritten_.size() >= most_unwritten_bytes) write_out();
}

void recorder::write_out() {
  const int error = file_ ? write_fully(file_.get(), unwritten_) : 0;
  unwritten_.clear();
  if (error != 0) {
    warn("cannot write the trace " + in_quotes(path_) + ": " + error_text(error) +
         ". Recording stops here; the program goes on, and the file reads up to its last whole block");
    file_ = unique_fd{};
  }
}

void recorder::drain_until_finished() noexcept {
  try {
    std::unique_lock lock{mutex_};
    trace::process_info described = process_;
    lock.unlock();
    trace::writer output{[this](std::string_view bytes) { write(bytes); }, described};
    write_out();

    definition_feed definitions{dictionary::of_process(), output};
    std::vector<event_ring*> rings;
    std::vector<std::shared_ptr<probe>> probes;
    std::chrono::microseconds pause = shortest_pause;

    for (bool last = false; !last;) {
      hurry_.take(monotonic_now() + (pause == longest_pause && scanner_.is_watching() ? watched_pause : pause) / 1ns);
      lock.lock();
      last = finishing_;
      ++passes_begun_;
      probes = probes_;
      std::erase_if(probes_, [&](const std::shared_ptr<probe>& each) {  // after this pass, which takes all it has
        const bool has_ended = each->is_detached.load(acquire);
        lost_by_closed_probes_ += has_ended ? each->calls.lost() : 0;
        return has_ended;
      });
      const std::uint64_t cut = clock_.after();  // under the lock, so a ring that opens later has nothing older
      const instant cut_instant = monotonic_now();
      rings.assign(1, &kernel_threads_ring_);
      for (const auto& ring : rings_)
        if (ring) rings.push_back(ring.get());
      const bool is_described = process_.workers == described.workers;
      if (!is_described) described = process_;
      lock.unlock();

      if (!is_described) output.describe(described);
      for (event_ring* ring : rings) ring->start_reading();
      zones_.start_reading();
      double fill = details_.collect(probes, cut, cut_instant);
      details_.note_losses(trace::detail_kind::zones, zones_.lost(), cut);
      details_.note_losses(trace::detail_kind::samples, scanner_.lost_samples(), cut);
      definitions.catch_up();

      std::vector<trace::sample> samples = scanner_.take_samples();
      if (!samples.empty()) definitions.update_mappings();
      for (trace::sample& each : samples) {
        each.time = since_start(each.time);
        each.turn_began = std::min(since_start(each.turn_began), each.time);
        output.add(each);
      }
      fill = std::max(fill, zones_.drain(output, clock_, start_ticks_, cut));
      output.set_lost_events(lost_events());
      pause = next_pause(pause, std::max(fill, drain_once(output, cut, rings)));
      if (last && !resources_.edges.empty()) output.add_resources(resources_);
      if (last) output.finish(since_start(cut));
      write_out();

      probes.clear();
      lock.lock();
      ++passes_done_;
      changed_.notify_all();
      lock.unlock();
    }
  } catch (const std::bad_alloc&) {
    warn("out of memory for the trace. Recording stops here; the program goes on");
  }
  file_ = unique_fd{};
  const std::lock_guard lock{mutex_};
  finished_ = true;
  changed_.notify_all();
}

void recorder::write_event(trace::writer& output, trace::event next) {
  next.time = since_start(next.time);
  if (!details_.prepare(next)) return;
  if (trace::has_time_as_object(next.kind)) next.object = std::min(since_start(next.object), next.time);
  output.add(next);
}

// Gives how full the fullest ring was.
double recorder::drain_once(trace::writer& output, std::uint64_t cut, const std::vector<event_ring*>& rings) {
  struct source {
    event_ring* ring;
    std::uint64_t taken;
  };
  const auto has_due_event = [&](const event_ring& ring) { return ring.front() && ring.front()->time <= cut; };
  const auto is_later = [](const source& left, const source& right) {
    return left.ring->front()->time > right.ring->front()->time;
  };

  std::vector<source> heap;
  for (event_ring* ring : rings)
    if (has_due_event(*ring)) heap.push_back({ring, 0});
  std::ranges::make_heap(heap, is_later);

  std::span<const trace::event> details = details_.events();
  const auto write_details_until = [&](std::uint64_t time) {
    for (; !details.empty() && details.front().time <= time; details = details.subspan(1))
      write_event(output, details.front());
  };

  double fill = 0;
  while (!heap.empty()) {
    std::ranges::pop_heap(heap, is_later);
    auto& [ring, taken] = heap.back();
    const std::uint64_t run_end = heap.size() > 1 ? heap.front().ring->front()->time : cut;
    for (; ring->front() && ring->front()->time <= run_end; ring->pop(), ++taken) {
      trace::event next = *ring->front();
      next.worker = ring->worker();
      write_details_until(next.time);
      write_event(output, next);
    }
    if (has_due_event(*ring)) {
      std::ranges::push_heap(heap, is_later);
    } else {
      ring->finish_reading();
      fill = std::max(fill, static_cast<double>(taken) / static_cast<double>(ring->capacity()));
      heap.pop_back();
    }
  }
  write_details_until(cut);
  output.flush();

  // A worker ends its own gap before it rests. Kernel threads may never write again.
  const std::lock_guard lock{kernel_threads_lock_};
  if (kernel_threads_ring_.is_losing()) kernel_threads_ring_.try_to_end_gap(clock_.after());
  return fill;
}

}  // namespace ldb::detail
