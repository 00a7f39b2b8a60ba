#include "profiler/cli/html_report.hpp"

#include "profiler/cli/graphviz.hpp"
#include "profiler/cli/input.hpp"
#include "profiler/export/html/report_html.hpp"
#include "profiler/export/text.hpp"

namespace ldb::cli {

int write_html_report(const arguments& given, const std::string& path, const std::string& trace_word) {
  if (path.empty()) throw command_error{"--html needs the name of a file, or - for the standard output"};
  if (path != "-") refuse_to_overwrite(given.trace, path);

  bool lacks_layout = false;
  const auto lay_out = [&](std::string_view dot) {
    try {
      return draw(dot, "plain", path);
    } catch (const command_error&) {
      lacks_layout = true;
      return std::string{};
    }
  };
  const std::string page =
      exporting::report_html(read_report(given, exporting::html_report_options), trace_word, lay_out);
  if (lacks_layout)
    complain("Graphviz's dot is missing or failed, so the blocking graph is a table. Install graphviz for a picture");

  if (path == "-") {
    print(page);
    return 0;
  }
  write_file(path, page);
  print("Wrote " + exporting::printable(path) + ". Open it in a browser; it needs no network.\n");
  return 0;
}

}  // namespace ldb::cli
