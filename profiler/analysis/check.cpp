// Replays threads, workers, locks and requests as state machines. After a violation the event is believed, so that one
// fault is listed once. A loss wipes the slate: from then on, whatever has not been seen since may be in any state.
#include "profiler/analysis/check.hpp"

#include <optional>
#include <sstream>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "profiler/analysis/loss_tracker.hpp"

namespace ldb::analysis {
namespace {

using trace::event;
using trace::event_kind;
using trace::no_thread;
using trace::reason;
using trace::thread_id;

// Ids are handed out in runs, so a bit for each keeps millions of them small.
class id_set {
 public:
  bool contains(std::uint64_t id) const {
    const auto word = words_.find(id / 64);
    return word != words_.end() && (word->second >> (id % 64) & 1) != 0;
  }

  // False if it was there already.
  bool insert(std::uint64_t id) {
    std::uint64_t& word = words_[id / 64];
    const std::uint64_t before = word;
    word |= std::uint64_t{1} << (id % 64);
    return word != before;
  }

 private:
  std::unordered_map<std::uint64_t, std::uint64_t> words_;
};

std::string thread_text(thread_id id) { return id == no_thread ? "no thread" : "thread " + std::to_string(id); }
std::string request_text(std::uint64_t id) { return "request " + std::to_string(id); }
std::string lock_text(std::uint64_t address) {
  std::ostringstream text;
  text << "lock 0x" << std::hex << address;
  return text.str();
}
std::string worker_text(std::uint16_t worker) {
  return worker == trace::no_worker ? "a kernel thread" : "worker " + std::to_string(worker);
}

class checker {
 public:
  explicit checker(check_result& result) : result_{result} {}

  void add(const event& happened) {
    ++event_number_;
    now_ = &happened;
    if (happened.kind == event_kind::loss_begin) return begin_loss();
    if (happened.kind == event_kind::loss_end) {
      if (!losses_.end(happened.worker)) fail("a loss ends that never began");
      return;
    }
    if (trace::has_time_as_object(happened.kind) && happened.object > happened.time)
      fail("an event tells of a time after its own");
    if (happened.kind >= event_kind::skip_begin && happened.kind <= event_kind::earlier_request) return skip();
    if (is_skipping_ && happened.kind < event_kind::loss_begin) fail("an event lies in a time that was left out");
    if (losses_.losing()) {
      ++result_.unchecked_events;
      return;
    }
    switch (happened.kind) {
      case event_kind::spawn:
        return spawn();
      case event_kind::context_switch:
        return context_switch();
      case event_kind::wake:
        return wake();
      case event_kind::held_back:
        return hold_back();
      case event_kind::lock_acquire:
        return acquire();
      case event_kind::lock_release:
        return release();
      case event_kind::request_begin:
      case event_kind::request_suspend:
      case event_kind::request_resume:
      case event_kind::request_end:
        return request();
      case event_kind::call:
      case event_kind::open_call:
        return call();
      case event_kind::worker_off:
      case event_kind::worker_on:
      case event_kind::worker_delay:
        if (happened.worker == trace::no_worker) fail("the kernel's switch is of no worker");
        return;
      default:
        return;
    }
  }

  void add(const trace::zone_run& run) {
    result_.zone_edges += run.edges.size();
    if (run.edges.empty()) return;
    const std::uint64_t first = run.edges.front().time;
    if (std::exchange(last_zone_edge_[run.thread], run.edges.back().time) > first)
      list({0, first, run.worker, "the zones of " + thread_text(run.thread) + " go back in time"});
  }

  void add(const trace::sample& taken) {
    ++result_.samples;
    constexpr std::uint32_t needed = 1U << trace::sample::stack_pointer | 1U << trace::sample::instruction_pointer;
    if (taken.thread == no_thread) list({0, taken.time, taken.worker, "a sample has no thread"});
    if ((taken.known_registers & needed) != needed)
      list({0, taken.time, taken.worker, "a sample lacks its stack pointer or its instruction pointer"});
  }

 private:
  enum class phase : std::uint8_t {
    unknown,
    woken_unseen,  // its first event after a loss was a wake, which may have been an early one
    runnable,
    running,
    waiting,
  };

  struct thread_state {
    phase state = phase::unknown;
    std::optional<bool> woken_early;  // while it runs; empty if a loss may have taken the wake
    bool pinned = false;
    std::optional<std::uint16_t> worker;  // where it runs, or last ran
    bool is_held = false;
  };

  struct lock_state {
    thread_id exclusive = no_thread;
    std::unordered_multiset<thread_id> shared;
  };

  void list(violation found) {
    if (++result_.violations <= check_result::max_listed) result_.first_violations.push_back(std::move(found));
  }

  void fail(std::string text) { list({event_number_, now_->time, now_->worker, std::move(text)}); }

  bool saw_everything() const noexcept { return losses_.losses() == 0; }

  void begin_loss() {
    if (!losses_.begin(now_->worker)) fail("a loss begins before the last one ended");
    forget_states();
  }

  // What it says of earlier times was read from running threads, and may be a moment out of date. It is not relied on.
  void skip() {
    if (now_->kind == event_kind::skip_begin) {
      if (std::exchange(is_skipping_, true)) fail("a skip begins before the last one ended");
      losses_.note_skip();
      return forget_states();
    }
    if (!is_skipping_)
      fail(now_->kind == event_kind::skip_end ? "a skip ends that never began"
                                              : "an event tells of earlier times outside a skip");
    if (now_->kind == event_kind::skip_end) is_skipping_ = false;
  }

  void forget_states() {
    forget(threads_);
    forget(workers_);
    forget(locks_);
    forget(suspended_by_request_);
  }

  thread_state& thread(thread_id id, const char* doing) {
    const auto [found, added] = threads_.try_emplace(id);
    if (!added) return found->second;
    if (exited_.contains(id)) {
      fail(thread_text(id) + ' ' + doing + " after its exit");
    } else if (saw_everything() || id == no_thread) {
      fail(thread_text(id) + ' ' + doing + ", but was never spawned");
    }
    return found->second;
  }

  // The thread must be the one that wrote the event.
  thread_state& running_thread(thread_id id, const char* doing) {
    thread_state& actor = thread(id, doing);
    if (actor.state == phase::unknown || actor.state == phase::woken_unseen) {
      if (actor.state == phase::woken_unseen) actor.woken_early = true;
      actor.state = phase::running;
      actor.worker = now_->worker;
    } else if (actor.state != phase::running) {
      fail(thread_text(id) + ' ' + doing + " while it is not running");
    } else if (actor.worker != now_->worker) {
      fail(thread_text(id) + ' ' + doing + " here while it runs on " + worker_text(*actor.worker));
    }
    return actor;
  }

  void spawn() {
    if (now_->other != no_thread) running_thread(now_->other, "spawns");
    if (now_->thread == no_thread) return fail("a spawn has no thread");
    if (!spawned_.insert(now_->thread)) fail(thread_text(now_->thread) + " is spawned twice");
    thread_state& child = threads_[now_->thread] = {phase::runnable, false, false, std::nullopt};
    child.pinned = (now_->detail & trace::spawned_pinned) != 0;
    if ((now_->detail & trace::spawned_kernel_thread) != 0) {
      child.state = phase::running;
      child.worker = trace::no_worker;
    }
  }

  void context_switch() {
    if (now_->worker != trace::no_worker) {
      const auto [current, added] = workers_.try_emplace(now_->worker, no_thread);
      if (current->second != now_->thread && (!added || saw_everything()))
        fail("the worker leaves " + thread_text(now_->thread) + ", but was running " + thread_text(current->second));
      current->second = now_->other;
    }
    if (now_->thread != no_thread) leave();
    if (now_->other != no_thread) enter();
  }

  void leave() {
    const auto why = static_cast<reason>(now_->detail);
    thread_state& leaving = running_thread(now_->thread, "leaves its worker");
    if (why == reason::none || why == reason::start) fail(thread_text(now_->thread) + " leaves without a reason");
    if (!trace::is_wait(why)) {
      if (leaving.woken_early == true) fail(thread_text(now_->thread) + " was woken, but did not wait");
      leaving.state = phase::runnable;
    } else if (leaving.woken_early) {
      leaving.state = *leaving.woken_early ? phase::runnable : phase::waiting;
    } else {
      leaving.state = phase::unknown;
    }
    if (why == reason::exit) {
      exited_.insert(now_->thread);
      threads_.erase(now_->thread);
    }
  }

  void enter() {
    const thread_id id = now_->other;
    thread_state& entering = thread(id, "runs");
    if (entering.state == phase::running) {
      fail(thread_text(id) + " runs here while it runs on " + worker_text(*entering.worker));
    } else if (entering.state == phase::waiting) {
      fail(thread_text(id) + " runs, but nothing ended its wait");
    } else if (entering.pinned && entering.worker && entering.worker != now_->worker) {
      fail(thread_text(id) + " runs here, but is pinned to " + worker_text(*entering.worker));
    }
    if (std::exchange(entering.is_held, false)) fail(thread_text(id) + " runs while it is held back");
    entering.state = phase::running;
    entering.worker = now_->worker;
    entering.woken_early = false;
  }

  void wake() {
    thread_state& woken = thread(now_->thread, "is woken");
    if (woken.state == phase::unknown) {
      woken.state = phase::woken_unseen;
    } else if (woken.state == phase::waiting) {
      woken.state = phase::runnable;
    } else if (woken.state == phase::running && woken.woken_early != true) {
      woken.woken_early = true;
    } else {
      fail(thread_text(now_->thread) + " is woken, but has no wait left to end");
    }
  }

  void hold_back() {
    thread_state& held = thread(now_->thread, "is held back");
    const bool holds = now_->detail != 0;
    if (held.state == phase::running || held.state == phase::waiting)
      fail(thread_text(now_->thread) + " is held back or let go, but is not runnable");
    if (std::exchange(held.is_held, holds) == holds && saw_everything())
      fail(thread_text(now_->thread) + (holds ? " is held back twice" : " is let go, but was not held"));
  }

  bool is_shared() const noexcept { return static_cast<trace::lock_mode>(now_->detail) == trace::lock_mode::shared; }

  void acquire() {
    running_thread(now_->thread, "takes a lock");
    lock_state& lock = locks_[now_->object];
    thread_id rival = lock.exclusive;
    if (rival == no_thread && !is_shared() && !lock.shared.empty()) rival = *lock.shared.begin();
    if (rival != no_thread) {
      fail(thread_text(now_->thread) + " takes " + lock_text(now_->object) + " while " + thread_text(rival) +
           " holds it");
      lock = {};
    }
    if (is_shared()) {
      lock.shared.insert(now_->thread);
    } else {
      lock.exclusive = now_->thread;
    }
  }

  void release() {
    running_thread(now_->thread, "releases a lock");
    // A kernel thread may have taken it before the recording began.
    const bool may_have_missed_acquire = !saw_everything() || now_->worker == trace::no_worker;
    lock_state& lock = locks_[now_->object];
    if (const auto reader = lock.shared.find(now_->thread); is_shared() && reader != lock.shared.end()) {
      lock.shared.erase(reader);
    } else if (!is_shared() && lock.exclusive == now_->thread) {
      lock.exclusive = no_thread;
    } else if (!may_have_missed_acquire || lock.exclusive != no_thread || (!is_shared() && !lock.shared.empty())) {
      fail(thread_text(now_->thread) + " releases " + lock_text(now_->object) +
           ", which it does not hold in that mode");
    }
    if (lock.exclusive == no_thread && lock.shared.empty()) locks_.erase(now_->object);
  }

  void request() {
    running_thread(now_->thread, "works on a request");
    const std::uint64_t id = now_->object;
    if (now_->kind == event_kind::request_begin) {
      if (!begun_.insert(id)) fail(request_text(id) + " begins twice");
      suspended_by_request_[id] = false;
      return;
    }

    const bool suspends = now_->kind == event_kind::request_suspend;
    const auto [suspended, added] = suspended_by_request_.try_emplace(id);
    if (added && ended_.contains(id)) {
      fail(request_text(id) + (now_->kind == event_kind::request_end ? " ends twice" : " goes on after its end"));
    } else if (added && saw_everything()) {
      fail(request_text(id) + " never began");
    } else if (!added && now_->kind != event_kind::request_end && suspended->second == suspends) {
      fail(request_text(id) + (suspends ? " is suspended twice" : " is resumed, but was not suspended"));
    }
    suspended->second = suspends;
    if (now_->kind == event_kind::request_end) {
      ended_.insert(id);
      suspended_by_request_.erase(suspended);
    }
  }

  // The scanner tells of an open call a moment later, when the thread may be anywhere.
  void call() {
    if (now_->site == trace::no_chain) fail("a call has no function");
    if (now_->kind == event_kind::call && now_->worker != trace::no_worker)
      running_thread(now_->thread, "returns from a call");
  }

  check_result& result_;
  const event* now_ = nullptr;
  std::uint64_t event_number_ = 0;
  loss_tracker losses_;
  bool is_skipping_ = false;

  std::unordered_map<thread_id, thread_state> threads_;
  std::unordered_map<std::uint16_t, thread_id> workers_;
  std::unordered_map<std::uint64_t, lock_state> locks_;
  std::unordered_map<std::uint64_t, bool> suspended_by_request_;  // of the open requests

  // What no loss can undo.
  std::unordered_map<thread_id, std::uint64_t> last_zone_edge_;
  id_set spawned_;
  id_set exited_;
  id_set begun_;
  id_set ended_;
};

}  // namespace

check_result check_trace(std::istream& input) {
  check_result result;
  checker machine{result};
  result.facts = read_pass(input, [&](const event& happened) { machine.add(happened); },
                           {[&](const trace::zone_run& run, const trace::reader&) { machine.add(run); },
                            [&](const trace::sample& taken, const trace::reader&) { machine.add(taken); }});
  return result;
}

}  // namespace ldb::analysis
