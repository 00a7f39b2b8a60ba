// How many requests depend on one thing, over time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "profiler/analysis/arithmetic.hpp"

namespace ldb::analysis {

// `weight` requests do, throughout a span.
struct demand {
  std::uint64_t from = 0;
  std::uint64_t to = 0;
  std::uint64_t weight = 0;

  demand within(std::uint64_t start, std::uint64_t end) const noexcept { return {start, end, weight}; }
  std::uint64_t total_ns() const noexcept { return times(to - from, weight); }
};

struct demand_step {
  std::uint64_t time = 0;
  std::int64_t change = 0;
};

// A sum of demands, which is read once when all have been added.
class demand_sum {
 public:
  void add(demand span) {
    const auto weight = static_cast<std::int64_t>(span.weight);
    if (!steps_.empty() && steps_.back().time == span.from) {
      steps_.back().change += weight;
    } else {
      steps_.push_back({span.from, weight});
    }
    steps_.push_back({span.to, -weight});
  }

  template <typename Visit>
  void for_each(Visit visit) {
    if (!std::ranges::is_sorted(steps_, {}, &demand_step::time)) std::ranges::sort(steps_, {}, &demand_step::time);
    std::int64_t weight = 0;
    for (std::size_t index = 0; index + 1 < steps_.size(); ++index) {
      weight += steps_[index].change;
      if (weight != 0 && steps_[index].time < steps_[index + 1].time)
        visit(demand{steps_[index].time, steps_[index + 1].time, static_cast<std::uint64_t>(weight)});
    }
  }

 private:
  std::vector<demand_step> steps_;
};

// A sum from which the latest part can be taken, and the rest added to another, without reading that rest.
class demand_heap {
 public:
  void add(demand span) {
    push({span.from, static_cast<std::int64_t>(span.weight)});
    push({span.to, -static_cast<std::int64_t>(span.weight)});
  }

  void add(demand_heap other) {
    if (other.steps_.size() > steps_.size()) std::swap(*this, other);
    for (const demand_step& each : other.steps_) push(each);
  }

  bool empty() const noexcept { return steps_.empty(); }
  std::uint64_t earliest() const noexcept { return earliest_; }

  template <typename Visit>
  void take_after(std::uint64_t cut, Visit visit) {
    std::int64_t weight = 0;
    while (!steps_.empty() && (steps_.front().time > cut || cut <= earliest_)) {
      std::ranges::pop_heap(steps_, {}, &demand_step::time);
      const demand_step last = steps_.back();
      steps_.pop_back();
      weight -= last.change;
      const std::uint64_t from = steps_.empty() ? last.time : std::max(steps_.front().time, cut);
      if (weight != 0 && from < last.time) visit(demand{from, last.time, static_cast<std::uint64_t>(weight)});
    }
    if (weight != 0) push({cut, -weight});
  }

 private:
  void push(demand_step added) {
    earliest_ = std::min(earliest_, added.time);
    steps_.push_back(added);
    std::ranges::push_heap(steps_, {}, &demand_step::time);
  }

  std::vector<demand_step> steps_;  // the latest first
  std::uint64_t earliest_ = never;
};

}  // namespace ldb::analysis
