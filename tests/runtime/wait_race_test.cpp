// A wake-up aimed at the very moment when a wait times out or is cancelled. The wait must have one outcome, and a
// failed one must leave the wake-up to the next waiter, which has no deadline to save it.
#include <memory>
#include <mutex>

#include "tests/runtime/sockets.hpp"

namespace ldb::test {
namespace {

// One round. The racer waits with the deadline, and says whether it got the thing. `give` provides one thing.
struct contest {
  std::function<result<void>(deadline)> take;
  std::function<void()> give;
  std::function<bool()> is_left;  // takes a thing that nobody took, without waiting
};

// Moves the wake-up earlier after a time-out and later after a success, so it hovers where the two meet, however
// late this machine's timers are.
class aim {
 public:
  std::chrono::nanoseconds offset() const { return offset_ + random_delay(5us); }
  void correct(bool woken) {
    offset_ = std::clamp<std::chrono::nanoseconds>(offset_ + (woken ? 3us : -3us), -lead, lead);
  }

  static constexpr std::chrono::nanoseconds lead = 150us;

 private:
  std::chrono::nanoseconds offset_{0};
};

enum class ending { time_out, time_out_of_a_kernel_thread, cancellation };

void race_once(const contest& rules, ending how, bool with_heir, aim& target) {
  const steady::time_point moment_of_truth = steady::now() + aim::lead;
  result<void> outcome;
  const auto take = [&] { outcome = rules.take(how == ending::cancellation ? forever : deadline{moment_of_truth}); };
  thread<> racer = start({.worker = 1}, [&] { how == ending::time_out_of_a_kernel_thread ? blocking(take) : take(); });
  thread<> heir;
  if (with_heir)
    heir = start({.worker = 1}, [&] {
      sleep_for(aim::lead / 2);
      EXPECT_OK(rules.take(forever));
    });

  // From the pool, so that the wake-up runs beside the timer even on one worker.
  blocking([&] {
    spin_for(moment_of_truth + target.offset() - steady::now());
    const bool cancel_first = random_below(2) == 0;
    if (how == ending::cancellation && cancel_first) racer.cancel();
    rules.give();
    if (how == ending::cancellation && !cancel_first) racer.cancel();
  });
  racer.join();
  target.correct(outcome.has_value());
  if (!outcome) {
    EXPECT_FAILS(outcome, how == ending::cancellation ? errc::cancelled : errc::timed_out);
  }
  if (with_heir) {
    if (outcome) rules.give();
    heir.join();
  }
  EXPECT_EQ(rules.is_left(), !with_heir && !outcome) << "the thing was lost or doubled";
}

void race(const contest& rules) {
  for (const ending how : {ending::time_out, ending::time_out_of_a_kernel_thread, ending::cancellation}) {
    aim target;
    for (int round = 0; round < scaled(120) && !testing::Test::HasFailure(); ++round)
      race_once(rules, how, round % 2 == 0, target);
  }
}

template <typename T>
result<void> without_value(const result<T>& outcome) {
  return outcome ? result<void>{} : outcome.error();
}

THREAD_TEST(wait_race_stress, on_a_semaphore) {
  semaphore permits{0};
  race({.take = [&](deadline until) { return permits.acquire(until); },
        .give = [&] { permits.release(); },
        .is_left = [&] { return permits.try_acquire(); }});
}

THREAD_TEST(wait_race_stress, to_receive) {
  channel<int> numbers{1};
  race({.take = [&](deadline until) { return without_value(numbers.receive(until)); },
        .give = [&] { EXPECT_OK(numbers.try_send(1)); },
        .is_left = [&] { return numbers.try_receive().has_value(); }});
}

THREAD_TEST(wait_race_stress, to_send) {
  channel<int> numbers{1};
  EXPECT_OK(numbers.send(0));
  race({.take = [&](deadline until) { return numbers.send(1, until); },
        .give = [&] { EXPECT_OK(numbers.try_receive()); },
        .is_left = [&] { return numbers.try_send(1).has_value(); }});
}

THREAD_TEST(wait_race_stress, in_select) {
  channel<int> left{1};
  channel<int> right{1};
  const auto check = [](result<int> number) { EXPECT_OK(number); };
  race({.take =
            [&](deadline until) {
              return without_value(select(on_receive(left, check), on_receive(right, check), until));
            },
        .give = [&] { EXPECT_OK((random_below(2) == 0 ? left : right).try_send(1)); },
        .is_left = [&] { return left.try_receive() || right.try_receive(); }});
}

THREAD_TEST(wait_race_stress, on_a_condition_variable) {
  mutex guard;
  condition_variable changed;
  int things = 0;
  // A wait that fails does not look again, so a notification that it swallowed would strand the heir.
  const auto take = [&](deadline until) -> result<void> {
    std::unique_lock lock{guard};
    while (things == 0)
      if (const result<void> notified = changed.wait(lock, until); !notified) return notified;
    --things;
    return {};
  };
  const auto give = [&] {
    with_lock(guard, [&] { ++things; });
    changed.notify_one();
  };
  race({.take = take, .give = give, .is_left = [&] { return std::exchange(things, 0) > 0; }});
}

THREAD_TEST(wait_race_stress, on_a_socket) {
  connection link = connected_pair(abstract_address());
  const auto take = [&](deadline until) {
    char byte[1];
    return without_value(link.far.read(byte, until));
  };
  // One thread at a time may read, so there is no heir.
  const contest rules{.take = take,
                      .give = [&] { send_behind_the_runtime(link.near); },
                      .is_left = [&] { return take(0s).has_value(); }};
  for (const ending how : {ending::time_out, ending::time_out_of_a_kernel_thread, ending::cancellation}) {
    aim target;
    for (int round = 0; round < scaled(150) && !testing::Test::HasFailure(); ++round)
      race_once(rules, how, false, target);
  }
}

// A lock is released by its holder, so it needs a round of its own. The long lead makes the racer wait long enough to
// be handed the lock.
template <typename Lock>
void race_for_a_lock(std::chrono::nanoseconds lead, int rounds) {
  Lock lock;
  aim target;
  for (int round = 0; round < rounds; ++round) {
    const bool cancels = round % 3 == 0;
    int holders = 0;
    const auto hold = [&](deadline until) {
      if (!lock.lock(until)) return false;
      EXPECT_EQ(++holders, 1);
      yield();
      --holders;
      lock.unlock();
      return true;
    };
    thread<bool> racer;
    thread<bool> heir;
    blocking([&] {
      lock.lock();
      const steady::time_point moment_of_truth = steady::now() + lead;
      racer = spawn(hold, cancels ? forever : deadline{moment_of_truth});
      heir = spawn([&] { return sleep_for(lead / 4), hold(forever); });
      spin_for(lead / 2);
      lock.unlock();
      const bool overtook = lock.try_lock();
      spin_for(moment_of_truth + target.offset() - steady::now());
      if (cancels && round % 2 == 0) racer.cancel();
      if (overtook) lock.unlock();
      if (cancels) racer.cancel();
    });
    const bool woken = racer.join();
    if (!cancels) target.correct(woken);
    ASSERT_TRUE(heir.join());
    ASSERT_TRUE((std::unique_lock{lock, std::try_to_lock}.owns_lock())) << "the lock went to a wait that failed";
  }
}

THREAD_TEST(wait_race_stress, on_a_mutex) {
  race_for_a_lock<mutex>(aim::lead, scaled(300));
  race_for_a_lock<mutex>(2500us, scaled(30));
}

THREAD_TEST(wait_race_stress, on_a_shared_mutex) { race_for_a_lock<shared_mutex>(aim::lead, scaled(300)); }

THREAD_TEST(wait_race_stress, to_join) {
  aim target;
  for (int round = 0; round < scaled(300); ++round) {
    const steady::time_point moment_of_truth = steady::now() + aim::lead;
    const steady::time_point end = moment_of_truth + target.offset();
    thread<int> child = spawn({.pinned = true, .worker = this_thread::worker() + 1}, [&] {
      spin_for(end - steady::now());
      return round;
    });
    const result<int> joined = child.join(moment_of_truth);
    target.correct(joined.has_value());
    ASSERT_EQ(child.joinable(), !joined);
    ASSERT_EQ(joined ? *joined : child.join(), round);
  }
}

// The timer of a wait that was woken in time must not end the thread's next wait, which stands at the same address.
THREAD_TEST(wait_race_stress, leaves_no_timer_to_end_the_next_wait) {
  semaphore first{0};
  semaphore second{0};
  semaphore next_round{0};
  const int rounds = scaled(300);
  kernel_thread giver{[&] {
    for (int round = 0; round < rounds; ++round) {
      next_round.acquire();
      spin_for(random_delay(100us));
      first.release();
      spin_for(100us);
      second.release();
    }
  }};
  for (int round = 0; round < rounds; ++round) {
    next_round.release();
    const bool in_time = first.acquire(50us).has_value();
    EXPECT_OK(second.acquire(forever));
    EXPECT_EQ(first.try_acquire(), !in_time);
  }
}

}  // namespace
}  // namespace ldb::test
