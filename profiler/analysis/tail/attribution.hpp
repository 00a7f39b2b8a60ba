// Follows the waits of requests to their causes.
//
// At any instant a request waits for one thing, which may in turn wait for one other: its thread for a lock, the lock
// for its holder, the holder for a channel's sender, the sender for a worker. The instant is charged to the end of that
// chain, and so only once.
//
// Following each request by itself would take quadratic time, as a thousand waiters each pass a thousand holders.
// So all go down their chains together, a link at a time. The claims on one thread, lock or worker are added up to a
// step function that says how many requests depend on it, and its track is read once under that function.
//
// A queue at a semaphore is a chain as long as the queue: each waiter was woken by the one ahead of it. There the whole
// function moves from one wait to the next, latest first, and is never read on the way.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "profiler/analysis/tail/demand.hpp"
#include "profiler/analysis/tail/episodes.hpp"

namespace ldb::analysis {

// Where the time of some requests of one name is collected.
struct tally {
  struct piece {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    charge on;
    trace::thread_id thread = trace::no_thread;  // the culprit
  };

  account charges;
  std::uint64_t requests = 0;  // that have been settled to their ends
  trace::name_id request = trace::no_name;
  bool is_slow = false;
  bool keeps_pieces = false;  // for a single request
  std::vector<piece> pieces;  // in no order
};

class attribution {
 public:
  struct sources {
    const replay& history;
    const std::vector<span_set::span>& stops;
    code_reader& code;
    place_table& places;
    episode_log& episodes;
    activity unknown = activity::no_record;  // what the gaps in the history are put down to
  };

  explicit attribution(const sources& known) : known_{known}, history_{known.history} {}

  // Takes on the part of a request's life that falls in the span.
  void add(const finished_request& request, tally& result, std::uint64_t from, std::uint64_t to);

  // Charges all that was added.
  void settle();

 private:
  enum class target : std::uint8_t {
    handler,  // a thread at work on the request
    reader,   // a thread that has yet to begin the request
    child,    // a thread that one of those spawned for it, and waits for
    helper,   // another thread, at the work that ends a wait
    server,   // the same thread before that, at work for others
    holder,   // a thread that holds a lock
    heir,     // a thread that was woken to take a lock
    lock,
    worker,
    pinned_worker,  // no other could have served
  };

  struct claim {
    target on = target::handler;
    std::uint16_t other_worker = trace::no_worker;  // a second one that could have served
    std::uint64_t id = 0;
    tally* result = nullptr;
    const stall* drain = nullptr;  // ordinary work from here on is the backlog of this stall
    route way{};

    friend auto operator<=>(const claim&, const claim&) = default;
    std::size_t hash() const noexcept;

    claim onto(target next, std::uint64_t next_id) const noexcept {
      return {next, trace::no_worker, next_id, result, drain, way};
    }
  };

  // A claim on the thread that ended a wait.
  struct dependency {
    std::uint64_t ended = 0;
    std::uint64_t own_since = 0;
    std::uint64_t object = 0;  // whose drains the claim already has
    claim waker;

    friend auto operator<=>(const dependency&, const dependency&) = default;
  };

  struct chained_demand {
    demand_heap sum;
    std::size_t links_at_once = 0;  // only events that make no sense have more than there are threads
  };

  // attribution.cpp: the order of the work, and payment
  void add_leg(const request_leg& leg, std::uint64_t leg_start, claim current, demand span);
  void pass_on(const claim& next, demand span);
  void follow(const claim& current, demand span);
  void pay(const claim& current, charge on, demand span, trace::thread_id thread = trace::no_thread);
  void pay_ordinary(const claim& current, const charge& on, demand span);
  void pay_unexplained(const claim& current, demand span, activity what = activity::no_record);
  void pay_backlog(const claim& current, demand span);
  void share_out_backlogs();
  const episode& study(const claim& current, const stall& cause);

  // attribution_threads.cpp
  void follow_thread(const claim& current, demand span);
  void follow_steps(const claim& current, const thread_track& thread, demand span);
  void follow_segments(const claim& current, const thread_track& thread, bool is_long_step, demand span);
  void follow_segment(claim current, const thread_track& thread, const thread_segment& segment, bool is_long_step,
                      demand span);
  void pay_for_code(const claim& current, charge on, const thread_track& thread, const thread_segment& segment,
                    demand span);
  void pay_for_unknown(const claim& current, const thread_track& thread, demand span);
  void pay_at_link(const claim& current, demand span);
  void follow_wait(const claim& current, const thread_track& thread, const thread_segment& wait, demand span);
  dependency dependency_of(const claim& current, const thread_track& thread, const thread_segment& wait) const;
  const thread_segment* wait_of_waker(const dependency& next, std::uint64_t time) const;
  void depend(const dependency& next, demand span);
  void pass_to_waker(const dependency& next, demand span);
  void follow_dependencies();
  void follow_lock(const claim& current, demand span);

  // attribution_workers.cpp
  void want_worker(const claim& current, const thread_track& thread, const thread_segment& segment, demand span);
  void follow_worker(const claim& current, demand span);
  void follow_with_other(const claim& current, const worker_track& first, const worker_segment& segment, demand span);
  bool is_stall(const claim& current, const worker_track& worker, const worker_segment& turn) const;
  void follow_turn(const claim& current, const worker_track& worker, const worker_segment& turn, demand span);
  void follow_loop(const claim& current, const worker_track& worker, const worker_segment& stay, demand span);
  void follow_absence(const claim& current, activity what, demand span);
  void pay_unless_preempted(const claim& current, const charge& on, const worker_track& worker, demand span);
  void pay_occupant(const claim& current, activity what, const worker_track& worker, const worker_segment& turn,
                    demand span);

  const sources known_;
  const replay& history_;
  flat_map<claim, demand_sum> pending_;
  std::map<dependency, chained_demand, std::greater<>> dependencies_;
  flat_map<claim, std::uint64_t> backlogs_;
  const episode* last_studied_ = nullptr;
  stall last_stall_;
};

}  // namespace ldb::analysis
