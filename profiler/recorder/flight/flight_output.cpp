#include "profiler/recorder/flight/flight_output.hpp"

#include <algorithm>
#include <utility>

namespace ldb::detail {
namespace {

constexpr std::uint64_t quiet_time_ns = 100 * millisecond;  // without a slow request, which ends a dump
constexpr std::uint64_t longest_following_ns = second;
constexpr std::uint64_t most_intervals = 64;

// The history forgets a block at a time.
constexpr std::size_t fewest_history_blocks = 16;
constexpr std::size_t least_block_bytes = 1 << 10;

}  // namespace

flight_output::flight_output(const flight_settings& settings, trace::process_info process,
                             std::function<void(flight_dump)> deliver)
    : output{std::make_shared<flight_history>(settings.bytes), std::move(process),
             std::clamp(settings.bytes / fewest_history_blocks, least_block_bytes, trace::writer::usual_block_bytes)},
      settings_{settings},
      deliver_{std::move(deliver)} {}

void flight_output::add(const event_batch& batch) {
  if (batch.events.empty()) return;
  now_ = std::max(now_, batch.events.back().time);
  if (batch.slowest_ns > settings_.slow_ns) note_slow(batch, now_);
  writer_.add(batch.events);
  if (is_following_ && history().bytes_followed() > settings_.bytes / 2) complete(*next_, now_);
}

void flight_output::note_slow(const event_batch& batch, std::uint64_t now) {
  const std::uint64_t latency_ns = batch.slowest_ns;
  if (!is_following_) {
    if (next_ && latency_ns < next_->slowest_ns + next_->slowest_ns / 4) return;
    history().follow(next_.emplace(history().begin_dump()));
    is_following_ = true;
    first_slow_ = now;
  }
  next_->slowest_ns = std::max(next_->slowest_ns, latency_ns);
  const std::uint64_t earliest_end = batch.events.front().time;
  next_->first_arrival = std::min(next_->first_arrival, earliest_end - std::min(earliest_end, latency_ns));
  last_slow_ = now;
}

void flight_output::complete(flight_dump& begun, std::uint64_t now) {
  writer_.flush();
  history().finish_dump(begun, now);
  begun.process = process_;
  if (next_ && &begun == &*next_) is_following_ = false;
}

void flight_output::end_pass(std::uint64_t now) {
  now_ = std::max(now_, now);
  if (is_following_ && now_ >= std::min(last_slow_ + quiet_time_ns, first_slow_ + longest_following_ns))
    complete(*next_, now_);
  if (next_ && !is_following_ && now_ >= allowed_from_) hand_out(now_);
}

void flight_output::hand_out(std::uint64_t now) {
  const bool keeps_coming = interval_ns_ != 0 && first_slow_ < allowed_from_ + interval_ns_;
  interval_ns_ =
      keeps_coming ? std::min(2 * interval_ns_, most_intervals * settings_.interval_ns) : settings_.interval_ns;
  allowed_from_ = now + interval_ns_;
  deliver_(*std::exchange(next_, std::nullopt));
}

flight_dump flight_output::dump_now() {
  writer_.flush();
  flight_dump taken = history().begin_dump();
  complete(taken, now_);
  return taken;
}

void flight_output::finish(std::uint64_t now, const trace::graph_summary&) {
  if (is_following_) complete(*next_, std::max(now_, now));
  if (next_) hand_out(now);
}

}  // namespace ldb::detail
