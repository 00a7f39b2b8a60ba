#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

struct timeouts {
  std::chrono::nanoseconds idle = std::chrono::seconds{60};
  std::chrono::nanoseconds header = std::chrono::seconds{10};
  std::chrono::nanoseconds send = std::chrono::seconds{30};
};

struct options {
  std::string host = "127.0.0.1";
  std::uint16_t port = 8080;
  std::string root = ".";
  std::size_t cache_bytes = 64 << 20;
  timeouts limits;
  bool help = false;

  std::string address() const;
};

extern const std::string_view usage;

// Throws std::invalid_argument.
options parse_options(int count, const char* const* arguments);
