#include "stacks/context.hpp"

#include <pthread.h>

#include "base/check.hpp"

namespace ldb::detail {

context_maker::context_maker() noexcept {
  alignas(16) std::array<std::byte, 512> stack{};
  std::byte* const top = stack.data() + stack.size();
  const void* const context = boost::context::detail::make_fcontext(top, stack.size(), ldb_thread_entry);
  depth_ = static_cast<std::size_t>(top - static_cast<const std::byte*>(context));
  LDB_CHECK(depth_ <= pattern_.size(), "this Boost.Context's contexts are larger than ldb expects");
  std::memcpy(pattern_.data(), top - pattern_.size(), pattern_.size());
}

stack_bounds native_stack_bounds() noexcept {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* low = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &low, &size);
  pthread_attr_destroy(&attributes);
  return {static_cast<std::byte*>(low), static_cast<std::byte*>(low) + size};
}

}  // namespace ldb::detail
