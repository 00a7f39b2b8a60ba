#include "sched/gauge.hpp"

#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <optional>

namespace ldb::detail {
namespace {

// The kernel counts a bit for each descriptor that the process may have had.
constexpr std::int64_t most_cheaply_counted = 65536;
constexpr std::int64_t cheap_recount_period = millisecond;
constexpr std::int64_t dear_recount_period = 100 * millisecond;

constexpr int most_recount_tries = 4;
constexpr std::uint64_t opens_per_limit_reading = 8;
constexpr std::int64_t estimate_life = 1000 * millisecond;

struct alignas(cache_line_bytes) descriptor_counts {
  atomic<std::int64_t> ours{0};
  atomic<std::int64_t> others{0};
  atomic<std::int64_t> expected{0};
  atomic<std::int64_t> limit{0};
  atomic<std::uint64_t> version{0};  // moves with the counts above
  atomic<std::uint64_t> opened{0};
  atomic<std::uint64_t> accepted{0};
  atomic<instant> recounted_at{0};
  atomic<instant> estimated_at{0};  // nonzero if the kernel gives no total
};

constinit descriptor_counts descriptors;
constinit trace::per_resource<atomic<std::int64_t>> highest_use;
constinit atomic<std::int64_t> latest_memory_limit{0};
constinit atomic<std::int32_t> steering_workers{0};
constinit atomic<std::uint32_t> cancellations{0};

void raise_to(atomic<std::int64_t>& highest, std::int64_t seen) noexcept {
  if (seen > highest.load(relaxed)) highest.store(seen, relaxed);
}

void read_descriptor_limit() noexcept {
  rlimit limit{};
  const bool has_limit = getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  const auto most = has_limit ? static_cast<std::int64_t>(limit.rlim_cur) : 0;
  if (most != descriptors.limit.load(relaxed)) descriptors.limit.store(most, relaxed);
}

// Empty if the count may be stale, because descriptors or the count itself changed meanwhile.
std::optional<std::int64_t> try_recount() noexcept {
  std::uint64_t version = descriptors.version.load(acquire);
  struct stat folder{};

  // Before Linux 6.2 the folder has no size. Then the numbers that ldb gets are all there is to go by.
  if (descriptors.estimated_at.load(relaxed) != 0 || stat("/proc/self/fd", &folder) != 0 || folder.st_size == 0) {
    if (const instant now = monotonic_now(); now - descriptors.estimated_at.load(relaxed) >= estimate_life) {
      descriptors.estimated_at.store(now, relaxed);
      descriptors.others.store(descriptors.others.load(relaxed) / 2, relaxed);
    }
    return 0;
  }

  // Any of the expected ones may be open already.
  const std::int64_t most = std::max<std::int64_t>(folder.st_size - descriptors.ours.load(relaxed), 0);
  const std::int64_t before = descriptors.others.load(relaxed);
  const std::int64_t change = std::min(std::max(before, most - descriptors.expected.load(relaxed)), most) - before;
  if (change == 0) return descriptors.version.load(acquire) == version ? std::optional{change} : std::nullopt;
  if (!descriptors.version.compare_exchange_strong(version, version + 1, acq_rel)) return std::nullopt;
  descriptors.others.fetch_add(change, relaxed);
  return change;
}

}  // namespace

gauge::gauge(const stack_pool& stacks, std::int64_t memory_limit) noexcept
    : stacks_{stacks},
      heap_{static_cast<const heap_meter*>(dlsym(RTLD_DEFAULT, heap_meter_symbol))},
      memory_limit_{memory_limit} {
  if (heap_ == nullptr) dlerror();  // or the program's next call would find this failure
  latest_memory_limit.store(memory_limit, relaxed);
  recount_descriptors();
}

std::int64_t gauge::heap_bytes() const noexcept {
  return counts_heap() ? std::max<std::int64_t>(heap_->bytes.load(relaxed), 0) : 0;
}

resource_reading gauge::read() const noexcept {
  const std::int64_t ours = descriptors.ours.load(relaxed);
  return {.use = {heap_bytes() + stacks_.taken_bytes(),
                  ours + descriptors.others.load(relaxed) + descriptors.expected.load(relaxed)},
          .limit = {memory_limit_, descriptors.limit.load(relaxed)},
          .own_descriptors = ours,
          .opened_by_handlers =
              static_cast<std::int64_t>(descriptors.opened.load(relaxed) - descriptors.accepted.load(relaxed)),
          .cancellations = cancellations.load(relaxed)};
}

void gauge::note_opened(int number) noexcept {
  descriptors.version.fetch_add(1, acq_rel);
  const std::int64_t ours = descriptors.ours.fetch_add(1, relaxed) + 1;
  if (descriptors.opened.fetch_add(1, relaxed) % opens_per_limit_reading == 0) read_descriptor_limit();
  // The kernel gives the lowest free number.
  if (descriptors.estimated_at.load(relaxed) != 0)
    raise_to(descriptors.others, number + 1 - ours - descriptors.expected.load(relaxed));
}

void gauge::note_expected(std::int64_t change) noexcept { descriptors.expected.fetch_add(change, relaxed); }
void gauge::note_steering(std::int32_t change) noexcept { steering_workers.fetch_add(change, acq_rel); }
void gauge::note_cancellation() noexcept {
  if (steering_workers.load(relaxed) != 0) cancellations.fetch_add(1, relaxed);
}
void gauge::note_closed() noexcept {
  descriptors.version.fetch_add(1, acq_rel);
  descriptors.ours.fetch_sub(1, relaxed);
}
void gauge::note_accepted() noexcept { descriptors.accepted.fetch_add(1, relaxed); }

std::int64_t gauge::recount_descriptors() noexcept {
  const int saved_errno = errno;
  read_descriptor_limit();
  std::optional<std::int64_t> change;
  for (int tries = 0; !change && tries < most_recount_tries; ++tries) change = try_recount();
  errno = saved_errno;
  if (change > 1) descriptors.opened.fetch_add(1, relaxed);  // one may be ldb's own, between its call and its note
  return change.value_or(0);
}

bool gauge::is_recount_cheap() noexcept {
  return descriptors.ours.load(relaxed) + descriptors.others.load(relaxed) <= most_cheaply_counted;
}

void gauge::recount_descriptors_if_due(instant now) noexcept {
  if (now - descriptors.recounted_at.load(relaxed) < (is_recount_cheap() ? cheap_recount_period : dear_recount_period))
    return;
  descriptors.recounted_at.store(now, relaxed);
  recount_descriptors();
}

void gauge::note_peak(const resource_reading& seen) noexcept {
  for (const trace::resource each : trace::all_resources) raise_to(highest_use[each], seen.use[each]);
}

resource_reading gauge::peak() noexcept {
  return {.use = {highest_use.memory.load(relaxed), highest_use.descriptors.load(relaxed)},
          .limit = {latest_memory_limit.load(relaxed), descriptors.limit.load(relaxed)}};
}

}  // namespace ldb::detail
