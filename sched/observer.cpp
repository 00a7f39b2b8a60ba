#include "sched/observer.hpp"

#include <algorithm>
#include <array>

#include "base/fork.hpp"
#include "base/race_detector.hpp"
#include "profiler/recorder/dictionary.hpp"
#include "profiler/recorder/own_memory.hpp"
#include "profiler/recorder/recorder.hpp"
#include "sched/worker.hpp"
#include "stacks/frame_walk.hpp"

namespace ldb::detail {
namespace {

// A small program gets an exact graph. After that the period doubles, up to where sampling costs under a nanosecond.
constexpr std::uint64_t exact_samples = 2048;
constexpr std::uint64_t samples_per_doubling = 128;
constexpr std::uint32_t longest_sample_period = 512;

constexpr std::int64_t low_descriptor_limit = 2048;
constexpr std::int64_t most_foreign_in_a_turn = 4;

atomic<recorder*> installed_recorder{nullptr};

// The child is not on a worker, whatever called fork(), and the parent's rings and trace are not its own.
const in_forked_child become_kernel_thread{[] {
  ldb_current_worker = nullptr;
  ldb_running_thread = trace::no_thread;
  recording.store(false, relaxed);
  installed_recorder.store(nullptr, relaxed);
}};

// Apart, for its frame would not fit a linked stack's small chunks.
[[gnu::noinline]] trace::chain_id look_up_chain(thread_state& caller) noexcept {
  if (caller.stack.high == nullptr) caller.stack = native_stack_bounds();
  std::array<std::uintptr_t, dictionary::max_chain_frames> addresses;
  return dictionary::of_process().chain(std::span{addresses}.first(walk_frames(caller.stack, addresses)));
}

}  // namespace

constinit atomic<bool> recording{false};

observer::observer(observation settings, policy& steering, std::uint64_t seed)
    : settings_{settings}, random_{seed}, steering_{steering} {}

void observer::attach(const stack_cache& stacks, const gauge& resources, std::int32_t* alarm) noexcept {
  alarm_ = alarm;
  heap_ = resources.heap_of_caller();
  if (heap_ != nullptr) heap_->alarm = alarm;
  if (settings_.takes_signal) sampler::unblock_signal();
  const auto find = [](const void* cache, std::uintptr_t stack_pointer, std::uintptr_t stack_top,
                       std::span<address_range> pieces) noexcept {
    const auto read = [](std::uintptr_t address, auto& into) {
      return read_own_memory(address, std::as_writable_bytes(std::span{&into, 1})) == sizeof into;
    };
    std::size_t count = 0;
    static_cast<const stack_cache*>(cache)->visit_frames(stack_pointer, stack_top, read, [&](auto start, auto end) {
      pieces[count++] = {start, end};
      return count < pieces.size();
    });
    return count;
  };
  const std::lock_guard lock{outside_mutex_};
  view_ = {observed_thread::current(), {find, &stacks}};
  open_probe();
}

void observer::equip(recorder& destination, event_ring& ring) noexcept {
  const std::lock_guard lock{outside_mutex_};
  trace_clock_ = destination.clock();
  ring_.store(&ring, release);
  open_probe();
}

// Whichever of attach() and equip() comes second does it.
void observer::open_probe() noexcept {
  if (!view_ || ring() == nullptr) return;
  const std::span<const char> links = link_code();
  probe_.store(active_recorder()->open_probe(view_->thread, number(), view_->stacks,
                                             {reinterpret_cast<std::uintptr_t>(links.data()), links.size()}),
               release);
}

std::optional<observer::outside_view> observer::view() const noexcept {
  const std::lock_guard lock{outside_mutex_};
  return view_;
}

void observer::detach() noexcept {
  if (heap_ != nullptr) heap_->alarm = nullptr;
  const std::lock_guard lock{outside_mutex_};
  view_.reset();
  if (probe* const own = probe_.exchange(nullptr, relaxed)) active_recorder()->close_probe(*own);
}

[[gnu::cold, gnu::noinline]] void observer::look_at_kernel(probe& own, std::uint64_t now) noexcept {
  const auto [delay, move] = own.kernel->look(now);
  for (const trace::event& found : {delay, move})
    if (found.kind != trace::event_kind{}) ring()->push(found);
}

inline void observer::begin_turn(probe& own, thread_state* from, const thread_record* to, std::uint64_t now) noexcept {
  if (own.kernel->is_time_to_look(now)) [[unlikely]]
    look_at_kernel(own, now);
  const thread_state* const next = to != nullptr ? to->state : nullptr;
  const std::uintptr_t left =
      next != nullptr
          ? own.begin_turn(now, next->id, reinterpret_cast<std::uintptr_t>(next->stack.high), next->innermost_frame)
          : own.begin_turn(now, trace::no_thread, 0, 0);
  if (from != nullptr) from->innermost_frame = left;
}

// A low limit can be reached within the first millisecond, so there the first samples count descriptors too.
void observer::watch_closely(bool is_wanted, const resource_reading& seen) noexcept {
  is_close_ = is_wanted;
  if (is_wanted) points_until_sample_ = 1;
  const std::int64_t limit = seen.limit.descriptors;
  const bool is_near = is_wanted && seen.use.descriptors >= limit / 2 && gauge::is_recount_cheap();
  recounts_descriptors_ = limit != 0 && (is_near || (samples_ < exact_samples && limit < low_descriptor_limit));
}

[[gnu::noinline]] std::uint32_t observer::take_sample() noexcept {
  if (is_close_) {
    points_until_sample_ = 1;
    return 1;
  }
  const std::uint32_t weight = sample_period_;
  ++samples_;
  if (!settings_.exact && samples_ >= exact_samples && samples_ % samples_per_doubling == 0)
    sample_period_ = std::min(2 * sample_period_, longest_sample_period);
  // At random, for a fixed period could keep hitting the same point of a loop.
  points_until_sample_ = static_cast<std::int32_t>(1 + random_.below(2 * sample_period_ - 1));
  return weight;
}

void observer::end_edge(thread_state& from, trace::graph_node reached, std::uint64_t now) noexcept {
  // The count is of the whole process, so a large change is most likely not this turn's.
  if (recounts_descriptors_)
    count_descriptors(std::clamp(gauge::recount_descriptors(), -most_foreign_in_a_turn, most_foreign_in_a_turn));
  graph_cursor& cursor = from.cursor;
  const bool exits = reached.why == trace::reason::exit;
  trace::amounts change = own_changes();
  change += {-before_turn_.memory, -before_turn_.descriptors};

  const std::uint32_t units = exits ? 0 : stack_units_of(own_frame_bytes(from.stack));
  change.memory += (std::int64_t{units} - std::exchange(cursor.stack_units, units)) * stack_unit_bytes;
  if (change.memory >= stack_unit_bytes || change.descriptors > 0) cursor.turns_since_growth = 0;
  if (cursor.turns_since_growth < most_outside_waits) ++cursor.turns_since_growth;
  const bool awaits = is_close_ && is_outside_wait(reached.why) && cursor.turns_since_growth < most_outside_waits;
  const bool awaited = std::exchange(cursor.awaits_outside, awaits);
  trace::amounts awaited_change;
  for (const trace::resource each : trace::all_resources) {
    const std::int64_t before = cursor.holds[each];
    cursor.holds[each] = static_cast<std::int32_t>(std::clamp<std::int64_t>(before + change[each], 0, INT32_MAX));
    awaited_change[each] = (awaits ? cursor.holds[each] : 0) - (awaited ? before : 0);
  }
  if (cursor.node.why == trace::reason::start) change.memory += stack_pool::least_thread_bytes;
  if (exits) change.memory -= stack_pool::least_thread_bytes;

  // What was set aside for the thread stays so up to the next node at which it could be held.
  const bool can_wait = exits || can_wait_at(reached.why, own_locks_held());
  steering_.learn(
      {cursor.node.site, reached, can_wait, {change.memory, change.descriptors - accepted_in_turn_}, awaited_change});
  if ((can_wait || !is_close_) && cursor.promised != trace::amounts{})
    steering_.settle(std::exchange(cursor.promised, {}));
  cursor.is_admitted = false;

  const tick_clock& clock = settings_.clock;
  const std::uint64_t weight = cursor.weight;
  edges_.add({cursor.node,
              reached,
              weight,
              weight * clock.nanoseconds_between(cursor.resumed_at, now),
              weight * clock.nanoseconds_between(cursor.blocked_at, cursor.resumed_at),
              {cursor.weight * change.memory, cursor.weight * change.descriptors},
              std::uint64_t{std::exchange(cursor.held_us, 0)} * microsecond},
             sample_period_ > 1);
}

[[gnu::noinline]] bool observer::on_switch(thread_state* from, bool from_is_tracked, thread_record* to,
                                           const blocking_point& point) noexcept {
  const race_detector::hidden own_work;
  const bool is_recorded = records();
  const std::uint64_t trace_time = is_recorded ? trace_clock_.after() : 0;
  if (is_recorded) {
    const std::uint64_t exact = stamp_of(trace_clock_.counts_cycles() ? trace_time : cycle_count());
    set_stamp(exact | (stamp() & may_be_later));  // the recording may end before the next switch
    point.since = exact | (point.since & has_no_slot);
    // First, for the graph may call the program's operator new, whose call then belongs after the switch.
    if (probe* const own = own_probe()) begin_turn(*own, from, to, trace_time);
  }

  // An exact graph has the trace's clock.
  const bool sampled = from != nullptr && points_until_sample_ <= 0;
  const bool to_is_tracked = to != nullptr && to->tracked;
  const std::uint64_t now = is_recorded && settings_.exact                ? trace_time
                            : sampled || from_is_tracked || to_is_tracked ? settings_.clock.after()
                                                                          : 0;
  if (to_is_tracked) to->state->cursor.resumed_at = now;

  trace::graph_node node{trace::no_chain, point.why};
  if (sampled || from_is_tracked) {
    // The graph's own tables are no thread's doing.
    const std::int64_t heap_before = own_changes().memory;
    if (point.why != trace::reason::exit) node.site = current_chain(*from);
    before_turn_.memory += own_changes().memory - heap_before;
    if (from_is_tracked) {
      end_edge(*from, node, now);
    } else {
      from->cursor.stack_units = stack_units_of(own_frame_bytes(from->stack));
    }
    if (sampled) from->cursor.begin(node, take_sample(), now);
  } else if (is_recorded && from != nullptr && point.why != trace::reason::exit) {
    node.site = current_chain(*from);
  }

  if (is_recorded) {
    if (from != nullptr) from->requests.on_wait(point.why);
    ring()->push({.time = trace_time,
                  .kind = trace::event_kind::context_switch,
                  .detail = static_cast<std::uint8_t>(point.why),
                  .site = node.site,
                  .name = point.name != nullptr ? ids_.name(point.name) : trace::no_name,
                  .thread = from != nullptr ? from->id : trace::no_thread,
                  .other = to != nullptr ? to->id : trace::no_thread,
                  .object = point.object});
  }
  before_turn_ = own_changes();
  accepted_in_turn_ = 0;
  return sampled;
}

trace::chain_id current_chain(thread_state& caller) noexcept {
  worker* const here = worker::current();
  if (here == nullptr) return look_up_chain(caller);
  return here->observing().ids().chain(digest_frames(caller.stack, dictionary::max_chain_frames),
                                       [&] { return look_up_chain(caller); });
}

trace::name_id id_of_name(const char* text) noexcept {
  if (text == nullptr) return trace::no_name;
  worker* const here = worker::current();
  return here != nullptr ? here->observing().ids().name(text) : dictionary::of_process().name(text);
}

void install_recorder(recorder& destination) noexcept { installed_recorder.store(&destination, release); }

recorder* active_recorder() noexcept { return installed_recorder.load(acquire); }

bool caller_records() noexcept {
  worker* const self = worker::current();
  return self != nullptr ? self->observing().records() : recording.load(acquire);
}

[[gnu::noinline]] bool introduce_kernel_thread() noexcept {
  const race_detector::hidden own_work;
  static constinit thread_local const recorder* introduced_to = nullptr;
  if (!recording.load(acquire)) return false;
  recorder* const destination = active_recorder();
  if (std::exchange(introduced_to, destination) != destination)
    destination->record_from_kernel_thread({.kind = trace::event_kind::spawn,
                                            .detail = trace::spawned_kernel_thread,
                                            .thread = kernel_thread_record().id});
  return true;
}

[[gnu::noinline]] std::uint64_t record_off_worker(trace::event happened) noexcept {
  const race_detector::hidden own_work;
  return introduce_kernel_thread() ? active_recorder()->record_from_kernel_thread(happened) : 0;
}

}  // namespace ldb::detail
