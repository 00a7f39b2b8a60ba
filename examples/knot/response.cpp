#include "response.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <chrono>
#include <cstdio>

namespace {

struct content_type {
  std::string_view extension, name;
};

constexpr auto content_types = std::to_array<content_type>({
    {"html", "text/html; charset=utf-8"},
    {"htm", "text/html; charset=utf-8"},
    {"css", "text/css; charset=utf-8"},
    {"js", "text/javascript; charset=utf-8"},
    {"mjs", "text/javascript; charset=utf-8"},
    {"txt", "text/plain; charset=utf-8"},
    {"md", "text/markdown; charset=utf-8"},
    {"csv", "text/csv; charset=utf-8"},
    {"json", "application/json"},
    {"map", "application/json"},
    {"xml", "application/xml"},
    {"pdf", "application/pdf"},
    {"wasm", "application/wasm"},
    {"zip", "application/zip"},
    {"gz", "application/gzip"},
    {"tar", "application/x-tar"},
    {"png", "image/png"},
    {"jpg", "image/jpeg"},
    {"jpeg", "image/jpeg"},
    {"gif", "image/gif"},
    {"svg", "image/svg+xml"},
    {"webp", "image/webp"},
    {"avif", "image/avif"},
    {"ico", "image/x-icon"},
    {"woff", "font/woff"},
    {"woff2", "font/woff2"},
    {"ttf", "font/ttf"},
    {"otf", "font/otf"},
    {"mp3", "audio/mpeg"},
    {"ogg", "audio/ogg"},
    {"wav", "audio/wav"},
    {"mp4", "video/mp4"},
    {"webm", "video/webm"},
});

std::string_view content_type_of(std::string_view path) {
  const std::size_t dot = path.rfind('.');
  std::string extension{dot == std::string_view::npos ? "" : path.substr(dot + 1)};
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const auto* const found = std::ranges::find(content_types, extension, &content_type::extension);
  return found != content_types.end() ? found->name : "application/octet-stream";
}

std::string_view status_text(http::status status) {
  using enum http::status;
  // clang-format off
  switch (status) {
    case ok: return "200 OK";
    case moved_permanently: return "301 Moved Permanently";
    case not_modified: return "304 Not Modified";
    case bad_request: return "400 Bad Request";
    case forbidden: return "403 Forbidden";
    case not_found: return "404 Not Found";
    case method_not_allowed: return "405 Method Not Allowed";
    case request_timeout: return "408 Request Timeout";
    case uri_too_long: return "414 URI Too Long";
    case header_fields_too_large: return "431 Request Header Fields Too Large";
    case not_implemented: return "501 Not Implemented";
    case unavailable: return "503 Service Unavailable";
    case version_not_supported: return "505 HTTP Version Not Supported";
    case internal_error: break;
  }
  // clang-format on
  return "500 Internal Server Error";
}

// gmtime_r() would take a lock that all threads share.
std::string http_date(std::time_t time) {
  using namespace std::chrono;
  constexpr std::array day_names{"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"};
  constexpr std::array month_names{"Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
  const sys_seconds moment{seconds{time}};
  const sys_days midnight = floor<days>(moment);
  const year_month_day date{midnight};
  const hh_mm_ss clock{moment - midnight};
  std::array<char, 96> text{};
  std::snprintf(text.data(), text.size(), "%s, %02u %s %04d %02ld:%02ld:%02ld GMT",
                day_names[weekday{midnight}.c_encoding()], unsigned{date.day()},
                month_names[unsigned{date.month()} - 1], int{date.year()}, clock.hours().count(),
                clock.minutes().count(), clock.seconds().count());
  return text.data();
}

response with_head(http::status status, std::time_t now, std::string_view fields, std::size_t body_room) {
  constexpr std::size_t room_for_common_fields = 128;
  response made;
  made.bytes.reserve(room_for_common_fields + fields.size() + body_room);
  made.bytes.append("HTTP/1.1 ").append(status_text(status));
  made.bytes.append("\r\nServer: knot\r\nDate: ").append(http_date(now)).append("\r\n");
  made.bytes.append(fields).append(response::keeping_end);
  made.head_size = made.bytes.size();
  made.date = now;
  return made;
}

std::string content_fields(std::string_view type, std::uint64_t size) {
  return "Content-Type: " + std::string{type} + "\r\nContent-Length: " + std::to_string(size) + "\r\n";
}

}  // namespace

response file_response(std::string_view path, const struct stat& source, std::time_t now, std::size_t body_room) {
  // A file may change again within this second, and a client that held its date would then never learn of that.
  std::string last_modified = source.st_mtime < now ? http_date(std::max<std::time_t>(source.st_mtime, 0)) : "";
  std::string fields = content_fields(content_type_of(path), static_cast<std::uint64_t>(source.st_size));
  if (!last_modified.empty()) fields += "Last-Modified: " + last_modified + "\r\n";
  response made = with_head(http::status::ok, now, fields, body_room);
  made.source = source;
  made.last_modified = std::move(last_modified);
  return made;
}

response plain_response(http::status status, std::string_view fields) {
  if (status == http::status::not_modified) return with_head(status, std::time(nullptr), fields, 0);
  const std::string body = std::string{status_text(status)} + '\n';
  const std::string all_fields = content_fields("text/plain; charset=utf-8", body.size()).append(fields);
  response made = with_head(status, std::time(nullptr), all_fields, body.size());
  made.bytes += body;
  return made;
}
