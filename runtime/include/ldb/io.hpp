// Waiting for what ldb does not own: other libraries' descriptors, and signals.
#pragma once

#include <poll.h>

#include <csignal>
#include <initializer_list>
#include <ldb/deadline.hpp>
#include <ldb/result.hpp>

namespace ldb {
namespace detail {
result<int> wait_for_descriptor(int descriptor, int events, deadline until);
result<int> wait_for_signal(std::initializer_list<int> signals, deadline until);
}  // namespace detail

namespace io {

inline constexpr int readable = POLLIN;
inline constexpr int writable = POLLOUT;

// Like poll() on one descriptor: waits for any of `events`, and gives those that hold, POLLERR and POLLHUP included.
// Cancel the waiting thread before you close the descriptor.
inline result<int> wait(int descriptor, int events, deadline until = forever) {
  const detail::keep_caller_frame here;
  return detail::wait_for_descriptor(descriptor, events, until);
}

}  // namespace io

// Waits for one of the signals, and gives its number. Every thread that is waiting for a signal gets it. From the first
// call until the last runtime stops, ldb handles these signals, and keeps one that comes between two calls for the
// next. To take a signal over before you wait for it, call this with a deadline of zero.
inline result<int> wait_signal(std::initializer_list<int> signals, deadline until = forever) {
  const detail::keep_caller_frame here;
  return detail::wait_for_signal(signals, until);
}

}  // namespace ldb
