#pragma once

#include <string>
#include <string_view>

#include "profiler/analysis/check.hpp"

namespace ldb::exporting {

std::string check_text(std::string_view path, const analysis::check_result& result);

}  // namespace ldb::exporting
