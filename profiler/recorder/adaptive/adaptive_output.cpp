#include "profiler/recorder/adaptive/adaptive_output.hpp"

#include <cmath>
#include <utility>

namespace ldb::detail {
namespace {

// A block's framing would outweigh the little that a pass leaves to write.
constexpr std::uint64_t writing_period_ns = 250'000'000;
constexpr std::uint64_t tally_period_ns = 1'000'000'000;

std::uint64_t least_compared_call_ns(const adaptive_settings& settings) {
  return 2 * static_cast<std::uint64_t>(std::max(settings.tick_with(effort::modest), pacer::sleeping_period));
}

}  // namespace

adaptive_output::adaptive_output(std::shared_ptr<destination> bytes, trace::process_info process,
                                 adaptive_settings settings)
    : output{std::move(bytes), std::move(process)},
      settings_{std::move(settings)},
      focus_{paths_, dictionary::of_process(), *settings_.switch_of_details},
      zones_{parts_, dictionary::of_process()},
      slices_{writer_, omitted_, settings_.queue_bytes},
      timeline_{parts_, slices_, least_compared_call_ns(settings_)} {}

void adaptive_output::add(const trace::zone_run& run) { writer_.add(zones_.filter(run)); }

void adaptive_output::add(const event_batch& batch) {
  for (const trace::event& each : batch.events) timeline_.add(each);
}

void adaptive_output::review_heat(std::uint64_t now) {
  const heat_gauge::changes found = heat_.glance(now);
  const auto tell = [&](trace::action what, trace::ground why, const hot_path& hot) {
    trace::decision made{now, what, why, paths_.describe(hot.path)};
    if (hot.is_any_of_its_name) made.on.names = {paths_[hot.path].key};
    made.seen = static_cast<std::uint64_t>(std::lround(1000 * hot.share));
    if (what == trace::action::sample) made.setting = paths_.is_zone(hot.path) ? zone_filter::one_in : slicer::one_in;
    writer_.add(made);
    zones_.start_afresh();
  };
  for (const hot_path& each : found.cooled) tell(trace::action::keep_all, trace::ground::cooled, each);
  if (found.heated) tell(trace::action::sample, trace::ground::hot, *found.heated);
  slices_.set_sampling(heat_.is_timeline_sampled(), now);
  has_sliced_ |= heat_.is_timeline_sampled();
}

void adaptive_output::end_pass(std::uint64_t now) {
  slices_.end_pass(now);
  review_heat(now);
  if (now - window_start_ >= deviation_finder::window_ns) {
    window_start_ = now;
    const auto tick_ns = static_cast<std::uint64_t>(settings_.tick_with(effort::keen));
    for (const trace::decision& made : focus_.review(deviations_.close_window(now), now, tick_ns)) writer_.add(made);
    zones_.start_afresh();
  }
  if (now - last_tally_ >= tally_period_ns) {
    last_tally_ = now;
    writer_.add(omitted_.take(paths_));
  }
  if (now - last_writing_ < writing_period_ns) return;
  last_writing_ = now;
  output::end_pass(now);
}

// With stretches left out, the events no longer give the blocking graph, and the scheduler's own estimate stands in.
void adaptive_output::finish(std::uint64_t now, const trace::graph_summary& graph) {
  slices_.set_sampling(false, now);
  for (const trace::zone_run& run : zones_.take_open()) writer_.add(run);
  writer_.add(omitted_.take(paths_));
  if (has_sliced_ && !graph.edges.empty()) {
    definitions_.catch_up();
    writer_.add(graph);
  }
  output::finish(now, graph);
}

}  // namespace ldb::detail
