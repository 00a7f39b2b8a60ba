#include "sched/census.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <string>
#include <vector>

#include "profiler/recorder/ledger.hpp"
#include "profiler/recorder/own_memory.hpp"
#include "stacks/frame_walk.hpp"

namespace ldb::detail {
namespace {

constexpr std::size_t records_at_once = 64;

// Keeps what lies after the last read, as a thread's frames are close together.
class memory_window final : public uncertain_memory {
 public:
  void forget() noexcept { size_ = 0; }

  std::string_view text_at(const char* address) {
    load(reinterpret_cast<std::uintptr_t>(address));
    const auto* const start = reinterpret_cast<const char*>(bytes_.data());
    return {start, strnlen(start, size_)};
  }

 private:
  void load(std::uintptr_t address) noexcept {
    start_ = address;
    size_ = read_own_memory(address, bytes_);
  }

  bool read(std::uintptr_t address, std::span<std::byte> into) override {
    if (address < start_ || address - start_ > size_ || size_ - (address - start_) < into.size()) load(address);
    if (size_ - (address - start_) < into.size()) return false;
    std::memcpy(into.data(), &bytes_[address - start_], into.size());
    return true;
  }

  std::uintptr_t start_ = 0;
  std::size_t size_ = 0;
  std::array<std::byte, 2048> bytes_;
};

template <typename Value>
Value peek(const void* address) noexcept {
  Value value{};
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span{&value, 1});
  return read_own_memory(reinterpret_cast<std::uintptr_t>(address), bytes) == bytes.size() ? value : Value{};
}

// What a thread's runner may be changing at this moment.
struct record_copy {
  const thread_record* record = nullptr;
  trace::thread_id id = trace::no_thread;
  std::uint32_t slot = 0;
  trace::reason waits_in{};
  const void* context = nullptr;
  const thread_state* state = nullptr;
  worker* home = nullptr;
  const blocking_point* waits_at = nullptr;

  friend bool operator==(const record_copy&, const record_copy&) = default;
};

[[gnu::no_sanitize_thread, gnu::noinline]] record_copy copy_of(const thread_record& thread,
                                                               const thread_record* place) noexcept {
  return {place,
          thread.id,
          thread.slot.word(),
          thread.waits_in.load(relaxed),
          __atomic_load_n(&thread.context, __ATOMIC_RELAXED),
          __atomic_load_n(&thread.state, __ATOMIC_RELAXED),
          __atomic_load_n(&thread.home, __ATOMIC_RELAXED),
          __atomic_load_n(&thread.waits_at, __ATOMIC_RELAXED)};
}

// Of a record that may have been freed.
record_copy peek_record(const thread_record* place) noexcept {
  thread_record bytes;
  const std::size_t count =
      read_own_memory(reinterpret_cast<std::uintptr_t>(place), std::as_writable_bytes(std::span{&bytes, 1}));
  return count == sizeof bytes ? copy_of(bytes, place) : record_copy{};
}

// Calls `copy` for a few records under the lock, and then `use` without it, for as long as that gives true. Each record
// goes to the back, so this needs no place in the list between two holds of the lock. It may meet one twice.
template <typename Copy, typename Use>
void go_round(thread_registry& registry, Copy copy, Use use) {
  std::unique_lock lock{registry.lock};
  std::size_t left = registry.live;
  lock.unlock();
  while (left > 0) {
    std::size_t count = 0;
    lock.lock();
    for (; count < std::min({records_at_once, left, registry.live}); ++count) {
      thread_record& thread = *registry.threads.pop_front();
      registry.threads.push_back(thread);
      copy(thread, count);
    }
    lock.unlock();
    left = count > 0 ? left - count : 0;
    for (std::size_t index = 0; index < count; ++index)
      if (!use(index)) return;
  }
}

class census {
 public:
  census(scheduler& threads, const census_request& wanted) noexcept : threads_{threads}, wanted_{wanted} {}

  void take() {
    // Turns are short, so they are looked at first. They are told last, when their threads have been introduced.
    std::vector<running_thread> turns(threads_.size());
    for (std::size_t index = 0; index < threads_.size(); ++index)
      if (const running_thread found = find_running(threads_.worker_at(index)); running_.insert(found.id).second)
        turns[index] = found;
    for (std::size_t index = 0; index < threads_.size(); ++index) go_through(threads_.worker_at(index).registry());
    tell_waits_for_threads();
    for (std::size_t index = 0; index < threads_.size(); ++index)
      if (turns[index].id != trace::no_thread)
        tell_state({.worker = number_of(threads_.worker_at(index)), .thread = turns[index].id}, trace::reason::none,
                   turns[index].since);
  }

 private:
  struct listed_thread {
    record_copy copy;
    const void* spawn_site;
    bool is_pinned;
    std::array<char, dictionary::max_name_bytes> name;
    std::size_t name_bytes;
  };

  struct seen_wait {
    record_copy copy;
    trace::event state;
    std::uint64_t since;
  };

  std::uint16_t number_of(worker& which) const noexcept {
    return wanted_.is_for_recording ? which.observing().number()
                                    : static_cast<std::uint16_t>(wanted_.first_worker + which.index());
  }

  void tell_state(trace::event state, trace::reason why, std::uint64_t since) const {
    if (wanted_.is_for_recording && (since == 0 || since >= wanted_.now)) return;
    state.kind = trace::event_kind::earlier_state;
    state.detail =
        static_cast<std::uint8_t>(static_cast<int>(why) | ((since & may_be_later) != 0 ? trace::age_is_at_most : 0));
    state.other = since != 0 ? threads_.nanoseconds_in(wanted_.now - std::min(wanted_.now, since)) : 0;
    wanted_.tell(state);
  }

  void go_through(thread_registry& registry) {
    id_set seen;
    std::vector<listed_thread> some(records_at_once);
    const auto copy = [&](const thread_record& thread, std::size_t index) {
      listed_thread& next = some[index];
      next.copy = copy_of(thread, &thread);
      next.spawn_site = thread.spawn_site;
      next.is_pinned = thread.pinned && threads_.size() > 1;
      next.name_bytes = thread.notes != nullptr ? thread.notes->name.copy(next.name.data(), next.name.size()) : 0;
    };
    go_round(registry, copy, [&](std::size_t index) {
      const record_copy& met = some[index].copy;
      if (wanted_.only_those_involved && !trace::awaits_one_thread(met.waits_in) && !running_.contains(met.id))
        return true;
      if (!seen.insert(met.id).second) return false;
      tell_thread(some[index]);
      return true;
    });
  }

  void tell_thread(const listed_thread& thread) {
    const record_copy& copy = thread.copy;
    const auto spawn_site = reinterpret_cast<std::uintptr_t>(thread.spawn_site);
    wanted_.tell({.kind = trace::event_kind::earlier_thread,
                  .detail = thread.is_pinned ? std::uint8_t{trace::spawned_pinned} : std::uint8_t{0},
                  .worker = trace::no_worker,
                  .site = wanted_.names.chain({&spawn_site, 1}),
                  .name = wanted_.names.name({thread.name.data(), thread.name_bytes}),
                  .thread = copy.id});
    if (running_.contains(copy.id)) return;

    trace::event state{.worker = number_of(*copy.home), .thread = copy.id};
    if (copy.state == nullptr) return tell_state(state, trace::reason::start, 0);
    if (!trace::is_wait(copy.waits_in) && wanted_.is_for_recording) return;

    memory_.forget();
    std::array<std::uintptr_t, dictionary::max_chain_frames> addresses{};
    const auto* const bounds = reinterpret_cast<const std::byte*>(copy.state) + offsetof(thread_state, stack);
    const std::optional<stack_bounds> stack = at_in_reach_of(copy.context, bounds);
    const std::size_t depth = stack ? walk_uncertain_frames(*stack, copy.context, memory_, addresses) : 0;
    const blocking_point point =
        memory_.at<blocking_point>(reinterpret_cast<std::uintptr_t>(copy.waits_at)).value_or(blocking_point{});
    const bool has_stayed = peek_record(copy.record) == copy;

    const bool has_wait = has_stayed && trace::is_wait(copy.waits_in) && point.why == copy.waits_in;
    const bool is_parked = has_wait && wait_slot::is_waiting(copy.slot);
    if (is_parked || (has_stayed && peek<const thread_record*>(copy.home->place_of_running()) != copy.record))
      state.site = wanted_.names.chain(std::span{addresses}.first(depth));
    if (!is_parked && !(has_wait && (point.since & has_no_slot) != 0))
      return tell_state(state, trace::reason::yield, 0);

    state.object = point.object;
    if (point.name != nullptr) state.name = name_at(point.name);
    if (!trace::awaits_one_thread(point.why) || wanted_.is_for_recording)
      return tell_state(state, point.why, point.since);
    waits_for_threads_.push_back({copy, state, point.since});
  }

  // Most stacks are so shallow that one read from the parked context takes in all of it.
  std::optional<stack_bounds> at_in_reach_of(const void* context, const void* bounds) {
    memory_.at<std::uintptr_t>(reinterpret_cast<std::uintptr_t>(context));
    return memory_.at<stack_bounds>(reinterpret_cast<std::uintptr_t>(bounds));
  }

  // Names live as long as the process does, or the library that they are in.
  trace::name_id name_at(const char* text) {
    auto [found, added] = names_.try_emplace(reinterpret_cast<std::uintptr_t>(text));
    if (added) found.value() = wanted_.names.name(memory_.text_at(text));
    return found->second;
  }

  // A wait that was seen before the holders are read, and is still the same afterwards, went on while they were read.
  // So if such waits form a ring, they all did at one moment. Each kind of lock has its holder in its first word.
  void tell_waits_for_threads() {
    by_id<trace::thread_id> holders;
    for (const seen_wait& each : waits_for_threads_)
      if (each.copy.waits_in != trace::reason::join && !holders.contains(each.state.object))
        holders[each.state.object] = peek<trace::thread_id>(reinterpret_cast<const void*>(each.state.object));

    for (const auto& [copy, state, since] : waits_for_threads_) {
      if (peek_record(copy.record) != copy) {
        tell_state({.worker = state.worker, .thread = state.thread}, trace::reason::yield, 0);
        continue;
      }
      tell_state(state, copy.waits_in, since);
      auto holder = copy.waits_in != trace::reason::join ? holders.find(state.object) : holders.end();
      if (holder == holders.end() || holder->second == trace::no_thread) continue;
      wanted_.tell({.kind = trace::event_kind::earlier_hold,
                    .worker = trace::no_worker,
                    .name = state.name,
                    .thread = std::exchange(holder.value(), trace::no_thread),
                    .object = state.object});
    }
  }

  scheduler& threads_;
  const census_request& wanted_;
  memory_window memory_;
  id_set running_;
  std::vector<seen_wait> waits_for_threads_;
  by_id<trace::name_id> names_;  // by address
};

}  // namespace

running_thread find_running(worker& which) noexcept {
  constexpr int most_tries = 4;
  for (int tries = 0; tries < most_tries; ++tries) {
    const std::uint64_t switches = which.counted().switches.load(acquire);
    const auto* const record = peek<const thread_record*>(which.place_of_running());
    if (record == nullptr) break;
    const record_copy copy = peek_record(record);
    const std::uint64_t since = which.observing().stamp();
    // A thread's state lies just above its frames.
    if (peek<const thread_record*>(which.place_of_running()) == record &&
        which.counted().switches.load(acquire) == switches)
      return {copy.id, reinterpret_cast<std::uintptr_t>(copy.state), since, switches};
  }
  return {};
}

void take_census(scheduler& threads, const census_request& wanted) { census{threads, wanted}.take(); }

std::vector<lock_wait> find_lock_waits(scheduler& threads) {
  std::vector<lock_wait> found;
  std::array<record_copy, records_at_once> some;
  const auto copy = [&](const thread_record& thread, std::size_t index) { some[index] = copy_of(thread, &thread); };
  const auto keep_if_waiting = [&](std::size_t index) {
    const record_copy& met = some[index];
    if (trace::awaits_one_thread(met.waits_in) && met.waits_in != trace::reason::join)
      found.push_back({met.id, met.slot});
    return true;
  };
  for (std::size_t index = 0; index < threads.size(); ++index)
    go_round(threads.worker_at(index).registry(), copy, keep_if_waiting);
  return found;
}

}  // namespace ldb::detail
