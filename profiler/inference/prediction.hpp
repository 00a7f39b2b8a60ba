// Whether one more observation fits the earlier ones. `ldbprof diff` and the adaptive recorder both ask this.
//
// The interval is that of a new observation, not that of the mean. The mean's shrinks as observations are added, until
// most ordinary ones lie outside it.
#pragma once

#include <cstdint>

namespace ldb::inference {

class moments {
 public:
  void add(double value) noexcept {
    const double off = value - mean_;
    mean_ += off / static_cast<double>(++count_);
    squares_ += off * (value - mean_);
  }

  std::uint64_t count() const noexcept { return count_; }
  double mean() const noexcept { return mean_; }
  double variance() const noexcept { return count_ > 1 ? squares_ / static_cast<double>(count_ - 1) : 0; }

 private:
  std::uint64_t count_ = 0;
  double mean_ = 0;
  double squares_ = 0;
};

// The chance that Student's t is at least this far from zero, on either side.
double student_tails(double score, double degrees_of_freedom) noexcept;

// The chance that an observation like the earlier ones is at least as far from their mean as `seen` is. It is 1 with
// fewer than two of them. `least_deviation` keeps a few that happen to agree from making every other a surprise.
double chance_of(double seen, const moments& earlier, double least_deviation) noexcept;

}  // namespace ldb::inference
