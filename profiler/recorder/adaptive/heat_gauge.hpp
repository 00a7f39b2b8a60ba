// Finds the path that makes most of what is being written, and notices when one that is sampled no longer would.
//
// A path's events include those of the paths under it, and the deepest with over 60% is the hot one. What is sampled
// already does not count, so the next may then be found among the rest.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "profiler/recorder/adaptive/deviation_finder.hpp"

namespace ldb::detail {

// Zones are sampled one by one. All else is the timeline, which makes sense only in whole stretches.
struct hot_path {
  path_index path = no_path;
  bool is_any_of_its_name = false;  // a zone, wherever it lies
  double share = 0;
};

class heat_gauge {
 public:
  struct changes {
    std::optional<hot_path> heated;
    std::vector<hot_path> cooled;
  };

  heat_gauge(const path_table& paths, deviation_finder& deviations) noexcept : paths_{paths}, deviations_{deviations} {}

  // Each event of the timeline counts once in the total, and may count for several paths.
  void add_to_timeline(std::uint64_t events) noexcept { timeline_events_ += events; }
  void add(path_index path, std::uint64_t events) {
    std::uint64_t& count = counts_[path];
    if (count == 0) touched_.push_back(path);
    count += events;
  }

  // After each pass.
  changes glance(std::uint64_t now);

  bool is_timeline_sampled() const noexcept;
  bool is_zone_sampled(path_index zone) const noexcept;

 private:
  struct sampled_path {
    hot_path hot;
    std::uint64_t last_hot = 0;
  };

  bool covers(const hot_path& hot, path_index zone) const noexcept;
  std::optional<hot_path> find_hot_zone(double enough);
  std::optional<hot_path> find_hot_timeline(double enough);
  void cool(std::uint64_t now, std::uint64_t unsampled_events, double seconds, changes& found);

  const path_table& paths_;
  deviation_finder& deviations_;

  // Since the last glance.
  per_path<std::uint64_t> counts_;
  std::vector<path_index> touched_;
  std::uint64_t timeline_events_ = 0;
  std::uint64_t last_glance_ = 0;

  std::optional<hot_path> candidate_;
  std::uint32_t glances_in_a_row_ = 0;
  std::vector<sampled_path> sampled_;
};

}  // namespace ldb::detail
