// The parts of the page's JSON. Only page/data.js and its neighbours read it, so its shape is no promise to anyone.
#pragma once

#include <cstddef>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "profiler/export/html/report_html.hpp"
#include "profiler/export/text.hpp"

namespace ldb::exporting::html {

using json = nlohmann::json;

inline constexpr std::size_t most_causes = 24;

// Stacks and timelines repeat a few texts very often, so they give each by its number.
class word_table {
 public:
  std::size_t operator()(const std::string& text) {
    const auto [found, is_new] = numbers_.try_emplace(text, words_.size());
    if (is_new) words_.push_back(text);
    return found->second;
  }

  const std::vector<std::string>& all() const noexcept { return words_; }

 private:
  std::map<std::string, std::size_t> numbers_;
  std::vector<std::string> words_;
};

inline std::string request_text(const std::string& name) { return name.empty() ? "(unnamed)" : printable_name(name); }

json report_data(const analysis::report& report, word_table& words);
json timeline_data(const analysis::report& report, word_table& words);
json graph_data(const analysis::report& report, const graph_layout& lay_out);

}  // namespace ldb::exporting::html
