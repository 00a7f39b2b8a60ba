// Running on another stack.
#pragma once

#include <array>
#include <boost/context/detail/fcontext.hpp>
#include <cstddef>
#include <cstring>

namespace ldb::detail {

// `fctx` is the context that was left, or the one to go to; `data` is passed along.
using transfer = boost::context::detail::transfer_t;

struct stack_bounds {
  std::byte* low = nullptr;
  std::byte* high = nullptr;

  std::size_t size() const noexcept { return static_cast<std::size_t>(high - low); }
};

// The data of every switch points to one of these. A new context starts in `main`, and ends when that returns where to
// go next.
struct context_entry {
  transfer (*main)(transfer arrived) noexcept;
};

extern "C" {
[[gnu::visibility("hidden")]] transfer ldb_switch(void* context, context_entry* data) noexcept;
[[gnu::visibility("hidden")]] void ldb_thread_entry(transfer arrived);
}

// Makes new contexts by copying one that make_fcontext made once. So every thread starts with the floating-point modes
// of whoever started the runtime, not with those of the thread that happened to run before it; and reading those modes,
// which is slow, is saved. The copy holds only addresses of code, and so works on any stack.
class context_maker {
 public:
  context_maker() noexcept;

  // `stack.high` is a multiple of 16.
  void* make(stack_bounds stack) const noexcept {
    std::memcpy(stack.high - pattern_.size(), pattern_.data(), pattern_.size());
    return stack.high - depth_;
  }

 private:
  std::array<std::byte, 80> pattern_{};
  std::size_t depth_ = 0;
};

// Of the calling kernel thread. Empty if the C library cannot tell.
stack_bounds native_stack_bounds() noexcept;

}  // namespace ldb::detail
