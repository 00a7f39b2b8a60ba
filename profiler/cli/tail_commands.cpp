// report and explain.
#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "profiler/cli/commands.hpp"
#include "profiler/cli/html_report.hpp"
#include "profiler/cli/input.hpp"
#include "profiler/export/report_json.hpp"
#include "profiler/export/report_text.hpp"
#include "profiler/export/text.hpp"
#include "profiler/export/timeline_text.hpp"

namespace ldb::cli {
namespace {

// As it must be typed. One that a shell or a terminal would take amiss is left for the user to fill in.
std::string shell_word(const std::string& path) {
  if (exporting::printable(path) != path || path.find('\'') != std::string::npos || path.starts_with('-'))
    return "TRACE";
  constexpr std::string_view marks = "+,-./:=@_";
  const auto is_plain = [&](unsigned char letter) {
    return std::isalnum(letter) != 0 || marks.find(static_cast<char>(letter)) != std::string_view::npos;
  };
  return std::ranges::all_of(path, is_plain) ? path : '\'' + path + '\'';
}

}  // namespace

analysis::report read_report(const arguments& given, analysis::report_options options) {
  if (given.slow) options.slow_ns = parse_nanoseconds("--slow", *given.slow);
  return with_trace(given.trace, [&](std::istream& input) {
    require_file(input, given.trace);
    return analysis::build_report(input, *analysis::make_file_symbolizer(), options);
  });
}

int run_report(const arguments& given) {
  if (given.html) return write_html_report(given, *given.html, shell_word(given.trace));
  const analysis::report report = read_report(given, {});
  print(given.json ? exporting::report_json(report)
                   : exporting::report_text(report, shell_word(given.trace), {wants_colour(STDOUT_FILENO)}));
  return 0;
}

int run_explain(const arguments& given) {
  analysis::report_options options{.slowest_timelines = given.request ? 0U : 1U};
  if (given.request) options.timeline_of = parse_request_id(*given.request);
  const analysis::report report = read_report(given, options);
  if (!report.slowest)
    throw command_error{"no request finished in " + given.trace +
                        ". Tag each in its handler: ldb::request request{\"name\"}"};
  if (report.timelines.empty())
    throw command_error{given.trace + " does not hold the whole of a request " + std::to_string(*options.timeline_of) +
                        ". Its slowest is " + std::to_string(report.slowest->id)};
  print(given.json ? exporting::timeline_json(report)
                   : exporting::timeline_text(report, {wants_colour(STDOUT_FILENO)}));
  return 0;
}

}  // namespace ldb::cli
