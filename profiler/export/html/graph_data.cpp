// Two parts of the blocking graph: what bears on the delay, and as much of the whole as dot lays out at once. The page
// draws them itself, in its own colours, at the places that dot chose.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "profiler/export/html/page_data.hpp"
#include "profiler/export/table.hpp"

namespace ldb::exporting::html {
namespace {

using analysis::add_to;
using analysis::blocking_graph;
using analysis::delay_graph;

constexpr std::size_t most_nodes = 40;
constexpr std::size_t most_edges = 80;
constexpr std::size_t most_focused_nodes = 10;
constexpr std::size_t most_label_frames = 3;
constexpr std::size_t most_chain_frames = 8;
constexpr double least_labelled_share = 0.005;

// These match the labels' fixed-width font in pictures.css.
constexpr std::size_t most_label_characters = 48;  // page/graph.js cuts longer lines to the box
constexpr double character_points = 7.3;
constexpr double line_points = 16;
constexpr double padding_points = 10;
constexpr double points_per_inch = 72;

// Delay decides. Where there is none, the time that threads spent does.
using weight = std::pair<std::uint64_t, std::uint64_t>;

void keep_heaviest(std::vector<std::size_t>& indices, const std::vector<weight>& weights, std::size_t most) {
  std::ranges::sort(indices, [&](std::size_t left, std::size_t right) {
    return std::pair{weights[left], right} > std::pair{weights[right], left};
  });
  indices.resize(std::min(indices.size(), most));
}

std::vector<weight> node_weights(const delay_graph& weighted) {
  const blocking_graph& graph = weighted.graph;
  std::vector<weight> weights(graph.nodes.size());
  for (std::size_t node = 0; node < weights.size(); ++node) {
    weights[node].first = weighted.suffered_ns[node];
    add_to(weights[node].first, weighted.waited_ns[node]);
  }
  for (std::size_t index = 0; index < graph.edges.size(); ++index) {
    const blocking_graph::edge& edge = graph.edges[index];
    add_to(weights[edge.from].second, edge.wait_ns);
    for (const std::size_t node : {edge.from, edge.to}) {
      add_to(weights[node].first, weighted.ran_ns[index]);
      add_to(weights[node].second, edge.cpu_ns);
    }
  }
  return weights;
}

std::vector<std::size_t> heaviest_nodes(const std::vector<weight>& weights) {
  std::vector<std::size_t> nodes(weights.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  keep_heaviest(nodes, weights, most_nodes);
  return nodes;
}

// Those with a share of the delay, and for each, the node from which threads most often came to it.
std::vector<std::size_t> focused_nodes(const analysis::report& report, const std::vector<weight>& weights) {
  std::vector<std::size_t> nodes = heaviest_nodes(weights);
  std::erase_if(nodes, [&](std::size_t node) {
    return analysis::share_of(weights[node].first, report.delay_ns) < least_labelled_share;
  });
  const std::size_t delayed = nodes.size();
  for (std::size_t index = 0; index < delayed; ++index) {
    const blocking_graph::edge* usual = nullptr;
    for (const blocking_graph::edge& edge : report.graph.graph.edges)
      if (edge.to == nodes[index] && edge.from != edge.to && (usual == nullptr || edge.count > usual->count))
        usual = &edge;
    if (usual != nullptr && std::ranges::find(nodes, usual->from) == nodes.end()) nodes.push_back(usual->from);
  }
  keep_heaviest(nodes, weights, most_focused_nodes);
  return nodes;
}

std::vector<std::size_t> chosen_edges(const delay_graph& weighted, const std::map<std::size_t, std::size_t>& places) {
  std::vector<weight> weights;
  std::vector<std::size_t> edges;
  for (const blocking_graph::edge& edge : weighted.graph.edges) {
    if (places.contains(edge.from) && places.contains(edge.to)) edges.push_back(weights.size());
    weights.emplace_back(weighted.ran_ns[weights.size()], edge.cpu_ns);
  }
  keep_heaviest(edges, weights, most_edges);
  return edges;
}

// Empty for a share that is too small to mention.
std::string delay_label(std::string_view verb, std::uint64_t delay_ns, const analysis::report& report) {
  const double share = analysis::share_of(delay_ns, report.delay_ns);
  return share < least_labelled_share ? "" : fmt::format("{} {}", verb, percent_text(share));
}

std::vector<std::string> place_lines(const blocking_graph::node& node) {
  std::vector<std::string> lines;
  for (const std::size_t depth : first_of(node.telling_frames, most_label_frames)) {
    const std::string_view lead = depth > 0 ? "from " : node.why == trace::reason::start ? "spawned at " : "";
    lines.push_back(std::string{lead} + frame_text(node.site.frames[depth]));
  }
  return lines;
}

std::string box_line(std::size_t place, const std::vector<std::string>& lines) {
  std::size_t characters = 0;
  for (const std::string& line : lines) characters = std::max(characters, text_width(line));
  const double width = static_cast<double>(std::min(characters, most_label_characters)) * character_points;
  const double height = static_cast<double>(lines.size()) * line_points;
  return fmt::format("  {} [width={:.3f}, height={:.3f}];\n", place, (width + 2 * padding_points) / points_per_inch,
                     (height + padding_points) / points_per_inch);
}

json view_data(const analysis::report& report, const std::vector<std::size_t>& chosen, const graph_layout& lay_out) {
  const delay_graph& weighted = report.graph;
  const blocking_graph& graph = weighted.graph;
  std::string dot =
      "digraph {\n  graph [nodesep=0.45, ranksep=0.3, nslimit=20];\n  node [shape=box, fixedsize=true, label=\"\"];\n"
      "  edge [fontname=Courier, fontsize=12];\n";

  json nodes = json::array();
  std::map<std::size_t, std::size_t> places;
  for (const std::size_t index : chosen) {
    const blocking_graph::node& node = graph.nodes[index];
    const std::vector<std::string> at = place_lines(node);
    std::vector<std::string> lines{std::string{trace::to_string(node.why)}};
    lines.insert(lines.end(), at.begin(), at.end());
    const std::string suffered = delay_label("suffered", weighted.suffered_ns[index], report);
    const std::string caused = delay_label("caused", weighted.waited_ns[index], report);
    for (const std::string& label : {suffered, caused})
      if (!label.empty()) lines.front() += " · " + label;
    json chain = json::array();
    for (const analysis::user_frame& frame : first_of(node.site.frames, most_chain_frames))
      chain.push_back(frame_text(frame));

    dot += box_line(nodes.size(), lines);
    places.emplace(index, nodes.size());
    nodes.push_back({{"why", trace::to_string(node.why)},
                     {"lines", lines},
                     {"chain", chain},
                     {"count", node.count},
                     {"wait", node.wait_ns},
                     {"cpu", node.cpu_ns},
                     {"suffered", weighted.suffered_ns[index]},
                     {"caused", weighted.waited_ns[index]}});
  }

  json edges = json::array();
  for (const std::size_t index : chosen_edges(weighted, places)) {
    const blocking_graph::edge& edge = graph.edges[index];
    std::string label = delay_label("caused", weighted.ran_ns[index], report);
    if (label.empty()) label = count_text(edge.count) + "×";
    dot += fmt::format("  {} -> {} [label={}];\n", places.at(edge.from), places.at(edge.to),
                       std::string(text_width(label) + 2, 'x'));
    edges.push_back({{"from", places.at(edge.from)},
                     {"to", places.at(edge.to)},
                     {"label", label},
                     {"count", edge.count},
                     {"wait", edge.wait_ns},
                     {"cpu", edge.cpu_ns},
                     {"caused", weighted.ran_ns[index]}});
  }

  return {{"nodes", nodes}, {"edges", edges}, {"layout", nodes.empty() ? "" : lay_out(dot + "}\n")}};
}

}  // namespace

json graph_data(const analysis::report& report, const graph_layout& lay_out) {
  const blocking_graph& graph = report.graph.graph;
  const std::vector<weight> weights = node_weights(report.graph);
  return {{"focus", view_data(report, focused_nodes(report, weights), lay_out)},
          {"whole", view_data(report, heaviest_nodes(weights), lay_out)},
          {"nodeCount", graph.nodes.size()},
          {"edgeCount", graph.edges.size()},
          {"isSampled", graph.sampled},
          {"isIncomplete", graph.incomplete}};
}

}  // namespace ldb::exporting::html
