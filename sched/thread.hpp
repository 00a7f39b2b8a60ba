// A thread, in two parts. The record is on the heap, and lives from spawn until the thread has ended and its handle is
// gone. The state is at the top of the stack, and costs nothing before the thread runs, and no extra page after.
#pragma once

#include <cstdint>
#include <ldb/detail/atomic.hpp>
#include <ldb/detail/intrusive_list.hpp>
#include <ldb/detail/task.hpp>
#include <new>
#include <string>

#include "profiler/format/records.hpp"
#include "sched/request_context.hpp"
#include "sched/thread_locals.hpp"
#include "sched/wait_slot.hpp"
#include "stacks/context.hpp"
#include "stacks/sanitizer.hpp"

namespace ldb::detail {

struct blocking_point;
class futex_signal;
class pending_wait;
class worker;

// Where a thread is in the blocking graph. Times are ticks.
struct graph_cursor {
  void begin(trace::graph_node reached, std::uint32_t edges, std::uint64_t now) noexcept {
    node = reached;
    weight = edges;
    blocked_at = resumed_at = now;
  }

  trace::graph_node node;
  std::uint32_t weight = 0;   // how many edges this one stands for
  std::uint32_t held_us = 0;  // at this node
  std::uint64_t blocked_at = 0;
  std::uint64_t resumed_at = 0;

  // For the policy.
  trace::per_resource<std::int32_t> holds{};  // as far as its edges were seen, and up to 2 GiB
  trace::amounts promised{};
  std::uint32_t stack_units = 0;
  std::uint8_t turns_since_growth = 0;
  bool awaits_outside = false;  // and the policy was told of its holdings
  bool is_admitted = false;
};

// Frames count in coarse units, or every node would seem to acquire or release a little.
inline constexpr std::int64_t stack_unit_bytes = 8 << 10;
constexpr std::uint32_t stack_units_of(std::size_t frame_bytes) noexcept {
  return static_cast<std::uint32_t>(frame_bytes / stack_unit_bytes);
}

// Whether the policy may hold back a thread that blocked for this reason. One that waited for a lock or a permit may
// have been handed it, an offloaded call has already acquired what it will, and accept() asks the policy itself.
constexpr bool can_wait_at(trace::reason why, std::int16_t locks_held) noexcept {
  using enum trace::reason;
  return locks_held == 0 && why != lock && why != shared_lock && why != once && why != semaphore &&
         why != blocking_call && why != io_close && why != io_accept && why != held_back;
}

// A wait that no thread of the program need end.
constexpr bool is_outside_wait(trace::reason why) noexcept {
  return why == trace::reason::sleep || (why >= trace::reason::blocking_call && why <= trace::reason::file);
}

// Only the thread touches this, and the worker that is about to run it.
struct thread_state {
  trace::thread_id id = trace::no_thread;
  stack_bounds stack;
  thread_locals locals;
  std::uint32_t io_streak = 0;  // socket calls in a row that did not have to wait
  bool has_lost_zones = false;
  std::uintptr_t innermost_frame = 0;  // its record, while the thread is not running

  request_context requests;
  graph_cursor cursor;

  // Under a sanitizer only. It lies just above.
  sanitizer_fiber& fiber() noexcept { return *std::launder(reinterpret_cast<sanitizer_fiber*>(this + 1)); }
};

// It comes out of a linked stack's first chunk. With more, a thread that waits in a scope would need a second one.
static_assert(sizeof(thread_state) <= 176);

// What few threads have, kept apart so that the others are smaller.
struct thread_notes {
  std::string name;
  std::uint64_t request = 0;
  graph_cursor cursor;  // moves to the state at the first run
  void* sanitizer_thread = nullptr;
};

// The handle's owner moves to detached, to awaited, and back after a join that failed; or to stands_in, when it lets
// the thread run in its place and will wait for good. The thread makes the other moves.
//
//              .--> detached
//   running ---+--------------------------------+--> finished
//      ^       +--> stands_in ------------------+
//      `-------+--> awaited ----> finishing ----'
//
// The handle's owner frees a finished record. A detached thread frees its own.
enum class join_state : std::uint8_t { running, awaited, stands_in, finishing, finished, detached };

// The link is its place in a thread_registry. "Its runner" is whoever took it from a queue or settled its wait.
struct alignas(16) thread_record : list_link {
  thread_record() = default;
  thread_record(const thread_record&) = delete;
  thread_record& operator=(const thread_record&) = delete;

  static thread_record& of(const task& body) noexcept {
    return *std::launder(reinterpret_cast<thread_record*>(const_cast<task*>(&body)) - 1);
  }
  task& body() noexcept { return *std::launder(reinterpret_cast<task*>(this + 1)); }

  bool is_kernel_thread() const noexcept { return home == nullptr; }

  union {
    void* context = nullptr;  // its runner's
    futex_signal* wake_up;    // of a kernel thread
  };
  thread_state* state = nullptr;  // null until it first runs
  worker* home = nullptr;         // its runner's: where it ran last, or is pinned
  wait_slot slot;
  atomic<std::uint32_t> queue_position{0};  // a hint, for join() to find it by

  bool pinned = false;   // fixed at spawn, like the registry, the id and the site
  bool tracked = false;  // its runner's: its cursor is set, or, for a kernel thread, its wait is in the trace
  atomic<trace::reason> waits_in{trace::reason::none};
  atomic<join_state> joining{join_state::running};
  std::uint16_t registry = 0;
  std::int16_t locks_held = 0;  // its runner's, while it is not running
  trace::thread_id id = trace::no_thread;
  const void* spawn_site = nullptr;
  thread_notes* notes = nullptr;  // owned

  pending_wait* joiner = nullptr;  // valid while it is awaited
  union {
    thread_record* next_in_inbox = nullptr;  // under that inbox's lock
    const blocking_point* waits_at;          // while it is parked, for a census
  };
};

// With a closure of two pointers this makes 128 bytes, which every parked thread pays.
static_assert(sizeof(thread_record) == 96);

// Null for a thread that has neither run nor any notes.
inline graph_cursor* cursor_of(thread_record& thread) noexcept {
  return thread.state != nullptr ? &thread.state->cursor : thread.notes != nullptr ? &thread.notes->cursor : nullptr;
}

// Gives the first of `count` ids that no other thread has.
trace::thread_id allocate_thread_ids(std::uint64_t count) noexcept;

// Stands for the calling kernel thread, which is not a worker.
thread_record& kernel_thread_record() noexcept;

// For messages: thread 7 "snapshotter" (spawned at server+0x1a2b).
std::string describe(const thread_record& thread);

}  // namespace ldb::detail
