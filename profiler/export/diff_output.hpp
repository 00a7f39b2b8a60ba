// A comparison of runs, for people and for programs.
#pragma once

#include <string>
#include <string_view>

#include "profiler/analysis/diff/comparison.hpp"
#include "profiler/export/style.hpp"

namespace ldb::exporting {

std::string diff_text(const analysis::diff::comparison& result, const style& look = {});
std::string diff_json(const analysis::diff::comparison& result);

// "slower", "faster", "more", "fewer", "new" or "gone".
std::string_view change_word(const analysis::diff::deviation& found);

}  // namespace ldb::exporting
