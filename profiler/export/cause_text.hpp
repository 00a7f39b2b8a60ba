// The words for a cause. They claim only what the trace shows: a turn on a worker is wall time, for example, in which
// the thread may have computed, sat in a system call or been descheduled.
#pragma once

#include <string>
#include <string_view>

#include "profiler/analysis/causes.hpp"

namespace ldb::exporting {

std::string cause_headline(const analysis::cause& cause);
std::string part_text(const analysis::cause_part& part);
std::string_view next_step(const analysis::cause& cause);

}  // namespace ldb::exporting
