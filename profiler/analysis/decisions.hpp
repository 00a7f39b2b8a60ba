// The decisions of an adaptive recording, with names in place of ids.
#pragma once

#include <string>
#include <vector>

#include "profiler/analysis/symbolizer.hpp"
#include "profiler/analysis/trace_pass.hpp"

namespace ldb::analysis {

struct named_decision {
  trace::decision made;
  std::vector<std::string> path;  // zones, functions or a request's name, outermost first; empty if none is known
  std::string location;           // of a function, a blocking point or a spawn
  std::vector<std::string> zones;
};

std::vector<named_decision> name_decisions(const trace_facts& facts, symbolizer& symbols);

}  // namespace ldb::analysis
