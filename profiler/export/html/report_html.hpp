// The report as one page that needs no network. It holds the report as JSON, and the scripts in page/ draw that.
//
// 1. Text from the trace is made printable, and reaches the page only inside that JSON, where no '<' is left. Otherwise
//    a name could close the element that holds it.
// 2. The scripts add text to the document only as text nodes. The page's policy makes innerHTML throw.
// 3. Graphviz sees the sizes of boxes and none of their text, and only its numbers are used.
// 4. Every list has a limit, so the page of a large trace still opens at once. The page says what is left out.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "profiler/analysis/tail/report.hpp"

namespace ldb::exporting {

// What the page needs of the analysis.
inline constexpr analysis::report_options html_report_options{
    .slowest_timelines = 30, .sampled_timelines = 100, .with_pictures = true};

// Gives what `dot -Tplain` makes of a graph, or nothing. Then the page has the graph as a table only.
using graph_layout = std::function<std::string(std::string_view dot)>;

// `trace` is its path, for a shell.
std::string report_html(const analysis::report& report, std::string_view trace, const graph_layout& lay_out);

}  // namespace ldb::exporting
