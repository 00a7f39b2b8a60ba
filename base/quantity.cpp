#include "base/quantity.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>

namespace ldb::detail {
namespace {

constexpr double max_quantity = 4e18;  // fits in 63 bits

struct unit {
  double factor;
  std::initializer_list<std::string_view> spellings;
};

std::string_view trimmed(std::string_view text, std::string_view padding) noexcept {
  text.remove_prefix(std::min(text.find_first_not_of(padding), text.size()));
  return text.substr(0, text.find_last_not_of(padding) + 1);
}

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) noexcept {
  return std::ranges::find(words, word) != words.end();
}

std::optional<std::uint64_t> parse_with_unit(std::string_view original, std::initializer_list<unit> units) {
  const std::string text = normalized(original);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || !(number >= 0)) return std::nullopt;
  const std::string_view spelling = trimmed({end, text.data() + text.size()}, " \t");
  if (number == 0 && spelling.empty()) return 0;
  for (const unit& each : units)
    if (is_among(spelling, each.spellings) && number * each.factor <= max_quantity)
      return static_cast<std::uint64_t>(std::llround(number * each.factor));
  return std::nullopt;
}

}  // namespace

std::string normalized(std::string_view text) {
  std::string lower{trimmed(text, " \t\r\n\"'")};
  for (char& letter : lower)
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  return lower;
}

std::optional<std::chrono::nanoseconds> parse_duration(std::string_view text) {
  const std::optional<std::uint64_t> count = parse_with_unit(
      text, {{1, {"ns", "nsec", "nanosecond", "nanoseconds"}},
             {1e3, {"us", "\u00b5s", "\u03bcs", "usec", "microsecond", "microseconds"}},  // micro sign, Greek mu
             {1e6, {"ms", "msec", "millis", "millisecond", "milliseconds"}},
             {1e9, {"s", "sec", "secs", "second", "seconds"}},
             {60e9, {"m", "min", "mins", "minute", "minutes"}},
             {3600e9, {"h", "hour", "hours"}}});
  if (!count) return std::nullopt;
  return std::chrono::nanoseconds{static_cast<std::int64_t>(*count)};
}

std::optional<std::uint64_t> parse_size(std::string_view text) {
  return parse_with_unit(text, {{1, {"", "b", "byte", "bytes"}},
                                {0x1p10, {"k", "kb", "ki", "kib"}},
                                {0x1p20, {"m", "mb", "mi", "mib"}},
                                {0x1p30, {"g", "gb", "gi", "gib"}},
                                {0x1p40, {"t", "tb", "ti", "tib"}}});
}

std::optional<std::uint64_t> parse_count(std::string_view original) {
  const std::string text = normalized(original);
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return count;
}

std::optional<bool> parse_switch(std::string_view text) {
  const std::string word = normalized(text);
  if (is_among(word, {"1", "true", "on", "yes", "y", "enable", "enabled"})) return true;
  if (is_among(word, {"", "0", "false", "off", "no", "n", "disable", "disabled"})) return false;
  return std::nullopt;
}

}  // namespace ldb::detail
