#include <chrono>
#include <limits>

#include "tests/runtime/sockets.hpp"

namespace ldb::test {
namespace {

using fractional_seconds = std::chrono::duration<double>;
using wall_clock = std::chrono::system_clock;

TEST(deadline, is_forever_by_default) {
  EXPECT_TRUE(deadline{}.is_forever());
  EXPECT_TRUE(forever.is_forever());
  EXPECT_FALSE(forever.expired());
  EXPECT_TRUE(deadline{1h} < forever);
}

TEST(deadline, counts_a_duration_from_its_conversion) {
  const auto before = steady::now();
  const deadline whole{1h};
  const deadline floating{fractional_seconds{3600.0}};
  const auto after = steady::now();
  for (const deadline each : {whole, floating}) {
    EXPECT_TRUE(before + 1h <= each.time() && each.time() <= after + 1h);
    EXPECT_FALSE(each.expired());
  }
}

TEST(deadline, keeps_a_steady_time_point_exactly) {
  const auto time = steady::now() + 5s;
  EXPECT_TRUE(deadline{time}.time() == time);
}

TEST(deadline, converts_a_time_on_another_clock) {
  const deadline later{wall_clock::now() + 1h};
  EXPECT_TRUE(deadline{59min} < later && later < deadline{61min});
  EXPECT_TRUE(deadline{wall_clock::now() - 1s}.expired());
  EXPECT_TRUE(deadline{wall_clock::time_point{}}.expired());
}

TEST(deadline, takes_huge_values_as_forever) {
  const deadline huge[] = {std::chrono::nanoseconds::max(),
                           std::chrono::hours::max(),
                           std::chrono::duration<std::uint64_t>::max(),
                           std::chrono::years{102},
                           fractional_seconds{1e300},
                           fractional_seconds{std::numeric_limits<double>::infinity()},
                           steady::time_point::max(),
                           wall_clock::time_point::max(),
                           std::chrono::sys_days::max()};
  for (const deadline& each : huge) EXPECT_TRUE(each.is_forever()) << "number " << &each - huge;
  EXPECT_FALSE(deadline{std::chrono::years{99}}.is_forever());
}

TEST(deadline, takes_negative_values_as_past) {
  const deadline past[] = {0s,
                           -1ns,
                           std::chrono::nanoseconds::min(),
                           std::chrono::hours::min(),
                           fractional_seconds{-std::numeric_limits<double>::infinity()},
                           fractional_seconds{std::numeric_limits<double>::quiet_NaN()},
                           steady::time_point::min(),
                           wall_clock::time_point::min()};
  for (const deadline& each : past) EXPECT_TRUE(each.expired()) << "number " << &each - past;
}

THREAD_TEST(deadline, that_is_far_off_does_not_wrap_round) {
  for (const deadline far :
       {deadline{std::chrono::years{99}}, deadline{std::chrono::hours::max()}, deadline{30 * 24h}}) {
    in_mixed_parallel(3, [&](int) {
      semaphore permit{0};
      thread<> giver = start([&] {
        let_others_park();
        permit.release();
      });
      EXPECT_OK(permit.acquire(far));
      giver.join();
    });
  }
}

THREAD_TEST(deadline, bounds_several_waits) {
  const deadline shared{5ms};
  semaphore never{0};
  for (int wait = 0; wait < 3; ++wait) {
    EXPECT_FAILS(never.acquire(shared), errc::timed_out);
    EXPECT_TRUE(shared.expired());
  }
}

THREAD_TEST(deadline, that_has_passed_still_tries_a_primitive_once) {
  in_mixed_parallel(3, [](int index) {
    const deadline past = index == 0 ? deadline{steady::time_point::min()} : deadline{-1s};
    mutex lock;
    ASSERT_OK(lock.lock(past));
    lock.unlock();

    shared_mutex shared;
    ASSERT_OK(shared.lock_shared(past));
    EXPECT_FAILS(shared.lock(past), errc::timed_out);
    shared.unlock_shared();

    semaphore permit{1};
    EXPECT_OK(permit.acquire(past));
    EXPECT_FAILS(permit.acquire(past), errc::timed_out);

    latch gate{1};
    EXPECT_FAILS(gate.wait(past), errc::timed_out);
    EXPECT_OK(gate.arrive_and_wait(past));
    EXPECT_OK(barrier{1}.arrive_and_wait(past));

    channel<int> numbers{1};
    EXPECT_OK(numbers.send(1, past));
    EXPECT_FAILS(numbers.send(2, past), errc::timed_out);
    EXPECT_OK(select(on_receive(numbers, [](result<int>) {}), past));
    EXPECT_FAILS(numbers.receive(past), errc::timed_out);

    once_flag flag;
    EXPECT_OK(call_once(flag, [] {}, past));
    EXPECT_OK(sleep_until(past));
  });
}

THREAD_TEST(deadline, that_has_passed_still_joins_a_finished_thread) {
  thread<int> finished = spawn([] { return 4; });
  EXPECT_TRUE(eventually([&] { return finished.join(-1s) == 4; }));
}

THREAD_TEST(deadline, that_has_passed_still_tries_a_socket_once) {
  const deadline past{-1s};
  net::listener server = net::listener::bind(abstract_address(), past).value();
  EXPECT_FAILS(server.accept(past), errc::timed_out);
  net::stream near = net::stream::connect(address_of(server)).value();
  net::stream far = server.accept(past).value();

  char byte[1];
  for (int round = 0; round < 3; ++round) {
    EXPECT_FAILS(far.read(byte, past), errc::timed_out);
    EXPECT_FAILS(io::wait(far.native_handle(), io::readable, past), errc::timed_out);
    EXPECT_OK(near.write_all("ab", past));
    EXPECT_OK(io::wait(far.native_handle(), io::readable, past));
    EXPECT_EQ(far.read(byte, past).value(), 1U);
    EXPECT_EQ(far.receive(past).value().view(), "b");
  }
}

}  // namespace
}  // namespace ldb::test
