// kvstore's command line.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

enum class snapshot_mode { locked, offloaded, off };

struct options {
  std::string host = "127.0.0.1";
  std::uint16_t port = 6379;
  snapshot_mode snapshot = snapshot_mode::locked;
  std::string snapshot_file;  // empty for a file without a name
  std::size_t keys = 15'000;  // enough for a locked snapshot to take 10 to 25 ms
  bool help = false;

  // In the form that ldb::net::listener::bind() takes.
  std::string address() const;
};

extern const std::string_view usage;

// Takes "--name value" and "--name=value". Throws std::invalid_argument with a message for the user.
options parse_options(int count, const char* const* arguments);
