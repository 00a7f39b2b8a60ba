// Copies the registers and the top of the stack of a worker that has long run one thread. ldbprof unwinds them.
//
// A signal that is simply sent may land in poll() or nanosleep(), and make it return early. So none is. There are three
// ways, and none of them wakes a sleeping call. For one that io_uring wakes, see x86_64/interrupted_call.hpp.
//
//   a timer on the worker's CPU time   The kernel raises it on the way back to user mode, at its own tick, every 1 to
//                                      10 ms. It is the only one that sees time spent in system calls.
//   a perf event in user mode          It fires on request, and fills in between those ticks. It may be refused.
//   /proc/self/task/TID/syscall        The scanner reads there where a worker is asleep in the kernel.
//
//   empty --the handler, or the scanner--> filling --> full --the scanner--> empty
#pragma once

#include <array>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <optional>
#include <span>

#include "base/clock.hpp"
#include "base/file.hpp"
#include "profiler/format/records.hpp"
#include "profiler/recorder/observed_thread.hpp"

namespace ldb::detail {

struct address_range {
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
};

// Says where the frames above a stack pointer are, innermost first. A handler calls it, and so does the scanner while
// the worker may wake, so it must be safe with stale values. Gives none for a stack that it does not know.
struct stack_finder {
  std::size_t (*find)(const void* context, std::uintptr_t stack_pointer, std::uintptr_t stack_top,
                      std::span<address_range> pieces) noexcept = nullptr;
  const void* context = nullptr;
};

class sampler {
 public:
  // On any kernel thread, while the worker's lives. It has one for each use at a time. `words` say what it runs.
  sampler(const observed_thread& worker, sampler_use use, const thread_words& words, stack_finder stacks,
          const tick_clock& clock, std::int64_t period, bool may_use_perf);
  sampler(const sampler&) = delete;
  ~sampler();

  // On a worker's kernel thread, which may have inherited a mask that blocks every signal.
  static void unblock_signal() noexcept;

  // Whether the calling kernel thread has blocked that signal in particular, as for signalfd().
  static bool is_signal_awaited() noexcept;

  // For the scanner. Asks for a sample if one is due, and gives one that is ready. Its times are ticks.
  std::optional<trace::sample> attend(std::uint64_t now);

  // For the signal handler.
  void on_signal(trace::sample_kind kind, const ucontext_t& interrupted) noexcept;

 private:
  enum class state : std::uint8_t { empty, filling, full };

  static constexpr std::size_t most_bytes = 8 << 10;
  static constexpr std::size_t most_pieces = 8;

  bool is_due(std::uint64_t now, std::uint64_t last) const noexcept;
  bool begin_filling(trace::sample_kind kind) noexcept;
  void copy_stack() noexcept;
  bool sample_if_blocked() noexcept;
  void request(std::uint64_t now) noexcept;
  void withdraw_request() noexcept;
  void run_timer(bool runs) noexcept;
  trace::sample take();

  sampling_hooks& hooks_;
  const sampler_use use_;
  const thread_words& words_;
  const stack_finder stacks_;
  const tick_clock clock_;
  const std::int64_t period_;
  const std::uint64_t period_ticks_;
  std::optional<timer_t> timer_;
  unique_fd on_request_;
  unique_fd system_call_;

  atomic<bool> is_requested_{false};
  std::uint64_t last_by_timer_ = 0;  // the handler's
  std::uint64_t last_attended_ = 0;  // the scanner's, like the next three
  std::uint64_t requested_at_ = 0;
  unsigned requests_to_skip_ = 0;
  bool timer_runs_ = false;

  atomic<state> state_{state::empty};  // whoever moved it to filling, or sees it full, owns the rest
  trace::sample taken_;                // without its stack
  std::size_t piece_count_ = 0;
  std::array<address_range, most_pieces> pieces_{};
  std::array<std::byte, most_bytes> bytes_{};
};

}  // namespace ldb::detail
