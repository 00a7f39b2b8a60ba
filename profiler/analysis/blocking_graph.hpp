// The blocking graph with names: a node is a call chain at which threads block, and an edge joins a thread's
// consecutive nodes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <istream>
#include <string>
#include <vector>

#include "profiler/analysis/call_site.hpp"

namespace ldb::analysis {

// What threads acquired, less what they released, over `count` passes. Those may be fewer than all.
struct resource_figures {
  std::uint64_t count = 0;
  trace::amounts change{};
  std::uint64_t held_ns = 0;

  double mean(trace::resource which) const noexcept {
    return count == 0 ? 0 : static_cast<double>(change[which]) / static_cast<double>(count);
  }
};

struct blocking_graph {
  struct node {
    trace::reason why = trace::reason::none;
    call_site site;
    // The frames that a label needs: the innermost, and each caller at which another node's chain branches off.
    std::vector<std::size_t> telling_frames;
    // Sums over the edges that leave it.
    std::uint64_t count = 0;
    std::uint64_t cpu_ns = 0;
    std::uint64_t wait_ns = 0;
    resource_figures resources{};
  };

  struct edge {
    std::size_t from = 0;
    std::size_t to = 0;
    std::uint64_t count = 0;
    std::uint64_t cpu_ns = 0;
    std::uint64_t wait_ns = 0;
    resource_figures resources{};
  };

  std::string program;
  std::vector<node> nodes;
  std::vector<edge> edges;
  trace::amounts peak{};
  trace::amounts limit{};   // zero is none
  bool sampled = false;     // the figures are estimates
  bool incomplete = false;  // built from events, some of which were lost or cut off
  std::vector<std::string> warnings;
};

// From the trace's graph summary if it has one, else from its events. Throws trace::format_error.
blocking_graph build_blocking_graph(std::istream& input, symbolizer& symbols);

}  // namespace ldb::analysis
