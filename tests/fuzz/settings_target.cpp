// The input is the value of every LDB_ variable at once. Each ends up in its documented range, or is complained of.
#include "base/quantity.hpp"
#include "runtime/settings.hpp"
#include "tests/fuzz/terminal_text.hpp"

namespace ldb::fuzz {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

bool is_off_or_within(nanoseconds period, nanoseconds least, nanoseconds most) {
  return period == 0ns || (period >= least && period <= most);
}

void require_documented_ranges(const detail::environment& found) {
  detail::resolved({}, found);  // it throws for a value out of range, and would blame the program's own config
  require(found.slow >= 0ns, "LDB_SLOW is not negative");
  require(found.buffer_bytes >= 1 << 10 && found.buffer_bytes <= std::size_t{64} << 30, "LDB_BUFFER is in range");
  require(is_off_or_within(found.tick.value_or(0ns), 1us, 1s), "LDB_TICK is in range");
  require(is_off_or_within(found.sample_period, 100us, 1s), "LDB_SAMPLE is in range");
  require(is_off_or_within(found.stall, 100ms, 24h), "LDB_STALL is in range");
  require(found.dump_interval >= 100ms && found.dump_interval <= 24h, "LDB_DUMP_INTERVAL is in range");
  require(found.dump_limit >= 1 << 10, "LDB_DUMP_LIMIT is in range");
}

void require_same_however_typed(std::string_view text) {
  std::string shouted = " \"" + std::string{text} + "\"\t";
  for (char& letter : shouted)
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  require(detail::parse_duration(shouted) == detail::parse_duration(text) &&
              detail::parse_size(shouted) == detail::parse_size(text) &&
              detail::parse_count(shouted) == detail::parse_count(text) &&
              detail::parse_switch(shouted) == detail::parse_switch(text),
          "case, spaces and quotes do not matter");
}

void require_exact_whole_numbers(std::string_view text) {
  const auto count = detail::parse_count(text);
  if (!count || *count > std::uint64_t{1} << 32) return;
  const std::string digits = detail::normalized(text);
  require(detail::parse_size(digits) == count && detail::parse_size(digits + "K") == *count << 10,
          "a whole size is exact");
  require(detail::parse_duration(digits + "us") == std::chrono::microseconds{*count}, "a whole duration is exact");
}

bool run_settings(std::string_view input) {
  require_same_however_typed(input);
  require_exact_whole_numbers(input);

  const std::string value{input};
  const detail::environment found = detail::parse_environment([&](const char*) { return value.c_str(); });
  require_documented_ranges(found);
  for (const std::string& complaint : found.complaints)
    require(complaint.starts_with("LDB_") && is_safe_to_print(complaint),
            "a complaint is one printable line that names its variable");

  // No value suits them all, but a path suits any value.
  static const std::size_t refusing_nonsense =
      detail::parse_environment([](const char*) { return "?"; }).complaints.size();
  return found.complaints.size() < refusing_nonsense;
}

std::vector<std::string> settings_seeds() {
  return {"0",          "8",        "1024",   "18446744073709551615",
          "auto",       "io_uring", "fifo",   "flight",
          "'off'",      "none",     "perf",   "64KiB",
          " 1.5 G",     "4e9",      "10ms",   "0.5 s",
          "250\u00b5s", "24h",      "precise"};
}

}  // namespace

const target settings_target{"settings", run_settings, settings_seeds};

}  // namespace ldb::fuzz
