#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>

#include "http.hpp"
#include "platform.hpp"

// A response as it goes on the wire, so that sending one from the cache is a single write. Once made it never changes.
struct response {
  // Every head ends so, which suits both versions of HTTP, and can be swapped for the other without parsing.
  static constexpr std::string_view keeping_end = "Connection: keep-alive\r\n\r\n";
  static constexpr std::string_view closing_end = "Connection: close\r\n\r\n";

  std::string_view head() const { return std::string_view{bytes}.substr(0, head_size); }
  std::string_view body() const { return std::string_view{bytes}.substr(head_size); }

  std::string bytes;  // the head, and the body unless it is in `large_file`
  std::size_t head_size = 0;
  std::time_t date = 0;

  // For a file.
  struct stat source{};
  std::string last_modified;
  std::optional<platform::file> large_file;
};

// The head for a regular file, with room reserved for `body_room` more bytes.
response file_response(std::string_view path, const struct stat& source, std::time_t now, std::size_t body_room);

// Any other answer. Each of `fields` ends its line.
response plain_response(http::status status, std::string_view fields = {});
