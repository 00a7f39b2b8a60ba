// Reads HTTP/1 requests. These are pure functions of their arguments, and take any bytes.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace http {

inline constexpr std::size_t max_request_line_bytes = 8 << 10;
inline constexpr std::size_t max_head_bytes = 16 << 10;
inline constexpr int max_fields = 100;

enum class status {
  ok = 200,
  moved_permanently = 301,
  not_modified = 304,
  bad_request = 400,
  forbidden = 403,
  not_found = 404,
  method_not_allowed = 405,
  request_timeout = 408,
  uri_too_long = 414,
  header_fields_too_large = 431,
  internal_error = 500,
  not_implemented = 501,
  unavailable = 503,
  version_not_supported = 505,
};

enum class method { get, head, other_known, unknown };

enum class state { incomplete, complete, refused };

// Its views point into the parsed bytes.
struct request {
  http::method method = method::unknown;
  std::string_view path;               // still percent-encoded; starts with '/' for GET and HEAD
  std::string_view query;              // with its '?'
  std::string_view if_modified_since;  // empty if there is none, or if it does not count
  bool keep_alive = false;
  bool has_body = false;  // then what follows the head is not a request
};

struct parsed {
  http::state state = state::incomplete;
  status refusal = status::ok;
  std::size_t size = 0;  // of a complete head
  http::request request;
};

// Parses the head at the start of `bytes`. More bytes change the result only if it was incomplete, and only if they end
// a line or reach max_head_bytes. Whatever two servers might frame differently is refused.
parsed parse_request(std::string_view bytes) noexcept;

// Decodes a request's path, and resolves its dot segments. The result starts with '/', and ends with one if it names a
// folder. Nothing if the path is malformed, holds a NUL, or climbs above the root.
std::optional<std::string> normalize_path(std::string_view encoded);

// For a Location field.
std::string encode_path(std::string_view path);

}  // namespace http
