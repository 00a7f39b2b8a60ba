#include "runtime/fs/slow_calls.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "runtime/runtime.hpp"

namespace ldb::detail {
namespace {

io_wait file_wait(descriptor& target, deadline until) noexcept {
  return {target, trace::reason::file, until.expired() ? forever : until};
}

ssize_t make_file_call(const file_call& call) noexcept {
  const iovec bytes{call.bytes, call.size};
  switch (call.what) {
    case file_call::kind::open:
      if (call.how->resolve != 0) return syscall(SYS_openat2, call.number, call.bytes, call.how, sizeof *call.how);
      return openat(call.number, static_cast<const char*>(call.bytes), static_cast<int>(call.how->flags),
                    static_cast<mode_t>(call.how->mode));
    case file_call::kind::read:
      return preadv2(call.number, &bytes, 1, call.offset, 0);
    case file_call::kind::write:
      return pwritev2(call.number, &bytes, 1, call.offset, 0);
    case file_call::kind::sync:
      break;
  }
  return fsync(call.number);
}

}  // namespace

io_status call_directly(const file_call& call) noexcept {
  io_status status = -EINTR;
  while (status == -EINTR) status = status_of_call(make_file_call(call));
  return status;
}

io_status call_slowly(descriptor& target, const file_call& call, deadline until) noexcept {
  if (reactor* const here = reactor::current())
    if (const std::optional<io_status> status = here->call_on_file(file_wait(target, until), call)) return *status;
  return call_on_pool(target, until, [&] { return call_directly(call); });
}

io_status run_on_pool(descriptor& target, void (*call)(void*), void* argument, deadline until) noexcept {
  if (target.is_closed()) return status_of(outcome::closed);
  const worker* const here = worker::current();
  if (here == nullptr) return call(argument), 0;

  const io_wait wait = file_wait(target, until);
  blocking_pool& pool = runtime::of(*here).blocking();
  blocking_pool::job mine{call, argument};
  try {
    pool.submit(mine);
  } catch (const std::exception&) {
    return -ENOMEM;  // no kernel thread could be started
  }

  // After a close() that came just now, the call simply runs: that close() waits for it.
  io_waiter for_close;
  for_close.wait = &*mine.wait;
  if (const std::lock_guard guard{target.lock()}; !target.is_closed()) target.waiters().push_back(for_close);
  mine.wait->thread().state->io_streak = 0;
  const outcome how = mine.wait->park(wait.point(), to_instant(wait.until), true);
  target.withdraw(for_close);
  return how != outcome::woken && pool.retract(mine, wait.point()) ? status_of(how) : 0;
}

}  // namespace ldb::detail
