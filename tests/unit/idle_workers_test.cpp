#include "sched/idle_workers.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <vector>

namespace ldb::detail {
namespace {

TEST(idle_workers, nobody_watches_an_idle_runtime) {
  idle_workers idle{2, 2, 8};
  EXPECT_TRUE(idle.rest(0, false)) << "the other is still busy";
  EXPECT_FALSE(idle.rest(1, false));
  EXPECT_FALSE(idle.rest(0, false));
}

TEST(idle_workers, a_lone_worker_never_watches_or_spins) {
  idle_workers idle{1, 1, 8};
  EXPECT_FALSE(idle.may_spin(0));
  EXPECT_FALSE(idle.rest(0, true));
}

TEST(idle_workers, calls_one_helper_at_a_time) {
  idle_workers idle{3, 3, 8};
  static_cast<void>(idle.rest(1, false));
  static_cast<void>(idle.rest(2, false));
  EXPECT_EQ(idle.call_helper(0), 2U);
  EXPECT_EQ(idle.call_helper(0), std::nullopt);
  static_cast<void>(idle.become_busy(2));
  EXPECT_EQ(idle.call_helper(0), 1U);
}

TEST(idle_workers, a_team_looks_beyond_itself_only_behind_a_full_one) {
  idle_workers idle{64, 64, 8};
  for (std::size_t each = 1; each < 64; ++each) static_cast<void>(idle.rest(each, false));
  EXPECT_EQ(idle.peers_of(9).first, 8U);
  EXPECT_EQ(idle.peers_of(9).count, 8U);

  for (std::size_t each = 1; each < 8; ++each) static_cast<void>(idle.become_busy(each));
  EXPECT_EQ(idle.peers_of(9).count, 64U);
  EXPECT_EQ(idle.peers_of(17).count, 8U);
}

TEST(idle_workers, a_full_team_gets_its_helper_from_the_next_that_is_not) {
  idle_workers idle{6, 6, 2};
  static_cast<void>(idle.rest(5, false));
  EXPECT_FALSE(idle.help_at_hand(0).load());
  EXPECT_EQ(idle.call_helper(0), 5U);
  EXPECT_EQ(idle.call_helper(0), std::nullopt);
  static_cast<void>(idle.become_busy(5));
  EXPECT_EQ(idle.call_helper(0), std::nullopt) << "every team is full";
}

RC_GTEST_PROP(idle_workers, someone_looks_after_every_busy_worker, (const std::vector<std::uint8_t>& moves)) {
  enum role { busy, searching, watching, sleeping };
  constexpr std::size_t workers = 5;
  idle_workers idle{workers, workers, *rc::gen::inRange<std::size_t>(1, workers + 1)};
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
      rouse(idle.call_helper(self));
    } else if (action == 2) {
      roles[self] = searching;
      static_cast<void>(idle.may_spin(self));
    } else {
      roles[self] = idle.rest(self, action == 3) ? watching : sleeping;
    }
    std::vector<bool> is_looked_at(workers);
    for (std::size_t each = 0; each < workers; ++each) {
      const auto [first, count] = idle.peers_of(each);
      if (roles[each] == searching || roles[each] == watching)
        std::fill_n(is_looked_at.begin() + static_cast<std::ptrdiff_t>(first), count, true);
    }
    const bool is_any_idle = std::ranges::count(roles, busy) < std::ssize(roles);
    for (std::size_t each = 0; each < workers; ++each)
      RC_ASSERT(roles[each] != busy || !is_any_idle || is_looked_at[each]);
  }
}

}  // namespace
}  // namespace ldb::detail
