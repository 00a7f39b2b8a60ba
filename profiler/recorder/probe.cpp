#include "profiler/recorder/probe.hpp"

#include "base/fork.hpp"
#include "base/futex.hpp"

namespace ldb::detail {
namespace {

// The parent's log and zones are not the child's.
const in_forked_child stop_logging{[] { start_afresh(own_words()); }};

}  // namespace

probe::probe(std::uint16_t worker_number, std::size_t log_bytes, const tick_clock& clock, code_range links,
             scanner_signals& shared) noexcept
    : calls{log_bytes, clock, links}, words{own_words()}, signals{shared}, worker{worker_number} {
  words.calls = &calls;
  words.log_call = ldb_log_call;
}

void probe::detach() noexcept {
  if (samples) samples->stop();
  words.horizon.store(0, relaxed);
  words.calls = nullptr;
  is_detached.store(true, release);
}

[[gnu::cold, gnu::noinline]] void probe::wake_scanner() noexcept {
  if (signals.is_dormant.exchange(false, relaxed)) signals.wake_up->give();
}

}  // namespace ldb::detail
