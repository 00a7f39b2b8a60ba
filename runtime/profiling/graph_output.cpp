#include "runtime/profiling/graph_output.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <ldb/blocking.hpp>
#include <ldb/stats.hpp>
#include <optional>
#include <ostream>
#include <set>
#include <sstream>

#include "base/check.hpp"
#include "base/file.hpp"
#include "base/race_detector.hpp"
#include "profiler/recorder/definition_feed.hpp"
#include "runtime/profiling/ldbprof.hpp"
#include "runtime/profiling/session.hpp"
#include "sched/blocking_graph.hpp"

namespace ldb::detail {
namespace {

constexpr std::size_t frames_per_unnamed_node = 3;

std::string as_trace(const trace::graph_summary& graph) {
  std::string bytes;
  trace::writer output{[&](std::string_view block) { bytes += block; }, describe_process()};
  definition_feed{dictionary::of_process(), output}.catch_up();
  output.add(graph);
  output.add_resources(graph);
  output.finish(0);
  return bytes;
}

std::optional<std::string> named_dot(const trace::graph_summary& graph, const std::string& ldbprof) {
  const unique_fd input{memfd_create("ldb-graph", MFD_CLOEXEC)};
  const unique_fd output{memfd_create("ldb-dot", MFD_CLOEXEC)};
  if (!input || !output || write_fully(input.get(), as_trace(graph)) != 0) return std::nullopt;
  if (run_ldbprof(ldbprof, {"graph", "/proc/self/fd/0"}, input.get(), output.get()) != ldbprof_outcome::succeeded)
    return std::nullopt;
  std::string dot = read_small_file("/proc/self/fd/" + std::to_string(output.get()));
  return dot.empty() ? std::nullopt : std::optional{std::move(dot)};
}

std::string label_of(trace::graph_node node, const loaded_modules& modules) {
  const auto* const ours = modules.containing(reinterpret_cast<std::uintptr_t>(&label_of));
  const bool is_in_the_program = ours == nullptr || ours->info.path == executable_path();
  std::string label{to_string(node.why)};
  std::size_t shown = 0;
  for (const std::uintptr_t address : dictionary::of_process().addresses_of(node.site)) {
    if (!is_in_the_program && (modules.containing(address) == ours || ++shown > frames_per_unnamed_node)) continue;
    std::string call = modules.describe_call(address);
    std::ranges::replace_if(call, [](char letter) { return letter < ' ' || letter == '"' || letter == '\\'; }, '?');
    label += "\\n" + call;
  }
  return label;
}

std::string unnamed_dot(const trace::graph_summary& graph) {
  loaded_modules modules;
  modules.refresh();
  const auto id_of = [](trace::graph_node node) {
    return "n" + std::to_string(node.site) + "_" + std::to_string(static_cast<int>(node.why));
  };
  std::set<trace::graph_node> nodes;
  std::uint64_t most_cpu_ns = 1;
  for (const trace::graph_edge& edge : graph.edges) {
    nodes.insert({edge.from, edge.to});
    most_cpu_ns = std::max(most_cpu_ns, edge.cpu_ns);
  }

  std::ostringstream dot;
  dot.imbue(std::locale::classic());
  dot << "digraph blocking_graph {\n  node [shape=box];\n  label=\"ldbprof would add the names"
      << (graph.sampled ? "; the figures are estimates from samples" : "") << "\";\n";
  for (const trace::graph_node node : nodes)
    dot << "  " << id_of(node) << " [label=\"" << label_of(node, modules) << "\"];\n";
  for (const trace::graph_edge& edge : graph.edges)
    dot << "  " << id_of(edge.from) << " -> " << id_of(edge.to) << " [label=\"" << edge.count << " times\\nwait "
        << edge.wait_ns / microsecond << " us\\nCPU " << edge.cpu_ns / microsecond << " us\\nmemory "
        << edge.change.memory << " B\\ndescriptors " << edge.change.descriptors
        << "\", penwidth=" << 1 + 5 * edge.cpu_ns / most_cpu_ns << "];\n";
  dot << "}\n";
  return dot.str();
}

bool save(const std::string& path, std::string_view bytes) {
  const unique_fd file{open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)};
  const int error = file ? write_fully(file.get(), bytes) : errno;
  if (error != 0) warn("cannot write " + in_quotes(path) + " for LDB_GRAPH: " + error_text(error));
  return error == 0;
}

}  // namespace

void save_blocking_graph(const std::string& path, const std::string& ldbprof) {
  const trace::graph_summary graph = blocking_graph::of_process().summary();
  if (const std::optional<std::string> dot = named_dot(graph, ldbprof)) {
    save(path, *dot);
  } else if (save(path, unnamed_dot(graph)) && save(path + ".ldb", as_trace(graph))) {
    warn("without ldbprof (LDB_PROF names it), the graph shows offsets. For names, run: ldbprof graph " +
         as_shell_word(path + ".ldb") + " -o " + as_shell_word(path));
  }
}

}  // namespace ldb::detail

void ldb::write_blocking_graph(std::ostream& output) {
  using namespace detail;
  output << blocking([] {
    const race_detector::hidden own_work;
    const trace::graph_summary graph = blocking_graph::of_process().summary();
    const std::optional<std::string> dot = named_dot(graph, read_environment().ldbprof);
    return dot ? *dot : unnamed_dot(graph);
  });
}
