#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "profiler/analysis/thread_list.hpp"

namespace ldb::exporting {

std::string thread_list_text(const analysis::thread_list& list, std::size_t most_groups);

// The cycles and the groups that these are in, indented to stand under a line of the runtime's.
std::string chosen_threads_text(const analysis::thread_list& list, const std::vector<trace::thread_id>& chosen);

std::string thread_list_json(const analysis::thread_list& list);

}  // namespace ldb::exporting
