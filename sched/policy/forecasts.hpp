// What a thread that leaves each node is expected to acquire: moving averages over the node's outgoing edges.
//
// Workers update them without a lock, so one may overwrite another's step. That only loses a sample. An average that a
// sample would hardly move is not written, so the table stays in every worker's cache.
#pragma once

#include <cstdint>
#include <ldb/detail/atomic.hpp>

#include "base/mapping.hpp"
#include "sched/policy/policy.hpp"

namespace ldb::detail {

struct forecast {
  std::int64_t need = 0;    // up to the next node at which the thread could be held; zero if it acquires nothing
  bool releases = false;    // on that same way
  bool ends_lower = false;  // over the next several edges, it releases more than it acquires
};

class forecasts {
 public:
  void learn(const passage& seen) noexcept;
  bool knows(trace::chain_id node) const noexcept;
  forecast of(trace::chain_id node, trace::resource which) const noexcept;

 private:
  struct averages {
    atomic<float> need;
    atomic<float> outlook;
  };

  struct entry {
    trace::per_resource<averages> figures;
    atomic<std::uint32_t> samples;
  };

  static constexpr std::size_t most_nodes = 65536 + 1;

  entry* entry_of(trace::chain_id node) const noexcept {
    return table_ && node < most_nodes ? table_.as<entry>() + node : nullptr;
  }

  const mapping table_{most_nodes * sizeof(entry)};
};

}  // namespace ldb::detail
