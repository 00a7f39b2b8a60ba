#include "profiler/recorder/probe.hpp"

#include "base/fork.hpp"
#include "base/futex.hpp"

namespace ldb::detail {
namespace {

// The parent's log and zones are not the child's.
const in_forked_child stop_logging{[] { start_afresh(own_words()); }};

}  // namespace

probe::probe(const observed_thread& observed, std::uint16_t worker_number, stack_finder finder, std::size_t log_bytes,
             const tick_clock& clock, code_range links, scanner_signals& shared) noexcept
    : calls{log_bytes, clock, links},
      thread{observed},
      stacks{finder},
      words{*observed.words},
      signals{shared},
      worker{worker_number} {
  words.calls = &calls;
  words.log_call = ldb_log_call;
}

void probe::resume(const probe_settings& settings, const tick_clock& clock) {
  frames.ignore_until(clock.after());
  if (worker == trace::no_worker) return;
  kernel->resume();
  if (settings.sample_period > 0)
    samples.emplace(thread, sampler_use::recording, words, stacks, clock, settings.sample_period,
                    settings.kernel == kernel_source::perf);
}

void probe::pause() noexcept {
  samples.reset();
  words.horizon.store(0, relaxed);
}

void probe::forget_turn(std::uint64_t now) noexcept {
  words.thread.store(unknown_turn, relaxed);
  words.stack_top.store(unknown_turn, relaxed);
  words.turn_began.store(now, relaxed);
  words.open_zones.store(nullptr, relaxed);
}

void probe::learn_turn(trace::thread_id running, std::uintptr_t stack_top) noexcept {
  std::uint64_t expected = unknown_turn;
  words.stack_top.compare_exchange_strong(expected, stack_top, relaxed);
  expected = unknown_turn;
  words.thread.compare_exchange_strong(expected, running, relaxed);
  was_in_turn.store(words.thread.load(relaxed) != trace::no_thread, relaxed);
  wake_scanner();
}

void probe::detach() noexcept {
  words.calls = nullptr;
  is_detached.store(true, release);
}

[[gnu::cold, gnu::noinline]] void probe::wake_scanner() noexcept {
  if (signals.is_dormant.exchange(false, relaxed)) signals.wake_up->give();
}

}  // namespace ldb::detail
