#include "options.hpp"

#include <charconv>
#include <limits>
#include <stdexcept>

const std::string_view usage = R"(Usage: kvstore [OPTION]...

A key-value store for redis-cli and redis-benchmark, with a latency bug to find.
Run it with LDB_PROFILE=1, put it under load, and press Ctrl-C for the report.

  --port N              the port; 0 takes any free one (default 6379)
  --bind HOST           the address to listen on (default 127.0.0.1)
  --snapshot MODE       locked     write while holding the lock: the bug (default)
                        offloaded  copy in batches, write off the workers: the cure
                        off        no snapshots: the baseline
  --snapshot-file PATH  the file that each snapshot overwrites
                        (default: a temporary file, which leaves nothing behind)
  --keys N              how many keys it starts with (default 15000)
  -h, --help            print this and exit
)";

namespace {

constexpr std::size_t max_keys = 100'000'000;

std::size_t parse_number(const std::string& name, std::string_view text, std::size_t most) {
  std::size_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc{} && end == text.end() && value <= most) return value;
  throw std::invalid_argument{name + " takes a number from 0 to " + std::to_string(most) + ", not '" +
                              std::string{text} + "'"};
}

snapshot_mode parse_mode(const std::string& text) {
  if (text == "locked") return snapshot_mode::locked;
  if (text == "offloaded") return snapshot_mode::offloaded;
  if (text == "off") return snapshot_mode::off;
  throw std::invalid_argument{"--snapshot takes locked, offloaded or off, not '" + text + "'"};
}

}  // namespace

std::string options::address() const {
  const bool bare_ipv6 = host.find(':') != std::string::npos && !host.starts_with('[');
  return (bare_ipv6 ? '[' + host + ']' : host) + ':' + std::to_string(port);
}

options parse_options(int count, const char* const* arguments) {
  options parsed;
  for (int index = 1; index < count; ++index) {
    const std::string argument = arguments[index];
    const std::string name = argument.substr(0, argument.find('='));
    const auto value = [&] {
      std::string text;
      if (name != argument) {
        text = argument.substr(name.size() + 1);
      } else if (index + 1 < count) {
        text = arguments[++index];
      }
      if (text.empty()) throw std::invalid_argument{name + " needs a value"};
      return text;
    };

    if (name == "--port") {
      parsed.port = static_cast<std::uint16_t>(parse_number(name, value(), std::numeric_limits<std::uint16_t>::max()));
    } else if (name == "--bind") {
      parsed.host = value();
    } else if (name == "--snapshot") {
      parsed.snapshot = parse_mode(value());
    } else if (name == "--snapshot-file") {
      parsed.snapshot_file = value();
    } else if (name == "--keys") {
      parsed.keys = parse_number(name, value(), max_keys);
    } else if (argument == "--help" || argument == "-h") {
      parsed.help = true;
    } else {
      throw std::invalid_argument{"unknown option '" + argument + "'"};
    }
  }
  return parsed;
}
