// Calls that may wait for a disk, made where they hold up no worker. A plain kernel thread makes them itself.
//
// 1. A call's buffers may be on the thread's stack. So these return only once the call has ended, or has been withdrawn
//    before it began.
// 2. A call that ran gives its own result, whatever ended the wait. Otherwise a caller would repeat a write, or leak
//    the descriptor of an open.
// 3. A call that comes with an expired deadline is the one try that such a deadline allows, and is not withdrawn.
//
// The caller holds a descriptor::use of `target`, whose close() withdraws the call too.
#pragma once

#include "runtime/io/file_call.hpp"
#include "runtime/io/reactor.hpp"

namespace ldb::detail {

// On the worker's ring, if it has one, and otherwise on the blocking pool.
io_status call_slowly(descriptor& target, const file_call& call, deadline until) noexcept;

// On the calling kernel thread.
io_status call_directly(const file_call& call) noexcept;

// Zero if `call` ran.
io_status run_on_pool(descriptor& target, void (*call)(void*), void* argument, deadline until) noexcept;

// `call` gives an io_status.
template <typename Call>
io_status call_on_pool(descriptor& target, deadline until, Call call) noexcept {
  io_status status = 0;
  auto run = [&] {
    const race_detector::hidden own_work;
    status = call();
  };
  const io_status waited =
      run_on_pool(target, [](void* erased) { (*static_cast<decltype(run)*>(erased))(); }, &run, until);
  return waited < 0 ? waited : status;
}

}  // namespace ldb::detail
