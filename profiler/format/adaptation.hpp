// What an adaptive recording says of itself: what it decided, and what it counted in place of recording it.
#pragma once

#include <bit>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "profiler/format/event.hpp"

namespace ldb::trace {

enum class path_kind : std::uint8_t {
  zone = 1,            // `names` are those of the zones around it, outermost first, and then its own
  call = 2,            // `site` is that of its call events
  request = 3,         // `names` has its name
  handler = 4,         // the same, timed from request_begin
  blocking_point = 5,  // the turns that end at `site`
  spawn_site = 6,      // all that the threads from `site` do
};

struct path {
  path_kind kind{};
  chain_id site = no_chain;
  std::vector<name_id> names{};

  friend auto operator<=>(const path&, const path&) = default;
};

enum class action : std::uint8_t {
  focus = 1,       // `setting` is the shorter tick, or zero if no code logs its calls
  unfocus = 2,     // `zones` go off
  show_zones = 3,  // `zones` go on
  sample = 4,      // about one in `setting` is kept
  keep_all = 5,
};

enum class ground : std::uint8_t {
  slower = 1,             // `expected` and `seen` are geometric means, in nanoseconds
  slower_on_average = 2,  // arithmetic ones
  more_often = 3,         // thousandths of an occurrence for each request, or each second if there were no requests
  back_to_usual = 4,      // durations, as for `slower`; `seen` is zero if the path no longer occurs
  steady = 5,             // the same: it has deviated for so long that this is now usual
  lies_under = 6,
  hot = 7,     // `seen` is its share of the events, in thousandths
  cooled = 8,  // the same
};

struct decision {
  std::uint64_t time = 0;
  action what{};
  ground why{};
  path on;
  std::uint64_t expected = 0;
  std::uint64_t seen = 0;
  std::uint64_t setting = 0;
  std::vector<name_id> zones{};

  friend bool operator==(const decision&, const decision&) = default;
};

// Durations are counted in steps: 32 to each doubling.
inline constexpr unsigned step_bits = 5;
inline constexpr std::uint32_t step_count = (64 - step_bits + 1) << step_bits;

constexpr std::uint32_t step_of(std::uint64_t nanoseconds) noexcept {
  const auto shift = static_cast<std::uint32_t>(std::bit_width(nanoseconds >> (step_bits + 1)));
  return (shift << step_bits) + static_cast<std::uint32_t>(nanoseconds >> shift);
}

constexpr std::uint64_t middle_of_step(std::uint32_t step) noexcept {
  const std::uint32_t shift = step >> step_bits > 0 ? (step >> step_bits) - 1 : 0;
  return (std::uint64_t{step - (shift << step_bits)} << shift) + (std::uint64_t{1} << shift) / 2;
}

// The occurrences of one path that the trace does not hold.
struct omission {
  std::uint64_t count = 0;
  std::uint64_t total_ns = 0;
  std::map<std::uint32_t, std::uint64_t> counts_by_step;

  friend bool operator==(const omission&, const omission&) = default;
};

using omissions = std::map<path, omission>;

}  // namespace ldb::trace
