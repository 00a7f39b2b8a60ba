#include "profiler/analysis/short_name.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <vector>

namespace ldb::analysis {
namespace {

constexpr std::string_view operator_word = "operator";
constexpr std::string_view anonymous_namespace = "(anonymous namespace)";

bool is_word_character(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '$';
}

// The length of the operator's name that `text` starts with, or zero. Its brackets open and close nothing.
std::size_t operator_length(std::string_view text) {
  if (!text.starts_with(operator_word)) return 0;
  const std::string_view rest = text.substr(operator_word.size());
  static constexpr auto longest_first = std::to_array<std::string_view>(
      {"<=>", "<<=", ">>=", "->*", "()", "[]", "<<", ">>", "<=", ">=", "->", "<", ">", " new[]", " delete[]"});
  for (const std::string_view symbol : longest_first)
    if (rest.starts_with(symbol)) return operator_word.size() + symbol.size();
  if (rest.empty() || is_word_character(rest.front())) return 0;
  return operator_word.size() + std::min(rest.find_first_of("(<["), rest.size());
}

// The length of the bracketed group that `text` starts with.
std::size_t group_length(std::string_view text) {
  std::string closers;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (at > 0 && !is_word_character(text[at - 1])) {
      if (const std::size_t length = operator_length(text.substr(at))) {
        at += length - 1;
        continue;
      }
    }
    const char letter = text[at];
    // Within parentheses an angle bracket may be a comparison or an arrow.
    if (letter == '<' && (closers.empty() || closers.back() == '>')) closers += '>';
    if (letter == '(') closers += ')';
    if (letter == '[') closers += ']';
    if (letter == '{') closers += '}';
    if (!closers.empty() && letter == closers.back()) closers.pop_back();
    if (closers.empty()) return at + 1;
  }
  return text.size();
}

// The length of the qualifier, such as " const", that `text` starts with, or zero.
std::size_t qualifier_length(std::string_view text) {
  for (const std::string_view word : {" const", " volatile", " &&", " &"})
    if (text.starts_with(word) && (text.size() == word.size() || !is_word_character(text[word.size()])))
      return word.size();
  return 0;
}

// g++ demangles a closure as "{lambda(int)#1}", and clang names one "$_0".
bool is_closure(std::string_view part) { return part == "{lambda" || part.starts_with("$_"); }

std::vector<std::string> split_scopes(std::string_view text) {
  std::vector<std::string> parts{1};
  while (!text.empty()) {
    std::size_t used = 1;
    if (text.starts_with(anonymous_namespace)) {
      used = anonymous_namespace.size();
    } else if (const std::size_t length = parts.back().empty() ? operator_length(text) : 0) {
      used = length;
      parts.back() = text.substr(0, used);
    } else if (std::string_view{"<([{"}.find(text.front()) != std::string_view::npos) {
      used = group_length(text);
      if (text.starts_with("{lambda") || text.starts_with("<lambda")) {
        if (parts.back().empty()) parts.back() = "{lambda";
      }
    } else if (text.starts_with("::")) {
      used = 2;
      parts.emplace_back();
    } else if (const std::size_t qualifier = qualifier_length(text)) {
      used = qualifier;
    } else if (text.front() == ' ') {
      // What came before was a return type, unless the space only keeps two brackets apart.
      if (!text.starts_with(" <") && !text.starts_with(" [")) parts.assign(1, {});
    } else {
      parts.back() += text.front();
    }
    text.remove_prefix(used);
  }
  return parts;
}

// The demangler of libstdc++ 12 knows no constraints, which clang 19 mangles into a template's arguments. The scopes
// and the name come before those, each as a length and a word.
std::string leading_scopes(std::string_view mangled) {
  mangled.remove_prefix(std::min(mangled.find_first_not_of("_ZNKVROL"), mangled.size()));
  std::string name;
  if (mangled.starts_with("St")) {
    name = "std";
    mangled.remove_prefix(2);
  }
  for (;;) {
    std::size_t length = 0;
    const auto digits = static_cast<std::size_t>(
        std::from_chars(mangled.data(), mangled.data() + mangled.size(), length).ptr - mangled.data());
    if (length == 0 || length > mangled.size() - digits) break;
    const std::string_view word = mangled.substr(digits, length);
    if (!word.starts_with("_GLOBAL__N")) name.append(name.empty() ? "" : "::").append(word);
    mangled.remove_prefix(digits + length);
  }
  return mangled.starts_with('I') ? name : "";
}

}  // namespace

std::string short_name(std::string_view demangled) {
  std::string name;
  bool after_closure = false;
  for (const std::string& part : split_scopes(demangled)) {
    if (part.empty() || (after_closure && part == "operator()")) continue;
    after_closure = is_closure(part);
    if (!name.empty()) name += "::";
    name += after_closure ? lambda_name : part;
  }
  return name;
}

std::string short_symbol_name(std::string_view symbol) {
  std::string plain{symbol.substr(0, symbol.find_first_of(".@", 1))};
  if (!plain.starts_with("_Z")) return plain;
  int status = 0;
  const std::unique_ptr<char, decltype(&std::free)> demangled{
      abi::__cxa_demangle(plain.c_str(), nullptr, nullptr, &status), &std::free};
  if (demangled) return short_name(demangled.get());
  const std::string scopes = leading_scopes(plain);
  if (scopes.empty()) return plain;
  return plain.starts_with("_ZZ") ? scopes + "::" + std::string{lambda_name} : scopes;
}

}  // namespace ldb::analysis
