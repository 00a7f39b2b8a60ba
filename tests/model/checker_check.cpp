// The checker itself, on textbook cases. It must see each kind of failure that the other checks rely on it to see.
#include <ldb/detail/atomic.hpp>

#include "base/clock.hpp"
#include "tests/model/checks.hpp"
#include "tests/model/threads.hpp"

namespace ldb::model {
namespace {

using namespace detail;

// Weakened, this is a data race on plain memory.
void message_passing() {
  int message = 0;
  atomic<bool> is_sent{false};
  const plain_thread sender{[&] {
    message = 1;
    is_sent.store(true, release);
  }};
  if (is_sent.load(acquire)) expect(message == 1, "the message arrives");
}

// Weakened, a load gives a stale value.
void atomic_message_passing() {
  atomic<int> message{0};
  atomic<bool> is_sent{false};
  const plain_thread sender{[&] {
    message.store(1, relaxed);
    is_sent.store(true, release);
  }};
  if (is_sent.load(acquire)) expect(message.load(relaxed) == 1, "the message arrives");
}

// Weakened, memory is freed while another thread may still be reading it.
void last_user_frees() {
  const int* const shared = new int{1};
  atomic<int> users{2};
  const auto use = [&] {
    expect(*shared == 1, "the value stays");
    if (users.fetch_sub(1, acq_rel) == 1) delete shared;
  };
  const plain_thread other{use};
  use();
}

// Weakened, each misses the other's store, and the lost wake-up is a deadlock.
void sleeper_and_waker() {
  atomic<bool> has_work{false};
  atomic<bool> sleeps{false};
  const plain_thread waker{[&] {
    has_work.store(true, seq_cst);
    if (sleeps.load(seq_cst)) wake_one(&has_work);
  }};
  sleeps.store(true, seq_cst);
  if (!has_work.load(seq_cst)) sleep_on(&has_work, never);
}

}  // namespace

check checker_check() {
  return {.name = "checker",
          .subjects = {"tests/model/checker_check.cpp"},
          .scenarios = {{"message_passing", message_passing, every_schedule(2)},
                        {"atomic_message_passing", atomic_message_passing, every_schedule(2)},
                        {"last_user_frees", last_user_frees, every_schedule(2)},
                        {"sleeper_and_waker", sleeper_and_waker, every_schedule(2)}},
          .excuses = {}};
}

}  // namespace ldb::model
