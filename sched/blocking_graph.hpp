// The blocking graph. A node is the call chain at a blocking point, and an edge joins a thread's consecutive nodes.
// Each worker adds to a shard of its own, and a reader sums the shards.
#pragma once

#include <cstddef>
#include <cstdint>
#include <ldb/detail/intrusive_list.hpp>
#include <ldb/detail/spin_lock.hpp>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "profiler/format/records.hpp"

namespace ldb::detail {

class edge_table {
 public:
  static constexpr std::size_t max_edges = 65536;

  // When the table is full, or memory is, a new edge is left out, and the table says that it is no longer exact.
  void add(const trace::graph_edge& edge, bool sampled) noexcept;
  void add(const edge_table& other) noexcept;

  trace::graph_summary summary() const;

 private:
  using key = std::pair<trace::graph_node, trace::graph_node>;

  struct key_hash {
    std::size_t operator()(const key& ends) const noexcept;
  };

  std::unordered_map<key, trace::graph_edge, key_hash> edges_;
  bool sampled_ = false;
};

class blocking_graph {
 public:
  class shard : public list_link {
   public:
    explicit shard(blocking_graph& graph);
    shard(const shard&) = delete;
    shard& operator=(const shard&) = delete;
    ~shard();

    void add(const trace::graph_edge& edge, bool sampled) noexcept {
      const std::lock_guard lock{lock_};
      edges_.add(edge, sampled);
    }

   private:
    friend blocking_graph;

    blocking_graph& graph_;
    spin_lock lock_;  // contended only while someone takes a summary
    edge_table edges_;
  };

  // One graph covers all the runtimes of a process.
  static blocking_graph& of_process() noexcept;

  trace::graph_summary summary();

 private:
  std::mutex mutex_;  // guards the rest
  intrusive_list<shard> shards_;
  edge_table from_ended_workers_;
};

}  // namespace ldb::detail
