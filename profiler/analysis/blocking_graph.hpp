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
  };

  struct edge {
    std::size_t from = 0;
    std::size_t to = 0;
    std::uint64_t count = 0;
    std::uint64_t cpu_ns = 0;
    std::uint64_t wait_ns = 0;
  };

  std::string program;
  std::vector<node> nodes;
  std::vector<edge> edges;
  bool sampled = false;     // the figures are estimates
  bool incomplete = false;  // built from events, some of which were lost or cut off
  std::vector<std::string> warnings;
};

// From the trace's graph summary if it has one, else from its events. Throws trace::format_error.
blocking_graph build_blocking_graph(std::istream& input, symbolizer& symbols);

}  // namespace ldb::analysis
