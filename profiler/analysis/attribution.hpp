// Follows the waits of slow requests to their causes.
//
// At any instant a request waits for one thing, which may in turn wait for one other: its thread for a lock, the lock
// for its holder, the holder for a worker. The instant is charged to the end of that chain, and so only once.
//
// Following each request by itself would take quadratic time, as a thousand waiters each pass a thousand holders.
// So all go down their chains together, a link at a time. The claims on one thread, lock or worker are added up to a
// step function that says how many requests depend on it, and its track is read once under that function.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "profiler/analysis/charge.hpp"
#include "profiler/analysis/replay.hpp"
#include "profiler/analysis/request_log.hpp"

namespace ldb::analysis {

class attribution {
 public:
  // With `after_loss`, what the history does not know is put down to lost events.
  attribution(const replay& history, bool after_loss, ledger& result)
      : history_{history}, after_loss_{after_loss}, result_{result} {}

  // Takes on the part of a request's life that falls in the span.
  void add(const finished_request& request, std::uint64_t from, std::uint64_t to);

  // Charges all that was added.
  void settle();

 private:
  using account = std::pair<const charge, std::uint64_t>;  // an entry of the ledger

  enum class target : std::uint8_t {
    handler,         // a thread at work on the request
    reader,          // a thread that has yet to begin the request
    obstacle,        // a thread that holds a lock, or was woken to take it
    lock,            // a lock that is waited for
    wanted_worker,   // a worker that a thread needs
    handler_worker,  // the worker on which a handler runs
    reader_worker,   // the worker on which a reader runs
  };

  struct claim {
    target on = target::handler;
    std::uint16_t other_worker = trace::no_worker;  // a second one that could have served
    trace::name_id request = trace::no_name;
    trace::chain_id waiter_site = trace::no_chain;
    std::uint64_t id = 0;
    account* own = nullptr;       // for what the thread does itself
    account* ordinary = nullptr;  // for queueing, while a lock further up the chain drains a backlog

    friend bool operator==(const claim&, const claim&) = default;
  };

  struct claim_hash {
    std::size_t operator()(const claim& key) const noexcept;
  };

  // `weight` requests depend on something throughout a span.
  struct demand {
    std::uint64_t from = 0;
    std::uint64_t to = 0;
    std::uint64_t weight = 0;

    demand within(std::uint64_t start, std::uint64_t end) const noexcept { return {start, end, weight}; }
  };

  struct step {
    std::uint64_t time = 0;
    std::int64_t change = 0;
  };

  void pass_on(const claim& next, demand span);
  void follow(const claim& current, demand span);
  void follow_thread(const claim& current, demand span);
  void follow_segment(const claim& current, const thread_identity& thread, const thread_segment& segment, demand span);
  void follow_lock(const claim& current, demand span);
  void follow_obstacle(const claim& current, const lock_segment& segment, account* drain, demand span);
  void follow_worker(const claim& current, demand span);
  void follow_ordinary_turns(const claim& current, const worker_track& worker, demand span);
  void want_worker(const claim& current, const thread_segment& segment, demand span);

  account* account_for(const charge& key);
  account* backlog_account(const stall& cause);
  void pay(account* payer, demand span);
  void pay(const charge& key, demand span) { pay(account_for(key), span); }
  void pay_for_stall(stall& cause, activity what, demand span);
  void pay_unexplained(activity what, demand span);

  const replay& history_;
  bool after_loss_;
  ledger& result_;
  std::unordered_map<claim, std::vector<step>, claim_hash> pending_;
};

}  // namespace ldb::analysis
