// Numbers and names for people to read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "profiler/analysis/call_site.hpp"

namespace ldb::exporting {

// Spells out whatever could act on a terminal or break a line: control characters, invalid UTF-8 and the marks that
// turn the direction of text. Backslashes are doubled, so that the spelling is unambiguous.
std::string printable(std::string_view text);

// The same for a name from the trace, which is also cut to a length that fits a line.
std::string printable_name(std::string_view name);
std::string quoted_name(std::string_view name);

// Printable lines, as one string of the DOT language.
std::string dot_label(const std::vector<std::string>& lines);

// In characters, of valid UTF-8.
std::size_t text_width(std::string_view text) noexcept;
std::string padded(std::string text, std::size_t width);

std::string duration_text(std::uint64_t nanoseconds);                // "45 µs", "1.2 ms"
std::string count_text(std::uint64_t count);                         // "20,000"
std::string count_text(std::uint64_t count, std::string_view noun);  // "1 worker", "2 workers"
std::string size_text(double bytes);                                 // "512 B", "1.5 MiB"
std::string percent_text(double share);                              // "94%", "<1%"

std::string function_text(const analysis::user_frame& frame);  // "snapshot()"; empty if it has no name
std::string frame_text(const analysis::user_frame& frame, std::string_view separator = " ");

}  // namespace ldb::exporting
