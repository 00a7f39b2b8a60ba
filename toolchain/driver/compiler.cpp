#include "toolchain/driver/compiler.hpp"

#include <cstdlib>
#include <iostream>
#include <utility>

#include "toolchain/driver/failure.hpp"
#include "toolchain/driver/process.hpp"
#include "toolchain/driver_config.hpp"

namespace ldb::driver {
namespace {

// Set for the compiler, so that a launcher or a script which leads back here is noticed.
constexpr const char* nesting_variable = "LDB_DRIVER_IS_PROBING";

words from_variable(const char* name) {
  const char* const text = std::getenv(name);
  return split_words(text != nullptr ? text : "");
}

}  // namespace

std::string c_compiler_beside(const std::string& cxx_compiler) {
  std::string name = cxx_compiler;
  const std::size_t last_part = name.rfind('/') + 1;
  for (const auto& [cxx, c] : {std::pair<std::string, std::string>{"clang++", "clang"}, {"g++", "gcc"}, {"c++", "cc"}})
    if (const std::size_t found = name.find(cxx, last_part); found != std::string::npos)
      return name.replace(found, cxx.size(), c);
  return name;
}

bool identify(std::string_view answer, compiler& tool) {
  constexpr std::string_view clang = "clang version ";
  const std::string_view line = answer.substr(0, answer.find('\n'));
  tool.is_clang = line.find(clang) != std::string_view::npos;
  if (!tool.is_clang && answer.find("Free Software Foundation") == std::string_view::npos) return false;

  // GCC's follows the name of its package: "g++ (Debian 12.2.0-14) 12.2.0".
  const std::string_view before = tool.is_clang ? clang : ") ";
  const std::size_t found = line.find(before);
  if (found == std::string_view::npos) return false;
  const std::string_view rest = line.substr(found + before.size());
  tool.version = rest.substr(0, rest.find('.'));
  return true;
}

compiler choose_compiler(language wanted, const words& named) {
  if (std::getenv(nesting_variable) != nullptr) {
    std::cout << nesting_variable;  // the outer one explains
    std::exit(EXIT_FAILURE);
  }

  const char* const variable = wanted == language::c ? "LDB_CC" : "LDB_CXX";
  compiler chosen;
  chosen.origin = named.empty() ? variable : "--ldb-compiler";
  chosen.command = named.empty() ? from_variable(variable) : named;
  const bool is_for_cxx = chosen.command.empty() || !named.empty();  // so one option serves both drivers
  if (chosen.command.empty()) chosen.command = from_variable("LDB_CXX");
  if (chosen.command.empty()) chosen.command = {config::compiler};
  if (wanted == language::c && is_for_cxx)
    for (std::string& each : chosen.command)
      if (!each.starts_with('-')) each = c_compiler_beside(each);
  if (!find_program(chosen.command.front()))
    throw failure{"cannot find the compiler " + chosen.command.front() + ". Install it, or name another in " +
                  chosen.origin};

  words asking = chosen.command;
  asking.emplace_back("--version");
  setenv(nesting_variable, "1", 1);
  const std::string answer = output_of(asking);
  unsetenv(nesting_variable);

  if (answer == nesting_variable)
    throw failure{"the compiler to run, " + join_words(chosen.command) + ", leads back to this driver. Name GCC or " +
                  "clang in " + chosen.origin + ", and the driver in CXX or CC"};
  if (!identify(answer, chosen))
    throw failure{join_words(chosen.command) + " is neither GCC nor clang. Name one of those in " + chosen.origin};
  return chosen;
}

}  // namespace ldb::driver
