// How much memory and how many descriptors the process uses, and may use.
//
// Memory is the heap, as libldbrt-malloc counts it, and the stacks. Without that library it is the stacks alone.
// ldb counts its own descriptors. It learns of the others from the kernel's total, which takes a system call.
#pragma once

#include <cstdint>
#include <ldb/detail/atomic.hpp>

#include "base/clock.hpp"
#include "base/heap_meter.hpp"
#include "profiler/format/resources.hpp"
#include "sched/policy/policy.hpp"
#include "stacks/stack_pool.hpp"

namespace ldb::detail {

class gauge {
 public:
  gauge(const stack_pool& stacks, std::int64_t memory_limit) noexcept;  // zero is no limit

  resource_reading read() const noexcept;
  std::int64_t heap_bytes() const noexcept;
  bool counts_heap() const noexcept { return heap_ != nullptr; }
  own_heap* heap_of_caller() const noexcept { return counts_heap() ? heap_->of_caller() : nullptr; }

  void make_heap_frugal(bool is_wanted) const noexcept {
    if (counts_heap()) heap_->be_frugal(is_wanted);
  }

  // The rest is of the whole process.

  static void note_opened(int number) noexcept;
  static void note_closed() noexcept;
  static void note_accepted() noexcept;                     // before its note_opened()
  static void note_expected(std::int64_t change) noexcept;  // one that a slow call is about to open
  static void note_steering(std::int32_t change) noexcept;  // in the number of workers that ask their policy
  static void note_cancellation() noexcept;                 // counts only while there are any

  // Asks the kernel. Gives the change in the descriptors that are not ldb's.
  static std::int64_t recount_descriptors() noexcept;
  static void recount_descriptors_if_due(instant now) noexcept;
  static bool is_recount_cheap() noexcept;

  // The most that any reading was given, and the latest limits.
  static void note_peak(const resource_reading& seen) noexcept;
  static resource_reading peak() noexcept;

 private:
  const stack_pool& stacks_;
  const heap_meter* const heap_;
  const std::int64_t memory_limit_;
};

}  // namespace ldb::detail
