// Takes the place of the C library's threads, clock and futex for the whole program, the C++ library included. So
// std::thread, base/clock.hpp and base/futex.hpp run as they are.
#include <linux/futex.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>
#include <ctime>
#include <limits>

#include "tests/model/checker/model.hpp"
#include "tests/model/checker/schedule.hpp"

namespace {

namespace model = ldb::model;

constexpr std::int64_t nanoseconds_per_second = 1'000'000'000;

void wait_on_futex(const void* word, std::uint32_t expected, const timespec* limit) noexcept {
  if (model::latest_value({word, sizeof expected, std::source_location::current()}) != expected || model::rarely())
    return;
  model::sleep_on(word, limit == nullptr ? std::numeric_limits<std::int64_t>::max()
                                         : limit->tv_sec * nanoseconds_per_second + limit->tv_nsec);
}

}  // namespace

extern "C" {

int pthread_create(pthread_t* thread, const pthread_attr_t* /*attributes*/, void* (*body)(void*),
                   void* argument) noexcept {
  *thread = model::start_kernel_thread(body, argument);
  return 0;
}

int pthread_join(pthread_t thread, void** /*result*/) {
  model::join_kernel_thread(static_cast<unsigned>(thread));
  return 0;
}

int clock_gettime(clockid_t /*clock*/, timespec* time) noexcept {
  const std::int64_t now = model::read_clock();
  *time = {now / nanoseconds_per_second, now % nanoseconds_per_second};
  return 0;
}

int sched_yield() noexcept {
  model::yield();
  return 0;
}

// A worker sets its name and its timer slack. Those two calls would take much of a schedule's time.
int pthread_setname_np(pthread_t /*thread*/, const char* /*name*/) noexcept { return 0; }
int prctl(int /*option*/, ...) noexcept { return 0; }

// Its one caller looks at the word and the clock again, and not at the result.
long syscall(long number, ...) noexcept {
  model::expect(number == SYS_futex, "the model knows no system call but futex");
  std::va_list arguments;
  va_start(arguments, number);
  const void* const word = va_arg(arguments, const void*);
  const int operation = va_arg(arguments, int);
  const std::uint32_t value = va_arg(arguments, std::uint32_t);
  const timespec* const limit = va_arg(arguments, const timespec*);
  va_end(arguments);

  if (operation == FUTEX_WAIT_BITSET_PRIVATE) {
    wait_on_futex(word, value, limit);
  } else {
    model::expect(operation == FUTEX_WAKE_PRIVATE && value == 1, "the model's futex can only wait, or wake one");
    model::offer_switch();  // the sleeper may have woken by itself meanwhile, and be gone
    model::wake_one(word);
  }
  return 0;
}
}
