#include "profiler/cli/commands.hpp"

#include <regex.h>

#include <array>
#include <filesystem>

#include "base/quantity.hpp"
#include "profiler/cli/graphviz.hpp"
#include "profiler/cli/input.hpp"
#include "profiler/export/check_text.hpp"
#include "profiler/export/detail_text.hpp"
#include "profiler/export/graph_dot.hpp"
#include "profiler/export/report_json.hpp"

namespace ldb::cli {
namespace {

// As in grep -E.
class pattern {
 public:
  explicit pattern(const std::string& text) {
    if (const int error = regcomp(&compiled_, text.c_str(), REG_EXTENDED | REG_NOSUB)) {
      std::array<char, 128> cause{};
      regerror(error, &compiled_, cause.data(), cause.size());
      throw command_error{"--filter \"" + text + "\" is not a regular expression: " + cause.data()};
    }
  }
  pattern(const pattern&) = delete;
  ~pattern() { regfree(&compiled_); }

  bool is_in(const std::string& text) const { return regexec(&compiled_, text.c_str(), 0, nullptr, 0) == 0; }

 private:
  regex_t compiled_{};
};

}  // namespace

int run_functions(const arguments& given) {
  analysis::function_query query{.name = given.callers.value_or(""), .caller = given.callees.value_or("")};
  std::optional<pattern> filter;
  if (given.filter) {
    filter.emplace(*given.filter);
    query.matches = [&](const std::string& text) { return filter->is_in(text); };
  }
  exporting::function_view view{.is_selection = given.filter || given.callers || given.callees};
  view.rows = parse_limit(given.limit, view.rows);
  if (given.callers || given.callees) view.sites = view.rows;

  analysis::trace_facts facts;
  const analysis::function_report report = with_trace(given.trace, [&](std::istream& input) {
    require_file(input, given.trace);
    return analysis::build_function_report(input, *analysis::make_file_symbolizer(), facts, query);
  });
  print(given.json ? exporting::functions_json(facts, report) : exporting::functions_text(facts, report, view));
  return 0;
}

int run_zones(const arguments& given) {
  constexpr std::size_t usual_rows = 100;
  const std::size_t rows = parse_limit(given.limit, usual_rows);
  analysis::zone_counter zones;
  const analysis::trace_facts facts = with_trace(given.trace, [&](std::istream& input) {
    return analysis::read_pass(input, [](const trace::event&) {}, zones.hooks());
  });
  const analysis::zone_report report = zones.finish(facts);
  print(given.json ? exporting::zones_json(facts, report, given.tree)
                   : exporting::zones_text(facts, report, given.tree, rows));
  return 0;
}

int run_graph(const arguments& given) {
  if (given.output) refuse_to_overwrite(given.trace, *given.output);
  const analysis::blocking_graph graph = with_trace(given.trace, [](std::istream& input) {
    return analysis::build_blocking_graph(input, *analysis::make_file_symbolizer());
  });
  for (const std::string& warning : graph.warnings) complain(warning);

  const std::string dot = exporting::graph_dot(graph);
  if (!given.output || given.output == "-") {
    print(dot);
    return 0;
  }
  const std::string extension = detail::normalized(std::filesystem::path{*given.output}.extension().string());
  const bool picture = extension == ".svg" || extension == ".png";
  write_file(*given.output, picture ? draw(dot, extension.substr(1), *given.output) : dot);
  return 0;
}

int run_check(const arguments& given) {
  const analysis::check_result result = with_trace(given.trace, analysis::check_trace);
  print(exporting::check_text(given.trace, result));
  return result.violations == 0 ? 0 : exit_violations;
}

}  // namespace ldb::cli
