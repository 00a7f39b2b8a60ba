#include "profiler/analysis/blocking_graph.hpp"

#include <map>
#include <unordered_map>
#include <utility>

#include "profiler/analysis/arithmetic.hpp"
#include "profiler/analysis/loss_tracker.hpp"
#include "profiler/analysis/trace_pass.hpp"

namespace ldb::analysis {
namespace {

// Sums up the edges that the events show. Plain kernel threads are left out, as they use no worker.
class edge_counter {
 public:
  void add(const trace::event& happened) {
    switch (happened.kind) {
      case trace::event_kind::spawn:
        if (!losses_.losing() && (happened.detail & trace::spawned_kernel_thread) == 0)
          threads_[happened.thread] = {{happened.site, trace::reason::start}, happened.time};
        break;
      case trace::event_kind::context_switch:
        if (losses_.losing() || happened.worker == trace::no_worker) break;
        if (happened.thread != trace::no_thread) leave(happened);
        if (const auto next = threads_.find(happened.other); next != threads_.end()) next->second.ran = happened.time;
        break;
      case trace::event_kind::loss_begin:
        losses_.begin(happened.worker);
        forget(threads_);
        break;
      case trace::event_kind::skip_begin:
        forget(threads_);
        break;
      case trace::event_kind::loss_end:
        losses_.end(happened.worker);
        break;
      default:
        break;
    }
  }

  trace::graph_summary summary() const {
    trace::graph_summary graph;
    for (const auto& [ends, edge] : edges_) graph.edges.push_back(edge);
    return graph;
  }

 private:
  struct position {
    trace::graph_node node;
    std::uint64_t blocked = 0;
    std::uint64_t ran = never;
  };

  void leave(const trace::event& happened) {
    const auto why = static_cast<trace::reason>(happened.detail);
    const trace::graph_node reached{why == trace::reason::exit ? trace::no_chain : happened.site, why};
    position& last = threads_[happened.thread];
    if (last.ran != never) {
      trace::graph_edge& edge = edges_[{last.node, reached}];
      edge.from = last.node;
      edge.to = reached;
      ++edge.count;
      add_to(edge.cpu_ns, happened.time - last.ran);
      add_to(edge.wait_ns, last.ran - last.blocked);
    }
    last = {reached, happened.time};
    if (why == trace::reason::exit) threads_.erase(happened.thread);
  }

  loss_tracker losses_;
  std::unordered_map<trace::thread_id, position> threads_;
  std::map<std::pair<trace::graph_node, trace::graph_node>, trace::graph_edge> edges_;
};

// Lays the chains of each reason over one another, innermost frame first, and notes where they part.
void choose_telling_frames(std::vector<blocking_graph::node>& nodes) {
  struct branch {
    std::map<user_frame, std::size_t> callers;
    bool ends_a_chain = false;
  };
  std::vector<branch> branches(256);  // a root for each reason
  for (const blocking_graph::node& node : nodes) {
    auto at = static_cast<std::size_t>(node.why);
    for (const user_frame& frame : node.site.frames) {
      at = branches[at].callers.try_emplace(frame, branches.size()).first->second;
      if (at == branches.size()) branches.emplace_back();
    }
    branches[at].ends_a_chain = true;
  }
  for (blocking_graph::node& node : nodes) {
    auto at = static_cast<std::size_t>(node.why);
    for (std::size_t depth = 0; depth < node.site.frames.size(); ++depth) {
      const branch& here = branches[at];
      if (depth == 0 || here.callers.size() > 1 || here.ends_a_chain) node.telling_frames.push_back(depth);
      at = here.callers.at(node.site.frames[depth]);
    }
  }
}

void merge_by_site(const trace::graph_summary& summary, const trace::graph_summary& resources, site_resolver& sites,
                   blocking_graph& graph) {
  std::map<std::pair<trace::reason, call_site>, std::size_t> node_numbers;
  const auto number_of = [&](trace::graph_node node) {
    const call_site& site = sites.resolve(node.site);
    const auto [found, added] = node_numbers.try_emplace({node.why, site}, graph.nodes.size());
    if (added) graph.nodes.push_back({node.why, site, {}});
    return found->second;
  };
  const auto add_figures = [](auto& sum, const trace::graph_edge& edge) {
    add_to(sum.count, edge.count);
    add_to(sum.cpu_ns, edge.cpu_ns);
    add_to(sum.wait_ns, edge.wait_ns);
  };

  std::map<std::pair<std::size_t, std::size_t>, std::size_t> edge_numbers;
  for (const trace::graph_edge& edge : summary.edges) {
    const std::size_t from = number_of(edge.from);
    const std::size_t to = number_of(edge.to);
    const auto [found, added] = edge_numbers.try_emplace({from, to}, graph.edges.size());
    if (added) graph.edges.push_back({from, to});
    add_figures(graph.edges[found->second], edge);
    add_figures(graph.nodes[from], edge);
  }

  for (const trace::graph_edge& edge : resources.edges) {
    const auto from = node_numbers.find({edge.from.why, sites.resolve(edge.from.site)});
    const auto to = node_numbers.find({edge.to.why, sites.resolve(edge.to.site)});
    if (from == node_numbers.end() || to == node_numbers.end()) continue;
    const auto found = edge_numbers.find({from->second, to->second});
    if (found == edge_numbers.end()) continue;
    for (resource_figures* sum : {&graph.edges[found->second].resources, &graph.nodes[from->second].resources}) {
      add_to(sum->count, edge.count);
      sum->change += edge.change;
      add_to(sum->held_ns, edge.held_ns);
    }
  }
  graph.peak = resources.peak;
  graph.limit = resources.limit;
}

}  // namespace

blocking_graph build_blocking_graph(std::istream& input, symbolizer& symbols) {
  edge_counter counter;
  const trace_facts facts = read_pass(input, [&](const trace::event& happened) { counter.add(happened); });

  blocking_graph graph;
  graph.program = facts.process.program;
  graph.sampled = facts.graph && facts.graph->sampled;
  graph.incomplete = facts.truncated || (!facts.graph && (facts.has_loss || facts.covered.skipped_ns != 0));

  site_resolver sites{facts.defined, symbols};
  merge_by_site(facts.graph ? *facts.graph : counter.summary(), facts.resources, sites, graph);
  choose_telling_frames(graph.nodes);
  graph.warnings = sites.warnings();
  return graph;
}

}  // namespace ldb::analysis
