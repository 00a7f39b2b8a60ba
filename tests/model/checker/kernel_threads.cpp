// The model's kernel threads, which are Relacy's fibers: when they switch, how they sleep, and the time that they see.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <vector>

#include "tests/model/checker/model.hpp"
#include "tests/model/checker/relacy.hpp"
#include "tests/model/checker/schedule.hpp"

namespace ldb::model {
namespace {

// Relacy's random scheduler draws a thread at every step, so it would almost never stall one for long. Each schedule
// therefore draws how many steps pass, on average, between the switches that it is offered.
constexpr std::array<unsigned, 4> steps_between_switches_choices{1, 4, 16, 64};

// Within a worker's patience with a stuck peer, within its spinning, and most of a watcher's or a lock waiter's.
constexpr std::array<std::int64_t, 3> clock_step_choices_ns{3'000, 30'000, 600'000};
constexpr std::int64_t clock_start_ns = 1'000'000'000;

struct kernel_thread {
  void* (*body)(void*) = nullptr;
  void* argument = nullptr;
  rl::win_waitable_object* end = nullptr;
};

struct thread_local_variable {
  void* address;
  std::size_t bytes;
};

std::array<kernel_thread, most_kernel_threads> started;  // in that order, which is not that of Relacy's numbers
std::array<const void*, most_kernel_threads> sleeps_on;  // by Relacy's numbers
unsigned started_count = 0;
unsigned steps_between_switches = 1;
std::int64_t clock_ns = 0;
std::int64_t clock_step_ns = 0;
std::vector<thread_local_variable> thread_local_variables;

// Lives across a call in which other kernel threads may run.
class saved_thread_locals {
 public:
  static constexpr std::size_t room = 128;

  saved_thread_locals() noexcept {
    std::byte* place = saved_.data();
    for (const auto& [address, bytes] : thread_local_variables)
      place = std::copy_n(static_cast<const std::byte*>(address), bytes, place);
  }
  saved_thread_locals(const saved_thread_locals&) = delete;
  ~saved_thread_locals() {
    const std::byte* place = saved_.data();
    for (const auto& [address, bytes] : thread_local_variables) {
      std::memcpy(address, place, bytes);
      place += bytes;
    }
  }

 private:
  std::array<std::byte, room> saved_;
};

void clear_thread_locals() noexcept {
  for (const auto& [address, bytes] : thread_local_variables) std::memset(address, 0, bytes);
}

void* run_kernel_thread(void* own) noexcept {
  clear_thread_locals();
  const kernel_thread& self = *static_cast<const kernel_thread*>(own);
  return self.body(self.argument);
}

}  // namespace

void begin_kernel_threads() noexcept {
  started_count = 1;
  sleeps_on = {};
  clear_thread_locals();
  const bool is_random = rl::ctx().is_random_sched();
  steps_between_switches =
      is_random ? steps_between_switches_choices[choose(steps_between_switches_choices.size())] : 1;
  clock_step_ns =
      is_random ? clock_step_choices_ns[choose(clock_step_choices_ns.size())] : clock_step_choices_ns.back();
  clock_ns = clock_start_ns;
}

// Relacy would run its unused threads at the end, in every order, and count each order as a schedule.
void end_kernel_threads() noexcept {
  while (started_count < most_kernel_threads)
    join_kernel_thread(start_kernel_thread([](void*) -> void* { return nullptr; }, nullptr));
}

unsigned start_kernel_thread(void* (*body)(void*), void* argument) noexcept {
  expect(started_count < most_kernel_threads, "the scenario starts more than most_kernel_threads");
  watch_for_races();  // what came before the first start happens before everything else
  kernel_thread& thread = started[started_count];
  thread = {body, argument, rl::ctx().create_thread(run_kernel_thread, &thread)};
  return started_count++;
}

void join_kernel_thread(unsigned index) noexcept {
  const saved_thread_locals own;
  started[index].end->wait(false, false, RL_INFO);
}

void offer_switch() noexcept {
  if (started_count == 1 || (steps_between_switches > 1 && choose(steps_between_switches) != 0)) return;
  const saved_thread_locals own;
  rl::ctx().sched();
}

void yield() noexcept {
  const saved_thread_locals own;
  rl::ctx().yield(1, RL_INFO);
}

void dawdle() noexcept {
  constexpr std::array<unsigned, 4> most_yields{1, 8, 40, 200};
  for (unsigned left = choose(most_yields[choose(most_yields.size())]); left > 0; --left) yield();
}

std::int64_t read_clock() noexcept { return clock_ns += clock_step_ns; }

bool sleep_on(const void* address, std::int64_t until) noexcept {
  const saved_thread_locals own;
  const unsigned self = rl::thread_index();
  sleeps_on[self] = address;
  const bool is_timed = until != std::numeric_limits<std::int64_t>::max();
  if (rl::ctx().park_current_thread(is_timed, false, false, RL_INFO) == rl::unpark_reason_normal) return true;
  sleeps_on[self] = nullptr;
  clock_ns = std::max(clock_ns, until);
  return false;
}

void wake_one(const void* address) noexcept {
  const auto sleeper = std::ranges::find(sleeps_on, address);
  if (sleeper == sleeps_on.end()) return;
  *sleeper = nullptr;
  rl::ctx().unpark_thread(static_cast<rl::thread_id_t>(sleeper - sleeps_on.begin()), false, RL_INFO);
}

void keep_per_kernel_thread(void* variable, std::size_t bytes) noexcept {
  thread_local_variables.push_back({variable, bytes});
  std::size_t total = 0;
  for (const thread_local_variable& each : thread_local_variables) total += each.bytes;
  if (total <= saved_thread_locals::room) return;
  std::cerr << "model: the thread-local variables do not fit; raise saved_thread_locals::room\n";
  std::abort();
}

bool is_per_kernel_thread(const void* address) noexcept {
  return std::ranges::any_of(thread_local_variables, [&](const thread_local_variable& each) {
    return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(each.address) < each.bytes;
  });
}

}  // namespace ldb::model
