#include "base/check.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace ldb::detail {
namespace {

// The length of the printable character that starts `text`, or zero.
std::size_t printable_length(std::string_view text) noexcept {
  const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(text[index]); };
  if (byte(0) < 0x80) return byte(0) >= 0x20 && byte(0) != 0x7f ? 1 : 0;
  const std::size_t length = byte(0) < 0xe0 ? 2 : byte(0) < 0xf0 ? 3 : 4;
  if (byte(0) < 0xc2 || byte(0) > 0xf4 || text.size() < length) return 0;
  for (std::size_t index = 1; index < length; ++index)
    if ((byte(index) & 0xc0) != 0x80) return 0;
  const bool control = byte(0) == 0xc2 && byte(1) < 0xa0;
  // A lenient terminal would take an overlong form for the character that it spells, which may be an escape.
  const bool overlong = (byte(0) == 0xe0 && byte(1) < 0xa0) || (byte(0) == 0xf0 && byte(1) < 0x90);
  const bool surrogate = byte(0) == 0xed && byte(1) >= 0xa0;
  const bool beyond_unicode = byte(0) == 0xf4 && byte(1) >= 0x90;
  return control || overlong || surrogate || beyond_unicode ? 0 : length;
}

}  // namespace

void warn(std::string_view message) noexcept {
  const auto part = [](std::string_view text) { return iovec{const_cast<char*>(text.data()), text.size()}; };
  const std::array parts{part("ldb: "), part(message), part("\n")};
  const int saved_errno = errno;
  while (writev(STDERR_FILENO, parts.data(), parts.size()) < 0 && errno == EINTR) continue;
  errno = saved_errno;
}

void fatal(std::string_view message) noexcept {
  warn(message);
  std::abort();
}

std::string in_quotes(std::string_view text) {
  std::string shown = "\"";
  while (!text.empty()) {
    std::size_t length = printable_length(text);
    if (length == 0) {
      char escape[5];
      std::snprintf(escape, sizeof escape, "\\x%02x", static_cast<unsigned char>(text[0]));
      shown += escape;
      length = 1;
    } else {
      if (text[0] == '"' || text[0] == '\\') shown += '\\';
      shown += text.substr(0, length);
    }
    text.remove_prefix(length);
  }
  return shown + '"';
}

std::string error_text(int number) { return std::generic_category().message(number); }

}  // namespace ldb::detail
