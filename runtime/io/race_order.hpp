// What I/O orders, for ThreadSanitizer. An operation follows the earlier ones on both ends of its TCP connection, and
// not those on other connections: on one worker they would put all of a server's requests in a row, and hide every
// race. Listeners, pipes, and Unix and UDP sockets, whose peers are not known, count as one connection. Files order
// nothing.
#pragma once

#include "base/race_detector.hpp"

namespace ldb::detail {

class descriptor;

// For descriptor::race_token.
const void* token_of_unknown_peers() noexcept;
void find_race_token(descriptor& connected) noexcept;

// Spans one operation, and hides its work. `target` may be null.
class ordered_operation {
 public:
  explicit ordered_operation(const descriptor* target) noexcept {
    if (race_detector::is_told()) begin(target);
  }
  ordered_operation(const ordered_operation&) = delete;
  ordered_operation& operator=(const ordered_operation&) = delete;
  ~ordered_operation() {
    if (race_detector::is_told()) end();
  }

 private:
  void begin(const descriptor* target) noexcept;
  void end() noexcept;

  const void* token_ = nullptr;
};

}  // namespace ldb::detail
