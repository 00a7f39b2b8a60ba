#include "stacks/checkpoints/call_graph.hpp"

#include <algorithm>
#include <cstddef>

namespace ldb::checkpoints {
namespace {

// A depth-first search. A call to a function that is still open closes a cycle. Any other callee is finished by the
// time that its call is looked at, so its path is known.
class search {
 public:
  search(call_graph& graph, std::uint64_t max_path_bytes)
      : graph_{graph}, max_path_bytes_{max_path_bytes}, states_(graph.size(), state::unseen) {}

  void start_at(function_index root) {
    if (states_[root] != state::unseen) return;
    graph_[root].is_checked = true;
    open(root);
    while (!path_.empty()) {
      auto& [index, next_call] = path_.back();
      function& caller = graph_[index];
      if (next_call == caller.calls.size()) {
        states_[index] = state::finished;
        path_.pop_back();
      } else if (call& next = caller.calls[next_call]; states_[next.callee] == state::unseen) {
        open(next.callee);
      } else {
        ++next_call;
        decide(caller, next);
      }
    }
  }

 private:
  enum class state : std::uint8_t { unseen, open, finished };

  struct position {
    function_index index;
    std::size_t next_call;
  };

  void open(function_index index) {
    states_[index] = state::open;
    graph_[index].path_bytes = graph_[index].frame_bytes;
    path_.push_back({index, 0});
  }

  void decide(function& caller, call& edge) {
    function& callee = graph_[edge.callee];
    const std::uint64_t through = callee.path_bytes + (edge.is_tail ? 0 : caller.frame_bytes);
    edge.placed = states_[edge.callee] == state::open                ? checkpoint::cycle
                  : caller.calls_alloca                              ? checkpoint::after_alloca
                  : through > max_path_bytes_ || callee.calls_alloca ? checkpoint::long_path
                                                                     : checkpoint::none;
    if (edge.placed == checkpoint::none) {
      caller.path_bytes = std::max(caller.path_bytes, through);
    } else {
      callee.is_checked = true;
    }
  }

  call_graph& graph_;
  const std::uint64_t max_path_bytes_;
  std::vector<state> states_;
  std::vector<position> path_;
};

// For each function, whether it or anything under it has the property.
std::vector<bool> spread_to_callers(const call_graph& graph, bool function::* property) {
  std::vector<std::vector<function_index>> callers(graph.size());
  std::vector<bool> has(graph.size());
  std::vector<function_index> pending;
  for (function_index index = 0; index < graph.size(); ++index) {
    for (const call& edge : graph[index].calls) callers[edge.callee].push_back(index);
    if (graph[index].*property) pending.push_back(index);
  }
  while (!pending.empty()) {
    const function_index next = pending.back();
    pending.pop_back();
    if (has[next]) continue;
    has[next] = true;
    pending.insert(pending.end(), callers[next].begin(), callers[next].end());
  }
  return has;
}

}  // namespace

void hoist_foreign_loops(call_graph& graph) {
  const std::vector<bool> may_park = spread_to_callers(graph, &function::may_park);
  const std::vector<bool> reaches_foreign = spread_to_callers(graph, &function::calls_foreign);
  for (function_index index = 0; index < graph.size(); ++index)
    graph[index].is_hoisted = graph[index].calls_in_loop && reaches_foreign[index] && !may_park[index];
}

void place_checkpoints(call_graph& graph, std::uint64_t max_path_bytes) {
  std::vector<bool> is_called(graph.size());
  for (function& each : graph) {
    each.is_checked = each.is_entry || each.is_hoisted;
    for (const call& edge : each.calls) is_called[edge.callee] = true;
  }

  // From the roots first, so that a cycle is broken at the call that goes back up.
  search order{graph, max_path_bytes};
  for (function_index index = 0; index < graph.size(); ++index)
    if (!is_called[index]) order.start_at(index);
  for (function_index index = 0; index < graph.size(); ++index)
    if (graph[index].is_entry) order.start_at(index);
  for (function_index index = 0; index < graph.size(); ++index) order.start_at(index);
}

}  // namespace ldb::checkpoints
