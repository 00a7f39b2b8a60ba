#include "profiler/recorder/adaptive/slicer.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ldb::detail {
namespace {

// A slice is about as long as a request. If it can, it ends with the turn in which one ended, and so has the calls
// around that request too.
constexpr double shortest_slice_ns = 2e6;
constexpr double longest_slice_ns = 50e6;
constexpr std::uint64_t lengths_to_wait_for_a_request = 4;
constexpr std::size_t most_events_in_a_slice = 16384;

constexpr std::uint64_t longest_queue_ns = 250'000'000;
constexpr std::uint64_t slices_in_the_mean = 256;
constexpr double largest_weight = 4 * slicer::one_in;
constexpr double fewest_kept_events_in_a_second = 80;  // a quiet moment is cheap to keep

// Beside the excess, these count a little, so that ordinary requests and other work are sampled too.
constexpr double importance_of_latency = 1.0 / 16;
constexpr double importance_of_time = 1.0 / 64;

std::size_t memory_of(const trace::sample& taken) noexcept {
  std::size_t bytes = sizeof taken;
  for (const trace::stack_piece& piece : taken.stack) bytes += piece.bytes.size();
  return bytes;
}

}  // namespace

void slicer::set_sampling(bool samples, std::uint64_t now) {
  if (is_sampling_ == samples) return;
  if (is_sampling_) {
    cut(now);
    while (!queue_.empty()) release_oldest();
    if (is_skipping_) end_skip(now);
    set_weight(1, now);
    for (const trace::sample& each : std::exchange(early_samples_, {})) output_.add(each);
  }
  open_ = {.start = now};
  is_sampling_ = samples;
}

void slicer::note_request(std::uint64_t end, std::uint64_t latency_ns, std::uint64_t excess_ns) noexcept {
  open_.first_arrival = std::min(open_.first_arrival, end - std::min(end, latency_ns));
  open_.longest_latency_ns = std::max(open_.longest_latency_ns, latency_ns);
  open_.importance += static_cast<double>(excess_ns) + importance_of_latency * static_cast<double>(latency_ns);
}

void slicer::add(const trace::event& happened) {
  if (!is_sampling_) {
    ledger_.add(happened);
    return output_.add(happened);
  }
  open_.events.push_back(happened);
  const auto wanted_ns = static_cast<std::uint64_t>(std::clamp(usual_latency_ns_, shortest_slice_ns, longest_slice_ns));
  if (happened.kind == trace::event_kind::request_end) open_.worker_of_last_request = happened.worker;
  const bool is_good_end =
      happened.kind == trace::event_kind::context_switch && open_.worker_of_last_request == happened.worker;
  const std::uint64_t lengths = is_good_end ? 1 : lengths_to_wait_for_a_request;
  if (happened.time >= open_.start + lengths * wanted_ns || open_.events.size() == most_events_in_a_slice)
    cut(happened.time);
}

void slicer::add(const trace::sample& taken) {
  if (!is_sampling_) return output_.add(taken);
  const auto own = std::ranges::lower_bound(queue_, taken.time, {}, &slice::end);
  if (own == queue_.end()) return early_samples_.push_back(taken);
  own->samples.push_back(taken);
  own->bytes += memory_of(taken);
  queued_bytes_ += memory_of(taken);
}

void slicer::end_pass(std::uint64_t now) {
  if (is_sampling_ && now >= open_.start + longest_queue_ns) cut(now);
  while (!queue_.empty() && queue_.front().end + longest_queue_ns < now) release_oldest();
}

// The chances add up until they make one choice. That spreads the choices more evenly than dice would, and a little
// jitter keeps them from falling into step with a periodic program.
std::uint64_t slicer::choose_weight(const slice& next) {
  const auto length_ns = static_cast<double>(std::max<std::uint64_t>(next.end - next.start, 1));
  const double importance = next.importance + importance_of_time * length_ns;
  slices_seen_ = std::min(slices_seen_ + 1, slices_in_the_mean);
  if (slices_seen_ == 1) mean_importance_ = importance;

  const double events_in_a_second = static_cast<double>(next.bytes) / sizeof(trace::event) * 1e9 / length_ns;
  const double largest = std::clamp(events_in_a_second / fewest_kept_events_in_a_second, 1.0, largest_weight);
  const double weight = std::floor(std::clamp(one_in * mean_importance_ / importance, 1.0, largest));
  mean_importance_ += (importance - mean_importance_) / static_cast<double>(slices_seen_);
  if (weight == 1) return 1;
  credit_ += 1 / weight;
  if (credit_ < 0.5) return 0;
  credit_ -= 0.75 + random_.below(1024) / 2048.0;
  return static_cast<std::uint64_t>(weight);
}

void slicer::cut(std::uint64_t now) {
  slice& next = queue_.emplace_back(std::exchange(open_, {.start = std::max(now, open_.start)}));
  next.end = open_.start;
  open_.events.reserve(next.events.size());
  next.bytes = next.events.size() * sizeof(trace::event) + next.occurrences.size() * sizeof(occurrence);
  std::erase_if(early_samples_, [&](trace::sample& each) {
    if (each.time > next.end) return false;
    next.bytes += memory_of(each);
    next.samples.push_back(std::move(each));
    return true;
  });
  if (next.longest_latency_ns != 0)
    usual_latency_ns_ +=
        (std::min(static_cast<double>(next.longest_latency_ns), 2 * usual_latency_ns_ + shortest_slice_ns) -
         usual_latency_ns_) /
        8;

  next.weight = choose_weight(next);
  if (next.weight != 0) {
    next.is_kept = true;
    for (auto earlier = queue_.rbegin(); earlier != queue_.rend() && earlier->end > next.first_arrival; ++earlier)
      earlier->is_kept = true;
  }
  for (queued_bytes_ += next.bytes; queued_bytes_ > most_bytes_;) release_oldest();
}

void slicer::release_oldest() {
  const slice& oldest = queue_.front();
  if (oldest.is_kept) {
    if (is_skipping_) end_skip(oldest.start);
    set_weight(oldest.weight, oldest.start);
    for (const trace::sample& each : oldest.samples) output_.add(each);
    output_.add(oldest.events);
  } else {
    if (!is_skipping_) begin_skip(oldest.start);
    for (const auto& [duration_ns, path] : oldest.occurrences) omitted_.add(path, duration_ns);
  }
  for (const trace::event& each : oldest.events) ledger_.add(each);
  queued_bytes_ -= oldest.bytes;
  queue_.pop_front();
}

void slicer::begin_skip(std::uint64_t now) {
  for (const std::uint16_t worker : ledger_.losing_workers())
    output_.add(trace::event{.time = now, .kind = trace::event_kind::loss_end, .worker = worker});
  output_.add(trace::event{.time = now, .kind = trace::event_kind::skip_begin, .worker = trace::no_worker});
  ledger_.forget_notes();
  is_skipping_ = true;
  skip_start_ = now;
}

void slicer::end_skip(std::uint64_t now) {
  id_set mentioned;
  for (auto next = queue_.begin(); next != queue_.end() && next->is_kept; ++next) {
    for (const trace::event& each : next->events) {
      mentioned.insert(each.thread);
      if (each.kind == trace::event_kind::context_switch) mentioned.insert(each.other);
    }
  }
  std::vector<trace::event> told = ledger_.tell(skip_start_, queue_.empty() ? nullptr : &mentioned);
  sort_told(told);
  told.push_back({.time = now, .kind = trace::event_kind::skip_end, .worker = trace::no_worker});
  for (const std::uint16_t worker : ledger_.losing_workers())
    told.push_back({.time = now, .kind = trace::event_kind::loss_begin, .worker = worker});
  output_.add(told);
  is_skipping_ = false;
}

void slicer::set_weight(std::uint64_t weight, std::uint64_t now) {
  if (std::exchange(weight_, weight) != weight)
    output_.add(
        trace::event{.time = now, .kind = trace::event_kind::weight, .worker = trace::no_worker, .object = weight});
}

}  // namespace ldb::detail
