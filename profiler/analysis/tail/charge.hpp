// What a nanosecond of a request is put down to, still in the trace's own ids.
#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "profiler/analysis/id_map.hpp"
#include "profiler/format/records.hpp"

namespace ldb::analysis {

// The part that the end of a chain of waits played.
enum class activity : std::uint8_t {
  // A thread, the culprit.
  own,             // it is the request's own thread
  holding,         // it held a lock that was waited for
  hogging,         // it kept a worker that was needed, in one long turn
  crowding,        // it did so in short turns, and serves no requests
  helping,         // it is the thread that ended a wait
  serving_others,  // the same, but it ran its usual work for those ahead in its queue

  // Queueing, with no one at fault.
  behind_turns,     // for a worker that served other requests
  behind_polls,     // for a worker that was polling or waking up
  behind_holds,     // for a lock that was changing hands
  behind_requests,  // for earlier requests of the same thread
  handed_on,        // from suspend to resume, with no one to take it up

  // The scheduler held a thread back, as this was scarce.
  held_for_memory,
  held_for_descriptors,

  // The operating system.
  descheduled,
  woken_late,
  stopped,

  // Not known.
  lost_events,
  before_recording,
  worker_absent,  // the worker was long in its own loop although there was work
  no_record,
};

constexpr bool has_culprit(activity what) noexcept { return what <= activity::serving_others; }
constexpr bool is_held_back(activity what) noexcept {
  return what == activity::held_for_memory || what == activity::held_for_descriptors;
}
constexpr bool is_os(activity what) noexcept { return what >= activity::descheduled && what <= activity::stopped; }
constexpr bool is_unexplained(activity what) noexcept { return what >= activity::lost_events; }

// What the request itself was doing, at the start of the chain.
enum class stance : std::uint8_t {
  unknown,
  unread,  // its bytes had arrived, and it had not begun
  running,
  runnable,
  parked,
  forked,  // a child was on its critical path
  handed_on,
};

using place_id = std::uint32_t;  // in a place_table
inline constexpr place_id no_place = 0;

constexpr std::uint64_t as_word(trace::graph_node node) noexcept {
  return paired(node.site, static_cast<std::uint32_t>(node.why));
}

// The two ends of the way from a request to the culprit.
struct route {
  stance request_was = stance::unknown;
  trace::graph_node victim{};  // where the request's thread last blocked
  trace::graph_node link{};    // the wait that the culprit stood in the way of, if it was for a lock or a thread
  trace::name_id lock = trace::no_name;

  friend auto operator<=>(const route&, const route&) = default;

  std::size_t hash() const noexcept {
    return hash_of({as_word(victim) + (static_cast<std::uint64_t>(request_was) << 8), as_word(link) ^ lock << 8});
  }
};

struct culprit {
  place_id place = no_place;
  trace::chain_id hold_site = trace::no_chain;  // where it took the oldest lock that it holds
  trace::name_id thread_name = trace::no_name;
  trace::chain_id spawn_site = trace::no_chain;
  trace::name_id request = trace::no_name;        // the one that it was working on
  trace::reason waited_in = trace::reason::none;  // or else it had a worker
  bool timed_out = false;
  bool in_kernel = false;  // its worker was asleep in a system call
  bool is_unseen = false;  // a plain kernel thread, at a place that the trace does not show

  // The edge of the blocking graph that it was on.
  trace::graph_node from{};
  trace::graph_node to{};

  friend auto operator<=>(const culprit&, const culprit&) = default;
};

struct charge {
  activity what = activity::no_record;
  bool backlog = false;                     // the time went on the queue that this built up, after it was over
  std::uint16_t worker = trace::no_worker;  // the one that was hogged
  culprit who{};
  route way{};
  bool in_long_step = false;

  friend auto operator<=>(const charge&, const charge&) = default;

  std::size_t hash() const noexcept {
    const auto kind =
        static_cast<std::uint32_t>(what) << 2 | std::uint32_t{backlog} << 1 | std::uint32_t{who.in_kernel};
    return hash_of({paired(kind << 16 | worker, who.place), paired(who.hold_site ^ who.request << 16, who.spawn_site),
                    as_word(who.from) ^ as_word(who.to) << 8 ^ who.thread_name << 16, way.hash()});
  }
};

// Nanoseconds of requests, summed over the requests.
using account = flat_map<charge, std::uint64_t>;

// One long turn on a worker, hold of a lock or step of a thread's work; or a time for which the kernel kept a worker.
struct stall {
  activity what = activity::hogging;  // hogging, holding or own for those three
  std::uint16_t worker = trace::no_worker;
  trace::name_id lock = trace::no_name;
  trace::thread_id thread = trace::no_thread;
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  std::uint64_t length_ns() const noexcept { return end - start; }
};

// What a stall's own thread did during it.
struct episode {
  struct part {
    charge on;
    std::uint64_t time_ns = 0;
    std::uint64_t samples = 0;  // that this time rests on; zero if it was measured
  };

  activity what = activity::hogging;
  std::vector<part> parts{};
};

}  // namespace ldb::analysis
