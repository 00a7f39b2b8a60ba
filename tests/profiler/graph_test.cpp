#include <gtest/gtest.h>

#include "profiler/export/graph_dot.hpp"
#include "tests/profiler/script.hpp"

namespace ldb::test {
namespace {

using analysis::blocking_graph;

// "REASON FUNCTION... -> REASON FUNCTION...", with the functions that the labels show, to count, CPU and wait in µs.
using edge_table = std::map<std::string, std::vector<std::uint64_t>>;

edge_table edges_of(const blocking_graph& graph) {
  const auto label = [&](std::size_t number) {
    const blocking_graph::node& node = graph.nodes.at(number);
    std::string text{trace::to_string(node.why)};
    for (const std::size_t depth : node.telling_frames) text += ' ' + node.site.frames.at(depth).function;
    return text;
  };
  edge_table table;
  for (const blocking_graph::edge& edge : graph.edges)
    table[label(edge.from) + " -> " + label(edge.to)] = {edge.count, edge.cpu_ns / us, edge.wait_ns / us};
  return table;
}

TEST(graph, joins_the_consecutive_blocking_points_of_a_thread) {
  script s;
  const auto read = s.site({"serve"});
  const thread_id thread = s.spawn("client");
  s.after(5).run(thread);
  for (int round = 0; round < 3; ++round)
    s.after(10).stop(thread, reason::io_read, read).after(100).poll(thread).after(1).run(thread);
  s.after(7).stop(thread, reason::exit, read);

  EXPECT_EQ(edges_of(s.graph()), (edge_table{{"start main -> read serve", {1, 10, 5}},
                                             {"read serve -> read serve", {2, 20, 202}},
                                             {"read serve -> exit", {1, 7, 101}}}));
}

TEST(graph, tells_the_callers_of_one_helper_apart_where_they_part) {
  script s;
  const thread_id thread = s.start("client");
  s.stop(thread, reason::yield, s.site({"pause", "retry", "load", "serve"})).run(thread);
  s.stop(thread, reason::yield, s.site({"pause", "retry", "store", "serve"})).run(thread);
  s.stop(thread, reason::yield, s.site({"pause", "retry"}));

  EXPECT_EQ(edges_of(s.graph()), (edge_table{{"start main -> yield pause load", {1, 0, 0}},
                                             {"yield pause load -> yield pause store", {1, 0, 0}},
                                             {"yield pause store -> yield pause", {1, 0, 0}}}));
}

TEST(graph, merges_chains_that_differ_only_inside_ldb) {
  script s;
  const analysis::source_frame serve{"serve", "/src/server.cpp", 9};
  const auto fast = s.chain({{{"ldb::fast_path", "", 0}}, {serve}});
  const auto slow = s.chain({{{"ldb::slow_path", "", 0}}, {serve}, {{"std::invoke", "/usr/include/functional", 1}}});
  const thread_id thread = s.start("client");
  s.stop(thread, reason::sleep, fast).poll(thread).run(thread).stop(thread, reason::sleep, slow);
  s.poll(thread).run(thread).stop(thread, reason::yield, slow);

  EXPECT_EQ(s.graph().nodes.size(), 3U);
  EXPECT_EQ(edges_of(s.graph()).count("sleep serve -> sleep serve"), 1U);
}

TEST(graph, draws_no_edge_across_a_loss) {
  script s;
  const thread_id thread = s.start("client");
  s.begin_loss().end_loss(4).stop(thread, reason::yield, s.site({"first"})).run(thread);
  s.stop(thread, reason::yield, s.site({"second"}));

  EXPECT_EQ(edges_of(s.graph()), (edge_table{{"yield first -> yield second", {1, 0, 0}}}));
  EXPECT_NE(exporting::graph_dot(s.graph()).find("lost events"), std::string::npos);
}

TEST(graph, shows_the_mean_resources_of_edges_and_nodes) {
  script s;
  const trace::graph_node read{s.site({"serve"}), reason::io_read};
  const trace::graph_node nap{s.site({"handle"}), reason::sleep};
  const trace::graph_summary summary{
      .edges = {{read, nap, 3, 3 * us, 0, {3 << 20, 3}, 5 * ms}, {read, read, 1, us, 0, {0, -1}}},
      .peak = {200 << 20, 900},
      .limit = {256 << 20, 1024}};
  s.writer().add(summary);
  s.writer().add_resources(summary);
  const std::string dot = exporting::graph_dot(s.graph());
  for (const char* part :
       {"  memory +1.0 MiB  ", "  descriptors -1  ", "then cpu 1 µs, memory +768 KiB, descriptors +0.5",
        "held back 5 ms in all", "memory 200 MiB of 256 MiB, descriptors 900 of 1,024"})
    EXPECT_NE(dot.find(part), std::string::npos) << part << '\n' << dot;
}

TEST(graph, prefers_the_summary_and_draws_heavy_edges_heavy) {
  script s;
  const trace::graph_node read{s.site({"serve"}), reason::io_read};
  const trace::graph_node lock{s.site({"update"}), reason::lock};
  s.stop(s.start("ignored"), reason::exit);
  s.writer().add(trace::graph_summary{true, {{read, read, 40'000, 900 * ms, 3000 * ms}, {read, lock, 1, 2 * us, 0}}});

  const std::string dot = exporting::graph_dot(s.graph());
  EXPECT_EQ(s.graph().edges.size(), 2U);
  for (const char* expected : {"estimates from a sample", R"(n0 [label="read\nserve() server.cpp:5\nthen cpu 22 µs")",
                               R"(n0 -> n0 [label="  40,000 times  \n  wait 3 s  \n  cpu 900 ms  ", penwidth=7.0)",
                               R"(n0 -> n1 [label="  1 time  \n  wait 0 ns  \n  cpu 2 µs  ", penwidth=1.0)"})
    EXPECT_NE(dot.find(expected), std::string::npos) << expected << '\n' << dot;
}

}  // namespace
}  // namespace ldb::test
