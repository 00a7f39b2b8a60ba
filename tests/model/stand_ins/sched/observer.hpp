// Stands in for the observer with one that never samples, in a process that never records.
#pragma once

#include <cstdint>
#include <ldb/detail/recording.hpp>

#include "base/clock.hpp"
#include "sched/gauge.hpp"
#include "sched/policy/policy.hpp"
#include "sched/thread.hpp"
#include "stacks/stack_pool.hpp"

namespace ldb::detail {

enum stamp_flags : std::uint64_t { may_be_later = 1, has_no_slot = 2 };

inline std::uint64_t stamp_of(std::uint64_t cycles) noexcept { return cycles; }

struct blocking_point {
  trace::reason why;
  std::uint64_t object = 0;
  const char* name = nullptr;
  mutable std::uint64_t since = 0;
};

struct observation {};

class observer {
 public:
  observer(observation, policy&, std::uint64_t) noexcept {}

  void attach(const stack_cache&, const gauge&, std::int32_t*) noexcept {}
  void detach() noexcept {}
  void before_rest() noexcept {}

  std::uint64_t stamp() const noexcept { return 0; }
  void set_stamp(std::uint64_t) noexcept {}

  bool records() const noexcept { return false; }
  bool count_point() noexcept { return false; }
  bool on_switch(thread_state*, bool, thread_record*, const blocking_point&) noexcept { return false; }
  std::uint64_t record(trace::event) noexcept { return 0; }
};

inline trace::chain_id current_chain(thread_state&) noexcept { return trace::no_chain; }
inline trace::name_id id_of_name(const char*) noexcept { return trace::no_name; }
inline bool caller_records() noexcept { return false; }
inline bool introduce_kernel_thread() noexcept { return false; }
inline std::uint64_t record_off_worker(trace::event) noexcept { return 0; }

}  // namespace ldb::detail
