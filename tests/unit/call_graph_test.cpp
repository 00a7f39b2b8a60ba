#include "stacks/checkpoints/call_graph.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <set>
#include <string>

namespace ldb::checkpoints {
namespace {

// The example by which Capriccio explains itself.
call_graph capriccios_example() {
  enum : function_index { main, a, b, c, d, e };
  return {{"main", 512, {{a}, {c}}}, {"A", 820, {{b}, {d}}}, {"B", 1024}, {"C", 205, {{d}, {e}}}, {"D", 205},
          {"E", 205, {{c}}}};
}

std::set<std::string> edges_with(const call_graph& graph, checkpoint why) {
  std::set<std::string> found;
  for (const function& caller : graph)
    for (const call& edge : caller.calls)
      if (edge.placed == why) found.insert(std::string{caller.name} + ">" + std::string{graph[edge.callee].name});
  return found;
}

template <typename Field>
std::vector<Field> column(const call_graph& graph, Field function::* field) {
  std::vector<Field> values;
  for (const function& each : graph) values.push_back(each.*field);
  return values;
}

using names = std::set<std::string>;

// Its limit is 1 KB, and it counts A and D as 0.8 and 0.2 KB. In its own bytes those come to 1,025.
TEST(call_graph, places_capriccios_checkpoints) {
  call_graph graph = capriccios_example();
  place_checkpoints(graph, 1025);
  EXPECT_EQ(edges_with(graph, checkpoint::cycle), names{"E>C"});
  EXPECT_EQ(edges_with(graph, checkpoint::long_path), (names{"main>A", "A>B"}));
  EXPECT_EQ(column(graph, &function::is_checked), (std::vector{true, true, true, true, false, false}));
  EXPECT_EQ(column(graph, &function::path_bytes), (std::vector<std::uint64_t>{922, 1025, 1024, 410, 205, 205}));
}

TEST(call_graph, needs_only_the_cycles_checkpoint_under_a_long_max_path) {
  call_graph graph = capriccios_example();
  place_checkpoints(graph, 4096);
  EXPECT_EQ(edges_with(graph, checkpoint::cycle), names{"E>C"});
  EXPECT_EQ(edges_with(graph, checkpoint::long_path), names{});
  EXPECT_EQ(graph[0].path_bytes, 512U + 820 + 1024);
}

TEST(call_graph, checks_every_call_under_a_max_path_of_zero) {
  call_graph graph = capriccios_example();
  place_checkpoints(graph, 0);
  EXPECT_EQ(edges_with(graph, checkpoint::none), names{});
}

TEST(call_graph, counts_no_frame_under_a_tail_call) {
  call_graph graph{{"jumps", 200, {{.callee = 1, .is_tail = true}}}, {"lands", 250}};
  place_checkpoints(graph, 256);
  EXPECT_FALSE(graph[1].is_checked);
  EXPECT_EQ(graph[0].path_bytes, 250U);
}

TEST(call_graph, hoists_a_loop_of_foreign_calls_unless_it_may_park) {
  call_graph graph{{.name = "server", .calls = {{1}, {2}, {3}}, .calls_in_loop = true},
                   {.name = "fills a map", .calls = {{4}}, .calls_in_loop = true},
                   {.name = "computes", .calls = {{2}}, .calls_in_loop = true},
                   {.name = "waits", .may_park = true},
                   {.name = "allocates", .calls_foreign = true}};
  hoist_foreign_loops(graph);
  EXPECT_EQ(column(graph, &function::is_hoisted), (std::vector{false, true, false, false, false}));
}

TEST(call_graph, takes_a_chain_of_a_million_functions_that_closes_on_itself) {
  call_graph graph(1'000'000);
  for (function_index index = 0; index < graph.size(); ++index)
    graph[index] = {
        .name = "", .frame_bytes = 64, .calls = {{static_cast<function_index>((index + 1) % graph.size())}}};
  graph.back().calls_foreign = graph.front().calls_in_loop = true;
  hoist_foreign_loops(graph);
  place_checkpoints(graph, 256);
  EXPECT_TRUE(graph.front().is_hoisted);
  EXPECT_EQ(std::ranges::count(graph, true, &function::is_checked), 250'000);
}

// Follows every path from `index` up to the next checks. `left` is the stack that the last check made sure of.
void expect_covered(const call_graph& graph, function_index index, std::uint64_t left, std::size_t depth) {
  const function& node = graph[index];
  RC_ASSERT(depth <= graph.size());  // or there is a cycle without a check
  RC_ASSERT(node.frame_bytes <= left);
  for (const call& edge : node.calls) {
    if (graph[edge.callee].is_checked) continue;
    RC_ASSERT(!node.calls_alloca);
    expect_covered(graph, edge.callee, left - (edge.is_tail ? 0 : node.frame_bytes), depth + 1);
  }
}

RC_GTEST_PROP(call_graph, leaves_no_path_that_its_check_does_not_cover, ()) {
  const auto rarely = [] { return *rc::gen::inRange(0, 6) == 5; };
  const auto size = *rc::gen::inRange<function_index>(1, 14);
  const auto max_path = *rc::gen::inRange<std::uint64_t>(0, 2000);
  call_graph graph(size);
  for (function& each : graph) {
    each.frame_bytes = *rc::gen::inRange<std::uint64_t>(8, 600);
    each.is_entry = rarely();
    each.calls_alloca = rarely();
    for (int count = *rc::gen::inRange(0, 4); count > 0; --count)
      each.calls.push_back({*rc::gen::inRange<function_index>(0, size), rarely()});
  }

  place_checkpoints(graph, max_path);
  for (function_index index = 0; index < size; ++index) {
    const function& node = graph[index];
    RC_ASSERT(node.path_bytes <= std::max(max_path, node.frame_bytes));
    RC_ASSERT(node.is_checked || !(node.is_entry || node.calls_alloca));
    if (node.is_checked) expect_covered(graph, index, node.path_bytes, 0);
  }
}

}  // namespace
}  // namespace ldb::checkpoints
