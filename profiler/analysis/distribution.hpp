// Percentiles of any number of durations, in bounded memory.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "profiler/analysis/arithmetic.hpp"

namespace ldb::analysis {

// By nearest rank.
struct spread {
  std::uint64_t count = 0;
  std::uint64_t p50_ns = 0;
  std::uint64_t p90_ns = 0;
  std::uint64_t p99_ns = 0;
  std::uint64_t p999_ns = 0;
  std::uint64_t max_ns = 0;
};

// Keeps the values themselves while they are few. Then it keeps a histogram, whose percentiles are within 0.4%.
class distribution {
 public:
  static constexpr std::size_t most_exact_values = 2048;

  void add(std::uint64_t value) {
    least_ = std::min(least_, value);
    most_ = std::max(most_, value);
    if (++count_ <= most_exact_values) return values_.push_back(value);
    tally_values();
    tally(value, 1);
  }

  // As many of one value. They stay a pair for now, because a few bytes of a trace must not cost a whole histogram.
  void add(std::uint64_t value, std::uint64_t count) {
    if (count > 0) repeats_.emplace_back(value, count);
    if (repeats_.size() == most_exact_values) unfold_repeats();
  }

  spread summary() {
    if (!repeats_.empty()) {
      distribution unfolded = *this;
      unfolded.unfold_repeats();
      return unfolded.summary();
    }
    if (count_ == 0) return {};
    std::sort(values_.begin(), values_.end());
    return {count_, at(500), at(900), at(990), at(999), most_};
  }

 private:
  static constexpr unsigned step_bits = 7;  // each doubling has 128 buckets

  void unfold_repeats() {
    for (auto [value, count] : std::exchange(repeats_, {})) {
      if (count_ + count <= most_exact_values) {
        for (; count > 0; --count) add(value);
        continue;
      }
      least_ = std::min(least_, value);
      most_ = std::max(most_, value);
      count_ += count;
      tally_values();
      tally(value, count);
    }
  }

  void tally_values() {
    if (values_.empty()) return;
    for (const std::uint64_t each : values_) tally(each, 1);
    values_ = std::vector<std::uint64_t>{};
  }

  void tally(std::uint64_t value, std::uint64_t count) {
    const unsigned shift = static_cast<unsigned>(std::bit_width(value >> (step_bits + 1)));
    const std::size_t bucket = (std::size_t{shift} << step_bits) + (value >> shift);
    if (bucket >= buckets_.size()) buckets_.resize(bucket + 1);
    buckets_[bucket] += count;
  }

  std::uint64_t at(std::uint64_t per_mille) const {
    const std::uint64_t rank = static_cast<std::uint64_t>((__uint128_t{count_} * per_mille + 999) / 1000);
    if (!values_.empty()) return values_[rank - 1];
    std::size_t bucket = 0;
    for (std::uint64_t seen = buckets_[0]; seen < rank;) seen += buckets_[++bucket];
    const std::size_t shift = std::max<std::size_t>(bucket >> step_bits, 1) - 1;
    const std::uint64_t start = (bucket - (shift << step_bits)) << shift;
    return std::clamp(start + (std::uint64_t{1} << shift) / 2, least_, most_);
  }

  std::uint64_t count_ = 0;
  std::uint64_t least_ = never;
  std::uint64_t most_ = 0;
  std::vector<std::uint64_t> values_;
  std::vector<std::uint64_t> buckets_;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> repeats_;  // values with their counts, in none of the above
};

}  // namespace ldb::analysis
