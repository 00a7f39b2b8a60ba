#include "profiler/analysis/delay_pass.hpp"

#include <algorithm>
#include <optional>

#include "profiler/analysis/attribution.hpp"
#include "profiler/analysis/loss_tracker.hpp"
#include "profiler/analysis/replay.hpp"

namespace ldb::analysis {
namespace {

constexpr std::uint64_t least_stall_ns = 50'000;  // a turn with a few system calls takes this long
constexpr std::uint64_t usual_stall_ns = 250'000;
constexpr std::uint64_t unusual_request_ratio = 4;

// Waiting to see whether a backlog drains costs memory. One that takes longer than this counts as queueing.
constexpr std::uint64_t max_windows_behind = 16;

class delay_pass {
 public:
  delay_pass(const request_scan& scan, const latency_table& latency, std::size_t window_events)
      : scan_{scan}, latency_{latency}, limits_{choose_stall_limits(latency)}, window_events_{window_events} {
    history_.emplace(0, limits_, lasting_);
  }

  void add(const trace::event& happened) {
    // The trace of a running server may have grown since the first pass.
    if (++events_ > scan_.facts.events) return;
    if (happened.kind == trace::event_kind::loss_begin || happened.kind == trace::event_kind::loss_end)
      return cross_loss(happened);

    if (happened.kind == trace::event_kind::spawn) lasting_.note_spawn_or_exit(happened);
    if (!losses_.losing()) history_->add(happened);
    if (happened.kind == trace::event_kind::context_switch) lasting_.note_spawn_or_exit(happened);
    // A turn that was under way at the window's end must have had the time to prove long.
    if (events_ >= next_window_event_ && happened.time - window_end_ >= limits_.inside_request_ns)
      close_window(happened.time);
  }

  ledger finish() {
    history_->finish(scan_.facts.end_time);
    settle(scan_.facts.end_time);

    scan_.finished.for_each_near(0, 0, [&](const finished_request& request) {
      if (is_slow(request) && request.waited_ns > request.begin)
        add_to(result_.delay_ns[{activity::before_recording}], request.waited_ns - request.begin);
    });
    for (const stall& each : lasting_.stalls) {
      if (!each.delayed_a_request) continue;
      stall_figures& figures = result_.stalls[{each.what, each.who}];
      ++figures.count;
      add_to(figures.total_ns, each.length_ns);
    }
    std::erase_if(result_.delay_ns, [](const auto& account) { return account.second == 0; });
    return std::move(result_);
  }

 private:
  bool is_slow(const finished_request& request) const { return request.latency_ns() > latency_.slow_ns[request.name]; }

  // No thread's state, hold or turn is carried into a loss or out of it.
  void cross_loss(const trace::event& happened) {
    const bool was_losing = losses_.losing();
    if (happened.kind == trace::event_kind::loss_begin) {
      losses_.begin(happened.worker);
    } else {
      losses_.end(happened.worker);
    }
    if (was_losing && losses_.losing()) return;
    history_->catch_up(happened.time);
    settle(happened.time);
    window_end_ = happened.time;
    history_.emplace(happened.time, limits_, lasting_);
    after_loss_ = true;
  }

  void close_window(std::uint64_t now) {
    history_->catch_up(now);
    const std::uint64_t undecided = history_->undecided_since();
    windows_behind_ = undecided < window_end_ ? (windows_behind_ + 1) % max_windows_behind : 0;
    settle(windows_behind_ > 0 ? undecided : window_end_);
    history_->trim(settled_);
    window_end_ = now;
    // Trimming visits every track, which the events of a window must pay for.
    next_window_event_ = events_ + std::max(window_events_, history_->track_count());
  }

  void settle(std::uint64_t until) {
    if (until <= settled_) return;
    attribution chains{*history_, after_loss_, result_};
    scan_.finished.for_each_near(settled_, until, [&](const finished_request& request) {
      if (is_slow(request)) chains.add(request, settled_, until);
    });
    chains.settle();
    settled_ = until;
  }

  const request_scan& scan_;
  const latency_table& latency_;
  const stall_limits limits_;
  const std::size_t window_events_;

  ledger result_;
  lasting_history lasting_;
  std::optional<replay> history_;
  loss_tracker losses_;
  bool after_loss_ = false;

  std::uint64_t events_ = 0;
  std::uint64_t next_window_event_ = 0;
  std::uint64_t settled_ = 0;
  std::uint64_t window_end_ = 0;
  std::uint64_t windows_behind_ = 0;
};

}  // namespace

stall_limits choose_stall_limits(const latency_table& latency) noexcept {
  const std::uint64_t slow_ns = latency.requests.empty() ? never : latency.requests.front().slow_ns;
  const std::uint64_t outside_ns = std::clamp(slow_ns / 2, least_stall_ns, usual_stall_ns);
  return {outside_ns, std::max(outside_ns, times(unusual_request_ratio, latency.usual_running_ns))};
}

ledger divide_delay(std::istream& input, const request_scan& scan, const latency_table& latency,
                    std::size_t window_events) {
  delay_pass pass{scan, latency, window_events};
  const trace_facts again = read_pass(input, [&](const trace::event& happened) { pass.add(happened); });
  if (again.process != scan.facts.process || again.events < scan.facts.events)
    throw trace::format_error{"was replaced while it was being read"};
  return pass.finish();
}

}  // namespace ldb::analysis
