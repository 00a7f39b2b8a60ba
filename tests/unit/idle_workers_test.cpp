#include "sched/idle_workers.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <vector>

namespace ldb::detail {
namespace {

TEST(idle_workers, nobody_watches_an_idle_runtime) {
  idle_workers idle{2, 2};
  EXPECT_TRUE(idle.rest(0, false)) << "the other is still busy";
  EXPECT_FALSE(idle.rest(1, false));
  EXPECT_FALSE(idle.rest(0, false));
}

TEST(idle_workers, a_lone_worker_never_watches_or_spins) {
  idle_workers idle{1, 1};
  EXPECT_FALSE(idle.may_spin(0));
  EXPECT_FALSE(idle.rest(0, true));
}

TEST(idle_workers, calls_one_helper_at_a_time) {
  idle_workers idle{3, 3};
  static_cast<void>(idle.rest(1, false));
  static_cast<void>(idle.rest(2, false));
  EXPECT_EQ(idle.call_helper(), 2U);
  EXPECT_EQ(idle.call_helper(), std::nullopt);
  static_cast<void>(idle.become_busy(2));
  EXPECT_EQ(idle.call_helper(), 1U);
}

RC_GTEST_PROP(idle_workers, someone_looks_after_every_busy_worker, (const std::vector<std::uint8_t>& moves)) {
  enum role { busy, searching, watching, sleeping };
  constexpr std::size_t workers = 5;
  idle_workers idle{workers, 4};
  std::vector<role> roles(workers, busy);
  const auto rouse = [&](std::optional<std::size_t> chosen) {
    if (!chosen) return;
    RC_ASSERT(roles[*chosen] >= watching);
    roles[*chosen] = searching;
  };

  for (const std::uint8_t move : moves) {
    const std::size_t self = move % workers;
    const unsigned action = move / workers % 5;
    if (action == 0) {
      roles[self] = busy;
      rouse(idle.become_busy(self));
    } else if (action == 1) {
      rouse(idle.call_helper());
    } else if (action == 2) {
      roles[self] = searching;
      static_cast<void>(idle.may_spin(self));
    } else {
      roles[self] = idle.rest(self, action == 3) ? watching : sleeping;
    }
    const auto any = [&](role wanted) { return std::ranges::count(roles, wanted) > 0; };
    RC_ASSERT(!any(busy) || !any(sleeping) || any(searching) || any(watching));
  }
}

}  // namespace
}  // namespace ldb::detail
