#include "profiler/inference/prediction.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>

namespace ldb::inference {
namespace {

namespace policies = boost::math::policies;

// This also runs inside servers, where nothing may throw.
using quiet_policy =
    policies::policy<policies::domain_error<policies::ignore_error>, policies::pole_error<policies::ignore_error>,
                     policies::overflow_error<policies::ignore_error>,
                     policies::evaluation_error<policies::ignore_error>,
                     policies::rounding_error<policies::ignore_error>, policies::promote_double<false>>;

}  // namespace

double student_tails(double score, double degrees_of_freedom) noexcept {
  if (std::isnan(score) || !(degrees_of_freedom > 0)) return 1;
  const boost::math::students_t_distribution<double, quiet_policy> student{degrees_of_freedom};
  return 2 * cdf(complement(student, std::abs(score)));
}

double chance_of(double seen, const moments& earlier, double least_deviation) noexcept {
  if (earlier.count() < 2) return 1;
  const auto count = static_cast<double>(earlier.count());
  const double deviation = std::max(std::sqrt(earlier.variance()), least_deviation);
  return student_tails((seen - earlier.mean()) / (deviation * std::sqrt(1 + 1 / count)), count - 1);
}

}  // namespace ldb::inference
