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
constexpr double hot_cpu_share = 0.25;  // of the heaviest edge's

std::string_view fill_colour(reason why) {
  if (why == reason::start || why == reason::exit) return "#eeeeee";
  if (why == reason::lock || why == reason::shared_lock) return "#fde0c5";
  if (why == reason::sleep || why == reason::yield) return "#e2f0d9";
  if (why >= reason::blocking_call && why <= reason::file) return "#dbe9f6";
  return "#ece2f4";
}

std::string node_line(std::size_t number, const blocking_graph::node& node) {
  const bool terminal = node.why == reason::start || node.why == reason::exit;
  std::vector<std::string> lines{std::string{trace::to_string(node.why)}};
  for (const std::size_t depth : node.telling_frames) {
    const std::string_view lead = depth > 0 ? "from " : node.why == reason::start ? "spawned at " : "";
    lines.push_back(std::string{lead} + frame_text(node.site.frames[depth]));
  }
  std::vector<std::string> chain;
  chain.reserve(node.site.frames.size());
  for (const analysis::user_frame& frame : node.site.frames) chain.push_back(frame_text(frame));
  return fmt::format("  n{} [label={}, tooltip={}, fillcolor=\"{}\"{}];\n", number, dot_label(lines), dot_label(chain),
                     fill_colour(node.why), terminal ? ", style=\"filled,rounded\"" : "");
}

std::string edge_line(const blocking_graph::edge& edge, const blocking_graph::edge& heaviest) {
  const double cpu_share = analysis::share_of(edge.cpu_ns, heaviest.cpu_ns);
  const double share = std::max(cpu_share, analysis::share_of(edge.count, heaviest.count));
  return fmt::format(
      "  n{} -> n{} [label={}, penwidth={:.1f}, color=\"{}\"];\n", edge.from, edge.to,
      dot_label({"  " + count_text(edge.count, "time") + "  ", "  wait " + duration_text(edge.wait_ns) + "  ",
                 "  cpu " + duration_text(edge.cpu_ns) + "  "}),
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
