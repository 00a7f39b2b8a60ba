// One worker with a fake clock, which runs threads that follow scripts, and asks a policy as the real one does.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "sched/policy/graph_policy.hpp"
#include "sched/policy/lap_counter.hpp"

namespace ldb::detail {

// A thread leaves `node`, computes, takes or gives back some resources, and then waits.
struct step {
  trace::chain_id node = 0;
  trace::amounts change{};
  std::int64_t wait = 0;
  std::int64_t cpu = microsecond;
  bool under_lock = false;                // at its node
  std::function<bool()> repeats_while{};  // without its change
};

using script = std::vector<step>;

class simulation {
 public:
  simulation(policy& steering, trace::amounts limit)
      : policy_{steering}, seen_{.limit = limit, .settled = steering.settled()} {}

  void spawn(const script& steps, int count = 1, int rounds = 1) {
    for (; count > 0; --count) runnable_.push_back(&threads_.emplace_back(thread{&steps, rounds}));
  }

  // Connections come at this interval. Each takes a descriptor, and gets a thread that must give that back.
  void listen(const script& handler, std::int64_t interval) {
    handler_ = &handler;
    interval_ = interval;
  }

  void take(trace::amounts some) { seen_.use += some; }

  void run_until(instant end) {
    while (now < end && (handler_ != nullptr || finished < threads_.size())) {
      for (; !timers_.empty() && timers_.begin()->first <= now; timers_.erase(timers_.begin()))
        runnable_.push_back(timers_.begin()->second);
      accept();
      release();
      if (runnable_.empty()) {
        now = std::min(now + millisecond / 4, timers_.empty() ? never : timers_.begin()->first);
        continue;
      }
      thread& next = *runnable_.front();
      runnable_.pop_front();
      laps_.count_turn(runnable_.size(), now);
      if (may_run(next)) run(next);
    }
  }

  const trace::amounts& use() const { return seen_.use; }

  instant now = 0;
  trace::amounts peak{};
  std::size_t finished = 0;
  std::map<trace::chain_id, std::uint64_t> turns;  // by node
  std::map<trace::chain_id, std::uint64_t> holds;
  std::uint64_t accepted = 0;

 private:
  struct thread {
    const script* steps;
    int rounds_left;
    std::size_t next = 0;
    bool repeats = false;
    bool is_admitted = false;
    trace::amounts holds{};
    trace::amounts promised{};
    trace::amounts awaited{};
    int turns_since_growth = 0;
  };

  situation around() const { return {seen_, now, runnable_.empty() ? now : laps_.all_ran_since()}; }

  void accept() {
    if (handler_ == nullptr || static_cast<std::int64_t>(accepted) * interval_ > now) return;
    seen_.own_descriptors = seen_.use.descriptors;
    if (seen_.use.descriptors >= seen_.limit.descriptors ||
        policy_.objects_to_accept(around()) != trace::resource::none)
      return;
    ++accepted;
    ++seen_.use.descriptors;
    spawn(*handler_);
  }

  void release() {
    std::array<candidate, 32> room;
    for (const candidate& each : std::span{room}.first(policy_.release(room, around()))) {
      auto* const released = reinterpret_cast<thread*>(each.thread);
      released->promised = each.promised;
      released->is_admitted = true;
      runnable_.push_back(released);
    }
  }

  bool may_run(thread& next) {
    const step& here = (*next.steps)[next.next];
    if (!policy_.steers(seen_) || next.is_admitted || here.under_lock) return true;
    candidate asked{reinterpret_cast<thread_record*>(&next), here.node, next.holds, next.promised, now};
    const verdict answer = policy_.judge(asked, seen_);
    next.promised = asked.promised;
    if (answer.what == verdict::kind::give_way && !runnable_.empty()) {
      next.is_admitted = true;
      runnable_.push_back(&next);
      return false;
    }
    if (answer.what != verdict::kind::hold) return true;
    ++holds[here.node];
    return !policy_.hold(asked, answer.scarce, seen_);
  }

  void run(thread& next) {
    const step& here = (*next.steps)[next.next];
    const trace::amounts change = next.repeats ? trace::amounts{} : here.change;
    ++turns[here.node];
    now += here.cpu;
    seen_.use += change;
    seen_.opened_by_handlers += change.descriptors > 0 ? 1 : 0;
    for (const trace::resource each : trace::all_resources) {
      peak[each] = std::max(peak[each], seen_.use[each]);
      next.holds[each] = std::max<std::int64_t>(next.holds[each] + change[each], 0);
    }

    next.repeats = here.repeats_while && here.repeats_while();
    if (!next.repeats && ++next.next == next.steps->size() && --next.rounds_left > 0) next.next = 0;
    const bool exits = next.next == next.steps->size();
    const bool can_wait = exits || !(*next.steps)[next.next].under_lock;
    const trace::graph_node reached = exits ? trace::graph_node{0, trace::reason::exit}
                                            : trace::graph_node{(*next.steps)[next.next].node, trace::reason::sleep};
    next.turns_since_growth = change.memory > 0 || change.descriptors > 0 ? 1 : next.turns_since_growth + 1;
    const bool awaits = !exits && here.wait > 0 && next.turns_since_growth < most_outside_waits;
    const trace::amounts awaited = std::exchange(next.awaited, awaits ? next.holds : trace::amounts{});
    policy_.learn({here.node,
                   reached,
                   can_wait,
                   change,
                   {next.awaited.memory - awaited.memory, next.awaited.descriptors - awaited.descriptors}});
    if (can_wait) policy_.settle(std::exchange(next.promised, {}));
    seen_.settled = policy_.settled();
    next.is_admitted = false;
    if (exits) {
      ++finished;
    } else {
      timers_.emplace(now + here.wait, &next);
    }
  }

  policy& policy_;
  resource_reading seen_;
  std::deque<thread> threads_;
  std::deque<thread*> runnable_;
  std::multimap<instant, thread*> timers_;
  const script* handler_ = nullptr;
  std::int64_t interval_ = 0;

  lap_counter laps_;
};

}  // namespace ldb::detail
