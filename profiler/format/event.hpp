// What a trace says happened. The numbers of these enumerations are stored in files: add to them, never renumber.
#pragma once

#include <cstdint>
#include <string_view>

namespace ldb::trace {

using thread_id = std::uint64_t;  // never reused within a process
using chain_id = std::uint32_t;   // a call chain in the trace's definitions
using name_id = std::uint32_t;    // a text in the trace's definitions

inline constexpr thread_id no_thread = 0;
inline constexpr chain_id no_chain = 0;
inline constexpr name_id no_name = 0;

// The worker of an event that a plain kernel thread caused.
inline constexpr std::uint16_t no_worker = 0xffff;

// Fields that a kind does not mention are zero. A reader skips kinds that it does not know.
enum class event_kind : std::uint8_t {
  // `other` created `thread`, which is runnable from now on. `site` is the spawn site, `name` the thread's name,
  // `object` the request that it inherits, and `detail` holds spawn_flags.
  spawn = 1,

  // The worker leaves `thread` and runs `other`; either may be no_thread, for the worker's own loop. `detail` is the
  // reason that `thread` stopped, `site` its call chain, and `object` and `name` what it waits for.
  // A kernel thread writes one of these when it blocks and one when it goes on.
  context_switch = 2,

  // `other` ended the wait of `thread`, with the outcome in `detail`. `other` is no_thread for a timer or for I/O.
  // For a timer, `object` is how late it fired, in nanoseconds. Every wait has one wake. The wake may come just before
  // the switch that starts its wait, because a thread publishes a wait before it leaves its stack.
  wake = 3,

  // `thread` holds the lock `object`, named `name`, from now on. `site` is where it took it; `detail` is a lock_mode.
  lock_acquire = 4,

  // `thread` lets go of the lock `object`. `detail` is a lock_mode. A kernel thread may have taken it before the
  // recording began.
  lock_release = 5,

  // `thread` starts on the request `object`, named `name`. The request's clock started `other` nanoseconds earlier,
  // when its bytes reached the socket. Requests on one thread may nest or overlap.
  request_begin = 6,
  request_suspend = 7,  // `thread` hands the request `object` on
  request_resume = 8,   // `thread` takes it up
  request_end = 9,      // it ends; `thread` need not have resumed it

  // Events of this worker are missing from loss_begin to loss_end, whose `object` counts them.
  loss_begin = 10,
  loss_end = 11,

  // `thread` returned from a call that outlived its generation. `site` has two frames: the function, and its caller.
  // `object` is when that generation began; the call began between then and the next one. `detail` holds call_flags.
  call = 12,

  // The scanner saw such a call still running. `site` has the function alone.
  open_call = 13,

  // Since the last of these, the scanner began a generation every `other` nanoseconds on average, outside its gaps.
  // It aims at `object` from now on. `detail` holds scanner_flags.
  ticks = 14,

  // The scanner began no generation between the time `object` and now. `detail` is 1 if no thread was running.
  scanner_gap = 15,

  // The kernel took the worker off its CPU. `detail` is 1 if it was preempted, and 0 if it blocked or was stopped.
  // A worker that blocks with no thread to run is left out.
  worker_off = 16,

  // The worker is on the CPU `other`, less one. `detail` is 1 if it was on another before. If it had long been
  // asleep with no thread to run, `object` says for how many nanoseconds.
  worker_on = 17,

  // Where those two cannot be had: since the time `object`, the worker has waited `other` nanoseconds for a CPU.
  worker_delay = 18,

  // `object` more of what `detail` names, a detail_kind, did not fit. The other events are whole all the same.
  details_lost = 19,

  // The process had been stopped, and was continued a moment ago.
  continued = 20,

  // The scheduler holds the runnable `thread` back, because the resource in `detail` is scarce; or, with none, lets it
  // go.
  held_back = 21,

  // The time between these two was left out on purpose. Only the next four kinds, and the scanner's, come in it. They
  // tell of what began earlier and is still so at skip_end. A trace that starts midway starts with a skip.
  skip_begin = 22,
  skip_end = 23,

  // `thread` exists. `site`, `name`, `object` and `detail` are as in its spawn.
  earlier_thread = 24,

  // `thread` left `worker` for the reason in `detail`, with the other fields of that switch. With reason::none it got
  // the worker, with `yield` it became runnable, and with `start` it has yet to run. That was `other` nanoseconds
  // before this event, or at most so long if `detail` also has age_is_at_most.
  earlier_state = 25,

  earlier_hold = 26,  // as lock_acquire

  // With `detail` 0, as request_begin. With 1 the same, but it has changed hands since. A second one then says that it
  // was last suspended (2) or resumed (3).
  earlier_request = 27,

  // The delay of each request that ends from here on stands for that of `object` requests, which may be none.
  weight = 28,
};

inline constexpr std::uint8_t age_is_at_most = 0x80;

enum class request_step : std::uint8_t { began = 0, began_elsewhere = 1, suspended = 2, resumed = 3 };

enum call_flags : std::uint8_t {
  generation_of_worker = 1,  // a switch or a slow return began it, so the call most likely began just after
};

enum scanner_flags : std::uint8_t {
  scanner_spins = 1,
  scanner_reads_frames = 2,
};

enum class detail_kind : std::uint8_t { calls = 1, zones = 2, samples = 3, kernel_switches = 4 };

enum spawn_flags : std::uint8_t {
  spawned_pinned = 1,
  spawned_kernel_thread = 2,  // a plain kernel thread used ldb for the first time; it is running, and has no exit
};

// Why a thread left its worker.
enum class reason : std::uint8_t {
  none = 0,   // no thread left
  start = 1,  // only in the blocking graph: the node at which threads of one spawn site begin
  exit = 2,
  yield = 3,  // stays runnable; every reason below is a wait, and is ended by a wake
  sleep = 4,
  join = 5,  // `object` is the joined thread, or zero for a scope
  lock = 6,  // `object` is the lock
  shared_lock = 7,
  condition = 8,
  semaphore = 9,
  latch = 10,
  barrier = 11,
  once = 12,
  channel_send = 13,
  channel_receive = 14,
  select = 15,
  blocking_call = 16,
  io_read = 17,  // `object` is the descriptor, here and below
  io_write = 18,
  io_accept = 19,
  io_connect = 20,
  io_wait = 21,
  io_close = 22,
  signal = 23,
  file = 24,
  held_back = 25,  // accept() waits for the scheduler's leave; `object` is the resource that is scarce
};

// How a wait ended.
enum class outcome : std::uint8_t { woken = 0, timed_out = 1, cancelled = 2, closed = 3 };

enum class lock_mode : std::uint8_t { exclusive = 0, shared = 1 };

struct event {
  std::uint64_t time = 0;  // nanoseconds since the recording began
  event_kind kind{};
  std::uint8_t detail = 0;
  std::uint16_t worker = 0;
  chain_id site = no_chain;
  name_id name = no_name;
  thread_id thread = no_thread;
  std::uint64_t other = 0;
  std::uint64_t object = 0;

  friend bool operator==(const event&, const event&) = default;
};

constexpr bool is_wait(reason why) noexcept { return why > reason::yield; }

// One that a certain thread can end: the one that is joined, or a lock's holder.
constexpr bool awaits_one_thread(reason why) noexcept { return why >= reason::join && why <= reason::shared_lock; }

// Of an earlier_state.
constexpr reason earlier_reason(const event& told) noexcept {
  return static_cast<reason>(told.detail & ~age_is_at_most);
}

constexpr bool has_time_as_object(event_kind kind) noexcept {
  return kind == event_kind::call || kind == event_kind::open_call || kind == event_kind::scanner_gap ||
         kind == event_kind::worker_delay;
}

// A word or two for people, such as "channel receive".
std::string_view to_string(reason why) noexcept;

}  // namespace ldb::trace
