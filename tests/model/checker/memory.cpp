// The memory of one schedule. Every address that the code under test touches gets the race detector of an rl::var, and
// every atomic an rl::atomic besides. Both are kept here by address, so the product's types keep their size and layout.
//
// 1. An atomic operation counts as a plain read of its object, and construction and destruction as plain writes. So it
//    is a data race to destroy an atomic that another thread may still use.
// 2. Freeing counts as a write, and freed memory is not used again within the schedule. Otherwise its next owner would
//    seem to race with the last.
// 3. An access is known by its first byte, or by that of each word if it is wider. So neighbours in one word never seem
//    to race, but accesses that overlap only in part may be missed.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "tests/model/checker/model.hpp"
#include "tests/model/checker/orderings.hpp"
#include "tests/model/checker/relacy.hpp"
#include "tests/model/checker/schedule.hpp"

extern "C" const char __executable_start;  // NOLINT(bugprone-reserved-identifier): the linker's name

namespace ldb::model {
namespace {

using cell = rl::atomic<std::uint64_t>;

struct location {
  rl::var_data_impl<most_kernel_threads> accesses;
  cell* atomic = nullptr;
  bool is_exempt = false;
  const void* last_writer = nullptr;  // in the code
};

// It destroys nothing unless asked, for Relacy's objects cannot be destroyed once their schedule has failed.
template <typename Item, std::size_t Capacity>
class pool {
 public:
  template <typename... Arguments>
  Item& add(Arguments... arguments) noexcept {
    if (count_ == Capacity) {  // not an expect(), which would pass for a weakening that was caught
      std::fputs("model: the scenario uses more memory than the checker has room for; enlarge its pools\n", stderr);
      std::abort();
    }
    return *std::construct_at(begin() + count_++, arguments...);
  }
  void abandon() noexcept { count_ = 0; }
  Item* begin() noexcept { return reinterpret_cast<Item*>(storage_.data()); }
  Item* end() noexcept { return begin() + count_; }

 private:
  alignas(Item) std::array<std::byte, Capacity * sizeof(Item)> storage_;
  std::size_t count_ = 0;
};

constexpr std::size_t block_bytes = 64;
constexpr std::size_t most_blocks = 2048;

struct block {
  std::array<location*, block_bytes> locations{};
};

struct block_entry {
  std::uint64_t schedule = 0;  // an entry of any other is free
  std::uintptr_t number = 0;
  block* contents = nullptr;
};

std::uint64_t this_schedule = 0;
bool watches = false;
std::array<block_entry, 2 * most_blocks> block_table;
pool<block, most_blocks> blocks;
pool<location, 16'384> locations;
pool<cell, 4096> cells;  // a thief with a stale tail may look at every slot of a worker's ring
pool<void*, 256> freed;

// A failure leaves its schedule in the middle, with `watches` still set.
bool is_watching() noexcept { return watches && rl::is_ctx() && rl::ctx().threadx_ != nullptr; }

block_entry& entry_for(std::uintptr_t address) noexcept {
  const std::uintptr_t number = address / block_bytes;
  for (std::size_t index = (number * 0x9e3779b97f4a7c15) >> 32;; ++index) {
    block_entry& entry = block_table[index % block_table.size()];
    if (entry.schedule != this_schedule || entry.number == number) return entry;
  }
}

location* find_location(std::uintptr_t address) noexcept {
  const block_entry& entry = entry_for(address);
  return entry.schedule == this_schedule ? entry.contents->locations[address % block_bytes] : nullptr;
}

location& location_at(const void* pointer) noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  block_entry& entry = entry_for(address);
  if (entry.schedule != this_schedule) entry = {this_schedule, address / block_bytes, &blocks.add()};
  location*& known = entry.contents->locations[address % block_bytes];
  if (known == nullptr) {
    known = &locations.add();
    known->is_exempt = is_per_kernel_thread(pointer);
  }
  return *known;
}

void report_race(const location& place, const void* code) noexcept {
  const auto offset_of = [](const void* after_call) {
    return after_call == nullptr ? 0 : static_cast<const char*>(after_call) - 1 - &__executable_start;
  };
  std::array<char, 128> text{};
  std::snprintf(text.data(), text.size(), "for addr2line -Cfi: this access is at %#tx, the last write at %#tx",
                offset_of(code), offset_of(place.last_writer));
  rl::ctx().fail_test(text.data(), rl::test_result_data_race, RL_INFO);
}

void note_access(location& place, bool writes, const void* code) noexcept {
  if (place.is_exempt) return;
  rl::thread_info_base& self = *rl::ctx().threadx_;
  if (!(writes ? place.accesses.store(self) : place.accesses.load(self))) report_race(place, code);
  if (writes) place.last_writer = code;
}

void note_range(const void* start, std::size_t bytes, bool writes, const void* code) noexcept {
  if (!is_watching()) return;
  for (std::size_t offset = 0; offset < bytes; offset += sizeof(std::uint64_t))
    note_access(location_at(static_cast<const std::byte*>(start) + offset), writes, code);
}

void free_memory(void* start, std::size_t bytes, const void* code) noexcept {
  if (!is_watching()) return std::free(start);
  const auto first = reinterpret_cast<std::uintptr_t>(start);
  for (std::uintptr_t address = first; address < first + bytes; ++address) {
    if (entry_for(address).schedule != this_schedule) {
      address |= block_bytes - 1;
    } else if (location* const place = find_location(address)) {
      note_access(*place, true, code);
    }
  }
  freed.add(start);
}

// Made at its first use, which suits atomics in zeroed memory and those initialised at compile time.
cell& cell_of(location& place, const atomic_access& access) noexcept {
  if (place.atomic != nullptr) return *place.atomic;
  std::uint64_t initial = 0;
  std::memcpy(&initial, access.address, access.bytes);

  // The initial value is dated to the start of the schedule, so that every thread knows of it. Invariant 1 tells if one
  // should not.
  rl::timestamp_t& own_time = rl::ctx().threadx_->own_acq_rel_order_;
  const rl::timestamp_t present = std::exchange(own_time, 0);
  place.atomic = &cells.add();
  place.atomic->store(initial, rl::mo_relaxed, for_history(access.where));
  own_time = present;
  return *place.atomic;
}

// One atomic operation. Others may run before it, but not during it.
class atomic_step {
 public:
  atomic_step(const atomic_access& access, const void* code) noexcept {
    offer_switch();
    rl::ctx().disable_preemption();
    location& place = location_at(access.address);
    note_access(place, false, code);
    cell_ = &cell_of(place, access);
  }
  atomic_step(const atomic_step&) = delete;
  ~atomic_step() { rl::ctx().enable_preemption(); }

  cell* operator->() const noexcept { return cell_; }

 private:
  cell* cell_;
};

// The part of an ordering that means something to a load, a store or both.
rl::memory_order for_relacy(order given, order meaningful) noexcept {
  if (given == order::seq_cst) return rl::mo_seq_cst;
  constexpr std::array by_bits{rl::mo_relaxed, rl::mo_acquire, rl::mo_release, rl::mo_acq_rel};
  return by_bits[static_cast<unsigned>(given) & static_cast<unsigned>(meaningful)];
}

std::uint64_t changed(std::uint64_t value, change how, std::uint64_t operand) noexcept {
  switch (how) {
    case change::add:
      return value + operand;
    case change::bit_and:
      return value & operand;
    case change::bit_or:
      return value | operand;
    case change::exchange:
      break;
  }
  return operand;
}

}  // namespace

void begin_memory() noexcept {
  watches = false;
  ++this_schedule;
  blocks.abandon();
  locations.abandon();
  cells.abandon();
  for (void* const start : freed) std::free(start);
  freed.abandon();
}

void watch_for_races() noexcept { watches = true; }

void end_memory() noexcept {
  watches = false;
  std::destroy(cells.begin(), cells.end());
}

std::uint64_t load(const atomic_access& access, order written) noexcept {
  const atomic_step step{access, __builtin_return_address(0)};
  return step->load(for_relacy(order_at({access.where, false, written}), order::acquire), for_history(access.where));
}

void store(const atomic_access& access, std::uint64_t value, order written) noexcept {
  const atomic_step step{access, __builtin_return_address(0)};
  step->store(value, for_relacy(order_at({access.where, false, written}), order::release), for_history(access.where));
}

std::uint64_t modify(const atomic_access& access, change how, std::uint64_t operand, order written) noexcept {
  const atomic_step step{access, __builtin_return_address(0)};
  const std::uint64_t width_mask = ~std::uint64_t{0} >> (64 - 8 * access.bytes);
  return step->exchange(changed(step->debug_value(), how, operand) & width_mask,
                        for_relacy(order_at({access.where, false, written}), order::acq_rel),
                        for_history(access.where));
}

// Relacy's own would refuse an ordering for failure that is stronger than that for success, as a weakening may leave.
comparison compare_exchange(const atomic_access& access, std::uint64_t expected, std::uint64_t wanted, bool is_weak,
                            order on_success, const order* on_failure) noexcept {
  const atomic_step step{access, __builtin_return_address(0)};
  const order success = order_at({access.where, false, on_success});
  const order failure = on_failure != nullptr ? order_at({access.where, true, *on_failure}) : success;
  const std::uint64_t found = step->debug_value();
  const bool replaces = found == expected && !(is_weak && rarely());
  std::uint64_t compared = replaces ? found : ~found;
  step->compare_exchange_strong(compared, wanted,
                                replaces ? for_relacy(success, order::acq_rel) : for_relacy(failure, order::acquire),
                                for_history(access.where));
  return {found, replaces};
}

std::uint64_t latest_value(const atomic_access& access) noexcept {
  const atomic_step step{access, __builtin_return_address(0)};
  return step->debug_value();
}

void destroy_atomic(const void* address) noexcept {
  if (!rl::is_ctx()) return;  // a global one, at exit
  location* const place = find_location(reinterpret_cast<std::uintptr_t>(address));
  if (place == nullptr) return;
  note_access(*place, true, __builtin_return_address(0));
  place->atomic = nullptr;
}

}  // namespace ldb::model

void operator delete(void* start, std::size_t bytes) noexcept {
  ldb::model::free_memory(start, bytes, __builtin_return_address(0));
}

void operator delete(void* start, std::size_t bytes, std::align_val_t /*alignment*/) noexcept {
  ldb::model::free_memory(start, bytes, __builtin_return_address(0));
}

// The calls that -fsanitize=thread puts before each plain access. ThreadSanitizer itself is not linked.
// NOLINTBEGIN(bugprone-reserved-identifier): the compilers chose these names
#define LDB_NOTE(start, bytes, writes) ldb::model::note_range(start, bytes, writes, __builtin_return_address(0))
#define LDB_ACCESS_HOOKS(bytes)                                                           \
  void __tsan_read##bytes(const void* start) { LDB_NOTE(start, bytes, false); }           \
  void __tsan_write##bytes(const void* start) { LDB_NOTE(start, bytes, true); }           \
  void __tsan_unaligned_read##bytes(const void* start) { LDB_NOTE(start, bytes, false); } \
  void __tsan_unaligned_write##bytes(const void* start) { LDB_NOTE(start, bytes, true); }

extern "C" {
LDB_ACCESS_HOOKS(1)
LDB_ACCESS_HOOKS(2)
LDB_ACCESS_HOOKS(4)
LDB_ACCESS_HOOKS(8)
LDB_ACCESS_HOOKS(16)

void __tsan_read_range(const void* start, std::size_t bytes) { LDB_NOTE(start, bytes, false); }
void __tsan_write_range(const void* start, std::size_t bytes) { LDB_NOTE(start, bytes, true); }
void __tsan_vptr_read(const void* start) { LDB_NOTE(start, sizeof(void*), false); }
void __tsan_vptr_update(const void* start, const void* /*table*/) { LDB_NOTE(start, sizeof(void*), true); }

void* __tsan_memmove(void* target, const void* source, std::size_t bytes) {
  LDB_NOTE(source, bytes, false);
  LDB_NOTE(target, bytes, true);
  return std::memmove(target, source, bytes);
}
[[gnu::alias("__tsan_memmove")]] void* __tsan_memcpy(void* target, const void* source, std::size_t bytes);

void* __tsan_memset(void* target, int value, std::size_t bytes) {
  LDB_NOTE(target, bytes, true);
  return std::memset(target, value, bytes);
}

// For std::shared_ptr::use_count(). The other hooks of atomics are missing on purpose: an atomic that goes around the
// wrapper would escape the checks, and so fails to link.
int __tsan_atomic32_load(const int* word, int /*order*/) { return *word; }

// These serve the sanitizer's call stacks.
void __tsan_init() {}
void __tsan_func_entry(const void* /*caller*/) {}
void __tsan_func_exit() {}
}
// NOLINTEND(bugprone-reserved-identifier)
