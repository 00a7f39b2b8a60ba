#include "profiler/export/text.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <optional>

#include "profiler/analysis/short_name.hpp"

namespace ldb::exporting {
namespace {

constexpr std::size_t max_name_characters = 72;

struct character {
  char32_t code = 0;
  std::size_t bytes = 0;
};

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

std::optional<character> first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return character{lead, 1};
  const std::size_t bytes = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < bytes) return std::nullopt;
  char32_t code = lead & (0x7fU >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    if (!is_continuation(next)) return std::nullopt;
    code = code << 6 | (static_cast<unsigned char>(next) & 0x3fU);
  }
  static constexpr std::array<char32_t, 5> least_by_length{0, 0, 0x80, 0x800, 0x10000};
  if (code < least_by_length[bytes] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) return std::nullopt;
  return character{code, bytes};
}

// U+FFFE and U+FFFF are here because XML, and so SVG, forbids them.
bool needs_spelling(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200e || code == 0x200f ||
         (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

std::string hex_escape(char letter, int digits, unsigned value) {
  std::array<char, 16> buffer{};
  std::snprintf(buffer.data(), buffer.size(), "\\%c%0*x", letter, digits, value);
  return buffer.data();
}

std::string escape(std::string_view text, std::size_t max_characters, bool in_quotes) {
  std::string result;
  for (std::size_t count = 0; !text.empty(); ++count) {
    if (count == max_characters) return result + "...";
    const std::optional<character> next = first_character(text);
    if (!next) {
      result += hex_escape('x', 2, static_cast<unsigned char>(text.front()));
    } else if (next->code == '\n') {
      result += "\\n";
    } else if (needs_spelling(next->code)) {
      result += next->code < 0x80 ? hex_escape('x', 2, next->code) : hex_escape('u', 4, next->code);
    } else {
      if (next->code == '\\' || (in_quotes && next->code == '"')) result += '\\';
      result += text.substr(0, next->bytes);
    }
    text.remove_prefix(next ? next->bytes : 1);
  }
  return result;
}

}  // namespace

std::string printable(std::string_view text) { return escape(text, std::string::npos, false); }
std::string printable_name(std::string_view name) { return escape(name, max_name_characters, false); }
std::string quoted_name(std::string_view name) { return '"' + escape(name, max_name_characters, true) + '"'; }

std::size_t text_width(std::string_view text) noexcept {
  return text.size() - static_cast<std::size_t>(std::ranges::count_if(text, is_continuation));
}

std::string padded(std::string text, std::size_t width) {
  text.append(width - std::min(width, text_width(text)), ' ');
  return text;
}

std::string duration_text(std::uint64_t nanoseconds) {
  if (nanoseconds < 1000) return std::to_string(nanoseconds) + " ns";
  static constexpr auto units = std::to_array<std::string_view>({" µs", " ms", " s"});
  std::size_t unit = 0;
  double value = static_cast<double>(nanoseconds) / 1000;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= 1000;

  const auto tenths = static_cast<std::uint64_t>(std::llround(value * 10));
  std::string number = count_text(static_cast<std::uint64_t>(std::llround(value)));
  if (tenths < 100 && tenths % 10 != 0) number = std::to_string(tenths / 10) + '.' + std::to_string(tenths % 10);
  return number.append(units[unit]);
}

std::string count_text(std::uint64_t count) {
  std::string digits = std::to_string(count);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string count_text(std::uint64_t count, std::string_view noun) {
  return count_text(count).append(1, ' ').append(noun).append(count == 1 ? "" : "s");
}

std::string size_text(double bytes) {
  constexpr auto units = std::to_array<std::string_view>({"B", "KiB", "MiB", "GiB", "TiB"});
  std::size_t unit = 0;
  for (; unit + 1 < units.size() && std::abs(bytes) >= 1000; ++unit) bytes /= 1024;
  std::array<char, 48> digits{};
  std::snprintf(digits.data(), digits.size(), "%.*f ", unit > 0 && std::abs(bytes) < 9.95 ? 1 : 0, bytes);
  return digits.data() + std::string{units[unit]};
}

std::string percent_text(double share) {
  const long long percent = std::llround(share * 100);
  return percent == 0 && share > 0 ? "<1%" : std::to_string(percent) + '%';
}

std::string function_text(const analysis::user_frame& frame) {
  const std::string_view name = frame.function;
  const std::string_view last = name.substr(name.rfind(':') + 1);
  return printable_name(name) + (name.empty() || last == analysis::lambda_name || last == "operator()" ? "" : "()");
}

std::string frame_text(const analysis::user_frame& frame, std::string_view separator) {
  return function_text(frame).append(frame.function.empty() ? "" : separator).append(printable_name(frame.location));
}

// Graphviz gives a meaning to backslashes and to HTML entities, even in a plain string.
std::string dot_label(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) {
    if (&line != &lines.front()) text += "\\n";
    for (const char letter : line) {
      if (letter == '"' || letter == '\\') text += '\\';
      text += letter;
      if (letter == '&') text += "amp;";
    }
  }
  return '"' + text + '"';
}

}  // namespace ldb::exporting
