// A child of fork() has none of the parent's other kernel threads, and shares its descriptors.
#pragma once

#include <pthread.h>

#include <cstdint>
#include <memory>

namespace ldb::detail {

// Differs between a parent and its children. Cheaper than getpid().
std::uint32_t fork_generation() noexcept;

// For a static object that belongs to one process. The parent's is left as it is: its locks may be held by threads that
// the child does not have.
template <typename T>
void start_afresh(T& inherited) noexcept {
  std::construct_at(&inherited);
}

// A static one of these runs `handler` in every child.
struct in_forked_child {
  explicit in_forked_child(void (*handler)()) noexcept { pthread_atfork(nullptr, nullptr, handler); }
};

}  // namespace ldb::detail
