#include "profiler/export/graph_dot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "profiler/analysis/arithmetic.hpp"
#include "profiler/export/text.hpp"

namespace ldb::exporting {
namespace {

using analysis::blocking_graph;
using trace::reason;

constexpr double max_pen_width = 7;
constexpr double least_shown_bytes = 1;
constexpr double least_shown_descriptors = 0.01;
constexpr double hot_cpu_share = 0.25;  // of the heaviest edge's

std::string_view fill_colour(reason why) {
  if (why == reason::start || why == reason::exit) return "#eeeeee";
  if (why == reason::lock || why == reason::shared_lock) return "#fde0c5";
  if (why == reason::sleep || why == reason::yield) return "#e2f0d9";
  if (why >= reason::blocking_call && why <= reason::file) return "#dbe9f6";
  return "#ece2f4";
}

// Means for one pass. What would round to nothing is left out.
std::vector<std::string> resource_lines(const analysis::resource_figures& figures) {
  std::vector<std::string> lines;
  if (const double bytes = figures.mean(trace::resource::memory); std::abs(bytes) >= least_shown_bytes)
    lines.push_back((bytes > 0 ? "memory +" : "memory ") + size_text(bytes));
  if (const double count = figures.mean(trace::resource::descriptors); std::abs(count) >= least_shown_descriptors)
    lines.push_back(fmt::format("descriptors {:+.2g}", count));
  return lines;
}

std::string peak_line(const blocking_graph& graph) {
  std::string text = "Peak use: memory " + size_text(static_cast<double>(graph.peak.memory));
  if (graph.limit.memory > 0) text += " of " + size_text(static_cast<double>(graph.limit.memory));
  text += ", descriptors " + count_text(static_cast<std::uint64_t>(graph.peak.descriptors));
  if (graph.limit.descriptors > 0) text += " of " + count_text(static_cast<std::uint64_t>(graph.limit.descriptors));
  return text + ". Changes in them are means for one pass.";
}

std::string node_line(std::size_t number, const blocking_graph::node& node) {
  const bool terminal = node.why == reason::start || node.why == reason::exit;
  std::vector<std::string> lines{std::string{trace::to_string(node.why)}};
  for (const std::size_t depth : node.telling_frames) {
    const std::string_view lead = depth > 0 ? "from " : node.why == reason::start ? "spawned at " : "";
    lines.push_back(std::string{lead} + frame_text(node.site.frames[depth]));
  }
  std::string then = node.count == 0 ? "" : "then cpu " + duration_text(node.cpu_ns / node.count);
  for (const std::string& each : resource_lines(node.resources)) then += ", " + each;
  if (!then.empty()) lines.push_back(then);
  if (node.resources.held_ns != 0) lines.push_back("held back " + duration_text(node.resources.held_ns) + " in all");

  std::vector<std::string> chain;
  chain.reserve(node.site.frames.size());
  for (const analysis::user_frame& frame : node.site.frames) chain.push_back(frame_text(frame));
  return fmt::format("  n{} [label={}, tooltip={}, fillcolor=\"{}\"{}];\n", number, dot_label(lines), dot_label(chain),
                     fill_colour(node.why), terminal ? ", style=\"filled,rounded\"" : "");
}

std::string edge_line(const blocking_graph::edge& edge, const blocking_graph::edge& heaviest) {
  const double cpu_share = analysis::share_of(edge.cpu_ns, heaviest.cpu_ns);
  const double share = std::max(cpu_share, analysis::share_of(edge.count, heaviest.count));
  std::vector<std::string> lines{count_text(edge.count, "time"), "wait " + duration_text(edge.wait_ns),
                                 "cpu " + duration_text(edge.cpu_ns)};
  for (std::string& each : resource_lines(edge.resources)) lines.push_back(std::move(each));
  for (std::string& each : lines) each = fmt::format("  {}  ", each);
  return fmt::format("  n{} -> n{} [label={}, penwidth={:.1f}, color=\"{}\"];\n", edge.from, edge.to, dot_label(lines),
                     1 + (max_pen_width - 1) * std::sqrt(share), cpu_share >= hot_cpu_share ? "#c0392b" : "#777777");
}

std::vector<std::string> title_lines(const blocking_graph& graph) {
  std::vector<std::string> lines{"Blocking graph of " + printable_name(graph.program)};
  if (graph.edges.empty()) {
    lines.emplace_back("No thread went from one blocking point to another.");
  } else {
    lines.emplace_back("An edge sums the wait at its tail, and the time on a worker from there to its head.");
    lines.emplace_back("Thick edges are frequent or use much of that time; red ones use the most.");
  }
  if (graph.peak != trace::amounts{}) lines.push_back(peak_line(graph));
  if (graph.sampled) lines.emplace_back("The figures are estimates from a sample.");
  if (graph.incomplete) lines.emplace_back("The trace lost events or was cut short, so the figures are too low.");
  for (const std::string& warning : graph.warnings) lines.push_back(printable(warning) + '.');
  lines.emplace_back(" ");
  return lines;
}

}  // namespace

std::string graph_dot(const blocking_graph& graph) {
  std::string text = fmt::format(
      "digraph blocking {{\n"
      "  graph [label={}, labelloc=t, fontname=\"Helvetica\", fontsize=12, pad=0.2];\n"
      "  node [shape=box, style=filled, color=\"#555555\", fontname=\"Helvetica\", fontsize=11, "
      "margin=\"0.15,0.08\"];\n"
      "  edge [fontname=\"Helvetica\", fontsize=9, arrowsize=0.7];\n",
      dot_label(title_lines(graph)));
  for (std::size_t number = 0; number < graph.nodes.size(); ++number) text += node_line(number, graph.nodes[number]);

  blocking_graph::edge heaviest;
  for (const blocking_graph::edge& edge : graph.edges) {
    heaviest.count = std::max(heaviest.count, edge.count);
    heaviest.cpu_ns = std::max(heaviest.cpu_ns, edge.cpu_ns);
  }
  for (const blocking_graph::edge& edge : graph.edges) text += edge_line(edge, heaviest);
  return text + "}\n";
}

}  // namespace ldb::exporting
