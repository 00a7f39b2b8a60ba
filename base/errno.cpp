#include <ldb/detail/errno.hpp>

[[gnu::noinline]] int* ldb::detail::errno_location() noexcept {
  asm volatile("" : : : "memory");  // or link-time optimisation would find this function constant too
  return __errno_location();
}
