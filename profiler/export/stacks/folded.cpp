// The folded stacks that flame graph tools read.
#include <map>

#include "profiler/export/stacks/stack_profile.hpp"

namespace ldb::exporting {
namespace {

// The format has no quoting. A semicolon would split the frame, and a number after its last space would be read as a
// second value.
void append_folded_frame(std::string& line, std::string_view name) {
  const std::size_t before_number = name.find_last_not_of("0123456789.");
  for (std::size_t index = 0; index < name.size(); ++index) {
    if (name[index] == ';') {
      line += "\\x3b";
    } else if (name[index] == ' ' && index == before_number) {
      line += "\\x20";
    } else {
      line += name[index];
    }
  }
}

}  // namespace

std::string folded_stacks(const stack_profile& profile) {
  std::map<std::string, std::uint64_t> totals_ns;
  for (const stack_profile::sample& sample : profile.samples) {
    std::string line;
    for (auto frame = sample.frames.rbegin(); frame != sample.frames.rend(); ++frame) {
      if (frame != sample.frames.rbegin()) line += ';';
      append_folded_frame(line, frame->function);
    }
    analysis::add_to(totals_ns[line], sample.time_ns);
  }
  std::string text;
  for (const auto& [line, time_ns] : totals_ns) text.append(line).append(" ").append(std::to_string(time_ns)) += '\n';
  return text;
}

}  // namespace ldb::exporting
