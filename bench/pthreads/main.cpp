// Kernel threads, with small stacks, on as many CPUs as the others have workers.
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>

#include <condition_variable>
#include <cstdint>
#include <latch>
#include <mutex>
#include <thread>
#include <vector>

#include "bench/common/contention.hpp"
#include "bench/common/scaling.hpp"
#include "bench/common/workloads.hpp"

namespace {

struct kernel_runtime {
  using latch = std::latch;
  using mutex = std::mutex;
  using condition_variable = std::condition_variable;

  template <typename Function>
  static std::thread spawn(Function function) {
    return std::thread{function};
  }

  static void sleep_for(std::chrono::microseconds time) { std::this_thread::sleep_for(time); }

  class threads {
   public:
    template <typename Function>
    void spawn(Function function) {
      started_.emplace_back(function);
    }
    void join() { started_.clear(); }

   private:
    std::vector<std::jthread> started_;
  };

  // It notifies after unlocking, so that the woken thread does not run into the lock.
  class buffer {
   public:
    explicit buffer(std::size_t capacity) : ring_(capacity) {}

    void put(std::int64_t item) {
      std::unique_lock lock{mutex_};
      has_room_.wait(lock, [&] { return put_ - taken_ < ring_.size(); });
      ring_[put_++ % ring_.size()] = item;
      lock.unlock();
      has_item_.notify_one();
    }

    std::int64_t take() {
      std::unique_lock lock{mutex_};
      has_item_.wait(lock, [&] { return put_ != taken_; });
      const std::int64_t item = ring_[taken_++ % ring_.size()];
      lock.unlock();
      has_room_.notify_one();
      return item;
    }

   private:
    std::mutex mutex_;  // guards the rest
    std::condition_variable has_room_, has_item_;
    std::vector<std::int64_t> ring_;
    std::size_t put_ = 0, taken_ = 0;
  };
};

void use_small_stacks() {
  constexpr std::size_t stack_bytes = 64 << 10;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  bench::verify(pthread_setattr_default_np(&attributes) == 0, "the size of stacks can be chosen");
  pthread_attr_destroy(&attributes);
}

// A recent Linux gives a process a table of futexes of its own, sized by its CPUs. In so small a table, every wake-up
// walks past the thousands that wait for something else. An older kernel refuses, and has no such table.
void use_a_large_futex_table() {
  constexpr int futex_hash = 78;  // PR_FUTEX_HASH and PR_FUTEX_HASH_SET_SLOTS, which older headers lack
  constexpr unsigned long set_slots = 1;
  constexpr unsigned long slots = 1 << 14;
  prctl(futex_hash, set_slots, slots, 0UL, 0UL);
}

// By default the kernel may add 50 microseconds to a sleep. Few programs ask it not to, but ldb's workers do.
void sleep_without_slack(benchmark::State& state) {
  prctl(PR_SET_TIMERSLACK, 1UL);
  bench::short_sleep<kernel_runtime>(state);
}

void keep_cpus(int count) {
  cpu_set_t cpus;
  bench::verify(sched_getaffinity(0, sizeof cpus, &cpus) == 0, "the CPUs are known");
  for (int cpu = CPU_SETSIZE - 1; CPU_COUNT(&cpus) > count; --cpu) CPU_CLR(cpu, &cpus);
  bench::verify(sched_setaffinity(0, sizeof cpus, &cpus) == 0, "the CPUs can be chosen");
}

}  // namespace

int main(int count, char** arguments) {
  if (!bench::initialize(count, arguments)) return 2;
  use_small_stacks();
  use_a_large_futex_table();
  keep_cpus(bench::workers());
  bench::add_scaling<kernel_runtime>(10'000);  // the kernel's default limits end near 32,000 threads
  bench::add("spawn_join/default", bench::spawn_join<kernel_runtime>);
  bench::add("condition/default", bench::condition_round_trip<kernel_runtime>);
  bench::add("mutex_of_8/default", bench::count_under_lock<kernel_runtime, 8>);
  bench::add("short_sleep/default", bench::short_sleep<kernel_runtime>)->Iterations(1);
  bench::add("short_sleep/no_slack", sleep_without_slack)->Iterations(1);
  return bench::run();
}
