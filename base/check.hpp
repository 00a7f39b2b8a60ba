// How the runtime speaks to the person who runs the program.
#pragma once

#include <string>
#include <string_view>

namespace ldb::detail {

// Writes "ldb: MESSAGE" as a line to stderr, in one system call.
void warn(std::string_view message) noexcept;

[[noreturn]] void fatal(std::string_view message) noexcept;

// Users' text in double quotes, with control characters and stray bytes escaped.
std::string in_quotes(std::string_view text);

// The system's words for an errno value.
std::string error_text(int number);

}  // namespace ldb::detail

// For what must hold. It stays on in every build.
#define LDB_CHECK(condition, message) (__builtin_expect(!!(condition), 1) ? void() : ::ldb::detail::fatal(message))
