#include "profiler/recorder/adaptive/deviation_finder.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "profiler/inference/prediction.hpp"

namespace ldb::detail {
namespace {

constexpr std::uint64_t fewest_occurrences = 3;  // in a window
constexpr std::size_t fewest_usual_windows = 5;
constexpr std::size_t most_usual_windows = 64;
constexpr std::size_t odd_windows_to_deviate = 3;
constexpr std::uint32_t windows_back_to_settle = 6;
constexpr std::uint64_t longest_deviation_ns = 10'000'000'000;
constexpr std::uint64_t longest_silence_ns = 2'000'000'000;  // of a path that deviates

constexpr double false_alarm_chance = 0.05;  // in one window, over all paths; an alarm takes several in a row
constexpr double least_ratio_to_deviate = 1.2;
constexpr double least_ratio_to_stay = 1.1;
constexpr double least_extra_share = 0.01;
constexpr double least_spread = 0.02;  // of the logarithms

std::uint64_t from_logarithm(double value, double scale = 1) {
  return static_cast<std::uint64_t>(std::llround(std::exp(value) * scale));
}

}  // namespace

void deviation_finder::list(path_index path, watch& its) {
  if (its.usual.empty() && !its.is_warm) its.opened = window_start_;
  if (!std::exchange(its.is_listed, true)) listed_.push_back(path);
}

// The steps are nearly logarithms, so their mean gives the geometric mean, which one long occurrence does not move.
deviation_finder::observation deviation_finder::observe(const watch& its) const {
  const auto count = static_cast<double>(its.count);
  const auto logarithm = [](double value) { return std::log(std::max(value, 1e-9)); };
  const double step = static_cast<double>(its.sum_of_steps) / count;
  const auto lower = static_cast<std::uint32_t>(step);
  const double geometric = std::lerp(static_cast<double>(trace::middle_of_step(lower)),
                                     static_cast<double>(trace::middle_of_step(lower + 1)), step - lower);
  const double rate = count * 1e9 / static_cast<double>(std::max<std::uint64_t>(now_.time - its.opened.time, 1));
  const std::uint64_t requests = now_.requests - its.opened.requests;
  return {logarithm(geometric + 1), logarithm(static_cast<double>(its.total_ns) / count + 1),
          logarithm(requests != 0 ? count / static_cast<double>(requests) : rate), logarithm(rate)};
}

std::optional<finding> deviation_finder::find_excess(path_index path, const watch& its, const observation& seen,
                                                     double least_ratio) const {
  std::array<inference::moments, metric_count> usual;
  for (const observation& each : its.usual)
    for (std::size_t index = 0; index < metric_count; ++index) usual[index].add(each[index]);

  // Of the requests' time, or else of the time that passed.
  const std::uint64_t request_ns = now_.request_ns - its.opened.request_ns;
  const std::uint64_t whole_ns =
      request_ns != 0 ? std::min(request_ns, now_.time - its.opened.time) : now_.time - its.opened.time;
  const auto extra_share = [&](metric which) {
    return static_cast<double>(its.total_ns) * (1 - std::exp(usual[which].mean() - seen[which])) /
           static_cast<double>(std::max<std::uint64_t>(whole_ns, 1));
  };
  const double chance = false_alarm_chance / static_cast<double>(3 * listed_.size());
  const auto is_high = [&](metric which) {
    return seen[which] - usual[which].mean() >= std::log(least_ratio) && extra_share(which) >= least_extra_share &&
           inference::chance_of(seen[which], usual[which], least_spread) < 2 * chance;  // on one side
  };
  const auto found = [&](trace::ground why, metric which, double scale) {
    return finding{path,
                   why,
                   from_logarithm(usual[which].mean(), scale),
                   from_logarithm(seen[which], scale),
                   extra_share(which),
                   from_logarithm(seen[mean])};
  };

  if (is_high(typical)) return found(trace::ground::slower, typical, 1);
  if (is_high(mean)) return found(trace::ground::slower_on_average, mean, 1);
  // More load raises the one count, and less load raises the other for work that a timer drives.
  if (paths_[path].kind != trace::path_kind::request && is_high(per_request) && is_high(per_second))
    return found(trace::ground::more_often, per_request, 1000);
  return std::nullopt;
}

void deviation_finder::follow_deviant(path_index path, watch& its, const observation& seen, changes& found) const {
  its.windows_back = find_excess(path, its, seen, least_ratio_to_stay) ? 0 : its.windows_back + 1;
  const bool is_back = its.windows_back == windows_back_to_settle;
  if (!is_back && now_.time - its.deviating_since < longest_deviation_ns) return;

  inference::moments usual;
  for (const observation& each : its.usual) usual.add(each[typical]);
  found.settled.push_back({path, is_back ? trace::ground::back_to_usual : trace::ground::steady,
                           from_logarithm(usual.mean()), from_logarithm(seen[typical])});
  its.deviating_since = 0;
  // It is learnt anew, without what its detail zones cost.
  if (!is_back) {
    its.usual.clear();
    its.is_warm = false;
  }
}

void deviation_finder::judge(path_index path, watch& its, changes& found) const {
  const observation seen = observe(its);
  if (its.deviating_since != 0) return follow_deviant(path, its, seen, found);
  if (!std::exchange(its.is_warm, true)) return;  // the first has cold caches, and may be only a part of a window

  const std::optional<finding> excess =
      its.usual.size() >= fewest_usual_windows ? find_excess(path, its, seen, least_ratio_to_deviate) : std::nullopt;
  its.odd.push_back(seen);
  if (!excess) {
    // What did not last was noise, and widens the interval.
    its.usual.insert(its.usual.end(), its.odd.begin(), its.odd.end());
    its.odd.clear();
    if (its.usual.size() > most_usual_windows) its.usual.erase(its.usual.begin(), its.usual.end() - most_usual_windows);
  } else if (its.odd.size() == odd_windows_to_deviate) {
    its.odd.clear();
    its.deviating_since = now_.time;
    its.windows_back = 0;
    found.began.push_back(*excess);
  }
}

deviation_finder::changes deviation_finder::close_window(std::uint64_t now) {
  now_.time = now;
  changes found;
  for (const path_index path : listed_) {
    watch& its = watches_[path];
    const bool has_gone =
        its.deviating_since != 0 && its.count < fewest_occurrences && now - its.opened.time >= longest_silence_ns;
    if (has_gone) {
      found.settled.push_back({path, trace::ground::back_to_usual});
      its.deviating_since = 0;
    } else if (its.count >= fewest_occurrences) {
      judge(path, its, found);
    } else {
      continue;
    }
    its.count = its.total_ns = its.sum_of_steps = 0;
    its.opened = now_;
  }
  // The next occurrence lists a path again.
  std::erase_if(listed_, [&](path_index path) {
    watch& its = watches_[path];
    its.is_listed = its.count != 0 || its.deviating_since != 0;
    return !its.is_listed;
  });
  window_start_ = now_;
  return found;
}

}  // namespace ldb::detail
