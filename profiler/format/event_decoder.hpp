// The events of one block. The reader needs this, and so does the flight recorder, which reads its own blocks.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "profiler/format/block.hpp"
#include "profiler/format/event.hpp"
#include "profiler/format/varint.hpp"

namespace ldb::trace {

inline constexpr std::uint64_t max_time_ns = std::uint64_t{1} << 62;  // sums and differences of times cannot overflow
inline constexpr std::size_t fewest_event_bytes = 3;
inline constexpr std::size_t event_padding_bytes = 16;  // more than an event of zeros takes

// Every id must be less.
struct id_limits {
  std::uint64_t chains = UINT32_MAX;
  std::uint64_t names = UINT32_MAX;
};

// `bytes` are those after the block's two numbers, and `time` moves on from its base time. False if they are malformed.
// Their end is looked for once an event, and not once a byte. So unless they are known to be whole, they must be
// followed by event_padding_bytes of zeros, which end any number.
template <typename Visit>
[[gnu::always_inline]] inline bool decode_events(std::string_view bytes, std::uint64_t& time, id_limits limits,
                                                 Visit visit) {
  const auto* next = reinterpret_cast<const std::uint8_t*>(bytes.data());
  const auto* const end = next + bytes.size();
  bool is_bad = false;
  const auto number = [&] {
    std::uint64_t value = *next++;
    if (value < 0x80) return value;
    value &= 0x7f;
    for (unsigned shift = 7; shift < 64; shift += 7) {
      const std::uint8_t part = *next++;
      value |= std::uint64_t{part & 0x7fU} << shift;
      if (part < 0x80) return value;
    }
    is_bad = true;
    return value;
  };
  const auto number_below = [&](std::uint64_t limit) {
    const std::uint64_t value = number();
    if (value >= limit) [[unlikely]]
      is_bad = true;
    return value;
  };

  std::uint16_t worker = 0;
  std::array<std::uint64_t, 256> last_object{};
  while (next < end && !is_bad) {
    const std::uint8_t kind = *next++;
    const std::uint8_t fields = *next++;
    is_bad = fields >= 2 * has_object;
    event out;
    out.kind = static_cast<event_kind>(kind);
    out.time = time += number_below(max_time_ns - time);
    if (fields & has_worker) worker = static_cast<std::uint16_t>(number_below(no_worker + 1));
    out.worker = worker;
    out.detail = fields & has_detail ? static_cast<std::uint8_t>(number_below(256)) : 0;
    out.site = fields & has_site ? static_cast<chain_id>(number_below(limits.chains)) : no_chain;
    out.name = fields & has_name ? static_cast<name_id>(number_below(limits.names)) : no_name;
    out.thread = fields & has_thread ? number() : no_thread;
    out.other = fields & has_other ? number() : 0;
    out.object = fields & has_object ? last_object[kind] += unzigzag(number()) : 0;
    visit(out);
  }
  return !is_bad && next == end;
}

}  // namespace ldb::trace
