#include "sched/lifecycle.hpp"

#include <exception>
#include <mutex>

#include "base/backoff.hpp"
#include "base/check.hpp"
#include "base/race_detector.hpp"
#include "profiler/recorder/dictionary.hpp"
#include "sched/park.hpp"
#include "sched/scheduler.hpp"

namespace ldb::detail {
namespace {

[[gnu::cold, gnu::noinline]] thread_notes& notes_of(thread_record& thread) {
  if (thread.notes == nullptr) thread.notes = new thread_notes;
  return *thread.notes;
}

// Passes the parent's request on. With a weight, it puts the thread on the start node of its spawn site. Gives that
// site, which must be the same chain whether the thread is tracked or not.
[[gnu::cold, gnu::noinline]] trace::chain_id observe_spawn(thread_record& thread, const tick_clock& clock,
                                                           std::uint32_t weight) {
  const race_detector::hidden own_work;
  thread_state& parent = *current_thread().state;
  if (const std::uint64_t request = parent.requests.current()) notes_of(thread).request = request;
  const trace::chain_id site = current_chain(parent);
  if (weight != 0) {
    notes_of(thread).cursor.begin({site, trace::reason::start}, weight, clock.after());
    thread.tracked = true;
  }
  return site;
}

[[gnu::cold, gnu::noinline]] void record_spawn(const thread_record& thread, trace::chain_id site,
                                               bool pinned) noexcept {
  const race_detector::hidden own_work;
  const thread_notes* const notes = thread.notes;
  record_event({.kind = trace::event_kind::spawn,
                .detail = pinned ? std::uint8_t{trace::spawned_pinned} : std::uint8_t{0},
                .site = site,
                .name = notes != nullptr ? dictionary::of_process().name(notes->name) : trace::no_name,
                .thread = thread.id,
                .other = current_thread().id,
                .object = notes != nullptr ? notes->request : 0});
}

[[noreturn, gnu::noinline]] void terminate_for_exception(thread_record& thread) noexcept {
  const std::string start = "an exception left the detached " + describe(thread);
  try {
    std::rethrow_exception(thread.body().error);
  } catch (const std::exception& error) {
    warn(start + ": " + in_quotes(error.what()) + ". Catch it there, or join the thread");
    std::terminate();
  } catch (...) {
    warn(start + ". Catch it there, or join the thread");
    std::terminate();
  }
}

// Unless the thread is detached, takes it out of the registry and tells its handle. Gives the state that it found.
join_state announce_end(thread_record& thread, thread_registry& registry) noexcept {
  join_state seen = thread.joining.load(acquire);
  if (seen == join_state::detached) return seen;
  const std::lock_guard lock{registry.lock};
  registry.remove(thread);  // first, for a finished record may be freed at once
  while (seen != join_state::detached) {
    if (seen == join_state::stands_in) return seen;
    const join_state next = seen == join_state::awaited ? join_state::finishing : join_state::finished;
    if (thread.joining.compare_exchange_weak(seen, next, acq_rel, acquire)) return seen;
  }
  registry.add(thread);
  return seen;
}

// thread_main's frame stays under the thread for its whole life. In a first chunk it must be small.
#ifdef LDB_LINKED_STACKS
#define LDB_THREAD_MAIN
#define LDB_BESIDE_THREAD_MAIN [[gnu::noinline, gnu::flatten]]
#else
#define LDB_THREAD_MAIN [[gnu::flatten]]
#define LDB_BESIDE_THREAD_MAIN
#endif

LDB_BESIDE_THREAD_MAIN thread_record& begin_thread(transfer arrived) noexcept { return worker::begin_thread(arrived); }

LDB_BESIDE_THREAD_MAIN transfer end_thread(thread_record& self) noexcept {
  thread_state& state = *self.state;
  task& body = self.body();
  state.locals.destroy_all();
  body.finish();

  scheduler& owner = self.home->owner();
  race_detector::publish(&self.joining);
  race_detector::publish(&owner);  // for the runtime's end
  thread_registry& registry = owner.worker_at(self.registry).registry();
  bool tracked = self.tracked;
  thread_record* successor = nullptr;
  const join_state found = announce_end(self, registry);
  if (found == join_state::stands_in) {
    thread_record& joiner = self.joiner->thread();
    self.joining.store(join_state::finished, release);
    worker* const here = worker::current();
    LDB_TRACEPOINT(wake, joiner.id, state.id);
    if (here->observing().records()) [[unlikely]]
      record_wake(joiner, outcome::woken, 0);
    if (stays_with(here, joiner)) successor = &joiner;
  } else if (found == join_state::awaited) {
    thread_record& joiner = self.joiner->thread();
    const bool settled = self.joiner->settle(outcome::woken);
    self.joining.store(join_state::finished, release);
    if (settled && release_to(worker::current(), joiner)) successor = &joiner;
  } else if (found == join_state::detached) {
    race_detector::receive(&self.joining);
    if (body.error) terminate_for_exception(self);
    body.drop_result();
    state.locals.destroy_all();
    tracked = self.tracked;
    race_detector::publish(&owner);
    {
      const std::lock_guard lock{registry.lock};
      registry.remove(self);
    }
    delete &body;
  }
  return worker::current()->exit(state, tracked, successor);
}

}  // namespace

void start_thread(scheduler& owner, thread_record& thread, const start_options& options) {
  worker* here = worker::current();
  if (here != nullptr && &here->owner() != &owner) [[unlikely]]
    here = nullptr;

  if (!options.name.empty() || race_detector::is_present()) [[unlikely]]
    notes_of(thread).name = options.name;
  const observation& observing = owner.settings().observing;
  const bool is_sampled = here == nullptr || here->observing().count_point();
  trace::chain_id site = trace::no_chain;
  if (is_sampled || recording.load(relaxed)) [[unlikely]]
    site = observe_spawn(thread, observing.clock,
                         !is_sampled       ? 0
                         : here != nullptr ? here->observing().take_sample()
                                           : 1);
  if (here != nullptr) [[likely]] {
    here->stacks().reserve();
  } else {
    owner.stacks().reserve(1);
  }

  if (race_detector::is_present()) [[unlikely]]
    thread.notes->sanitizer_thread = make_sanitizer_thread(thread.notes->name.c_str());

  worker& first = options.worker ? owner.worker_at(*options.worker % owner.size())
                  : here         ? *here
                                 : owner.next_in_turn();
  thread.id = here != nullptr ? here->new_thread_id() : allocate_thread_ids(1);
  thread.home = &first;
  thread.pinned = options.pinned || owner.size() == 1;  // a queue needs no locked instruction for a pinned thread
  thread.registry = static_cast<std::uint16_t>(first.index());
  thread.spawn_site = options.spawn_site;
  {
    thread_registry& registry = first.registry();
    const std::lock_guard lock{registry.lock};
    registry.add(thread);
    ++registry.spawned;
    if (registry.cancelling) [[unlikely]]
      static_cast<void>(thread.slot.cancel());
  }
  if (first.observing().records()) [[unlikely]]
    record_spawn(thread, site, options.pinned);
  LDB_TRACEPOINT(spawn, thread.id, ldb_spawn_semaphore != 0 ? id_of_running(here) : 0, thread.spawn_site);
  if (options.on_commit != nullptr) options.on_commit(thread.body());

  if (&first == here) [[likely]] {
    here->schedule_new(thread);
  } else {
    first.post(thread);
  }
}

LDB_THREAD_MAIN transfer thread_main(transfer arrived) noexcept {
  thread_record& self = begin_thread(arrived);
  self.body().run();
  return end_thread(self);
}

outcome join_thread(thread_record& thread, instant until, bool cancellable) noexcept {
  if (thread.joining.load(acquire) == join_state::finished) return outcome::woken;

  pending_wait wait;
  thread.joiner = &wait;
  worker* const here = worker::current();
  thread_record* const successor = here != nullptr && here->take_for_join(thread) ? &thread : nullptr;
  join_state seen = join_state::running;
  if (successor != nullptr && until == never && !cancellable && thread.joining.load(relaxed) == seen) [[likely]] {
    // Nothing can race here: only the thread's end ends this wait, and it cannot run before the joiner has left.
    thread.joining.store(join_state::stands_in, relaxed);
    here->park_for(thread, {trace::reason::join, thread.id});
    return outcome::woken;
  }
  if (!thread.joining.compare_exchange_strong(seen, join_state::awaited, acq_rel, acquire)) {
    LDB_CHECK(seen == join_state::finished, "two threads joined one thread at the same time");
    return outcome::woken;
  }

  const outcome how = wait.park({trace::reason::join, thread.id}, until, cancellable, successor);
  if (how == outcome::woken) return how;

  seen = join_state::awaited;
  if (thread.joining.compare_exchange_strong(seen, join_state::running, acq_rel, acquire)) return how;
  // It is ending this instant, and may still be looking at `wait`.
  for (backoff patience; thread.joining.load(acquire) != join_state::finished;) patience.wait();
  return outcome::woken;
}

void detach_thread(thread_record& thread) noexcept {
  race_detector::publish(&thread.joining);
  join_state seen = join_state::running;
  if (thread.joining.compare_exchange_strong(seen, join_state::detached, acq_rel, acquire)) return;
  LDB_CHECK(seen == join_state::finished, "a thread was detached while another joined it");
  race_detector::receive(&thread.joining);
  if (thread.body().error) terminate_for_exception(thread);
  delete &thread.body();
}

}  // namespace ldb::detail
