#include "toolchain/driver/checkpoint_text.hpp"

#include <cxxabi.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <set>

#include "profiler/analysis/short_name.hpp"
#include "profiler/export/text.hpp"

namespace ldb::driver {
namespace {

using namespace checkpoints;
using exporting::count_text;

std::string_view to_string(checkpoint why) {
  constexpr std::array<std::string_view, 4> names{"", "cycle", "long path", "after alloca"};
  return names.at(static_cast<std::size_t>(why));
}

struct shown_function {
  std::string name;
  bool is_users = false;
  bool is_called_by_users = false;
  std::set<checkpoint> reasons;
};

// The function that holds the first lambda among a symbol's template arguments, or nothing.
std::string home_of_lambda(std::string_view symbol) {
  const std::unique_ptr<char, void (*)(void*)> whole{
      abi::__cxa_demangle(std::string{symbol}.c_str(), nullptr, nullptr, nullptr), std::free};
  const std::string_view text = whole ? whole.get() : "";
  const std::size_t end = std::min(text.find("::{lambda"), text.find("::$_"));  // GCC's and clang's
  if (end == std::string_view::npos) return {};

  std::string home;  // backwards, and without what is in brackets
  int depth = 0;
  for (std::size_t index = end; index-- > 0;) {
    const char letter = text[index];
    if (depth == 0 && (letter == '<' || letter == ',')) break;
    depth += letter == '>' || letter == ')' ? 1 : 0;
    if (depth == 0) home += letter;
    depth -= letter == '<' || letter == '(' ? 1 : 0;
  }
  std::ranges::reverse(home);
  if (home.ends_with(" const")) home.resize(home.rfind(' '));
  return home.erase(0, home.find_first_not_of(" :"));
}

// The demangler of GCC 12 gives up on clang's constrained templates. Their names' first parts are easy to read.
std::string readable_name(std::string_view symbol) {
  std::string name = analysis::short_symbol_name(symbol);
  if (!name.starts_with("_Z")) return name;
  std::string_view rest = symbol.substr(std::min(symbol.find_first_not_of("_ZNKL"), symbol.size()));
  std::vector<std::string_view> parts;
  if (rest.starts_with("St")) {
    parts.emplace_back("std");
    rest.remove_prefix(2);
  }
  for (std::size_t length = 0;; rest.remove_prefix(length)) {
    const auto [after, error] = std::from_chars(rest.data(), rest.data() + rest.size(), length);
    rest.remove_prefix(static_cast<std::size_t>(after - rest.data()));
    if (error != std::errc{} || length > rest.size()) break;
    parts.push_back(rest.substr(0, length));
  }
  return parts.empty() ? name : fmt::format("{}", fmt::join(parts, "::"));
}

bool is_librarys(std::string_view name) {
  constexpr std::array<std::string_view, 5> starts{"ldb::", "ldb_", "std::", "__", "_GLOBAL_"};
  constexpr std::array<std::string_view, 6> hooks{"bsd_signal", "sigaction", "signal",
                                                  "sigset",     "ssignal",   "sysv_signal"};
  return std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); }) ||
         std::ranges::find(hooks, name) != hooks.end();
}

std::vector<shown_function> describe(const call_graph& graph) {
  std::vector<shown_function> shown(graph.size());
  for (function_index index = 0; index < graph.size(); ++index) {
    std::string name = readable_name(graph[index].name);
    shown[index].is_users = !is_librarys(name);
    // The user's lambdas are inlined into the closure that spawn makes of them.
    if (name == "ldb::detail::closure::run") {
      const std::string home = home_of_lambda(graph[index].name);
      shown[index].is_users = !is_librarys(home);
      if (shown[index].is_users) name = home.empty() ? "(start of a thread)" : "(start of a thread, from " + home + ")";
    }
    shown[index].name = exporting::printable_name(name);
    for (const call& edge : graph[index].calls) {
      shown[edge.callee].is_called_by_users |= shown[index].is_users;
      if (edge.placed != checkpoint::none) shown[edge.callee].reasons.insert(edge.placed);
    }
  }
  return shown;
}

std::string check_text(const function& node, const shown_function& shown) {
  std::vector<std::string_view> reasons;
  if (node.is_entry || (shown.reasons.empty() && !node.is_hoisted)) reasons.emplace_back("entry");
  if (node.is_hoisted) reasons.emplace_back("hoisted");
  if (node.calls_alloca) reasons.emplace_back("alloca");
  for (const checkpoint why : shown.reasons) reasons.push_back(to_string(why));
  return fmt::format("{}", fmt::join(reasons, ", "));
}

std::string summary(const link_result& result, const link_options& options) {
  std::size_t calls = 0;
  std::size_t placed = 0;
  for (const function& each : result.graph) {
    calls += each.calls.size();
    for (const call& edge : each.calls) placed += edge.placed != checkpoint::none ? 1 : 0;
  }
  const auto checked = static_cast<std::size_t>(std::ranges::count(result.graph, true, &function::is_checked));
  return fmt::format(
      "With ldb's runtime: {}, {} with a check; {}, {} with a checkpoint;\n{} to foreign code, {} through pointers.\n"
      "MaxPath {} B, MinChunk {} B, first chunk {} B.\n",
      count_text(result.graph.size(), "function"), count_text(checked), count_text(calls, "edge"), count_text(placed),
      count_text(result.foreign_calls, "call"), count_text(result.indirect_calls), count_text(options.max_path_bytes),
      count_text(options.min_chunk_bytes), count_text(options.first_chunk_bytes));
}

constexpr std::string_view table_key = R"(
Sizes are in bytes. A path runs from the function's entry to the next check. The check makes sure of that much
stack, or else links a chunk. It stands there because of:
  entry          callers that the graph does not show: through a pointer, or from a library
  cycle          recursion
  long path      a path from a caller that would exceed MaxPath
  alloca         alloca or an array of variable length; "after alloca" if that is in a caller
  hoisted        a loop of foreign calls, which then share one large chunk
)";

std::string table_part(std::string_view title, std::vector<function_index> listed, const link_result& result,
                       const std::vector<shown_function>& shown) {
  if (listed.empty()) return {};
  std::ranges::sort(listed, {},
                    [&](function_index index) { return std::pair{~result.graph[index].path_bytes, index}; });

  constexpr auto row = "{:>9} {:>9} {:>9}  {:<24} {}\n";
  std::string text = fmt::format("\n{}:\n", title) + fmt::format(row, "frame", "path", "chunk", "check", "function");
  for (const function_index index : listed) {
    const function& node = result.graph[index];
    text += fmt::format(row, count_text(node.frame_bytes), count_text(node.path_bytes),
                        result.chunk_bytes[index] != 0 ? count_text(result.chunk_bytes[index])
                        : node.is_checked              ? "large"
                                                       : "-",
                        node.is_checked ? check_text(node, shown[index]) : "-", shown[index].name);
  }
  return text;
}

std::string dot_edge(function_index caller, const call& edge) {
  std::string text = fmt::format("  f{} -> f{} [style={}", caller, edge.callee, edge.is_tail ? "dashed" : "solid");
  if (edge.placed != checkpoint::none)
    text += fmt::format(R"(, color="#c0392b", fontcolor="#c0392b", penwidth=2, label="{}")", to_string(edge.placed));
  return text + "];\n";
}

}  // namespace

std::string checkpoint_table(const link_result& result, const link_options& options) {
  const std::vector<shown_function> shown = describe(result.graph);
  std::vector<function_index> own;
  std::vector<function_index> called;
  for (function_index index = 0; index < shown.size(); ++index)
    if (shown[index].is_users || shown[index].is_called_by_users)
      (shown[index].is_users ? own : called).push_back(index);
  return summary(result, options) + table_part("The program's own functions", std::move(own), result, shown) +
         table_part("What they call in ldb and in the standard library's headers", std::move(called), result, shown) +
         std::string{table_key};
}

std::string checkpoint_dot(const link_result& result, const link_options& options) {
  const std::vector<shown_function> shown = describe(result.graph);
  std::string text = fmt::format(
      "digraph checkpoints {{\n  label={};\n  labelloc=t;\n  rankdir=LR;\n  fontname=Helvetica;\n  fontsize=11;\n"
      "  node [shape=box, style=filled, fillcolor=white, fontname=Helvetica, fontsize=10];\n"
      "  edge [fontname=Helvetica, fontsize=9];\n",
      exporting::dot_label({"Shaded functions check for stack. Red calls are checkpoints; dashed ones are tail calls.",
                            "Sizes are in bytes, and MaxPath is " + count_text(options.max_path_bytes) + "."}));
  for (function_index index = 0; index < shown.size(); ++index) {
    if (!shown[index].is_users) continue;
    const function& node = result.graph[index];
    std::size_t left_out = 0;
    for (const call& edge : node.calls) {
      if (shown[edge.callee].is_users) {
        text += dot_edge(index, edge);
      } else {
        ++left_out;
      }
    }
    std::vector lines{shown[index].name,
                      "frame " + count_text(node.frame_bytes) + ", path " + count_text(node.path_bytes)};
    if (node.is_checked) lines.push_back("check: " + check_text(node, shown[index]));
    if (left_out != 0) lines.push_back("calls " + count_text(left_out) + " in ldb or std");
    text += fmt::format("  f{} [label={}{}];\n", index, exporting::dot_label(lines),
                        node.is_checked ? ", fillcolor=\"#fde0c5\"" : "");
  }
  return text + "}\n";
}

}  // namespace ldb::driver
