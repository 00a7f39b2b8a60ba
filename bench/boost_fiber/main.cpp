// Boost.Fiber, in each of its ordinary configurations. bench/compare/plan.py says which is the best for what.
#include <boost/fiber/all.hpp>
#include <cstdint>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "bench/common/workloads.hpp"

namespace {

namespace fibers = boost::fibers;

// The default: 128 KiB from malloc, which is mimalloc here, and no guard.
struct heap_stacks {
  static fibers::fixedsize_stack allocator() { return {}; }
};

// The pool has no lock, and a stolen fiber gives its stack back from another thread. So it serves one worker only.
struct pooled_stacks {
  static fibers::pooled_fixedsize_stack allocator() { return pool; }
  static inline const fibers::pooled_fixedsize_stack pool;
};

struct unbuffered : fibers::unbuffered_channel<std::int64_t> {};

struct buffered : fibers::buffered_channel<std::int64_t> {
  buffered() : buffered_channel{2} {}  // the smallest, which holds one item
};

template <fibers::launch Policy, typename Stacks, typename Channel = unbuffered>
struct fiber_runtime {
  using mutex = fibers::mutex;
  using condition_variable = fibers::condition_variable;

  class channel {
   public:
    void send(std::int64_t value) { channel_.push(value); }
    bool receive(std::int64_t& value) { return channel_.pop(value) == fibers::channel_op_status::success; }
    void close() { channel_.close(); }

   private:
    Channel channel_;
  };

  template <typename Function>
  static fibers::fiber spawn(Function&& function) {
    return {Policy, std::allocator_arg, Stacks::allocator(), std::forward<Function>(function)};
  }

  static void yield() { boost::this_fiber::yield(); }
};

template <typename Stacks>
void add_configurations(const std::string& stacks) {
  using enum fibers::launch;
  bench::add_workloads<fiber_runtime<post, Stacks>>("post_" + stacks);
  bench::add_workloads<fiber_runtime<dispatch, Stacks>>("dispatch_" + stacks);
}

// work_stealing can be set up only once in a process, which is why the number of workers is the whole program's.
// Idle workers spin, as by default. With suspend = true the second worker sleeps through the run, since new work does
// not wake it. The workloads start from the main fiber: from a fiber that can be stolen they were no faster.
int run_on_workers(int count) {
  fibers::barrier done{static_cast<std::size_t>(count)};
  const auto become_worker = [count] { fibers::use_scheduling_algorithm<fibers::algo::work_stealing>(count); };
  std::vector<std::jthread> helpers;
  for (int index = 1; index < count; ++index) {
    helpers.emplace_back([&] {
      become_worker();
      done.wait();
    });
  }
  become_worker();
  const int status = bench::run();
  done.wait();
  return status;
}

}  // namespace

int main(int count, char** arguments) {
  if (!bench::initialize(count, arguments)) return 2;
  add_configurations<heap_stacks>("heap");
  if (bench::workers() == 1) add_configurations<pooled_stacks>("pool");
  bench::add("channel/buffered", bench::channel_round_trip<fiber_runtime<fibers::launch::post, heap_stacks, buffered>>);

  // One worker keeps the default scheduler, round_robin, which takes no locks.
  return bench::workers() == 1 ? bench::run() : run_on_workers(bench::workers());
}
