// Compares each path's latest window with its earlier ones.
//
//   learning --enough windows--> usual --3 odd windows in a row--> deviating --back for 6--> usual
//       ^------------------------------ it has lasted for 10 s --------'
//
// A window is odd if it lies above the prediction interval of the usual ones' logarithms, corrected for the number of
// paths, by an effect that matters both to the path and to the program. Only slower and more often count: there is
// nothing to explain about the opposite.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "profiler/recorder/adaptive/path_table.hpp"

namespace ldb::detail {

struct finding {
  path_index path = no_path;
  trace::ground why{};
  std::uint64_t expected = 0;  // as in a decision
  std::uint64_t seen = 0;
  double extra_share = 0;         // of the time, that the change costs
  std::uint64_t duration_ns = 0;  // of one occurrence
};

class deviation_finder {
 public:
  static constexpr std::uint64_t window_ns = 50'000'000;

  struct changes {
    std::vector<finding> began;
    std::vector<finding> settled;
  };

  explicit deviation_finder(const path_table& paths) noexcept : paths_{paths} {}

  void add(path_index path, std::uint64_t duration_ns) {
    watch& into = watches_[path];
    if (into.count++ == 0) list(path, into);
    into.total_ns += duration_ns;
    into.sum_of_steps += trace::step_of(duration_ns);
  }

  // Beside add(), for its own path.
  void count_request(std::uint64_t latency_ns) noexcept {
    ++now_.requests;
    now_.request_ns += latency_ns;
  }

  changes close_window(std::uint64_t now);
  bool deviates(path_index path) { return watches_[path].deviating_since != 0; }

 private:
  enum metric : std::uint8_t { typical, mean, per_request, per_second, metric_count };
  using observation = std::array<double, metric_count>;  // logarithms

  // Running totals of the whole program.
  struct totals {
    std::uint64_t time = 0;
    std::uint64_t requests = 0;
    std::uint64_t request_ns = 0;
  };

  // A rare path's window lasts until it has enough occurrences.
  struct watch {
    std::uint64_t count = 0;
    std::uint64_t total_ns = 0;
    std::uint64_t sum_of_steps = 0;
    totals opened;
    bool is_listed = false;
    bool is_warm = false;

    std::vector<observation> usual;  // the latest last
    std::vector<observation> odd;    // in a row, so far
    std::uint64_t deviating_since = 0;
    std::uint32_t windows_back = 0;
  };

  void list(path_index path, watch& its);
  observation observe(const watch& its) const;
  std::optional<finding> find_excess(path_index path, const watch& its, const observation& seen,
                                     double least_ratio) const;
  void judge(path_index path, watch& its, changes& found) const;
  void follow_deviant(path_index path, watch& its, const observation& seen, changes& found) const;

  const path_table& paths_;
  per_path<watch> watches_;
  std::vector<path_index> listed_;  // those with occurrences, and those that deviate
  totals now_;
  totals window_start_;
};

}  // namespace ldb::detail
