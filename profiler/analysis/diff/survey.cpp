#include "profiler/analysis/diff/survey.hpp"

#include <algorithm>
#include <utility>

#include "profiler/analysis/diff/run_summary.hpp"

namespace ldb::analysis::diff {
namespace {

// A lost detail is told of at the next drain, and a lost switch of the kernel's some drains later.
constexpr std::uint64_t reach_of_detail_loss_ns = 50'000'000;

// With less of its time spent spinning, the scanner's fine ticks cover too little of the run to stand for it.
constexpr double least_spinning_share = 0.6;

// An even selection from any number of moments, in bounded memory.
class moment_sample {
 public:
  void add(std::uint64_t time) {
    if (seen_++ % stride_ != 0) return;
    kept_.push_back(time);
    if (kept_.size() < most_kept) return;
    for (std::size_t index = 0; index < most_kept / 2; ++index) kept_[index] = kept_[2 * index];
    kept_.resize(most_kept / 2);
    stride_ *= 2;
  }

  std::uint64_t seen() const noexcept { return seen_; }

  std::vector<std::uint64_t> edges() {
    std::ranges::sort(kept_);
    std::vector<std::uint64_t> found(window_count + 1);
    for (std::size_t edge = 0; edge <= window_count && !kept_.empty(); ++edge)
      found[edge] = kept_[edge * (kept_.size() - 1) / window_count];
    return found;
  }

 private:
  static constexpr std::size_t most_kept = 8192;

  std::vector<std::uint64_t> kept_;
  std::uint64_t seen_ = 0;
  std::uint64_t stride_ = 1;
};

}  // namespace

void time_cover::finish() {
  std::ranges::sort(added_, {}, &span_set::span::start);
  for (const span_set::span& each : std::exchange(added_, {})) log_.add(0, each.start, each.end, never);
}

survey::survey(std::istream& input) {
  using enum trace::event_kind;
  moment_sample requests;
  moment_sample activity;
  loss_tracker losses;
  std::uint64_t loss_start = 0;
  std::uint64_t sleeping_since = 0;  // until the scanner says otherwise
  std::vector<span_set::span> sleeps;

  const auto note_time = [&](std::uint64_t time) {
    first_time = std::min(first_time, time);
    last_time = std::max(last_time, time);
  };
  const auto add_zones = [&](const trace::zone_run& run, const trace::reader&) {
    for (const trace::zone_edge& edge : run.edges) {
      note_time(edge.time);
      activity.add(edge.time);
    }
  };
  const auto add_event = [&](const trace::event& happened) {
    const std::uint64_t now = happened.time;
    timer.collect(happened);
    note_time(now);
    if (happened.kind == request_begin) requests.add(now);
    if (happened.kind == context_switch || happened.kind == call) activity.add(now);
    if (happened.kind == worker_delay) delays.add(happened.worker, happened.object, now, happened.other);
    if (happened.kind == scanner_gap) blind.add(happened.object, now);
    if (happened.kind == ticks) {
      if (sleeping_since != never) sleeps.push_back({sleeping_since, now});
      sleeping_since = (happened.detail & trace::scanner_spins) != 0 ? never : now;
    }
    if (happened.kind == details_lost) {
      const auto what = static_cast<trace::detail_kind>(happened.detail);
      const std::uint64_t since = now - std::min(now, reach_of_detail_loss_ns);
      if (what != trace::detail_kind::samples) (what == trace::detail_kind::zones ? absent : blind).add(since, now);
    }
    if (happened.kind == loss_begin) {
      if (!losses.losing()) loss_start = now;
      losses.begin(happened.worker);
    }
    if (happened.kind == loss_end && losses.end(happened.worker) && !losses.losing()) absent.add(loss_start, now);
  };
  facts = read_pass(input, add_event, {.zones = add_zones});
  if (facts.truncated) timer.cut_short();
  timer.start_second_pass();

  first_time = std::min(std::max(first_time, facts.covered.start_time), last_time);
  if (losses.losing()) absent.add(loss_start, last_time);
  if (sleeping_since != never) sleeps.push_back({sleeping_since, last_time});

  const coverage& covered = facts.covered;
  resolution_ns = covered.coarsest_ns();
  if (covered.spinning.time_ns > least_spinning_share * (covered.spinning.time_ns + covered.sleeping.time_ns)) {
    resolution_ns = covered.spinning.resolution_ns();
    for (const span_set::span& each : sleeps) blind.add(each.start, each.end);
  }
  if (covered.logs_every_call) resolution_ns = 1;
  coarse = blind;
  for (const span_set::span& each : sleeps) coarse.add(each.start, each.end);
  coarse.finish();
  absent.finish();
  blind.finish();

  has_requests = requests.seen() > 0;
  edges = requests.seen() >= window_count ? requests.edges() : activity.edges();
}

std::size_t survey::window_at(std::uint64_t time) const {
  return static_cast<std::size_t>(std::upper_bound(edges.begin() + 1, edges.end() - 1, time) - (edges.begin() + 1));
}

}  // namespace ldb::analysis::diff
