// ldb::mutex, from plain kernel threads and from threads on the product's own workers.
#include <chrono>
#include <ldb/mutex.hpp>
#include <memory>

#include "sched/park.hpp"
#include "tests/model/checks.hpp"
#include "tests/model/threads.hpp"

namespace ldb::model {
namespace {

using namespace detail;

constexpr std::chrono::milliseconds patience{2};

// Two holders at once, or one that does not follow from the last, are a data race on the count.
class guarded_count {
 public:
  void add() noexcept {
    lock_.lock();
    add_and_unlock();
  }

  bool try_add() noexcept { return lock_.try_lock() && add_and_unlock(); }

  result<void> add_within(deadline until) noexcept {
    const result<void> taken = lock_.lock(until);
    if (taken) add_and_unlock();
    return taken;
  }

  // So long that others queue, and perhaps give up.
  void add_slowly() noexcept {
    lock_.lock();
    worker::current() != nullptr&& choose(2) == 0 ? yield_thread() : dawdle();
    add_and_unlock();
  }

  void expect_total(int wanted) noexcept {
    expect(lock_.try_lock(), "the lock ends free");
    expect(count_ == wanted, "each holder adds one");
    lock_.unlock();
  }

 private:
  bool add_and_unlock() noexcept {
    ++count_;
    lock_.unlock();
    return true;
  }

  mutex lock_;
  int count_ = 0;
};

void two_lockers() {
  const waiting_equipment own;
  guarded_count shared;
  bool has_added = false;
  {
    const plain_thread other{[&] { shared.add(); }};
    shared.add();
    has_added = shared.try_add();
  }
  shared.expect_total(has_added ? 3 : 2);
}

// If the time-out swallowed the wake-up, the waiter behind it would sleep for ever.
void timed_lock_against_unlock() {
  const waiting_equipment own;
  mutex lock;
  int count = 0;
  bool has_timed_out = false;
  lock.lock();
  {
    const plain_thread timed{[&] {
      has_timed_out = !lock.try_lock_for(patience);
      if (has_timed_out) return;
      ++count;
      lock.unlock();
    }};
    const plain_thread patient{[&] {
      const std::lock_guard held{lock};
      ++count;
    }};
    ++count;
    lock.unlock();
  }
  expect(count == (has_timed_out ? 2 : 3) && lock.try_lock(), "each holder adds one, and the lock ends free");
  sometimes(has_timed_out, "does the lock time out");
}

// As with std::mutex, the last holder may destroy it while the one before is still inside unlock().
void last_holder_destroys() {
  struct counted {
    mutex lock;
    int users = 2;
  };
  const waiting_equipment own;
  const auto leave = [shared = new counted] {
    shared->lock.lock();
    const bool is_last = --shared->users == 0;
    shared->lock.unlock();
    if (is_last) delete shared;
  };
  const plain_thread other{leave};
  leave();
}

// One thread takes the lock again and again, until a waiter that it overtakes is handed the lock.
void kernel_threads_overtake() {
  constexpr int rounds = 4;
  const waiting_equipment own;
  guarded_count shared;
  bool has_added = false;
  {
    const plain_thread patient{[&] { shared.add(); }};
    const plain_thread timed{[&] { has_added = shared.add_within(2 * patience).has_value(); }};
    for (int round = 0; round < rounds; ++round) shared.add_slowly();
  }
  shared.expect_total(rounds + (has_added ? 2 : 1));
}

void light_threads_time_out_and_are_cancelled() {
  const waiting_equipment own;
  guarded_count shared;
  result<void> taken;
  light_thread greedy{[&] {
    shared.add_slowly();
    shared.add_slowly();
  }};
  light_thread timed{[&] { taken = shared.add_within(patience); }};
  light_thread patient{[&] { shared.add(); }};
  const runtime workers{2};
  for (light_thread* const each : {&greedy, &timed, &patient}) each->start_on(workers[choose(2)]);
  dawdle();
  if (choose(2) == 0) cancel(timed);
  shared.add();
  for (light_thread* const each : {&greedy, &timed, &patient}) each->wait_for_end();

  shared.expect_total(taken ? 5 : 4);
  sometimes(taken.error() == errc::timed_out, "does the lock time out");
  sometimes(taken.error() == errc::cancelled, "is the lock cancelled");
}

}  // namespace

check mutex_check() {
  return {.name = "mutex",
          .subjects = {"runtime/include/ldb/mutex.hpp", "runtime/sync/mutex.cpp", "runtime/waiting.hpp"},
          .scenarios = {{"two_lockers", two_lockers, every_schedule(2)},
                        {"last_holder_destroys", last_holder_destroys, every_schedule(2)},
                        {"timed_lock_against_unlock", timed_lock_against_unlock, every_schedule(1), /*deepens=*/false},
                        {"timed_lock_against_unlock", timed_lock_against_unlock, random_schedules(5'000)},
                        {"kernel_threads_overtake", kernel_threads_overtake, random_schedules(5'000)},
                        {"light_threads_time_out_and_are_cancelled", light_threads_time_out_and_are_cancelled,
                         random_schedules(3'000)}},
          .excuses = {}};
}

}  // namespace ldb::model
