// ldb-c++ and ldb-cc.
#include <exception>
#include <iostream>

#include "profiler/export/text.hpp"
#include "toolchain/driver/finish.hpp"
#include "toolchain/driver/process.hpp"

namespace ldb::driver {
namespace {

constexpr language spoken = language::LDB_DRIVER_LANGUAGE;
constexpr std::string_view own_name = spoken == language::c ? "ldb-cc" : "ldb-c++";

void say(std::string_view kind, std::string_view text) {
  std::cerr << std::string{own_name} + ": " + std::string{kind} + ": " + exporting::printable(text) + ".\n";
}

int drive(const words& arguments) {
  const invocation asked = read_invocation(expand_response_files(arguments), spoken);
  if (asked.chosen.wants_help || arguments == words{"--help"}) {
    std::cout << help_text;
    return 0;
  }

  const compiler tool = choose_compiler(spoken, asked.chosen.compiler);
  const installation ldb = find_installation();
  const plan work = make_plan(asked, spoken, tool, ldb);
  for (const std::string& note : work.notes) say("note", note);
  if (asked.chosen.is_verbose) std::cerr << join_words(tool.command) << ' ' << join_words(work.arguments) << '\n';
  const int status = run(tool.command, work.arguments);
  if (status == 0 && !asked.is_dry_run) finish_program(asked, work, ldb);
  return status;
}

}  // namespace
}  // namespace ldb::driver

int main(int count, char** arguments) {
  try {
    return ldb::driver::drive({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    ldb::driver::say("error", error.what());
    return 1;
  }
}
