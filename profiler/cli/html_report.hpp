#pragma once

#include <string>

#include "profiler/cli/commands.hpp"

namespace ldb::cli {

// report --html. `trace_word` is the trace's path, for a shell. Throws command_error.
int write_html_report(const arguments& given, const std::string& path, const std::string& trace_word);

}  // namespace ldb::cli
