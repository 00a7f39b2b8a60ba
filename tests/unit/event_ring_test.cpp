#include "profiler/recorder/event_ring.hpp"

#include <gtest/gtest.h>

#include <thread>
#include <vector>

namespace ldb::detail {
namespace {

using trace::event;
using trace::event_kind;

event numbered(std::uint64_t number) { return {.time = number, .kind = event_kind::wake, .object = number}; }

std::vector<event> take(event_ring& ring, std::size_t most = SIZE_MAX) {
  std::vector<event> taken;
  for (ring.start_reading(); ring.front() != nullptr && taken.size() < most; ring.pop()) taken.push_back(*ring.front());
  ring.finish_reading();
  return taken;
}

TEST(event_ring, marks_and_counts_a_gap) {
  event_ring ring{8 * sizeof(event), 0};
  for (std::uint64_t number = 1; number <= 10; ++number) ring.push(numbered(number));
  EXPECT_EQ(ring.lost(), 3U);

  const std::vector<event> first = take(ring);
  ASSERT_EQ(first.size(), 8U);
  EXPECT_EQ(first[6], numbered(7));
  EXPECT_EQ(first[7], (event{.time = 8, .kind = event_kind::loss_begin}));

  ring.push(numbered(11));
  EXPECT_EQ(take(ring), (std::vector{event{.time = 11, .kind = event_kind::loss_end, .object = 3}, numbered(11)}));
}

TEST(event_ring, resumes_only_when_half_is_free) {
  event_ring ring{8 * sizeof(event), 0};
  for (std::uint64_t number = 1; number <= 8; ++number) ring.push(numbered(number));
  take(ring, 3);
  ring.push(numbered(9));
  EXPECT_TRUE(ring.is_losing());
  take(ring, 1);
  ring.push(numbered(10));
  EXPECT_FALSE(ring.is_losing());
  EXPECT_EQ(ring.lost(), 2U);
}

TEST(event_ring, accounts_for_every_event_under_a_concurrent_reader) {
  constexpr std::uint64_t total = 2'000'000;
  event_ring ring{64 * sizeof(event), 0};
  std::atomic<bool> done{false};
  std::jthread producer{[&] {
    for (std::uint64_t number = 1; number <= total; ++number) ring.push(numbered(number));
    while (ring.is_losing()) ring.try_to_end_gap(total);
    done = true;
  }};

  std::uint64_t next = 1;
  std::uint64_t out_of_order = 0;
  for (bool last = false; !last;) {
    last = done;
    for (const event& each : take(ring)) {
      if (each.kind == event_kind::loss_end) next += each.object;
      if (each.kind == event_kind::wake && each != numbered(next++)) ++out_of_order;
    }
  }
  EXPECT_EQ(out_of_order, 0U);
  EXPECT_EQ(next, total + 1);
}

}  // namespace
}  // namespace ldb::detail
