// What a nanosecond of a slow request is put down to, still in the trace's own ids.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <utility>

#include "profiler/format/event.hpp"

namespace ldb::analysis {

enum class activity : std::uint8_t {
  // These have a culprit.
  holding,  // it held a lock that the request waited for
  hogging,  // it kept a worker that the request needed
  running,  // it is the request's own thread, and ran
  waiting,  // it is the request's own thread, and waited for something that is not followed further

  // Queueing, with no one at fault.
  behind_turns,     // for a worker
  behind_holds,     // for a lock
  behind_requests,  // for earlier requests of the same thread
  handed_on,        // from suspend to resume

  // Not known.
  lost_events,
  before_recording,
  worker_absent,  // the worker was long in its own loop although there was work
  no_record,
};

constexpr bool has_culprit(activity what) noexcept { return what <= activity::waiting; }
constexpr bool is_unexplained(activity what) noexcept { return what >= activity::lost_events; }

struct culprit {
  trace::chain_id site = trace::no_chain;  // where it took the lock, or where it blocked; else only its thread is known
  trace::name_id lock = trace::no_name;
  trace::name_id thread_name = trace::no_name;
  trace::chain_id spawn_site = trace::no_chain;
  trace::name_id request = trace::no_name;  // the one that it was working on

  friend auto operator<=>(const culprit&, const culprit&) = default;
};

struct charge {
  activity what = activity::no_record;
  culprit who{};
  bool backlog = false;                           // the time went on the queue that this built up, after it was over
  trace::reason waited_in = trace::reason::none;  // what the culprit itself was waiting in
  trace::chain_id waited_at = trace::no_chain;    // where, if it was a holder
  trace::chain_id waiter_site = trace::no_chain;  // where the lock was waited for
  std::uint16_t worker = trace::no_worker;        // the one that was hogged

  friend auto operator<=>(const charge&, const charge&) = default;
};

struct stall_figures {
  std::uint64_t count = 0;
  std::uint64_t total_ns = 0;
};

struct ledger {
  std::map<charge, std::uint64_t> delay_ns;                      // sums to the latencies of the slow requests
  std::map<std::pair<activity, culprit>, stall_figures> stalls;  // the long holds and turns that delayed one of them
};

}  // namespace ldb::analysis
