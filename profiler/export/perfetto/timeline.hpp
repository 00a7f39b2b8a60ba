// A trace as a timeline for Perfetto. docs/export.md lists its tracks.
#pragma once

#include <istream>
#include <string>
#include <vector>

#include "profiler/analysis/tail/timeline.hpp"
#include "profiler/export/perfetto/packet_writer.hpp"
#include "profiler/export/perfetto/window.hpp"

namespace ldb::exporting::perfetto {

struct selection {
  window shown{};
  const analysis::timeline* request = nullptr;  // to be explained on a track of its own
};

// Reads the input twice, and gives sentences on what the output lacks. Throws trace::format_error, also if the trace
// has nothing to put on a timeline or ends before the window.
std::vector<std::string> write_timeline(std::istream& input, analysis::symbolizer& symbols, const selection& wanted,
                                        const byte_sink& output);

}  // namespace ldb::exporting::perfetto
