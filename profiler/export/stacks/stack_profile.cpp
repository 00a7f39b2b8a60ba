#include "profiler/export/stacks/stack_profile.hpp"

#include <charconv>
#include <utility>

#include "profiler/export/cause_text.hpp"
#include "profiler/export/text.hpp"

namespace ldb::exporting {
namespace {

using frame_list = std::vector<stack_profile::frame>;

stack_profile::frame pseudo_frame(std::string_view words) { return {std::string{"["}.append(words).append("]")}; }

stack_profile::frame code_frame(const analysis::user_frame& frame) {
  const std::string_view location = frame.location;
  stack_profile::frame made{printable(frame.function.empty() ? location : frame.function)};
  const std::size_t colon = location.rfind(':');
  if (colon == std::string_view::npos) return made;
  const char* const end = location.data() + location.size();
  if (std::uint32_t line = 0; std::from_chars(location.data() + colon + 1, end, line).ptr == end) {
    made.file = printable(location.substr(0, colon));
    made.line = line;
  }
  return made;
}

frame_list frames_of(std::initializer_list<std::string_view> library_functions, const analysis::call_site& site) {
  frame_list frames;
  for (const std::string_view function : library_functions)
    if (!function.empty()) frames.push_back({printable(function)});
  for (const analysis::user_frame& frame : site.frames) frames.push_back(code_frame(frame));
  return frames;
}

stack_profile::sample sample_of(const analysis::cause& cause, std::size_t part, const analysis::call_site& code,
                                std::initializer_list<std::string_view> library_functions, const std::string& request,
                                std::uint64_t time_ns) {
  const analysis::call_site& site = code.frames.empty() ? cause.site : code;
  frame_list frames = frames_of(library_functions, site);
  if (site.frames.empty()) frames.push_back(pseudo_frame(cause_name(cause)));
  return {std::move(frames), time_ns, printable_name(request), std::string{to_string(cause.parts[part].kind())}};
}

stack_profile empty_profile(std::string measure, const analysis::report& report) {
  return {std::move(measure), printable_name(report.process.program), report.process.start_unix_ns, report.duration_ns};
}

}  // namespace

stack_profile delay_profile(const analysis::report& report) {
  stack_profile profile = empty_profile("delay", report);
  for (const analysis::delay_stack& stack : report.stacks)
    if (stack.delay_ns > 0)
      profile.samples.push_back(sample_of(report.causes[stack.cause], stack.part, stack.code,
                                          {stack.innermost, stack.library_call}, stack.request, stack.delay_ns));
  return profile;
}

stack_profile request_profile(const analysis::report& report, const analysis::timeline& request) {
  stack_profile profile = empty_profile("latency", report);
  profile.start_unix_ns += request.arrival;
  profile.duration_ns = request.latency_ns;
  for (const analysis::timeline_span& span : request.spans)
    if (span.end > span.start && span.cause < request.causes.size())
      profile.samples.push_back(sample_of(request.causes[span.cause], span.part, span.code, {span.library_call},
                                          request.name, span.end - span.start));
  if (const std::uint64_t recorded_ns = request.end - request.arrival; request.latency_ns > recorded_ns)
    profile.samples.push_back({{pseudo_frame("unexplained")},
                               request.latency_ns - recorded_ns,
                               printable_name(request.name),
                               std::string{to_string(analysis::way_kind::unexplained)}});
  return profile;
}

stack_profile activity_profile(const analysis::report& report, const analysis::function_report& functions) {
  stack_profile profile = empty_profile("time", report);
  for (const analysis::blocking_graph::node& node : report.graph.graph.nodes) {
    if (node.wait_ns == 0 || node.why < trace::reason::yield) continue;
    frame_list frames = frames_of({}, node.site);
    frames.insert(frames.begin(), pseudo_frame(trace::to_string(node.why)));
    frames.push_back(pseudo_frame("waits"));
    profile.samples.push_back({std::move(frames), node.wait_ns});
  }
  for (const analysis::long_turn_function& function : functions.long_turns) {
    for (const analysis::long_turn_place& each : function.places) {
      const analysis::sampled_place& place = each.place;
      frame_list frames = frames_of({place.innermost, place.library_call}, {});
      if (!place.line.location.empty()) frames.push_back(code_frame(place.line));
      if (!function.name.empty() && function.name != place.line.function) frames.push_back({printable(function.name)});
      frames.push_back(pseudo_frame("long turns"));
      profile.samples.push_back({std::move(frames), each.time_ns});
    }
  }
  return profile;
}

}  // namespace ldb::exporting
