#pragma once

#include <ldb/net/stream.hpp>
#include <string_view>

namespace ldb::net {

// A socket that accepts connections. Any number of threads may accept on it.
class listener : public detail::socket {
 public:
  listener() = default;

  // Port 0 lets the kernel choose. The file of a Unix socket is removed at close, and one that a dead process left
  // behind is replaced.
  static result<listener> bind(std::string_view address, deadline until = forever);

  // Rides out errors that pass: it skips connections that died in the queue, and when the process is out of
  // descriptors or memory it names the limit once, and tries again at growing intervals.
  result<stream> accept(deadline until = forever) {
    const detail::keep_caller_frame here;
    return accept_next(until);
  }

 private:
  explicit listener(detail::descriptor* opened) noexcept : socket{opened} {}

  result<stream> accept_next(deadline until);
};

}  // namespace ldb::net
