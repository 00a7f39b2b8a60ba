#include "options.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <initializer_list>
#include <optional>
#include <stdexcept>

const std::string_view usage = R"(Usage: knot [OPTION]... [DIR]

A static web server with a thread for each connection.
Run it with LDB_PROFILE=1, put it under load, and press Ctrl-C for the report.

  --root DIR             the folder to serve (default: the current one)
  --port N               the port; 0 takes any free one (default 8080)
  --bind HOST            the address to listen on (default 127.0.0.1)
  --cache-size SIZE      memory for responses; 0 turns the cache off (default 64M)
  --idle-timeout TIME    how long a connection may go without a request (default 60s)
  --header-timeout TIME  how long a request's whole head may take (default 10s)
  --send-timeout TIME    how long a client may take over each 64 KiB (default 30s)
  -h, --help             print this and exit

A TIME is like 30, 1.5s, 500ms, 2m or 1h. A SIZE is like 4096, 512K, 64MB or 1.5GiB.
)";

namespace {

struct unit {
  std::string_view name;
  double factor;
};

// A number that is not negative, times its unit.
std::optional<double> parse_quantity(std::string text, std::initializer_list<unit> units) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  double number = 0;
  const char* const end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  std::string_view name{rest, end};
  if (name.starts_with(' ')) name.remove_prefix(1);
  const unit* const found = std::ranges::find(units, name, &unit::name);
  if (error != std::errc{} || !(number >= 0) || found == units.end()) return std::nullopt;
  return number * found->factor;
}

std::chrono::nanoseconds parse_time(const std::string& name, const std::string& text) {
  constexpr double shortest_seconds = 0.001, longest_seconds = 365 * 86400;
  const std::optional<double> seconds =
      parse_quantity(text, {{"", 1}, {"ms", 0.001}, {"s", 1}, {"sec", 1}, {"m", 60}, {"min", 60}, {"h", 3600}});
  if (!seconds || *seconds < shortest_seconds || *seconds > longest_seconds)
    throw std::invalid_argument{name + " takes a time from 1ms to a year, such as 30s, not '" + text + "'"};
  return std::chrono::round<std::chrono::nanoseconds>(std::chrono::duration<double>{*seconds});
}

std::size_t parse_size(const std::string& name, const std::string& text) {
  constexpr double k = 1 << 10, m = 1 << 20, g = 1 << 30, largest = g * m;
  // clang-format off
  const std::optional<double> bytes = parse_quantity(text, {{"", 1}, {"b", 1}, {"k", k}, {"kb", k}, {"kib", k},
                                                            {"m", m}, {"mb", m}, {"mib", m},
                                                            {"g", g}, {"gb", g}, {"gib", g}});
  // clang-format on
  if (!bytes || *bytes > largest) throw std::invalid_argument{name + " takes a size such as 64M, not '" + text + "'"};
  return static_cast<std::size_t>(*bytes);
}

std::uint16_t parse_port(const std::string& text) {
  std::uint16_t port = 0;
  const char* const end = text.data() + text.size();
  if (const auto [rest, error] = std::from_chars(text.data(), end, port); error == std::errc{} && rest == end)
    return port;
  throw std::invalid_argument{"--port takes a number from 0 to 65535, not '" + text + "'"};
}

}  // namespace

std::string options::address() const {
  const bool bare_ipv6 = host.find(':') != std::string::npos && !host.starts_with('[');
  return (bare_ipv6 ? '[' + host + ']' : host) + ':' + std::to_string(port);
}

options parse_options(int count, const char* const* arguments) {
  options parsed;
  bool has_root = false, options_ended = false;
  const auto set_root = [&](const std::string& root) {
    if (has_root) throw std::invalid_argument{"it serves one folder, but got '" + parsed.root + "' and '" + root + "'"};
    has_root = true;
    parsed.root = root;
  };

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

    if (options_ended || !argument.starts_with('-')) {
      set_root(argument);
    } else if (argument == "--") {
      options_ended = true;
    } else if (name == "--root") {
      set_root(value());
    } else if (name == "--port") {
      parsed.port = parse_port(value());
    } else if (name == "--bind") {
      parsed.host = value();
    } else if (name == "--cache-size") {
      parsed.cache_bytes = parse_size(name, value());
    } else if (name == "--idle-timeout") {
      parsed.limits.idle = parse_time(name, value());
    } else if (name == "--header-timeout") {
      parsed.limits.header = parse_time(name, value());
    } else if (name == "--send-timeout") {
      parsed.limits.send = parse_time(name, value());
    } else if (argument == "--help" || argument == "-h") {
      parsed.help = true;
    } else {
      throw std::invalid_argument{"unknown option '" + argument + "'"};
    }
  }
  return parsed;
}
