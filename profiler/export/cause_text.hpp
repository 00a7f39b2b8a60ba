// The words for a cause. They claim only what the trace shows, and are printable.
#pragma once

#include <string>
#include <string_view>

#include "profiler/analysis/tail/timeline.hpp"

namespace ldb::exporting {

std::string cause_name(const analysis::cause& cause);      // "snapshot()", or a few words where there is no function
std::string cause_headline(const analysis::cause& cause);  // with its line, its thread and its stalls
std::string part_text(const analysis::cause_part& part);
std::string callers_text(const analysis::cause& cause);  // empty if none is known
std::string callees_text(const analysis::cause& cause);  // a sentence; empty if no callee stands out
std::string_view next_step(const analysis::cause& cause);

// What the request itself was doing, as in "waiting for a lock at handler() server.cpp:7".
std::string stance_text(const analysis::timeline_span& span);

}  // namespace ldb::exporting
