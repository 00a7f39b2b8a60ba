// Every concurrent structure in ldb spells its atomics through these names, so that a model checker can stand in.
#pragma once

#include <atomic>
#include <cstddef>

namespace ldb::detail {

template <typename T>
using atomic = std::atomic<T>;

inline constexpr std::memory_order relaxed = std::memory_order_relaxed;
inline constexpr std::memory_order acquire = std::memory_order_acquire;
inline constexpr std::memory_order release = std::memory_order_release;
inline constexpr std::memory_order acq_rel = std::memory_order_acq_rel;
inline constexpr std::memory_order seq_cst = std::memory_order_seq_cst;

inline constexpr std::size_t cache_line_bytes = 64;

// Changes a counter that one thread writes and others only read, without the cost of a locked instruction.
template <typename T>
void add_as_owner(atomic<T>& counter, typename atomic<T>::difference_type amount) noexcept {
  counter.store(counter.load(relaxed) + amount, relaxed);
}

}  // namespace ldb::detail
