#include "profiler/recorder/adaptive/heat_gauge.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace ldb::detail {
namespace {

constexpr double hot_share = 0.6;
constexpr double cool_share = 0.3;
constexpr std::uint32_t glances_to_be_stable = 3;
constexpr std::uint64_t time_to_cool_ns = 500'000'000;
constexpr std::size_t most_sampled_paths = 8;

constexpr std::uint64_t shortest_glance_ns = 8'000'000;
constexpr std::uint64_t longest_glance_ns = 200'000'000;
constexpr std::uint64_t fewest_events_in_a_glance = 100;

// In a second. Below these a trace grows so slowly that it is not worth making it less exact.
constexpr double fewest_zone_edges = 2'000;
constexpr double fewest_timeline_events = 5'000;

}  // namespace

bool heat_gauge::covers(const hot_path& hot, path_index zone) const noexcept {
  if (!paths_.is_zone(hot.path)) return false;
  for (; zone != no_path; zone = paths_[zone].parent)
    if (hot.is_any_of_its_name ? paths_[zone].key == paths_[hot.path].key : zone == hot.path) return true;
  return false;
}

bool heat_gauge::is_zone_sampled(path_index zone) const noexcept {
  return std::ranges::any_of(sampled_, [&](const sampled_path& each) { return covers(each.hot, zone); });
}

bool heat_gauge::is_timeline_sampled() const noexcept {
  return std::ranges::any_of(sampled_, [&](const sampled_path& each) { return !paths_.is_zone(each.hot.path); });
}

// `share` is left as a number of events.
std::optional<hot_path> heat_gauge::find_hot_zone(double enough) {
  std::map<path_index, double> with_inner;
  std::map<trace::name_id, hot_path> by_name;
  for (const path_index zone : touched_) {
    if (!paths_.is_zone(zone) || is_zone_sampled(zone)) continue;
    const auto events = static_cast<double>(counts_[zone]);
    for (path_index outer = zone; outer != no_path; outer = paths_[outer].parent) with_inner[outer] += events;
    hot_path& named = by_name[paths_[zone].key];
    named = {named.path == no_path ? zone : std::min(named.path, zone), true, named.share + events};
  }
  std::optional<hot_path> found;
  for (const auto& [zone, events] : with_inner)
    if (events > enough) found = hot_path{zone, false, events};  // an inner path has a higher number
  for (const auto& [name, named] : by_name)
    if (named.share > enough && (!found || paths_[found->path].key != name)) found = named;
  return found && !deviations_.deviates(found->path) ? found : std::nullopt;
}

std::optional<hot_path> heat_gauge::find_hot_timeline(double enough) {
  std::optional<hot_path> found;
  for (const path_index path : touched_) {
    const auto events = static_cast<double>(counts_[path]);
    if (!paths_.is_zone(path) && events > enough && (!found || paths_[path].kind < paths_[found->path].kind))
      found = hot_path{path, false, events};
  }
  return found;
}

void heat_gauge::cool(std::uint64_t now, std::uint64_t unsampled_events, double seconds, changes& found) {
  std::erase_if(sampled_, [&](sampled_path& each) {
    const bool is_zone = paths_.is_zone(each.hot.path);
    std::uint64_t events = is_zone ? 0 : timeline_events_;
    for (const path_index path : touched_) events += paths_.is_zone(path) && covers(each.hot, path) ? counts_[path] : 0;
    const double share =
        static_cast<double>(events) / static_cast<double>(std::max<std::uint64_t>(events + unsampled_events, 1));
    const double least_events = seconds * (is_zone ? fewest_zone_edges : fewest_timeline_events) / 2;
    if (share >= cool_share && static_cast<double>(events) >= least_events) each.last_hot = now;
    if (now - each.last_hot < time_to_cool_ns) return false;
    found.cooled.push_back({each.hot.path, each.hot.is_any_of_its_name, share});
    return true;
  });
}

heat_gauge::changes heat_gauge::glance(std::uint64_t now) {
  const std::uint64_t passed_ns = now - std::min(now, last_glance_);
  if (passed_ns < shortest_glance_ns) return {};
  std::uint64_t events = is_timeline_sampled() ? 0 : timeline_events_;
  for (const path_index path : touched_) events += paths_.is_zone(path) && !is_zone_sampled(path) ? counts_[path] : 0;
  if (events < fewest_events_in_a_glance && passed_ns < longest_glance_ns) return {};

  const double seconds = static_cast<double>(passed_ns) / 1e9;
  const double most_of_them = hot_share * static_cast<double>(events);
  std::optional<hot_path> hot = find_hot_zone(std::max(most_of_them, seconds * fewest_zone_edges));
  if (!hot && !is_timeline_sampled()) hot = find_hot_timeline(std::max(most_of_them, seconds * fewest_timeline_events));
  const bool is_same =
      hot && candidate_ &&
      (hot->path == candidate_->path || (!paths_.is_zone(hot->path) && !paths_.is_zone(candidate_->path)));
  glances_in_a_row_ = is_same ? glances_in_a_row_ + 1 : 1;
  candidate_ = hot;

  changes found;
  cool(now, events, seconds, found);
  if (hot && glances_in_a_row_ >= glances_to_be_stable &&
      (sampled_.size() < most_sampled_paths || !paths_.is_zone(hot->path))) {
    hot->share /= static_cast<double>(events);
    sampled_.push_back({*hot, now});
    found.heated = hot;
    candidate_.reset();
  }
  for (const path_index path : std::exchange(touched_, {})) counts_[path] = 0;
  timeline_events_ = 0;
  last_glance_ = now;
  return found;
}

}  // namespace ldb::detail
