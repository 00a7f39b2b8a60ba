// What the recorder keeps for one kernel thread that runs the program's code: a worker, or a thread of the blocking
// pool.
#pragma once

#include <cstdint>
#include <optional>

#include "base/clock.hpp"
#include "profiler/recorder/call_log.hpp"
#include "profiler/recorder/frame_reader.hpp"
#include "profiler/recorder/kernel_switches.hpp"
#include "profiler/recorder/sampler.hpp"
#include "profiler/recorder/thread_words.hpp"

namespace ldb::detail {

// How finely to look.
struct probe_settings {
  std::optional<std::int64_t> tick;  // else it depends on whether a CPU is spare. Zero logs every call
  std::int64_t sample_period = 0;    // zero takes no samples
  kernel_source kernel = kernel_source::none;
  std::size_t cpus = 1;
  std::int64_t slow = 0;  // for a request
};

// What the scanner shares with every probe. They read it at each switch, and it seldom changes.
struct alignas(cache_line_bytes) scanner_signals {
  atomic<std::uint64_t> horizon_lag{0};  // in ticks; with `logs_every_call`, the horizon is in the future
  atomic<bool> is_dormant{false};
  class futex_signal* wake_up = nullptr;

  static constexpr std::uint64_t logs_every_call = std::uint64_t{1} << 63;
};

struct probe {
  probe(const observed_thread& observed, std::uint16_t worker_number, stack_finder finder, std::size_t log_bytes,
        const tick_clock& clock, code_range links, scanner_signals& shared) noexcept;

  // On any kernel thread, while the scanner does not have it. A pause leaves nothing that costs the thread time.
  void resume(const probe_settings& settings, const tick_clock& clock);
  void pause() noexcept;

  // For a recording that begins in the middle of a turn: the first before the worker may call begin_turn(), and the
  // second a moment after. That has no effect if it has begun a turn meanwhile.
  void forget_turn(std::uint64_t now) noexcept;
  void learn_turn(trace::thread_id running, std::uintptr_t stack_top) noexcept;

  // On its own kernel thread, after a pause.
  void detach() noexcept;

  // From now on `thread` runs, or none. `head` is its innermost frame's record; gives that of the thread before.
  std::uintptr_t begin_turn(std::uint64_t now, trace::thread_id running, std::uintptr_t stack_top,
                            std::uintptr_t head) noexcept {
    const std::uint64_t turn = words.turn.load(relaxed);
    words.turn.store(turn + 1, relaxed);
    std::atomic_thread_fence(release);
    words.thread.store(running, relaxed);
    words.turn_began.store(now, relaxed);
    words.stack_top.store(stack_top, relaxed);
    const std::uintptr_t left = words.head.load(relaxed);
    words.head.store(head, relaxed);
    words.turn.store(turn + 2, release);

    raise_uninterrupted(words.generation, now | made_by_worker);
    words.horizon.store(now - signals.horizon_lag.load(relaxed), relaxed);
    words.open_zones.store(nullptr, relaxed);
    calls.on_switch();
    if (signals.is_dormant.load(relaxed) && running != trace::no_thread) [[unlikely]]
      wake_scanner();
    return left;
  }

  void wake_scanner() noexcept;

  call_log calls;
  const observed_thread thread;
  const stack_finder stacks;
  thread_words& words;  // gone with its kernel thread, after detach()
  scanner_signals& signals;
  const std::uint16_t worker;
  std::optional<kernel_switches> kernel;  // these two only of a worker
  std::optional<sampler> samples;         // and not in a pause

  frame_reader frames{words};  // the scanner's
  atomic<bool> is_detached{false};
  atomic<bool> was_in_turn{false};  // when the recording began

  // The drain's.
  std::uint64_t calls_lost = 0;
  std::uint64_t switches_lost = 0;
};

}  // namespace ldb::detail
