#include <new>

#include "sched/worker.hpp"

[[gnu::used]] __thread ldb::detail::worker* ldb_current_worker = nullptr;  // assembly reads it
[[gnu::used]] __thread std::int16_t ldb_locks_held = 0;
[[gnu::used]] __thread ldb::trace::thread_id ldb_running_thread = 0;

namespace ldb::detail {

[[gnu::noinline]] bool worker::is_within(std::uint64_t budget_cycles) noexcept {
  if (!queue_.may_have_threads()) {
    overtakes_ = 0;
    return true;
  }
  const std::uint64_t now = cycle_count();
  if (overtakes_ == overtakes_per_clock_read) overtaking_since_cycles_ = now;
  if (now - overtaking_since_cycles_ < budget_cycles) return true;
  --overtakes_;  // so that it refuses again, until the head of the queue has run
  return false;
}

inline bool worker::needs_upkeep() noexcept {
  if (--switches_until_upkeep_ > 0 && !inbox_.wants_attention()) [[likely]] {
    if (!watches_clock_) return false;
    const std::uint64_t now = cycle_count();
    observer_.set_stamp(stamp_of(now));
    if (now - upkeep_cycles_ < cycles_between_upkeeps_) [[likely]]
      return false;
  }
  switches_until_upkeep_ = 0;
  return true;
}

inline thread_record* worker::take_runnable() noexcept {
  if (thread_record* const woken = queue_.pop_next()) {
    if (may_overtake(wake_chain_cycles)) [[likely]]
      return woken;
    enqueue(*woken);
  }
  overtakes_ = 0;
  return queue_.pop();
}

// Null sends the caller to the loop.
inline thread_record* worker::choose_next(thread_record* successor) noexcept {
  if (needs_upkeep()) [[unlikely]] {
    successor_ = successor;
    return nullptr;
  }
  return successor != nullptr ? successor : take_runnable();
}

void worker::give_stack(thread_record& thread) noexcept {
  stack_bounds stack = stacks_.take();
  if (sanitized_) [[unlikely]]
    sanitizer_fiber::renew(stack);
  stack.high -= round_up(sizeof(thread_state) + (sanitized_ ? sizeof(sanitizer_fiber) : 0), 16);

  auto* const state = ::new (stack.high) thread_state;
  state->id = thread.id;
  state->stack = stack;
  if (thread.notes != nullptr) [[unlikely]] {
    state->requests.inherit(thread.notes->request);
    state->cursor = thread.notes->cursor;
  }
  if (sanitized_) [[unlikely]]
    (::new (state + 1) sanitizer_fiber)
        ->create(stack, thread.notes != nullptr ? thread.notes->sanitizer_thread : nullptr);
  thread.state = state;
  thread.context = contexts_.make(stack);
}

// Makes `next` the running thread, and gives the context to switch to.
inline void* worker::enter(thread_record* next) noexcept {
  running_ = next;
  if (next == nullptr) {
    *running_id_ = trace::no_thread;
    return loop_context_;
  }
  *running_id_ = next->id;
  LDB_TRACEPOINT(run, next->id, index_);
  if (next->state == nullptr) give_stack(*next);
  next->home = this;
  add_as_owner(counters_.switches, 1);
  return next->context;
}

const sanitizer_fiber& worker::running_fiber() const noexcept {
  return running_ != nullptr ? running_->state->fiber() : loop_fiber_;
}

[[gnu::always_inline]] inline void worker::commit(void* left_context) noexcept {
  thread_record* const left = std::exchange(leaving_, nullptr);
  switch (departure_) {
    case departure::yielded:
      left->context = left_context;
      enqueue(*left);
      break;
    case departure::waiting:
      left->context = left_context;
      if (const auto result = left->slot.try_park(ticket_, cancellable_); result != wait_slot::parking::parked)
        finish_unparked(*left, result);
      break;
    case departure::waiting_for_successor:
      left->context = left_context;
      break;
    case departure::exited:
      if (sanitized_) [[unlikely]]
        exited_state_->fiber().destroy();
      stacks_.give(exited_state_->stack.low);
      break;
    case departure::of_loop:
      loop_context_ = left_context;
      break;
  }
}

[[gnu::cold, gnu::noinline]] void worker::finish_unparked(thread_record& thread, wait_slot::parking result) noexcept {
  if (result == wait_slot::parking::cancelled_now && observer_.records())
    observer_.record({.kind = trace::event_kind::wake,
                      .detail = static_cast<std::uint8_t>(outcome::cancelled),
                      .thread = thread.id});
  enqueue(thread);
}

[[gnu::always_inline]] inline void worker::switch_away(thread_record* next, const blocking_point& point) noexcept {
  // These belong to the thread, but the C and C++ libraries keep them with the kernel thread.
  const int saved_errno = *errno_;
  const exception_state saved_exceptions = *exceptions_;

  thread_record& self = *running_;
  leaving_ = &self;
  self.locks_held = *locks_held_;
  LDB_TRACEPOINT(park, self.id, static_cast<std::uint8_t>(point.why), point.object);
  void* const target = enter(next);
  if (observer_.count_point() || self.tracked || (next != nullptr && next->tracked) || recording.load(relaxed))
      [[unlikely]]
    self.tracked = observer_.on_switch(self.state, self.tracked, next, point);

  const transfer arrived = __builtin_expect(sanitized_, false)
                               ? self.state->fiber().switch_to(running_fiber(), target, this)
                               : ldb_switch(target, this);

  worker& now_on = static_cast<worker&>(*static_cast<context_entry*>(arrived.data));
  now_on.commit(arrived.fctx);
  *now_on.locks_held_ = self.locks_held;
  *now_on.errno_ = saved_errno;
  *now_on.exceptions_ = saved_exceptions;
}

void worker::yield() noexcept {
  thread_record* const next = choose_next(nullptr);
  // With nothing else to run it goes straight on, unless the observer wants to see this point.
  if (next == nullptr && switches_until_upkeep_ > 0 && !running_->tracked && !recording.load(relaxed) &&
      !observer_.count_point())
    return;
  departure_ = departure::yielded;
  switch_away(next, {trace::reason::yield});
}

// On the way to the loop there is time to read the clock.
[[gnu::always_inline]] inline void worker::leave_for_wait(thread_record* next, const blocking_point& point,
                                                          std::uint64_t flags) noexcept {
  thread_record& self = *running_;
  point.since = (next != nullptr ? observer_.stamp() : stamp_of(cycle_count())) | flags;
  self.waits_at = &point;
  self.waits_in.store(point.why, relaxed);
  switch_away(next, point);
  self.waits_in.store(trace::reason::none, relaxed);
}

void worker::park(const blocking_point& point, wait_slot::ticket wait, bool cancellable,
                  thread_record* successor) noexcept {
  departure_ = departure::waiting;
  ticket_ = wait;
  cancellable_ = cancellable;
  leave_for_wait(choose_next(successor), point, 0);
}

void worker::park_for(thread_record& successor, const blocking_point& point) noexcept {
  departure_ = departure::waiting_for_successor;
  leave_for_wait(choose_next(&successor), point, has_no_slot);
}

transfer worker::exit(thread_state& state, bool tracked, thread_record* joiner) noexcept {
  if (joiner != nullptr && !may_overtake(fork_join_cycles)) [[unlikely]]
    enqueue(*std::exchange(joiner, nullptr));
  thread_record* const next = choose_next(joiner);
  departure_ = departure::exited;
  exited_state_ = &state;
  LDB_TRACEPOINT(exit, state.id);
  void* const target = enter(next);
  if (tracked || (next != nullptr && next->tracked) || recording.load(relaxed)) [[unlikely]]
    observer_.on_switch(&state, tracked, next, {trace::reason::exit});
  if (sanitized_) [[unlikely]]
    sanitizer_fiber::exit_to(running_fiber(), target, this);
  return {target, static_cast<context_entry*>(this)};
}

thread_record& worker::begin_thread(transfer arrived) noexcept {
  worker& self = static_cast<worker&>(*static_cast<context_entry*>(arrived.data));
  if (self.sanitized_) [[unlikely]]
    sanitizer_fiber::arrive_new();
  self.commit(arrived.fctx);
  *self.locks_held_ = 0;
  *self.errno_ = 0;
  *self.exceptions_ = {};
  return *self.running_;
}

// Runs threads until one of them switches to the loop. False if there was none to run.
bool worker::run_threads() noexcept {
  const bool is_successor = successor_ != nullptr;
  thread_record* next = is_successor ? std::exchange(successor_, nullptr) : take_runnable();
  if (next == nullptr) return false;
  if (shuffles_ && (next = shuffle(*next)) == nullptr) return true;

  if (steers_ && (next = steer(*next, is_successor)) == nullptr) return true;

  departure_ = departure::of_loop;
  void* const target = enter(next);
  if (next->tracked || recording.load(relaxed)) observer_.on_switch(nullptr, false, next, {trace::reason::none});
  const transfer arrived = sanitized_ ? loop_fiber_.switch_to(running_fiber(), target, this) : ldb_switch(target, this);
  *exceptions_ = {};

  if (successor_ != nullptr && leaving_ != nullptr) joiner_holds_ = leaving_->state->cursor.holds;

  // A thread that yields goes behind those that the upkeep wakes.
  if (switches_until_upkeep_ <= 0 && departure_ == departure::yielded) upkeep();
  commit(arrived.fctx);
  if (switches_until_upkeep_ <= 0) upkeep();
  return true;
}

}  // namespace ldb::detail
