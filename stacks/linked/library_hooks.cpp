// Functions of the C library that a program on linked stacks defines for itself, and for every library that it loads.
//
// The kernel puts several kilobytes on the stack for a signal, and a chunk has no such room. So every handler gets
// SA_ONSTACK, and runs on the worker's signal stack. The longjmp family is in x86_64/chunk_jumps.S.
#include <dlfcn.h>

#include <cerrno>
#include <csignal>
#include <ldb/detail/atomic.hpp>

#include "base/check.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier): the C library's other name for its own
extern "C" int __sigaction(int number, const struct sigaction* action, struct sigaction* earlier);

namespace ldb::detail {
namespace {

sighandler_t install_handler(int number, sighandler_t handler, unsigned flags) noexcept {
  if (handler == SIG_ERR) {
    errno = EINVAL;
    return SIG_ERR;
  }
  struct sigaction action{};
  struct sigaction earlier{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  return sigaction(number, &action, &earlier) == 0 ? earlier.sa_handler : SIG_ERR;
}

void* from_c_library(atomic<void*>& known, const char* name) noexcept {
  if (known.load(relaxed) == nullptr) known.store(dlsym(RTLD_NEXT, name), relaxed);
  LDB_CHECK(known.load(relaxed) != nullptr, "the C library has no longjmp");
  return known.load(relaxed);
}

}  // namespace

struct library_jumps {
  void* plain;
  void* checked;
};

extern "C" [[gnu::used, gnu::visibility("hidden")]] library_jumps ldb_library_jumps() noexcept {
  static constinit atomic<void*> plain{nullptr};
  static constinit atomic<void*> checked{nullptr};
  return {from_c_library(plain, "siglongjmp"), from_c_library(checked, "__longjmp_chk")};
}

// A signal handler may jump, but must not call dlsym.
[[maybe_unused]] const library_jumps jumps_found_at_start = ldb_library_jumps();

}  // namespace ldb::detail

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

[[gnu::weak]] int sigaction(int number, const struct sigaction* action, struct sigaction* earlier) noexcept {
  if (action == nullptr || action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN)
    return __sigaction(number, action, earlier);
  struct sigaction on_signal_stack = *action;
  on_signal_stack.sa_flags |= SA_ONSTACK;
  return __sigaction(number, &on_signal_stack, earlier);
}

[[gnu::weak]] sighandler_t signal(int number, sighandler_t handler) noexcept {
  return ldb::detail::install_handler(number, handler, SA_RESTART);
}

[[gnu::weak]] sighandler_t bsd_signal(int number, sighandler_t handler) noexcept { return signal(number, handler); }
[[gnu::weak]] sighandler_t ssignal(int number, sighandler_t handler) noexcept { return signal(number, handler); }

// What `signal` means in strict ISO C.
[[gnu::weak]] sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  return ldb::detail::install_handler(number, handler, SA_RESETHAND | SA_NODEFER);
}

[[gnu::weak]] sighandler_t sysv_signal(int number, sighandler_t handler) noexcept {
  return __sysv_signal(number, handler);
}

[[gnu::weak]] sighandler_t sigset(int number, sighandler_t handler) noexcept {
  sigset_t only;
  sigset_t blocked;
  struct sigaction earlier{};
  sigemptyset(&only);
  if (sigaddset(&only, number) != 0 || sigaction(number, nullptr, &earlier) != 0) return SIG_ERR;
  if (handler != SIG_HOLD && ldb::detail::install_handler(number, handler, 0) == SIG_ERR) return SIG_ERR;
  if (sigprocmask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &only, &blocked) != 0) return SIG_ERR;
  return sigismember(&blocked, number) == 1 ? SIG_HOLD : earlier.sa_handler;
}
}
// NOLINTEND(bugprone-reserved-identifier)
