#include "runtime/profiling/zones.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <ldb/zone.hpp>
#include <memory>

#include "base/race_detector.hpp"
#include "profiler/recorder/dictionary.hpp"
#include "profiler/recorder/recorder.hpp"
#include "runtime/profiling/session.hpp"
#include "sched/worker.hpp"

namespace ldb::detail {

constinit atomic<bool> zones_may_record{true};
constinit atomic<bool> details_may_record{false};

namespace {

static_assert(dictionary::max_names * 2 + 1 < std::uint64_t{1} << (64 - zone_word::value_bits));

enum class zone_clock : std::uint8_t { counter, fenced_counter, monotonic };
constinit atomic<zone_clock> chosen_zone_clock{zone_clock::monotonic};

constinit thread_local bool is_setting_zones_up = false;

[[gnu::always_inline]] inline std::uint64_t zone_time() noexcept {
  const zone_clock clock = chosen_zone_clock.load(relaxed);
  if (clock == zone_clock::counter) [[likely]]
    return cycle_count();
  return clock == zone_clock::fenced_counter ? cycle_count_fenced() : static_cast<std::uint64_t>(monotonic_now());
}

void seal(thread_words& words) noexcept {
  if (words.own_zones != nullptr) words.own_zones->is_sealed.store(true, release);
  words.own_zones = nullptr;
  words.open_zones.store(nullptr, relaxed);
}

// A key's destructor runs after those of thread_local variables, and again if one of its fellows has a zone.
void seal_when_kernel_thread_ends() noexcept {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, [](void*) { seal(own_words()); });
    return made;
  }();
  pthread_setspecific(key, &key);
}

// Gives the calling thread a block with room for an edge from `time` on, or else counts that edge as lost.
[[gnu::noinline]] zone_block* open_block(std::uint64_t time) noexcept {
  const race_detector::hidden own_work;
  recorder* const destination = recording.load(acquire) ? active_recorder() : nullptr;
  worker* const here = worker::current();
  // A worker's own loop is no thread, though it may call the program's allocator.
  if (destination == nullptr || (here != nullptr && here->running() == nullptr)) return nullptr;
  const int saved_errno = errno;
  thread_words& words = own_words();
  thread_state& self = *current_thread().state;
  constexpr std::uint32_t most_words = 3;
  if (words.own_zones == nullptr || words.own_zones->room() < most_words) {
    seal(words);
    if (here == nullptr) introduce_kernel_thread();
    words.own_zones = destination->take_zone_block(here != nullptr ? here->observing().number() : trace::no_worker);
    if (words.own_zones != nullptr) seal_when_kernel_thread_ends();
  }
  errno = saved_errno;

  zone_block* const block = words.own_zones;
  if (block == nullptr) {
    destination->count_lost_zone();
    self.has_lost_zones = true;
    return nullptr;
  }
  block->push(zone_word::make(zone_word::thread_code, self.id));
  if (std::exchange(self.has_lost_zones, false)) block->push(zone_word::make(zone_word::loss_code, time));
  // A worker that records nothing does not tell of its switches, so there each edge must name its thread.
  if (here == nullptr || here->observing().records()) words.open_zones.store(block, relaxed);
  return block;
}

const char* name_of(const zone_site& site) noexcept {
  return site.name != nullptr && *site.name != '\0' ? site.name : "(unnamed)";
}

[[gnu::noinline]] bool begin_zone_slowly(zone_site& site) noexcept {
  const race_detector::hidden own_work;
  const zone_set_up once;
  if (once.is_nested() || is_on_drain() || (!recording.load(acquire) && !start_profiling_for_zones())) return false;
  if (site.code.load(relaxed) == 0)
    site.code.store(static_cast<std::uint16_t>(dictionary::of_process().request_name(name_of(site)) << 1), release);
  zone_block* const block = open_block(zone_time());
  if (block != nullptr) block->push(zone_word::make(site.code.load(acquire), zone_time()));
  return block != nullptr;
}

[[gnu::noinline]] void end_zone_slowly(std::uint64_t word) noexcept {
  if (zone_block* const block = open_block(word)) block->push(word);
}

struct overhead {
  std::uint64_t own = 0;
  std::uint64_t child = 0;
};

// In ticks, of `count` empty zones in a row.
overhead measure_once(zone_block& block, std::uint32_t count) noexcept {
  zone_site site{"", 2};
  // Through pointers, as a program calls them, and not inlined.
  bool (*volatile const begin)(zone_site&) noexcept = begin_zone;
  void (*volatile const end)(const zone_site&) noexcept = end_zone;
  block.used.store(0, relaxed);
  for (std::uint32_t index = 0; index <= count; ++index)
    if (begin(site)) end(site);

  const auto between = [&](std::uint32_t first, std::uint32_t last) {
    return (block.words[last] - block.words[first]) & zone_word::value_mask;
  };
  overhead total{.child = between(0, 2 * count)};
  for (std::uint32_t index = 0; index < count; ++index) total.own += between(2 * index, 2 * index + 1);
  return total;
}

}  // namespace

zone_set_up::zone_set_up() noexcept : is_nested_{std::exchange(is_setting_zones_up, true)} {}
zone_set_up::~zone_set_up() { is_setting_zones_up = is_nested_; }

bool begin_zone(zone_site& site) noexcept {
  zone_block* const block = own_words().open_zones.load(relaxed);
  const std::uint64_t code = site.code.load(acquire);
  if (block == nullptr || block->room() == 0 || code == 0) [[unlikely]]
    return begin_zone_slowly(site);
  block->push(zone_word::make(code, zone_time()));
  return true;
}

bool begin_detail_zone(zone_site& site) noexcept {
  dictionary& names = dictionary::of_process();
  if (site.code.load(relaxed) == 0) [[unlikely]] {
    const race_detector::hidden own_work;
    const zone_set_up once;
    if (once.is_nested()) return false;
    site.code.store(static_cast<std::uint16_t>(names.detail_name(name_of(site)) << 1), release);
  }
  const trace::name_id name = site.code.load(acquire) >> 1;
  return names.is_detail(name) && !names.is_muted(name) && begin_zone(site);
}

void end_zone(const zone_site& site) noexcept {
  const std::uint64_t word = zone_word::make(site.code.load(relaxed) | 1U, zone_time());
  zone_block* const block = own_words().open_zones.load(relaxed);
  if (block == nullptr || block->room() == 0) [[unlikely]]
    return end_zone_slowly(word);
  block->push(word);
}

void prepare_zones(const tick_clock& clock, bool is_precise, trace::process_info& process) noexcept {
  chosen_zone_clock.store(!clock.counts_cycles() ? zone_clock::monotonic
                          : is_precise           ? zone_clock::fenced_counter
                                                 : zone_clock::counter,
                          relaxed);
  process.clock = !clock.counts_cycles() ? "monotonic" : is_precise ? "precise" : "tsc";

  // Means within a round, for a counter may move in steps longer than a zone; and the median among the rounds.
  constexpr std::uint32_t zones_in_a_round = 250;
  constexpr std::uint64_t picoseconds_in_a_nanosecond = 1000;
  const std::unique_ptr<zone_block> scratch{new (std::nothrow) zone_block};
  if (!scratch) return;
  std::array<overhead, 31> rounds{};
  own_words().open_zones.store(scratch.get(), relaxed);
  for (overhead& each : rounds) each = measure_once(*scratch, zones_in_a_round);
  own_words().open_zones.store(nullptr, relaxed);

  const auto median = [&](std::uint64_t overhead::* field) {
    std::ranges::sort(rounds, {}, field);
    return clock.nanoseconds_between(0, rounds[rounds.size() / 2].*field * picoseconds_in_a_nanosecond) /
           zones_in_a_round;
  };
  process.zone_own_picoseconds = median(&overhead::own);
  process.zone_child_picoseconds = median(&overhead::child);
}

}  // namespace ldb::detail
