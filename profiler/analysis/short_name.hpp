// C++ names as people say them: "store::find" for "bool store<int>::find(key const&) const [clone .cold]".
#pragma once

#include <string>
#include <string_view>

namespace ldb::analysis {

// What stands for a closure's call operator, as in "main::lambda".
inline constexpr std::string_view lambda_name = "lambda";

// Drops the return type, template arguments, parameters, qualifiers, ABI tags and anonymous namespaces.
std::string short_name(std::string_view demangled);

// The same for a name from a symbol table, which may be mangled and may end in ".cold" or ".isra.0".
std::string short_symbol_name(std::string_view symbol);

}  // namespace ldb::analysis
