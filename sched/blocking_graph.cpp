#include "sched/blocking_graph.hpp"

#include <algorithm>
#include <new>

#include "base/immortal.hpp"
#include "base/random.hpp"
#include "sched/gauge.hpp"

namespace ldb::detail {

std::size_t edge_table::key_hash::operator()(const key& ends) const noexcept {
  const auto packed = [](trace::graph_node node) {
    return (std::uint64_t{node.site} << 8) | static_cast<std::uint8_t>(node.why);
  };
  return fold_multiply((packed(ends.first) << 32) ^ packed(ends.second), golden_ratio);
}

void edge_table::add(const trace::graph_edge& edge, bool sampled) noexcept {
  sampled_ |= sampled;
  const key ends{edge.from, edge.to};
  if (const auto known = edges_.find(ends); known != edges_.end()) {
    known->second.count += edge.count;
    known->second.cpu_ns += edge.cpu_ns;
    known->second.wait_ns += edge.wait_ns;
    known->second.change += edge.change;
    known->second.held_ns += edge.held_ns;
    return;
  }
  try {
    sampled_ |= edges_.size() >= max_edges || !edges_.emplace(ends, edge).second;
  } catch (const std::bad_alloc&) {
    sampled_ = true;
  }
}

void edge_table::add(const edge_table& other) noexcept {
  for (const auto& [ends, edge] : other.edges_) add(edge, other.sampled_);
}

trace::graph_summary edge_table::summary() const {
  trace::graph_summary result{.sampled = sampled_, .edges = {}};
  for (const auto& [ends, edge] : edges_) result.edges.push_back(edge);
  std::ranges::sort(result.edges, {}, [](const trace::graph_edge& edge) { return key{edge.from, edge.to}; });
  return result;
}

blocking_graph::shard::shard(blocking_graph& graph) : graph_{graph} {
  const std::lock_guard lock{graph_.mutex_};
  graph_.shards_.push_back(*this);
}

blocking_graph::shard::~shard() {
  const std::lock_guard lock{graph_.mutex_};
  graph_.shards_.remove(*this);
  graph_.from_ended_workers_.add(edges_);
}

blocking_graph& blocking_graph::of_process() noexcept {
  static immortal<blocking_graph> instance;
  return *instance;
}

trace::graph_summary blocking_graph::summary() {
  const std::lock_guard lock{mutex_};
  edge_table total = from_ended_workers_;
  for (shard* each = shards_.front(); each != nullptr; each = shards_.after(*each)) {
    const std::lock_guard shard_lock{each->lock_};
    total.add(each->edges_);
  }
  trace::graph_summary whole = total.summary();
  const resource_reading peak = gauge::peak();
  whole.peak = peak.use;
  whole.limit = peak.limit;
  return whole;
}

}  // namespace ldb::detail
