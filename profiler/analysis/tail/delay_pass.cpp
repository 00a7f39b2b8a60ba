#include "profiler/analysis/tail/delay_pass.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "profiler/analysis/loss_tracker.hpp"
#include "profiler/analysis/tail/request_queue.hpp"
#include "profiler/analysis/tail/timeline_pieces.hpp"

namespace ldb::analysis {
namespace {

// Waiting to see how things end costs memory. Beyond this many events, a wait that is still open is not followed to its
// waker, and a queue that has not drained is no one's fault.
constexpr std::uint64_t most_events_behind = std::uint64_t{1} << 22;

class delay_pass {
 public:
  delay_pass(const request_scan& scan, const latency_table& latency, const std::vector<finished_request>& to_follow,
             std::size_t window_events)
      : scan_{scan}, latency_{latency}, window_events_{window_events}, requests_{scan.finished, latency} {
    history_.emplace(0, latency.limits(), lasting_);
    result_.rows.resize(latency.rows().size());
    for (std::size_t name = scan.facts.defined.names.size(); name-- > 0;) {
      const std::size_t row = latency.row_of(static_cast<trace::name_id>(name));
      if (row >= result_.rows.size()) continue;
      result_.rows[row].slow.is_slow = true;
      result_.rows[row].slow.request = result_.rows[row].typical.request = static_cast<trace::name_id>(name);
    }
    for (const finished_request& request : to_follow) {
      followed_request& added = result_.followed.emplace_back();
      added.request = request;
      added.result.request = request.name;
      added.result.keeps_pieces = true;
    }
  }

  void add(const trace::event& happened) {
    using enum trace::event_kind;
    // The trace of a running server may have grown since the first pass.
    if (++events_ > scan_.facts.events) return;
    if (happened.site >= chains_ || happened.name >= names_)
      throw trace::format_error{"was replaced while it was being read"};
    if (happened.time >= next_stop_end_) cross_stops(happened.time);
    if (happened.kind == loss_begin || happened.kind == loss_end) return cross_loss(happened);
    if (happened.kind == skip_begin) return start_afresh(happened.time, activity::before_recording);

    if (happened.kind == spawn || happened.kind == earlier_thread) lasting_.note_spawn(happened);
    if (!losses_.losing()) history_->add(happened);
    if (happened.kind == context_switch) lasting_.note_switch(happened);
    if (events_ >= next_window_event_) close_window(happened.time);
  }

  ledger finish() {
    history_->finish(scan_.facts.end_time);
    settle(never);
    result_.stalls = episodes_.finish();
    return std::move(result_);
  }

 private:
  struct mark {
    std::uint64_t events = 0;
    std::uint64_t time = 0;
  };

  void cross_stops(std::uint64_t now) {
    for (; next_stop_ < scan_.stops.size() && scan_.stops[next_stop_].end <= now; ++next_stop_)
      history_->add_stop(scan_.stops[next_stop_].start, scan_.stops[next_stop_].end);
    next_stop_end_ = next_stop_ < scan_.stops.size() ? scan_.stops[next_stop_].end : never;
  }

  // No thread's state, hold or turn is carried into a loss or out of it.
  void cross_loss(const trace::event& happened) {
    const bool was_losing = losses_.losing();
    if (happened.kind == trace::event_kind::loss_begin) {
      losses_.begin(happened.worker);
    } else {
      losses_.end(happened.worker);
    }
    if (was_losing && losses_.losing()) return;
    start_afresh(happened.time, activity::lost_events);
  }

  void start_afresh(std::uint64_t now, activity unknown) {
    history_->catch_up(now);
    settle(now);
    history_.emplace(now, latency_.limits(), lasting_);
    unknown_ = unknown;
  }

  void close_window(std::uint64_t now) {
    history_->catch_up(now);
    // The last window stays open for the calls that were under way in the one before it.
    std::uint64_t until = std::min(history_->undecided_since(), windows_.empty() ? 0 : windows_.back().time);
    const auto wait_for = [&](const finished_request& request) {
      if (request.end() >= now) until = std::min(until, request.recorded_arrival());
    };
    std::ranges::for_each(requests_.until(now), wait_for);
    for (const followed_request& each : result_.followed) wait_for(each.request);

    windows_.push_back({events_, now});
    std::erase_if(windows_, [&](const mark& each) { return each.time <= until && each.events != events_; });
    if (events_ - windows_.front().events > most_events_behind) {
      const auto half = windows_.begin() + static_cast<std::ptrdiff_t>(windows_.size() / 2);
      until = half[-1].time;
      windows_.erase(windows_.begin(), half);
    }
    if (until > settled_) {
      settle(until);
      history_->trim(settled_);
    }
    // Closing a window visits tracks and requests, which its events must pay for.
    next_window_event_ = events_ + std::max(window_events_, 8 * history_->changed_tracks() + 2 * requests_.size());
  }

  void settle(std::uint64_t until) {
    if (until <= settled_) return;
    code_reader code{*history_, scan_, result_.places};
    const attribution::sources known{*history_, scan_.stops, code, result_.places, episodes_, unknown_};
    attribution chains{known};
    for (const finished_request& request : requests_.until(until)) {
      ledger::row& row = result_.rows[latency_.row_of(request.name)];
      if (latency_.is_slow(request)) add(chains, request, row.slow, until);
      if (latency_.is_typical(request)) add(chains, request, row.typical, until);
    }
    chains.settle();

    for (followed_request& each : result_.followed) {
      const std::size_t earlier = each.result.pieces.size();
      add(chains, each.request, each.result, until);
      chains.settle();
      if (each.result.pieces.size() > earlier) tidy_timeline(each, earlier, *history_, code);
    }
    settled_ = until;
    requests_.drop_ended(until);
    episodes_.retire(until);
  }

  void add(attribution& chains, const finished_request& request, tally& result, std::uint64_t until) const {
    if (settled_ == 0 && request.waited_ns > request.begin)
      add_to(result.charges[{.what = activity::before_recording, .way = {stance::unread}}],
             request.waited_ns - request.begin);
    if (request.end() <= until) ++result.requests;
    if (request.recorded_arrival() < until && request.end() > settled_) chains.add(request, result, settled_, until);
  }

  const request_scan& scan_;
  const latency_table& latency_;
  const std::size_t window_events_;
  const std::size_t chains_ = scan_.facts.defined.chains.size();
  const std::size_t names_ = scan_.facts.defined.names.size();

  ledger result_;
  request_queue requests_;
  episode_log episodes_;
  lasting_history lasting_;
  std::optional<replay> history_;
  loss_tracker losses_;
  activity unknown_ = activity::no_record;

  std::uint64_t events_ = 0;
  std::uint64_t next_window_event_ = 0;
  std::size_t next_stop_ = 0;
  std::uint64_t next_stop_end_ = 0;
  std::uint64_t settled_ = 0;
  std::vector<mark> windows_;  // the ends of those that are not settled
};

}  // namespace

ledger divide_delay(std::istream& input, const request_scan& scan, const latency_table& latency,
                    const std::vector<finished_request>& to_follow, std::size_t window_events) {
  delay_pass pass{scan, latency, to_follow, window_events};
  const trace_facts again =
      read_pass(input, [&](const trace::event& happened) { pass.add(happened); }, {.is_second_reading = true});
  if (again.process.start_unix_ns != scan.facts.process.start_unix_ns || again.events < scan.facts.events)
    throw trace::format_error{"was replaced while it was being read"};
  return pass.finish();
}

}  // namespace ldb::analysis
