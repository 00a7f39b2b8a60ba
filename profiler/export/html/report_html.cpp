#include "profiler/export/html/report_html.hpp"

#include <initializer_list>
#include <utility>

#include "profiler/export/html/page_data.hpp"
#include "profiler/export/html/page_files.hpp"

namespace ldb::exporting {
namespace {

// In JSON, a '<' can only be in a string.
std::string embeddable(const html::json& data) {
  std::string text;
  for (const char letter : data.dump(-1, ' ', false, html::json::error_handler_t::replace)) {
    if (letter == '<') {
      text += "\\u003c";
    } else {
      text += letter;
    }
  }
  return text;
}

// What has been put in is not searched, so a name cannot pose as a slot.
std::string filled(std::string_view markup,
                   std::initializer_list<std::pair<std::string_view, std::string_view>> slots) {
  std::string page;
  for (const auto& [slot, text] : slots) {
    const std::size_t at = markup.find(slot);
    page.append(markup.substr(0, at)).append(text);
    markup = markup.substr(at + slot.size());
  }
  return page.append(markup);
}

}  // namespace

std::string report_html(const analysis::report& report, std::string_view trace, const graph_layout& lay_out) {
  html::word_table words;
  html::json data = html::report_data(report, words);
  data["trace"] = printable(trace);
  data["timelines"] = html::timeline_data(report, words);
  data["graph"] = html::graph_data(report, lay_out);
  data["words"] = words.all();
  return filled(html::page_markup,
                {{"{{style}}", html::page_style}, {"{{data}}", embeddable(data)}, {"{{script}}", html::page_script}});
}

}  // namespace ldb::exporting
