// The file in which `ldbprof diff` keeps baselines. docs/diff.md specifies it. Every released version must stay
// readable.
#pragma once

#include <istream>
#include <string>
#include <vector>

#include "profiler/analysis/diff/run_summary.hpp"

namespace ldb::exporting {

inline constexpr unsigned model_version = 1;

std::string model_json(const std::vector<analysis::diff::run_summary>& runs);

// By its first byte, which it leaves unread.
bool looks_like_model(std::istream& input);

// By how `model_json` begins. It reads those bytes.
bool was_saved_as_model(std::istream& input);

// At least one run. Throws trace::format_error.
std::vector<analysis::diff::run_summary> read_model(std::istream& input);

}  // namespace ldb::exporting
