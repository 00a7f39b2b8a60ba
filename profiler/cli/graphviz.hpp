#pragma once

#include <string>
#include <string_view>

namespace ldb::cli {

// The picture that Graphviz's `dot` draws, in a format such as "svg". `purpose` names its file in an error.
// Throws command_error.
std::string draw(std::string_view dot, const std::string& format, const std::string& purpose);

}  // namespace ldb::cli
