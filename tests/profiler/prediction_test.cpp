#include "profiler/inference/prediction.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace ldb::inference {
namespace {

moments moments_of(std::initializer_list<double> values) {
  moments all;
  for (const double each : values) all.add(each);
  return all;
}

TEST(prediction, moments_stay_exact_far_from_zero) {
  const moments all = moments_of({1e9 + 4, 1e9 + 7, 1e9 + 13, 1e9 + 16});
  EXPECT_EQ(all.count(), 4);
  EXPECT_DOUBLE_EQ(all.mean(), 1e9 + 10);
  EXPECT_DOUBLE_EQ(all.variance(), 30);
  EXPECT_EQ(moments_of({5}).variance(), 0);
}

TEST(prediction, tails_match_the_tables) {
  EXPECT_NEAR(student_tails(12.706, 1), 0.05, 1e-5);
  EXPECT_NEAR(student_tails(-2.228, 10), 0.05, 1e-4);
  EXPECT_NEAR(student_tails(2.576, 1e6), 0.01, 1e-4);
  EXPECT_DOUBLE_EQ(student_tails(0, 5), 1);
}

TEST(prediction, what_cannot_be_judged_is_no_surprise) {
  EXPECT_EQ(student_tails(std::nan(""), 5), 1);
  EXPECT_EQ(student_tails(3, 0), 1);
  EXPECT_EQ(student_tails(HUGE_VAL, 5), 0);
  EXPECT_EQ(chance_of(100, moments_of({}), 1), 1);
  EXPECT_EQ(chance_of(100, moments_of({1}), 1), 1);
  EXPECT_EQ(chance_of(1, moments_of({1, 1}), 0), 1);
}

TEST(prediction, observations_that_happen_to_agree_have_the_least_deviation) {
  const moments same = moments_of({1, 1, 1, 1});
  EXPECT_EQ(chance_of(1.01, same, 0), 0);
  EXPECT_GT(chance_of(1.01, same, 0.1), 0.9);
}

// The interval of the mean would alarm on 60% and on 85%.
TEST(prediction, one_in_twenty_ordinary_observations_alarms_however_many_came_before) {
  constexpr int trials = 4000;
  std::mt19937_64 random{1};
  std::normal_distribution<double> logarithm{10, 0.2};
  for (const int baselines : {3, 12, 100}) {
    int alarms = 0;
    for (int trial = 0; trial < trials; ++trial) {
      moments earlier;
      for (int each = 0; each < baselines; ++each) earlier.add(logarithm(random));
      alarms += chance_of(logarithm(random), earlier, 0) < 0.05 ? 1 : 0;
    }
    EXPECT_NEAR(static_cast<double>(alarms) / trials, 0.05, 0.012) << baselines;
  }
}

}  // namespace
}  // namespace ldb::inference
