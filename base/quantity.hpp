// Settings as people type them. Case, surrounding spaces and quotes, and a space before the unit do not matter.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ldb::detail {

// Each completes the sentence "Use ...".
inline constexpr std::string_view duration_forms =
    "a number with a unit (ns, us, ms, s, min or h), such as 10ms or 0.5s";
inline constexpr std::string_view size_forms = "a number of bytes, or a number with K, M or G, such as 16M or 1.5GiB";
inline constexpr std::string_view switch_forms = "1, true, on or yes; or 0, false, off or no";

// A number without a unit is refused, for it could mean any of them. Zero needs none.
std::optional<std::chrono::nanoseconds> parse_duration(std::string_view text);

// K, KB and KiB all mean 1,024 bytes, and so on.
std::optional<std::uint64_t> parse_size(std::string_view text);

std::optional<std::uint64_t> parse_count(std::string_view text);
std::optional<bool> parse_switch(std::string_view text);

// Lower case, without surrounding spaces and quotes.
std::string normalized(std::string_view text);

}  // namespace ldb::detail
