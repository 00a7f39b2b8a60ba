#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "platform.hpp"
#include "response.hpp"

// Writes the responses to the requests of one read, and gathers those of a pipeline into few writes. A call gives false
// if the connection is lost, or the client is too slow: it must take 64 KiB, or all that is left, in each time-out.
class sender {
 public:
  struct manner {
    bool with_body = true;
    bool closes = false;
    bool more_follow = false;  // then call flush() before waiting for the client
  };

  sender(platform::client& client, platform::duration timeout) : client_{client}, timeout_{timeout} {}
  sender(const sender&) = delete;
  sender& operator=(const sender&) = delete;
  ~sender();

  [[nodiscard]] bool send(const response& answer, manner how);
  [[nodiscard]] bool flush();

 private:
  bool gather(std::string_view bytes);
  bool write(std::string_view bytes);
  bool write_with_file(std::string_view head, const response& answer);
  template <typename Step>
  bool keep_pace(std::size_t total, Step step);

  platform::client& client_;
  const platform::duration timeout_;
  std::string gathered_;  // its memory is on loan from a pool
};
