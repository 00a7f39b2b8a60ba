// Samples the timeline. Single switches or calls cannot be left out, for the analysis follows each wait through all of
// them. So the timeline is cut into slices of a few milliseconds, and a slice is either written whole or only counted.
//
// 1. The more delay its requests had, the likelier a slice is chosen, up to certainty. Its weight is the inverse of
//    that chance, so the causes' shares have no bias, and a stall is not missed.
// 2. Slices wait in a queue, so that a chosen one can take along those in which its requests began.
// 3. After a skip, the ledger tells what is still going on.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "base/random.hpp"
#include "profiler/format/writer.hpp"
#include "profiler/recorder/adaptive/omission_log.hpp"
#include "profiler/recorder/ledger.hpp"

namespace ldb::detail {

class slicer {
 public:
  static constexpr std::uint64_t one_in = 64;

  slicer(trace::writer& output, omission_log& omitted, std::size_t most_bytes) noexcept
      : output_{output}, omitted_{omitted}, most_bytes_{most_bytes} {}

  // While it does not, everything is written at once.
  void set_sampling(bool samples, std::uint64_t now);

  // What ends with the next event, and is to be counted if that is left out.
  void note_occurrence(path_index path, std::uint64_t duration_ns) {
    if (is_sampling_) open_.occurrences.push_back({duration_ns, path});
  }

  // The same for a request. `excess_ns` is what it took more than one of its name usually does.
  void note_request(std::uint64_t end, std::uint64_t latency_ns, std::uint64_t excess_ns) noexcept;

  void add(const trace::event& happened);
  void add(const trace::sample& taken);
  void end_pass(std::uint64_t now);

 private:
  struct occurrence {
    std::uint64_t duration_ns;
    path_index path;
  };

  struct slice {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::vector<trace::event> events{};
    std::vector<trace::sample> samples{};
    std::vector<occurrence> occurrences{};
    std::size_t bytes = 0;

    std::uint64_t first_arrival = UINT64_MAX;  // of the requests that end in it
    std::uint64_t longest_latency_ns = 0;
    std::optional<std::uint16_t> worker_of_last_request{};
    double importance = 0;

    bool is_kept = false;
    std::uint64_t weight = 0;  // zero if it is kept only for the sake of a later one
  };

  void cut(std::uint64_t now);
  std::uint64_t choose_weight(const slice& next);
  void release_oldest();
  void begin_skip(std::uint64_t now);
  void end_skip(std::uint64_t now);
  void set_weight(std::uint64_t weight, std::uint64_t now);

  trace::writer& output_;
  omission_log& omitted_;
  const std::size_t most_bytes_;
  bool is_sampling_ = false;

  slice open_;
  std::vector<trace::sample> early_samples_;  // of times that the events have not reached
  std::deque<slice> queue_;
  std::size_t queued_bytes_ = 0;

  double usual_latency_ns_ = 0;
  double mean_importance_ = 0;
  std::uint64_t slices_seen_ = 0;
  double credit_ = 0;  // the chances that have added up since the last choice
  fast_random random_{1};

  // As of the oldest slice in the queue.
  ledger ledger_;
  bool is_skipping_ = false;
  std::uint64_t skip_start_ = 0;
  std::uint64_t weight_ = 1;
};

}  // namespace ldb::detail
