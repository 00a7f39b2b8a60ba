#include "toolchain/driver/response_files.hpp"

#include <cctype>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <optional>
#include <utility>

#include "toolchain/driver/failure.hpp"

namespace ldb::driver {
namespace {

constexpr int deepest_nesting = 16;

bool is_space(char letter) { return std::isspace(static_cast<unsigned char>(letter)) != 0; }

void expand(const words& arguments, int depth, words& expanded) {
  for (const std::string& each : arguments) {
    std::ifstream file;
    if (std::error_code unused; each.starts_with('@') && !std::filesystem::is_directory(each.substr(1), unused))
      file.open(each.substr(1));
    if (!file.is_open()) {
      expanded.push_back(each);
      continue;
    }
    if (depth == deepest_nesting)
      throw failure{"response files nest more than " + std::to_string(deepest_nesting) + " deep at " + each +
                    ". Does it name itself?"};
    expand(split_words(std::string{std::istreambuf_iterator<char>{file}, {}}), depth + 1, expanded);
  }
}

}  // namespace

words split_words(std::string_view text) {
  words found;
  bool is_in_word = false;
  char quote = 0;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const char letter = text[index];
    if (quote == 0 && is_space(letter)) {
      is_in_word = false;
      continue;
    }
    if (!std::exchange(is_in_word, true)) found.emplace_back();
    if (letter == '\\') {
      if (++index < text.size()) found.back() += text[index];
    } else if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    } else {
      found.back() += letter;
    }
  }
  return found;
}

std::string join_words(const words& arguments) {
  std::string text;
  for (const std::string& each : arguments) {
    if (!text.empty()) text += ' ';
    if (each.empty()) text += "\"\"";
    for (const char letter : each) {
      if (is_space(letter) || letter == '\\' || letter == '"' || letter == '\'') text += '\\';
      text += letter;
    }
  }
  return text;
}

words expand_response_files(const words& arguments) {
  words expanded;
  expand(arguments, 0, expanded);
  return expanded;
}

}  // namespace ldb::driver
