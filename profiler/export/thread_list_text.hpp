#pragma once

#include <cstddef>
#include <string>

#include "profiler/analysis/thread_list.hpp"

namespace ldb::exporting {

std::string thread_list_text(const analysis::thread_list& list, std::size_t most_groups);
std::string thread_list_json(const analysis::thread_list& list);

}  // namespace ldb::exporting
