#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "profiler/analysis/arithmetic.hpp"

namespace ldb::exporting::perfetto {

// A stretch of the trace's time.
struct window {
  std::uint64_t from = 0;
  std::uint64_t to = analysis::never;

  bool holds(std::uint64_t time) const noexcept { return time >= from && time <= to; }

  // The part of a slice that is inside. One that only touches an edge has none, unless it has no length either.
  std::optional<window> clip(std::uint64_t start, std::uint64_t end) const noexcept {
    const window part{std::max(start, from), std::min(end, to)};
    if (part.from < part.to || (start == end && holds(start))) return part;
    return std::nullopt;
  }
};

}  // namespace ldb::exporting::perfetto
