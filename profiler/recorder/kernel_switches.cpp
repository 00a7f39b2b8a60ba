#include "profiler/recorder/kernel_switches.hpp"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "base/mapping.hpp"

namespace ldb::detail {
namespace {

constexpr std::size_t switch_ring_bytes = 32 * page_bytes;  // 5,000 records; a user may lock 516 KiB for each CPU
constexpr std::int64_t look_period = millisecond;
constexpr std::int64_t least_told_delay = 20 * microsecond;

struct switch_record {
  perf_event_header header;
  std::uint64_t time;  // in a record of lost ones, an id
  std::uint64_t cpu;   // in its lower half; in a record of lost ones, their number
};

unique_fd open_switch_event(pid_t thread) noexcept {
  perf_event_attr wanted{};
  wanted.config = PERF_COUNT_SW_DUMMY;
  wanted.context_switch = 1;
  wanted.sample_id_all = 1;
  wanted.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
  wanted.use_clockid = 1;
  wanted.clockid = CLOCK_MONOTONIC;
  return open_perf_event(thread, wanted);
}

// The second of its three numbers, or -1 where the kernel keeps none.
std::int64_t run_delay_in(const unique_fd& schedstat) noexcept {
  std::array<char, 96> text{};
  if (pread(schedstat.get(), text.data(), text.size() - 1, 0) <= 0 || std::strcmp(text.data(), "0 0 0\n") == 0)
    return -1;
  const char* const space = std::strchr(text.data(), ' ');
  return space != nullptr ? std::strtoll(space, nullptr, 10) : -1;
}

}  // namespace

std::string_view to_string(kernel_source source) noexcept {
  constexpr std::array<std::string_view, 4> names{"perf", "schedstat", "rusage", ""};
  return names[static_cast<std::size_t>(source)];
}

unique_fd open_task_file(pid_t thread, const char* name) noexcept {
  std::array<char, 64> path{};
  std::snprintf(path.data(), path.size(), "/proc/self/task/%d/%s", thread, name);
  return unique_fd{open(path.data(), O_RDONLY | O_CLOEXEC)};
}

unique_fd open_perf_event(pid_t thread, perf_event_attr& wanted) noexcept {
  wanted.size = sizeof wanted;
  wanted.type = PERF_TYPE_SOFTWARE;
  wanted.exclude_kernel = 1;
  wanted.exclude_hv = 1;
  return unique_fd{static_cast<int>(syscall(SYS_perf_event_open, &wanted, thread, -1, -1, PERF_FLAG_FD_CLOEXEC))};
}

kernel_source available_kernel_source(kernel_source wanted) noexcept {
  if (wanted == kernel_source::perf && !open_switch_event(gettid())) wanted = kernel_source::schedstat;
  if (wanted == kernel_source::schedstat && run_delay_in(open_task_file(gettid(), "schedstat")) < 0)
    wanted = kernel_source::rusage;
  return wanted;
}

kernel_switches::kernel_switches(pid_t worker, kernel_source source, const tick_clock& clock) noexcept
    : worker_{worker}, source_{source}, clock_{clock} {}

void kernel_switches::resume() noexcept {
  if (source_ == kernel_source::perf) {
    const unique_fd event = open_switch_event(worker_);  // the mapping keeps it
    ring_ = mmap(nullptr, page_bytes + switch_ring_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, event.get(), 0);
    cpu_ = -1;
    if (ring_ != MAP_FAILED) return;
    ring_ = nullptr;
    source_ = kernel_source::schedstat;
  }
  if (source_ == kernel_source::schedstat && !file_ && run_delay_in(file_ = open_task_file(worker_, "schedstat")) < 0)
    source_ = kernel_source::rusage;
  if (source_ == kernel_source::none) return;
  was_paused_.store(true, relaxed);
  next_look_.store(0, release);
}

// The worker may be in the middle of a look, so its file stays open.
void kernel_switches::pause() noexcept {
  if (ring_ != nullptr) munmap(std::exchange(ring_, nullptr), page_bytes + switch_ring_bytes);
}

kernel_switches::totals kernel_switches::read_totals() const noexcept {
  if (source_ == kernel_source::schedstat) return {run_delay_in(file_)};
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return {monotonic_now() - read_clock(CLOCK_THREAD_CPUTIME_ID), usage.ru_nvcsw, usage.ru_nivcsw};
}

// Gives whether it has moved.
bool kernel_switches::note_cpu(int cpu) noexcept {
  const int earlier = std::exchange(cpu_, cpu);
  return earlier != cpu && earlier >= 0;
}

kernel_switches::findings kernel_switches::look(std::uint64_t now) noexcept {
  const totals present = read_totals();
  const totals earlier = std::exchange(last_totals_, present);
  const std::uint64_t since = std::exchange(last_look_, now);
  next_look_.store(now + clock_.ticks_in(look_period), relaxed);

  findings found{};
  if (was_paused_.exchange(false, relaxed)) return found;
  const std::int64_t delay = present.delay_ns - earlier.delay_ns;
  const bool is_sure = source_ == kernel_source::schedstat ||
                       (present.blocks == earlier.blocks && present.preemptions != earlier.preemptions);
  if (is_sure && delay >= least_told_delay)
    found.delay = {.time = now,
                   .kind = trace::event_kind::worker_delay,
                   .other = static_cast<std::uint64_t>(delay),
                   .object = since};
  if (note_cpu(sched_getcpu()))
    found.move = {
        .time = now, .kind = trace::event_kind::worker_on, .detail = 1, .other = static_cast<std::uint64_t>(cpu_) + 1};
  return found;
}

void kernel_switches::take_until(std::uint64_t cut, instant cut_instant, std::vector<trace::event>& into) {
  if (ring_ == nullptr) return;
  auto& control = *static_cast<perf_event_mmap_page*>(ring_);
  const std::byte* const bytes = static_cast<const std::byte*>(ring_) + page_bytes;
  const std::uint64_t head = __atomic_load_n(&control.data_head, __ATOMIC_ACQUIRE);
  std::uint64_t tail = control.data_tail;
  while (tail < head) {
    std::array<std::byte, sizeof(switch_record)> unwrapped;
    for (std::size_t offset = 0; offset < unwrapped.size(); offset += sizeof(std::uint64_t))
      std::memcpy(&unwrapped[offset], bytes + (tail + offset) % switch_ring_bytes, sizeof(std::uint64_t));
    const auto record = std::bit_cast<switch_record>(unwrapped);

    if (record.header.type == PERF_RECORD_LOST) lost_ += record.cpu;
    if (record.header.type == PERF_RECORD_SWITCH) {
      const std::int64_t ago = cut_instant - static_cast<instant>(record.time);
      if (ago < 0) break;
      trace::event& added = into.emplace_back();
      added.time = cut - std::min(clock_.ticks_in(ago), cut);
      if ((record.header.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0) {
        added.kind = trace::event_kind::worker_off;
        added.detail = (record.header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0 ? 1 : 0;
        if (cpu_ < 0) cpu_ = static_cast<int>(record.cpu);
      } else {
        added.kind = trace::event_kind::worker_on;
        added.detail = note_cpu(static_cast<int>(record.cpu)) ? 1 : 0;
        added.other = static_cast<std::uint64_t>(cpu_) + 1;
      }
    }
    tail += std::max<std::uint64_t>(record.header.size, sizeof record.header);
  }
  __atomic_store_n(&control.data_tail, tail, __ATOMIC_RELEASE);
}

}  // namespace ldb::detail
