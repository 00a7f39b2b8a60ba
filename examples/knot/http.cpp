#include "http.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

namespace http {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t npos = std::string_view::npos;

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

enum byte_class : std::uint8_t { in_token = 1, in_target = 2, in_value = 4, in_host = 8, unreserved = 16 };

constexpr auto byte_classes = [] {
  std::array<std::uint8_t, 256> table{};
  for (std::size_t byte = 0; byte < table.size(); ++byte) {
    const auto c = static_cast<char>(byte);
    const auto is_word_or = [&](std::string_view marks) {
      return is_digit(c) || (lower(c) >= 'a' && lower(c) <= 'z') || marks.find(c) != npos;
    };
    const bool is_visible = byte > ' ' && byte != 0x7f;
    if (is_word_or("!#$%&'*+-.^_`|~")) table[byte] |= in_token;
    if (is_visible && c != '#') table[byte] |= in_target;
    if (is_visible || c == ' ' || c == '\t') table[byte] |= in_value;
    if (is_word_or("-._~%!$&'()*+,;=:[]")) table[byte] |= in_host;
    if (is_word_or("-._~")) table[byte] |= unreserved;
  }
  return table;
}();

bool is_in(byte_class wanted, char c) { return (byte_classes[static_cast<unsigned char>(c)] & wanted) != 0; }

// Takes the longest prefix whose bytes are all of that class.
std::string_view take_all(byte_class wanted, std::string_view& text) {
  std::size_t size = 0;
  while (size < text.size() && is_in(wanted, text[size])) ++size;
  const std::string_view taken = text.substr(0, size);
  text.remove_prefix(size);
  return taken;
}

bool take(char wanted, std::string_view& text) {
  if (!text.starts_with(wanted)) return false;
  text.remove_prefix(1);
  return true;
}

// Takes what stands before the separator, and drops that too.
std::string_view take_until(char separator, std::string_view& text) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

std::string_view trimmed(std::string_view text) {
  while (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
  while (text.ends_with(' ') || text.ends_with('\t')) text.remove_suffix(1);
  return text;
}

bool equals_ignoring_case(std::string_view text, std::string_view lowered) {
  return text.size() == lowered.size() &&
         std::equal(text.begin(), text.end(), lowered.begin(), [](char a, char b) { return lower(a) == b; });
}

method method_named(std::string_view name) {
  if (name == "GET") return method::get;
  if (name == "HEAD") return method::head;
  constexpr std::array others{"POST"sv, "PUT"sv, "DELETE"sv, "PATCH"sv, "OPTIONS"sv, "TRACE"sv, "CONNECT"sv};
  return std::ranges::count(others, name) != 0 ? method::other_known : method::unknown;
}

// Gathers a head, a line at a time. Each step gives status::ok or the refusal.
class head_reader {
 public:
  explicit head_reader(request& into) : request_{into} {}

  status read_request_line(std::string_view line) {
    const std::string_view name = take_all(in_token, line);
    if (name.empty() || !take(' ', line)) return status::bad_request;
    request_.method = method_named(name);
    const std::string_view target = take_all(in_target, line);
    if (target.empty() || !take(' ', line)) return status::bad_request;

    if (line.size() != "HTTP/1.1"sv.size() || !line.starts_with("HTTP/")) return status::bad_request;
    const char major = line[5], dot = line[6], minor = line[7];
    if (!is_digit(major) || dot != '.' || !is_digit(minor)) return status::bad_request;
    if (major != '1') return status::version_not_supported;
    is_http_1_0_ = minor == '0';
    return request_.method == method::get || request_.method == method::head ? read_target(target) : status::ok;
  }

  status read_field(std::string_view line) {
    if (++fields_ > max_fields) return status::header_fields_too_large;
    // This also refuses a folded line, and a space before the colon.
    const std::string_view name = take_all(in_token, line);
    if (name.empty() || !take(':', line)) return status::bad_request;
    std::string_view value = trimmed(take_all(in_value, line));
    if (!line.empty()) return status::bad_request;

    if (equals_ignoring_case(name, "host")) {
      take_all(in_host, value);
      if (has_host_ || !value.empty()) return status::bad_request;
      has_host_ = true;
    } else if (equals_ignoring_case(name, "connection")) {
      while (!value.empty()) {
        const std::string_view option = trimmed(take_until(',', value));
        asks_to_close_ |= equals_ignoring_case(option, "close");
        asks_to_keep_ |= equals_ignoring_case(option, "keep-alive");
      }
    } else if (equals_ignoring_case(name, "content-length")) {
      if (has_length_ || value.empty() || !std::ranges::all_of(value, is_digit)) return status::bad_request;
      has_length_ = true;
      request_.has_body |= value.find_first_not_of('0') != npos;
    } else if (equals_ignoring_case(name, "transfer-encoding")) {
      has_coding_ = request_.has_body = true;
      ends_chunked_ = equals_ignoring_case(trimmed(value.substr(value.rfind(',') + 1)), "chunked");
    } else if (equals_ignoring_case(name, "if-modified-since")) {
      request_.if_modified_since = value;
    } else if (equals_ignoring_case(name, "if-none-match")) {
      has_tag_condition_ = true;
    }
    return status::ok;
  }

  status finish() {
    if (!has_host_ && !is_http_1_0_) return status::bad_request;
    if (has_coding_ && (has_length_ || is_http_1_0_ || !ends_chunked_)) return status::bad_request;
    if (has_tag_condition_) request_.if_modified_since = {};
    request_.keep_alive = !asks_to_close_ && (asks_to_keep_ || !is_http_1_0_);
    return status::ok;
  }

 private:
  status read_target(std::string_view target) {
    if (!target.starts_with('/')) {
      const std::string_view scheme = take_until(':', target);
      if (!equals_ignoring_case(scheme, "http") && !equals_ignoring_case(scheme, "https")) return status::bad_request;
      if (!target.starts_with("//")) return status::bad_request;
      target.remove_prefix(2);
      if (take_all(in_host, target).empty()) return status::bad_request;
      if (!target.empty() && target[0] != '/' && target[0] != '?') return status::bad_request;
    }
    const auto path_size = static_cast<std::size_t>(std::ranges::find(target, '?') - target.begin());
    request_.path = path_size > 0 ? target.substr(0, path_size) : "/";
    request_.query = target.substr(path_size);
    return status::ok;
  }

  request& request_;
  int fields_ = 0;
  bool is_http_1_0_ = false;
  bool has_host_ = false;
  bool has_length_ = false;
  bool has_coding_ = false;
  bool ends_chunked_ = false;
  bool has_tag_condition_ = false;
  bool asks_to_close_ = false;
  bool asks_to_keep_ = false;
};

int hex_value(char c) {
  if (is_digit(c)) return c - '0';
  return lower(c) >= 'a' && lower(c) <= 'f' ? lower(c) - 'a' + 10 : -1;
}

std::optional<std::string> percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      decoded += text[at];
      continue;
    }
    if (text.size() - at < 3 || hex_value(text[at + 1]) < 0 || hex_value(text[at + 2]) < 0) return std::nullopt;
    decoded += static_cast<char>(hex_value(text[at + 1]) * 16 + hex_value(text[at + 2]));
    at += 2;
  }
  return decoded;
}

}  // namespace

parsed parse_request(std::string_view bytes) noexcept {
  parsed result;
  head_reader reader{result.request};
  const std::string_view head = bytes.substr(0, max_head_bytes);
  // Old clients end a request with one line break too many.
  std::size_t at = head.starts_with("\r\n") ? 2 : 0;

  for (bool is_first = true; result.refusal == status::ok; is_first = false) {
    const std::size_t end = head.find('\n', at);
    if (end == npos) {
      if (head.size() < max_head_bytes) return result;
      result.refusal = is_first ? status::uri_too_long : status::header_fields_too_large;
    } else if (end == at || head[end - 1] != '\r') {
      result.refusal = status::bad_request;
    } else if (const std::string_view line = head.substr(at, end - 1 - at); is_first) {
      result.refusal = line.size() > max_request_line_bytes ? status::uri_too_long : reader.read_request_line(line);
    } else if (!line.empty()) {
      result.refusal = reader.read_field(line);
    } else if (result.refusal = reader.finish(); result.refusal == status::ok) {
      result.state = state::complete;
      result.size = end + 1;
      return result;
    }
    at = end + 1;
  }
  result.state = state::refused;
  return result;
}

std::optional<std::string> normalize_path(std::string_view encoded) {
  const std::optional<std::string> decoded = percent_decoded(encoded);
  if (!decoded || !decoded->starts_with('/') || decoded->find('\0') != npos) return std::nullopt;

  std::string path;
  bool names_folder = false;
  for (std::string_view rest = *decoded; !rest.empty();) {
    const std::string_view segment = take_until('/', rest);
    names_folder = segment.empty() || segment == "." || segment == "..";
    if (segment == "..") {
      if (path.empty()) return std::nullopt;
      path.erase(path.rfind('/'));
    } else if (!names_folder) {
      (path += '/') += segment;
    }
  }
  if (names_folder || decoded->ends_with('/')) path += '/';
  return path;
}

std::string encode_path(std::string_view path) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string encoded;
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '/' || is_in(unreserved, c)) {
      encoded += c;
    } else {
      encoded += {'%', digits[byte / 16], digits[byte % 16]};
    }
  }
  return encoded;
}

}  // namespace http
