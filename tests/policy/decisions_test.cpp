// What the policy decides, on a simulated worker. Nothing here depends on the machine.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "tests/policy/simulation.hpp"

namespace ldb::detail {
namespace {

constexpr std::int64_t second = 1000 * millisecond;
constexpr std::int64_t block = 256 << 10;
constexpr std::int64_t memory_limit = 256 << 20;
constexpr std::int64_t descriptor_limit = 1000;

script use_for(std::int64_t bytes, std::int64_t time, trace::chain_id first_node = 1) {
  return {{first_node, {bytes}, time / 3},
          {first_node + 1, {}, time / 3},
          {first_node + 2, {}, time / 3},
          {first_node + 3, {-bytes}}};
}

class decisions : public testing::Test {
 protected:
  double peak_memory() const { return static_cast<double>(world.peak.memory) / memory_limit; }

  graph_policy steering;
  simulation world{steering, {memory_limit, descriptor_limit}};
};

TEST_F(decisions, hold_nothing_while_nothing_is_scarce) {
  const script work = use_for(block, 3 * millisecond);
  world.spawn(work, 700, 10);
  world.run_until(second);
  EXPECT_EQ(world.finished, 700U);
  EXPECT_EQ(steering.figures().times, 0U);
  EXPECT_FALSE(steering.steers({world.peak, {memory_limit, descriptor_limit}}));
}

TEST_F(decisions, to_steer_have_hysteresis) {
  const auto steers_at = [&](std::int64_t percent) { return steering.steers({{percent, 0}, {100, 0}}); };
  EXPECT_FALSE(steers_at(70));
  EXPECT_TRUE(steers_at(75));
  EXPECT_TRUE(steers_at(70));
  EXPECT_FALSE(steers_at(60));
  EXPECT_FALSE(steering.steers({{1 << 30, 1 << 30}, {0, 0}}));
}

TEST_F(decisions, let_go_of_a_thread_that_was_cancelled_on_its_way_to_being_held) {
  const resource_reading before{.use = {2 * memory_limit, 0}, .limit = {memory_limit, descriptor_limit}};
  situation after{.reading = before, .is_cancelled = [](const thread_record*) { return true; }};
  after.reading.cancellations = 1;
  std::array<candidate, 4> released;
  for (int late = 0; late < 2; ++late) {
    ASSERT_TRUE(steering.hold({.node = 1}, trace::resource::memory, before));
    after.now += millisecond;
    EXPECT_EQ(steering.release(released, after), 1U);
  }
}

TEST_F(decisions, keep_a_first_burst_under_the_limit_where_fifo_does_not) {
  const script work = use_for(block, 60 * millisecond);
  world.spawn(work, 20'000);
  world.run_until(10 * second);
  EXPECT_EQ(world.finished, 20'000U);
  EXPECT_LE(peak_memory(), 0.9);
  EXPECT_LT(world.now, 20'000 / 900 * 70 * millisecond);
  EXPECT_EQ(world.holds.size(), 1U);

  policy fifo;
  simulation other{fifo, {memory_limit, descriptor_limit}};
  other.spawn(work, 20'000);
  other.run_until(10 * second);
  EXPECT_EQ(other.peak.memory, 20'000 * block);
}

TEST_F(decisions, do_not_let_slow_holders_ratchet_the_ceiling_up) {
  const script work = use_for(block, second);
  world.spawn(work, 50'000);
  world.run_until(100 * second);
  EXPECT_EQ(world.finished, 50'000U);
  EXPECT_LT(peak_memory(), 1.15);
}

TEST_F(decisions, are_patient_with_holders_that_wait_for_something_outside) {
  const script work = use_for(block, 10 * second);
  world.spawn(work, 10'000);
  world.run_until(200 * second);
  EXPECT_EQ(world.finished, 10'000U);
  EXPECT_LT(peak_memory(), 1.25);
}

TEST_F(decisions, see_no_stall_in_holders_that_compute) {
  script work = use_for(block, 0);
  for (step& each : work) each.cpu = 3 * millisecond;
  world.spawn(work, 5000);
  world.run_until(100 * second);
  EXPECT_EQ(world.finished, 5000U);
  EXPECT_LE(peak_memory(), 0.9);
}

TEST_F(decisions, let_threads_that_acquire_twice_finish_before_more_begin) {
  const script work{
      {1, {block / 16}, millisecond}, {2, {block}, millisecond}, {3, {}, millisecond}, {4, {-block - block / 16}}};
  world.spawn(work, 50'000);
  world.run_until(10 * second);
  EXPECT_EQ(world.finished, 50'000U);
  EXPECT_LE(peak_memory(), 1.0);
}

TEST_F(decisions, hold_a_thread_before_the_lock_under_which_it_acquires) {
  const script work{{1, {}, 5 * millisecond},
                    {.node = 2, .change = {block}, .wait = 20 * millisecond, .under_lock = true},
                    {3, {-block}}};
  world.spawn(work, 1, 20);
  world.run_until(second);
  world.take({memory_limit * 3 / 4});
  world.spawn(work, 5000);
  world.run_until(20 * second);
  EXPECT_EQ(world.finished, 5001U);
  EXPECT_LE(peak_memory(), 0.95);
  EXPECT_EQ(world.holds[2], 0U);
}

TEST_F(decisions, let_all_acquire_in_the_end_if_none_releases_before_that) {
  for (const std::int64_t pause : {std::int64_t{0}, millisecond}) {
    graph_policy fresh;
    simulation barrier{fresh, {memory_limit, descriptor_limit}};
    const script work{{1, {8 * block}},
                      {.node = 2, .wait = 20 * pause, .repeats_while = [&] { return barrier.turns[1] < 1000; }},
                      {3, {-8 * block}}};
    barrier.spawn(work, 1000);
    barrier.run_until(10 * second);
    EXPECT_EQ(barrier.finished, 1000U) << pause;
  }
}

TEST_F(decisions, admit_a_thread_that_needs_more_than_the_limit_whenever_it_is_alone) {
  const script work = use_for(2 * memory_limit, 3 * millisecond);
  world.spawn(work, 10, 10);
  world.run_until(second);
  EXPECT_EQ(world.finished, 10U);
  EXPECT_EQ(world.peak.memory, 2 * memory_limit);
}

TEST_F(decisions, keep_work_flowing_when_memory_is_simply_full) {
  const script work = use_for(block, 3 * millisecond);
  world.take({memory_limit * 6 / 5});
  world.spawn(work, 2000, 1000);
  world.run_until(10 * second);
  EXPECT_GT(world.turns[4], 50'000U);
  EXPECT_LT(peak_memory(), 1.35);
}

TEST_F(decisions, starve_no_node_however_large_its_need_or_low_its_rank) {
  const script small = use_for(block, 3 * millisecond);
  const script large = use_for(100 * block, 3 * millisecond, 11);
  const script keeps_some{{21, {block}, millisecond}, {22, {block}, 5 * millisecond}, {23, {-2 * block}}};
  world.spawn(small, 3000, 1'000'000);
  world.spawn(keeps_some, 3000, 1'000'000);
  world.spawn(large, 1, 1'000'000);
  world.run_until(3 * second);
  for (const trace::chain_id node : {1, 11, 21, 22}) EXPECT_GT(world.turns[node], 15U) << node;
  EXPECT_LE(peak_memory(), 1.1);
}

TEST_F(decisions, spare_a_consumer_that_needs_a_little_to_release_a_lot) {
  const script producer{{1, {block}}};
  const script consumer{{11, {4096}, 100 * microsecond}, {12, {-block - 4096}}};
  world.spawn(producer, 4, 5000);
  world.spawn(consumer, 1, 19'000);
  world.run_until(3 * second);
  EXPECT_EQ(world.turns[12], 19'000U);
  EXPECT_LE(peak_memory(), 1.0);
}

TEST_F(decisions, give_those_that_release_twice_the_turns_of_those_that_do_not) {
  const script neutral{{1}};
  const script releasing{{2, {-64}}};
  const script acquiring{{3, {block}}};
  world.take({memory_limit});
  world.spawn(neutral, 10, 1'000'000);
  world.spawn(releasing, 10, 1'000'000);
  world.spawn(acquiring, 1, 10);
  world.run_until(30 * millisecond);
  EXPECT_NEAR(static_cast<double>(world.turns[2]) / static_cast<double>(world.turns[1]), 2, 0.05);
}

TEST_F(decisions, leave_handlers_their_descriptors_at_any_load) {
  std::uint64_t most = 0;
  const script handler{{1, {}, 2 * millisecond}, {2, {0, 2}, 50 * millisecond}, {3, {0, -3}}};
  for (const std::int64_t interval : {160, 80, 40}) {  // its capacity is near one in 160 µs
    graph_policy fresh;
    simulation server{fresh, {0, descriptor_limit}};
    server.listen(handler, interval * microsecond);
    server.run_until(5 * second);
    most = std::max<std::uint64_t>(most, server.finished);
    EXPECT_LE(server.peak.descriptors, descriptor_limit);
    EXPECT_GT(server.finished, std::max<std::uint64_t>(most * 9 / 10, 25'000)) << interval;
  }
}

TEST_F(decisions, let_accept_fill_the_table_only_once_nothing_else_has_wanted_it_for_long) {
  const script idle{{1, {}, 100 * second}, {2, {0, -1}}};
  world.listen(idle, 100 * microsecond);
  world.run_until(5 * second);
  EXPECT_LT(world.accepted, descriptor_limit * 95 / 100);
  world.run_until(10 * second);
  EXPECT_EQ(world.accepted, descriptor_limit);
}

TEST_F(decisions, keep_accept_from_the_last_descriptors_while_handlers_use_them) {
  const script idle{{1, {}, 100 * second}, {2, {0, -1}}};
  const script busy{{11, {0, 1}, millisecond}, {12, {0, -1}, 10 * millisecond}};
  world.listen(idle, 100 * microsecond);
  world.spawn(busy, 20, 1'000'000);
  world.run_until(20 * second);
  EXPECT_LT(world.peak.descriptors, descriptor_limit * 97 / 100);
  EXPECT_GT(world.turns[12], 30'000U);
}

TEST_F(decisions, release_everyone_when_the_runtime_ends) {
  const script work = use_for(block, 100 * second);
  world.spawn(work, 5000);
  world.run_until(50 * millisecond);
  EXPECT_GT(steering.figures().threads, 4000U);
  steering.give_up();
  world.run_until(60 * millisecond);
  EXPECT_EQ(world.turns[1], 5000U);
  EXPECT_EQ(steering.figures().threads, 0U);
}

RC_GTEST_PROP(any_program, finishes_and_leaves_nothing_held_or_promised, ()) {
  graph_policy steering;
  simulation world{steering, {memory_limit, descriptor_limit}};
  world.take({memory_limit / 100 * *rc::gen::inRange(0, 150), *rc::gen::inRange(0, 1000)});
  const trace::amounts before = world.use();
  std::vector<script> scripts(*rc::gen::inRange(1U, 5U));
  std::size_t threads = 0;
  for (script& each : scripts) {
    trace::amounts taken{};
    for (int count = *rc::gen::inRange(1, 5); count > 0; --count) {
      const trace::amounts change{std::max(*rc::gen::inRange(-40, 40) * block, -taken.memory),
                                  std::max<std::int64_t>(*rc::gen::inRange(-2, 3), -taken.descriptors)};
      taken += change;
      each.push_back({.node = *rc::gen::inRange(1U, 9U),
                      .change = change,
                      .wait = *rc::gen::inRange(0, 20) * millisecond,
                      .under_lock = *rc::gen::inRange(0, 5) == 0});
    }
    each.push_back({9, {-taken.memory, -taken.descriptors}});
    const int count = *rc::gen::inRange(1, 300);
    world.spawn(each, count, 2);
    threads += static_cast<std::size_t>(count);
  }
  world.run_until(300 * second);
  RC_ASSERT(world.finished == threads);
  RC_ASSERT(world.use() == before);
  RC_ASSERT(steering.figures().threads == 0U);

  // With anything still promised, this would not fit.
  const script probe{{20, {memory_limit / 8}}, {21, {-memory_limit / 8}}};
  simulation after{steering, {memory_limit, descriptor_limit}};
  after.take({memory_limit * 76 / 100});
  after.spawn(probe, 1, 3);
  after.run_until(second);
  RC_ASSERT(after.holds.empty());
}

}  // namespace
}  // namespace ldb::detail
