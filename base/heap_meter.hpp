// What the allocator in libldbrt-malloc tells the runtime, which finds it by name. Neither links the other.
#pragma once

#include <cstdint>
#include <ldb/detail/atomic.hpp>

namespace ldb::detail {

// One kernel thread's allocations, less its frees, in bytes.
struct own_heap {
  std::int64_t net() const noexcept { return reported + pending; }

  std::int64_t pending = 0;       // not yet in the process's total
  std::int64_t most_pending = 0;  // zero before the thread's first allocation, and after its end
  std::int64_t reported = 0;
  std::int32_t* alarm = nullptr;  // set to zero whenever the thread reports growth
  bool is_known = false;          // its end will report what is pending
};

struct heap_meter {
  atomic<std::int64_t> bytes{0};  // in use, give or take what each kernel thread has pending
  own_heap* (*of_caller)() noexcept = nullptr;
  void (*be_frugal)(bool) noexcept = nullptr;  // whether to give free memory back to the kernel promptly
};

inline constexpr const char* heap_meter_symbol = "ldb_heap_meter_1";  // a new layout takes a new name

}  // namespace ldb::detail
