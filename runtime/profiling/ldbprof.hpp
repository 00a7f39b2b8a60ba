// A server does not link libdw. For names, it runs ldbprof.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace ldb::detail {

enum class ldbprof_outcome { succeeded, failed, not_found };

// Runs it to its end. If `chosen`, from LDB_PROF, is empty, it looks beside this library, then in the place of
// installation, then on PATH. `input` may be -1 for none. It is killed once `gives_up` is true.
ldbprof_outcome run_ldbprof(const std::string& chosen, std::vector<std::string> arguments, int input, int output,
                            const std::function<bool()>& gives_up = {});

// For a command that a person will paste.
std::string as_shell_word(std::string_view word);

}  // namespace ldb::detail
