#include "profiler/analysis/worker_replay.hpp"

#include <algorithm>

namespace ldb::analysis {

void worker_replay::begin_turn(std::uint64_t now, const culprit& who, bool in_request) {
  if (state_ == state::loop && round_over_) {
    // Submitting a long round's I/O takes long too, so only a stay as long as that round shows an idle worker.
    const std::uint64_t round_ns = since_ - std::min(since_, std::max(round_start_, backlog_.since()));
    if (now - since_ >= std::max(limits_.outside_request_ns, round_ns)) backlog_.drained(since_, track_.drains);
    round_start_ = now;
  }
  if (state_ != state::turn) left_loop_ = now;
  end_state(now);
  state_ = state::turn;
  in_request_ = in_request;
  parts_.push_back({now, who});
}

void worker_replay::enter_loop(std::uint64_t now) {
  if (state_ == state::loop) return;
  end_state(now);
  state_ = state::loop;
  round_over_ = queued_ == 0;
  // The round that held the stall proves nothing: the sockets that filled meanwhile have yet to be polled.
  if (round_over_ && round_start_ >= backlog_.since() && now - round_start_ < limits_.outside_request_ns)
    backlog_.drained(now, track_.drains);
}

void worker_replay::lose_track(std::uint64_t now) {
  state_ = state::unknown;
  end_state(now);
}

void worker_replay::took_lock(std::uint64_t now, const culprit& who) {
  if (state_ == state::turn) parts_.push_back({now, who});
}

void worker_replay::released_lock(std::uint64_t now, const culprit& who) {
  if (state_ != state::turn) return;
  // A brief inner hold, such as a logger's, stays part of the hold around it.
  const bool brief_inner_hold = who.site != trace::no_chain && parts_.size() >= 2 && parts_.end()[-2].who == who &&
                                now - parts_.back().start < limits_.outside_request_ns;
  if (brief_inner_hold) {
    parts_.pop_back();
  } else {
    parts_.push_back({now, who});
  }
}

std::optional<std::uint64_t> worker_replay::blind_since(std::uint64_t now) const noexcept {
  if (state_ == state::turn) return left_loop_;
  if (state_ == state::loop && now - since_ <= std::max(limits_.outside_request_ns, (since_ - left_loop_) / 4))
    return left_loop_;
  return std::nullopt;
}

void worker_replay::catch_up(std::uint64_t now) {
  switch (state_) {
    case state::unknown:
      return mark(since_, now, nullptr, activity::no_record);
    case state::loop:
      // The last moments of a stay are the ordinary cost of polling and waking up. Whoever waited through more than
      // that was kept by something that the trace does not show.
      return mark(since_, now - std::min(now, limits_.outside_request_ns), nullptr, activity::worker_absent);
    case state::turn:
      if (now - since_ >= (in_request_ ? limits_.inside_request_ns : limits_.outside_request_ns)) mark_turn(now);
      return;
  }
}

void worker_replay::finish(std::uint64_t now) {
  catch_up(now);
  if (state_ == state::loop && queued_ == 0) backlog_.drained(since_, track_.drains);
}

void worker_replay::trim(std::uint64_t time) {
  trim_spans(track_.spans, time);
  trim_spans(track_.drains, time);
}

void worker_replay::end_state(std::uint64_t now) {
  catch_up(now);
  if (!turn_stalls_.empty()) {
    const auto longest = std::ranges::max_element(turn_stalls_, {}, [](auto& each) { return each.second->length_ns; });
    backlog_.begin(longest->second, now - since_, now);
    turn_stalls_.clear();
  }
  parts_.clear();
  since_ = now;
}

void worker_replay::mark_turn(std::uint64_t now) {
  for (std::size_t index = 0; index < parts_.size(); ++index) {
    const turn_part& part = parts_[index];
    const std::uint64_t start = std::max(part.start, marked_until_);
    const std::uint64_t end = index + 1 < parts_.size() ? parts_[index + 1].start : now;
    if (start >= end) continue;
    stall*& cause = turn_stalls_[part.who];
    if (cause == nullptr) cause = &stalls_.emplace_back(stall{activity::hogging, part.who, number_});
    cause->length_ns += end - start;
    mark(start, end, cause, activity::no_record);
  }
  if (parts_.size() > 2) parts_.erase(parts_.begin(), parts_.end() - 2);
}

void worker_replay::mark(std::uint64_t start, std::uint64_t end, stall* cause, activity unexplained) {
  start = std::max(start, marked_until_);
  if (start >= end) return;
  track_.spans.push_back({start, end, cause, unexplained});
  marked_until_ = end;
}

}  // namespace ldb::analysis
