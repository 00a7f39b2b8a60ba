// What an adaptive recording decided, and why.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "profiler/analysis/decisions.hpp"

namespace ldb::exporting {

std::string_view to_string(trace::action what) noexcept;
std::string_view to_string(trace::ground why) noexcept;
std::string_view to_string(trace::path_kind kind) noexcept;

// One sentence, without its time.
std::string decision_text(const analysis::named_decision& named);

// A heading and a line for each, or for the first and the last few. Empty if there are none.
std::string decisions_text(const std::vector<analysis::named_decision>& all);

}  // namespace ldb::exporting
