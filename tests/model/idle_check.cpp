// The product's own workers fall asleep while others make work for them. A lost wake-up is a deadlock, or, where a
// watcher goes on napping beside it, a schedule that never ends.
#include <ldb/detail/wait_queue.hpp>
#include <memory>
#include <optional>

#include "runtime/waiting.hpp"
#include "tests/model/checks.hpp"
#include "tests/model/threads.hpp"

namespace ldb::model {
namespace {

using namespace detail;

light_thread::placement any_placement() noexcept {
  return choose(2) == 0 ? light_thread::movable : light_thread::pinned_there;
}

std::size_t any_team_size() noexcept { return 1 + choose(3); }

// The least that one thread can wait for and another end.
class gate {
 public:
  void pass() noexcept {
    waiter mine;
    std::unique_lock lock{queue_.lock};
    if (!is_open_) wait_in(queue_.waiters, lock, mine, {trace::reason::sleep}, forever, cancellation::ignored);
  }

  void open() noexcept {
    wakeups woken;
    const std::lock_guard lock{queue_.lock};
    is_open_ = true;
    woken.take_all(queue_.waiters);
  }

 private:
  wait_queue queue_;
  bool is_open_ = false;
};

void post_to_the_only_worker() {
  light_thread posted{[] {}};
  const runtime workers{1};
  posted.start_on(workers[0]);
  posted.wait_for_end();
}

// Only the first of two senders makes the system call.
void two_kernel_threads_post() {
  light_thread first{[] {}};
  light_thread second{[] {}};
  const runtime workers{2};
  const auto post = [&](light_thread& posted) {
    dawdle();
    posted.start_on(workers[choose(2)], any_placement());
    posted.wait_for_end();
  };
  const plain_thread sender{[&] { post(first); }};
  post(second);
}

void workers_wake_each_other() {
  gate there;
  gate back;
  int ball = 0;
  light_thread server{[&] {
    ++ball;
    there.open();
    back.pass();
    expect(ball == 2, "the ball comes back");
  }};
  light_thread returner{[&] {
    there.pass();
    ++ball;
    back.open();
  }};
  const runtime workers{2};
  returner.start_on(workers[1], any_placement());
  dawdle();
  server.start_on(workers[0], any_placement());
  server.wait_for_end();
  returner.wait_for_end();
}

// One queued thread wakes nobody, and this hog keeps its worker until that thread has run. So only a watcher can help.
void spawn_behind_a_hog() {
  light_thread child{[] {}};
  light_thread hog{[&] {
    child.start_on(*worker::current());
    child.wait_for_end();
  }};
  light_thread passer_by{[] {}};  // it may draw the watcher away
  const runtime workers{2, any_team_size()};
  dawdle();
  hog.start_on(workers[0], light_thread::pinned_there);
  dawdle();
  passer_by.start_on(workers[1], light_thread::pinned_there);
  hog.wait_for_end();
  passer_by.wait_for_end();
}

// The watcher that takes the second hog from behind the first must leave another watcher in its place.
void watcher_becomes_a_hog() {
  futex_signal first_may_end;
  light_thread last{[] {}};
  light_thread second{[&] {
    last.start_on(*worker::current());
    last.wait_for_end();
    first_may_end.give();
  }};
  light_thread first{[&] {
    second.start_on(*worker::current());
    first_may_end.take();
  }};
  const runtime workers{3, any_team_size()};
  dawdle();
  first.start_on(workers[0]);
  first.wait_for_end();
  second.wait_for_end();
}

// A woken thread goes into the slot ahead of its waker's queue.
void wake_behind_a_hog() {
  gate opened_by_hog;
  light_thread sleeper{[&] { opened_by_hog.pass(); }};
  light_thread hog{[&] {
    opened_by_hog.open();
    sleeper.wait_for_end();
  }};
  const runtime workers{2};
  sleeper.start_on(workers[choose(2)]);
  dawdle();
  hog.start_on(workers[0]);
  hog.wait_for_end();
}

// A kernel thread's wake-up lands in the hog's inbox, and a timer falls due in its heap.
void inbox_and_timer_behind_a_hog() {
  gate opened_from_outside;
  light_thread sleeper{[&] {
    opened_from_outside.pass();
    pending_wait nap;
    nap.park({trace::reason::sleep}, monotonic_now() + millisecond, false);
  }};
  light_thread hog{[&] { sleeper.wait_for_end(); }};
  const runtime workers{2, any_team_size()};
  sleeper.start_on(workers[0]);
  hog.start_on(workers[0], light_thread::pinned_there);
  dawdle();
  opened_from_outside.open();
  hog.wait_for_end();
}

// The thread may end, and its runtime be destroyed, while its sender is still waking the worker.
void stop_against_a_sender() {
  light_thread posted{[] {}};
  std::optional<runtime> workers{std::in_place, 2};
  const plain_thread sender{[&posted, &first = (*workers)[0]] {
    dawdle();
    posted.start_on(first);
  }};
  posted.wait_for_end();
  workers.reset();
}

// A watchdog sleeps while no worker is busy, and must not sleep through the next work.
void watchdog_against_new_work() {
  idle_workers idle{2, 2, 1};
  for (const std::size_t each : {0, 1}) static_cast<void>(idle.rest(each, false));
  const std::size_t chosen = choose(2);
  std::optional<futex_signal> watchdog;
  const plain_thread gets_work{[&] { static_cast<void>(idle.become_busy(chosen)); }};
  if (idle.signal_at_next_work(watchdog.emplace())) watchdog->take();
  expect(idle.is_busy(chosen), "the watchdog goes on only when there is work");
}

// The spin lock's other uses: a try, and the destruction of a queue that lets a waiter go before it unlocks.
void spin_lock_uses() {
  auto queue = std::make_unique<wait_queue>();
  futex_signal let_go;
  int guarded = 0;
  const plain_thread waker{[&, &lock = queue->lock] {
    while (!lock.try_lock()) yield();
    let_go.give();
    ++guarded;
    lock.unlock();
  }};
  queue->lock.lock();
  ++guarded;
  queue->lock.unlock();
  let_go.take();
  queue.reset();
  expect(guarded == 2, "both had the lock");
}

}  // namespace

check idle_check() {
  return {
      .name = "idle",
      .subjects = {"base/include/ldb/detail/spin_lock.hpp", "sched/idle_workers.hpp", "sched/idle_workers.cpp",
                   "sched/inbox.hpp", "sched/scheduler.hpp", "sched/scheduler.cpp", "sched/worker.hpp",
                   "sched/worker_loop.cpp", "sched/worker_steal.cpp", "sched/worker_switch.cpp"},
      .scenarios = {{"post_to_the_only_worker", post_to_the_only_worker, every_schedule(2)},
                    {"watchdog_against_new_work", watchdog_against_new_work, every_schedule(3)},
                    {"spin_lock_uses", spin_lock_uses, every_schedule(2)},
                    {"stop_against_a_sender", stop_against_a_sender, random_schedules(1'000)},
                    {"two_kernel_threads_post", two_kernel_threads_post, random_schedules(1'000)},
                    {"workers_wake_each_other", workers_wake_each_other, random_schedules(1'000)},
                    {"spawn_behind_a_hog", spawn_behind_a_hog, random_schedules(1'000)},
                    {"wake_behind_a_hog", wake_behind_a_hog, random_schedules(1'000)},
                    {"watcher_becomes_a_hog", watcher_becomes_a_hog, random_schedules(3'000)},
                    {"inbox_and_timer_behind_a_hog", inbox_and_timer_behind_a_hog, random_schedules(1'000)}},
      .excuses = {{"visitors_.fetch_add", "acquire",
                   "Stronger than needed: the inbox's lock orders the count before the thread that the visitor posts."},
                  {"stopping_.load", "acquire",
                   "Stronger than needed: the flag publishes nothing, and the interrupt that follows it takes the "
                   "inbox's lock."},
                  {"stopping_.store", "release", "Stronger than needed, like the load."}}};
}

}  // namespace ldb::model
