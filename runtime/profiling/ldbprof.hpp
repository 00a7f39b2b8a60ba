// A server does not link libdw. For names, it runs ldbprof.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ldb::detail {

enum class ldbprof_outcome { succeeded, failed, not_found };

// Runs it to its end. If `chosen`, from LDB_PROF, is empty, it looks beside this library, then in the place of
// installation, then on PATH. `input` may be -1 for none.
ldbprof_outcome run_ldbprof(const std::string& chosen, std::vector<std::string> arguments, int input, int output);

// For a command that a person will paste.
std::string as_shell_word(std::string_view word);

}  // namespace ldb::detail
