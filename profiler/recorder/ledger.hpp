// What is still going on at some point of a recording: which threads exist and what each is doing, who holds which
// lock, and which requests are open. It lets a trace leave out the time before that point and still name a culprit from
// it.
//
// Its size follows the number of live threads, and not the length of the recording.
#pragma once

#include <tsl/robin_map.h>
#include <tsl/robin_set.h>

#include <array>
#include <cstdint>
#include <deque>
#include <set>
#include <utility>
#include <vector>

#include "base/random.hpp"
#include "profiler/format/event.hpp"

namespace ldb::detail {

// Ids come in runs, and addresses in strides.
struct scatter {
  std::size_t operator()(std::uint64_t key) const noexcept { return fold_multiply(key, golden_ratio); }
  std::size_t operator()(std::pair<std::uint64_t, std::uint64_t> key) const noexcept {
    return fold_multiply(key.first ^ key.second << 32, golden_ratio);
  }
};

template <typename Value>
using by_id = tsl::robin_map<std::uint64_t, Value, scatter>;
using id_set = tsl::robin_set<std::uint64_t, scatter>;

// A program may leak requests or never unlock, and a loss may take any thread's exit. None of that may pile up.
inline constexpr std::size_t most_open_entries = 1 << 18;
inline constexpr std::size_t most_threads_kept_over_a_loss = 1 << 16;

class ledger {
 public:
  // Every event, in order.
  void add(const trace::event& happened);

  // The events for a skip that begins at `from` and ends here, in no order. What began before it is told as of its
  // start. With `wanted`, other threads are left out unless they run, hold a lock or have a request.
  std::vector<trace::event> tell(std::uint64_t from, const id_set* wanted = nullptr);

  // The scanner's events so far are in the trace, and need not be told.
  void forget_notes() noexcept { notes_.clear(); }

  const std::set<std::uint16_t>& losing_workers() const noexcept { return losing_; }

 private:
  struct thread_entry {
    trace::chain_id spawn_site = trace::no_chain;
    trace::name_id name = trace::no_name;
    std::uint64_t inherited_request = 0;

    // As in its earlier_state, which is known only if it is of the present era.
    std::uint64_t since = 0;
    std::uint64_t object = 0;
    trace::chain_id site = trace::no_chain;
    trace::name_id object_name = trace::no_name;
    std::uint32_t era = 0;
    std::uint16_t worker = 0;
    trace::reason why = trace::reason::none;

    bool was_woken_early : 1 = false;
    bool is_pinned : 1 = false;
  };

  struct request_entry {
    trace::event begin;
    trace::event last_step{};  // without a kind if it has never changed hands
  };

  void spawn(const trace::event& happened);
  void context_switch(const trace::event& happened);
  void wake(const trace::event& happened);
  void keep(trace::event& latest);
  void add_rare(const trace::event& happened);
  void forget_states();
  void tell_thread(trace::thread_id id, const thread_entry& thread, std::vector<trace::event>& told) const;

  by_id<thread_entry> threads_;
  tsl::robin_map<std::pair<std::uint64_t, trace::thread_id>, trace::event, scatter> holds_;  // by lock and thread
  by_id<request_entry> requests_;

  // Most holds and requests end before their worker's next begins, and so never reach those tables. An entry without a
  // kind is free.
  static constexpr std::size_t latest_slots = 8;
  std::array<trace::event, latest_slots> latest_holds_{};
  std::array<trace::event, latest_slots> latest_requests_{};

  std::vector<trace::thread_id> running_;  // by worker
  std::deque<trace::event> notes_;
  std::set<std::uint16_t> losing_;
  std::uint32_t era_ = 1;  // each loss begins another
};

// Puts them in order of time, and in the order of their kinds' meaning within one moment.
void sort_told(std::vector<trace::event>& told);

}  // namespace ldb::detail
