// Wakers, a timer and a canceller race with each other, and with a thread that is on its way to park.
#include <memory>
#include <optional>

#include "base/futex.hpp"
#include "runtime/waiting.hpp"
#include "sched/park.hpp"
#include "sched/wait_slot.hpp"
#include "tests/model/checks.hpp"
#include "tests/model/threads.hpp"

namespace ldb::model {
namespace {

using namespace detail;

// One wait, in which nothing but the slot orders memory.
class bare_wait {
 public:
  wait_slot slot;

  wait_slot::parking park(bool cancellable) noexcept {
    has_left_stack_ = true;
    const wait_slot::parking result = slot.try_park(ticket_, cancellable);
    if (result == wait_slot::parking::cancelled_now) handed_over_ = outcome::cancelled;
    if (result != wait_slot::parking::parked) resume();
    return result;
  }

  bool settle(outcome how) noexcept { return slot.settle(ticket_, how) && release_with(how); }

  void cancel() noexcept {
    has_cause_ = true;
    if (slot.cancel()) release_with(outcome::cancelled);
  }

  bool has_left_stack() const noexcept { return has_left_stack_; }
  bool has_cause() const noexcept { return has_cause_; }
  int times_resumed() const noexcept { return times_resumed_; }

 private:
  bool release_with(outcome how) noexcept {
    handed_over_ = how;
    if (slot.release()) resume();
    return true;
  }

  // What the thread would see if it ran here.
  void resume() noexcept {
    ++times_resumed_;
    expect(has_left_stack_, "a thread resumes only once it has left its stack");
    expect(handed_over_ == slot.last_outcome(), "the thread gets what the winner handed over");
    expect(slot.last_outcome() != outcome::cancelled || has_cause_, "the thread sees why it was cancelled");
  }

  const wait_slot::ticket ticket_ = slot.next_ticket();
  bool has_left_stack_ = false;
  bool has_cause_ = false;
  std::optional<outcome> handed_over_;
  int times_resumed_ = 0;
};

void waker_against_timer() {
  bare_wait wait;
  bool was_woken = false;
  bool has_timed_out = false;
  {
    const plain_thread waker{[&] { was_woken = wait.settle(outcome::woken); }};
    const plain_thread timer{[&] { has_timed_out = wait.settle(outcome::timed_out); }};
    sometimes(wait.park(false) == wait_slot::parking::already_settled, "is the wait over before the thread parks");
  }
  expect(was_woken != has_timed_out, "one settle() succeeds");
  expect(wait.times_resumed() == 1, "the thread resumes once");
}

void waker_against_canceller() {
  bare_wait wait;
  const bool cancellable = choose(2) == 0;
  {
    const plain_thread waker{[&] { wait.settle(outcome::woken); }};
    const plain_thread canceller{[&] { wait.cancel(); }};
    wait.park(cancellable);
  }
  expect(wait.times_resumed() == 1, "the thread resumes once");
  expect(wait.slot.cancel_requested(), "a cancellation lasts");
  expect(cancellable || wait.slot.last_outcome() == outcome::woken, "only a cancellable wait is cancelled");
  sometimes(wait.slot.last_outcome() == outcome::cancelled, "does the canceller win");
}

void canceller_alone() {
  bare_wait wait;
  {
    const plain_thread canceller{[&] { wait.cancel(); }};
    if (wait.slot.cancel_requested()) expect(wait.has_cause(), "a running thread sees why it was cancelled");
    sometimes(wait.park(true) == wait_slot::parking::cancelled_now, "does the canceller come first");
  }
  expect(wait.times_resumed() == 1, "a cancellation is never missed");
}

void census_against_parking() {
  bare_wait wait;
  const plain_thread census{[&] {
    if (wait_slot::is_waiting(wait.slot.word())) expect(wait.has_left_stack(), "a census sees where a thread waits");
  }};
  wait.park(false);
}

void waker_against_abandonment() {
  bare_wait wait;
  wait.park(true);
  {
    const plain_thread waker{[&] {
      const bool was_abandoned = wait.slot.is_abandoned();
      const bool has_won = wait.settle(outcome::woken);
      expect(!was_abandoned || !has_won, "an abandoned thread takes no wake-up");
    }};
    wait.slot.abandon();
    wait.cancel();
  }
  expect(wait.times_resumed() <= 1 && wait.slot.is_abandoned(), "abandonment lasts");
}

// The sleeper destroys the signal as soon as it has it.
void signal_between_kernel_threads() {
  auto signal = std::make_unique<futex_signal>();
  int message = 0;
  const plain_thread giver{[&message, &given = *signal] {
    message = 1;
    given.give();
  }};
  if (!signal->take(monotonic_now() + millisecond)) signal->take();
  expect(message == 1, "the sleeper sees what came before the signal");
  signal.reset();
}

// The whole of park.cpp, twice in a row, so that the second wait meets what the first has left in the word.
void wait_twice(wait_queue& queue, const int& item) noexcept {
  for (int round = 0; round < 2; ++round) {
    waiter mine;
    std::unique_lock lock{queue.lock};
    const outcome how = wait_in(queue.waiters, lock, mine, {trace::reason::sleep}, std::chrono::milliseconds{2},
                                cancellation::honoured);
    if (how == outcome::woken) expect(item == 1, "a thread that was woken has its item");
    sometimes(how == outcome::woken && round == 1, "is the second wait ended by the waker");
    sometimes(how == outcome::timed_out, "does a wait time out");
  }
}

void hand_over_item(wait_queue& queue, int& item) noexcept {
  dawdle();
  wakeups woken;
  const std::lock_guard lock{queue.lock};
  if (woken.take_one(queue.waiters) != nullptr) item = 1;
}

void kernel_thread_waits_twice() {
  wait_queue queue;
  int item = 0;
  const plain_thread sleeper{[&] { wait_twice(queue, item); }};
  hand_over_item(queue, item);
}

void light_thread_waits_twice() {
  wait_queue queue;
  int item = 0;
  light_thread sleeper{[&] { wait_twice(queue, item); }};
  const runtime workers{2};
  sleeper.start_on(workers[0]);
  const plain_thread canceller{[&] {
    dawdle();
    if (choose(2) == 0) cancel(sleeper);
  }};
  hand_over_item(queue, item);
  sleeper.wait_for_end();
}

}  // namespace

check wait_slot_check() {
  return {
      .name = "wait_slot",
      .subjects = {"sched/wait_slot.hpp", "sched/park.hpp", "sched/park.cpp", "sched/timer_heap.cpp", "base/futex.hpp"},
      .scenarios = {{"waker_against_timer", waker_against_timer, every_schedule(3)},
                    {"waker_against_canceller", waker_against_canceller, every_schedule(3)},
                    {"canceller_alone", canceller_alone, every_schedule(4)},
                    {"census_against_parking", census_against_parking, every_schedule(4)},
                    {"waker_against_abandonment", waker_against_abandonment, every_schedule(4)},
                    {"signal_between_kernel_threads", signal_between_kernel_threads, every_schedule(4)},
                    {"kernel_thread_waits_twice", kernel_thread_waits_twice, random_schedules(3'000)},
                    {"light_thread_waits_twice", light_thread_waits_twice, random_schedules(2'000)}},
      .excuses = {{"word_.compare_exchange_strong(seen, sleeping", "acquire",
                   "The exchange at the end of take() acquires too, and either is enough.", "word_.exchange(empty"},
                  {"word_.exchange(empty", "acquire", "The comparison that saw the signal has acquired it.",
                   "word_.compare_exchange_strong(seen, sleeping"}}};
}

}  // namespace ldb::model
