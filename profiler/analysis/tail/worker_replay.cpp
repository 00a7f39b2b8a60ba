#include "profiler/analysis/tail/worker_replay.hpp"

#include <algorithm>
#include <utility>

namespace ldb::analysis {
namespace {

constexpr std::uint64_t least_kept_absence_ns = 100'000;  // a sleeping scanner causes a shorter one at each tick

}  // namespace

worker_replay::worker_replay(std::uint16_t number, std::uint64_t known_since, const stall_limits& limits)
    : limits_{limits}, last_idle_{known_since} {
  track_.number = number;
  track_.segments.push_back({known_since});
}

worker_segment& worker_replay::begin_turn(std::uint64_t now) {
  const std::uint64_t since = present().start;
  if (in_loop() && round_over_) {
    // Submitting a long round's I/O takes long too, so only a stay as long as that round shows an idle worker.
    const std::uint64_t round_ns = since - std::min(since, std::max(round_start_, backlog_.since()));
    if (now - since >= std::max(limits_.least_ns, round_ns)) {
      backlog_.drained(since, track_.drains);
      last_idle_ = now;
    }
    round_start_ = now;
  }
  if (present().phase != worker_phase::turn) left_loop_ = now;
  return enter(now, worker_phase::turn);
}

void worker_replay::enter_loop(std::uint64_t now) {
  if (in_loop()) return;
  enter(now, worker_phase::loop);
  round_over_ = queued_ == 0;
  // The round that held the stall proves nothing: the sockets that filled meanwhile have yet to be polled.
  if (round_over_ && round_start_ >= backlog_.since() && now - round_start_ < limits_.least_ns) {
    backlog_.drained(now, track_.drains);
    last_idle_ = now;
  }
}

// Its next switch says nothing of the time before.
void worker_replay::end_skip(std::uint64_t now) {
  if (known()) return;
  enter(now, worker_phase::unknown);
  last_idle_ = now;
}

void worker_replay::lose_track(std::uint64_t now) {
  track_.segments.back().phase = worker_phase::unknown;
  enter(now, worker_phase::unknown);
}

worker_segment& worker_replay::enter(std::uint64_t now, worker_phase phase) {
  if (!track_.off.empty() && track_.off.back().end == never) come_back(now);  // that event was dropped
  const worker_segment& ended = present();
  if (ended.phase == worker_phase::turn && now - ended.start >= limits_.least_ns) {
    if (!ended.in_request || now - ended.start >= std::min(limits_.inside(ended.request), limits_.heavy_ns))
      expect_backlog({activity::hogging, track_.number, trace::no_name, ended.thread, ended.start, now}, now);
  } else if (kept_in_loop_ && ended.phase == worker_phase::loop) {
    expect_backlog(*kept_in_loop_, now);
  }
  kept_in_loop_.reset();
  worker_segment& next = track_.segments.emplace_back();
  next.start = now;
  next.phase = phase;
  return next;
}

// A worker that had a queue long before the stall is saturated.
[[gnu::noinline]] void worker_replay::expect_backlog(const stall& cause, std::uint64_t now) {
  const std::uint64_t busy_ns = cause.start - std::min(cause.start, last_idle_);
  if (busy_ns / backlog::max_drain_ratio <= cause.length_ns()) backlog_.begin(cause, now);
}

void worker_replay::kernel_event(const trace::event& happened) {
  const std::uint64_t now = happened.time;
  if (!track_.off.empty() && track_.off.back().end == never) come_back(now);
  if (happened.kind == trace::event_kind::worker_off) {
    track_.off.push_back({now, never, happened.detail != 0 ? absence::preempted : absence::in_system_call});
  } else if (happened.kind == trace::event_kind::worker_on) {
    add_off(now - std::min(now, happened.object), now, absence::idle);
  } else {
    // Only the sum over a window is known. A worker that was late to wake spent it at the window's end.
    add_off(std::max(happened.object, now - std::min(now, happened.other)), now, absence::preempted);
  }
}

[[gnu::noinline]] void worker_replay::come_back(std::uint64_t now) {
  const off_span open = track_.off.back();
  track_.off.pop_back();
  add_off(open.start, now, open.why);
}

void worker_replay::add_off(std::uint64_t start, std::uint64_t end, absence why) {
  if (!track_.off.empty()) start = std::max(start, track_.off.back().end);
  if (start >= end || (why != absence::in_system_call && end - start < least_kept_absence_ns)) return;
  track_.off.push_back({start, end, why});
  const std::uint64_t longest_ns = kept_in_loop_ ? kept_in_loop_->length_ns() : limits_.least_ns;
  if (why == absence::preempted && end - start >= longest_ns)
    kept_in_loop_ = {.what = activity::descheduled, .worker = track_.number, .start = start, .end = end};
}

void worker_replay::was_stopped(std::uint64_t from, std::uint64_t to) {
  kept_in_loop_ = {.what = activity::stopped, .worker = track_.number, .start = from, .end = to};
}

std::optional<std::uint64_t> worker_replay::blind_since(std::uint64_t now) const noexcept {
  if (present().phase == worker_phase::turn) return left_loop_;
  if (!in_loop()) return std::nullopt;
  const std::uint64_t since = present().start;
  if (now - since <= std::max(limits_.least_ns, (since - std::min(since, left_loop_)) / 4)) return left_loop_;
  if (kept_in_loop_ && now - kept_in_loop_->end <= limits_.least_ns) return kept_in_loop_->start;
  return std::nullopt;
}

std::uint64_t worker_replay::undecided_since(std::uint64_t now) const noexcept {
  return std::min(backlog_.undecided_since(now), present().phase == worker_phase::turn ? present().start : now);
}

void worker_replay::finish() {
  if (in_loop() && queued_ == 0) backlog_.drained(present().start, track_.drains);
}

void worker_replay::trim(std::uint64_t time) {
  trim_segments(track_.segments, time);
  trim_spans(track_.off, time);
  trim_spans(track_.drains, time);
}

}  // namespace ldb::analysis
