// The summary, the causes, the charts and the stacks.
#include <algorithm>

#include "profiler/export/cause_text.hpp"
#include "profiler/export/decision_text.hpp"
#include "profiler/export/detail_text.hpp"
#include "profiler/export/html/page_data.hpp"
#include "profiler/export/report_text.hpp"
#include "profiler/export/table.hpp"

namespace ldb::exporting::html {
namespace {

constexpr std::size_t most_names = 12;
constexpr std::size_t most_parts = 6;
constexpr std::size_t most_notes = 32;
constexpr std::size_t most_stacks = 1500;
constexpr std::size_t most_stack_frames = 32;

json names_data(const analysis::report& report) {
  json names = json::array();
  for (const analysis::request_summary& each : first_of(report.requests, most_names))
    names.push_back({{"name", request_text(each.name)},
                     {"count", each.count},
                     {"p50", each.latency.p50_ns},
                     {"p99", each.latency.p99_ns},
                     {"p999", each.latency.p999_ns},
                     {"max", each.latency.max_ns},
                     {"handlerP999", each.handler.p999_ns},
                     {"threshold", each.slow_ns},
                     {"slow", each.slow_count},
                     {"delay", each.delay_ns}});
  return names;
}

json cause_data(const analysis::cause& cause) {
  json parts = json::array();
  for (const analysis::cause_part& part : first_of(cause.parts, most_parts))
    parts.push_back({{"text", part_text(part)}, {"delay", part.delay_ns}});
  return {{"name", cause_name(cause)},       {"headline", cause_headline(cause)},
          {"kind", to_string(cause.kind())}, {"isCode", cause.has_culprit() && !cause.site.frames.empty()},
          {"delay", cause.delay_ns},         {"parts", parts},
          {"callers", callers_text(cause)},  {"callees", callees_text(cause)},
          {"step", next_step(cause)}};
}

json charts_data(const analysis::latency_charts& charts) {
  json periods = json::array();
  for (const analysis::spread& each : charts.periods)
    periods.push_back({each.count, each.p50_ns, each.p99_ns, each.max_ns});
  json bars = json::array();
  for (const analysis::latency_charts::bar& each : charts.histogram)
    bars.push_back({each.from_ns, each.to_ns, each.count, each.slow_count});
  return {{"start", charts.start}, {"period", charts.period_ns}, {"periods", periods}, {"bars", bars}};
}

// Outermost first. Of a deep stack, the innermost frames are kept.
json stack_frames(const analysis::delay_stack& stack, word_table& words) {
  std::vector<std::size_t> frames;
  if (!stack.innermost.empty() && stack.innermost != stack.library_call)
    frames.push_back(words(printable_name(stack.innermost)));
  if (!stack.library_call.empty()) frames.push_back(words(printable_name(stack.library_call)));
  for (const analysis::user_frame& frame : first_of(stack.code.frames, most_stack_frames))
    frames.push_back(words(frame_text(frame)));
  if (stack.code.frames.size() > most_stack_frames) frames.push_back(words("(outer frames left out)"));
  std::ranges::reverse(frames);
  return frames;
}

json stacks_data(const analysis::report& report, word_table& words) {
  json stacks = json::array();
  for (const analysis::delay_stack& stack : first_of(report.stacks, most_stacks)) {
    const analysis::cause& cause = report.causes[stack.cause];
    const analysis::cause_part& part = cause.parts[std::min(stack.part, cause.parts.size() - 1)];
    stacks.push_back({stack.delay_ns, stack.cause, words(cause_name(cause)), words(part_text(part)),
                      words(request_text(stack.request)), stack_frames(stack, words)});
  }
  return stacks;
}

std::vector<std::string> note_lines(const analysis::report& report) {
  std::string text = notes_text(report);
  for (const analysis::named_decision& each : report.decisions)
    text += "Adaptive tracing decided at " + duration_text(each.made.time) + ": " + decision_text(each) + ".\n";
  std::vector<std::string> lines;
  for (std::size_t start = 0, end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1)
    if (end > start) lines.push_back(text.substr(start, end - start));
  if (const std::size_t count = lines.size(); count > most_notes) {
    lines.resize(most_notes);
    lines.push_back("ldbprof report prints " + count_text(count - most_notes, "more note") + '.');
  }
  return lines;
}

}  // namespace

json report_data(const analysis::report& report, word_table& words) {
  json causes = json::array();
  for (const analysis::cause& cause : first_of(report.causes, most_causes)) causes.push_back(cause_data(cause));
  const std::string program = printable_name(report.process.program);
  const std::string header = header_text(report);
  return {{"program", program},
          {"facts", header.starts_with(program) ? header.substr(program.size()) : header},
          {"threshold", threshold_text(report)},
          {"notes", note_lines(report)},
          {"names", names_data(report)},
          {"nameCount", report.requests.size()},
          {"delay", report.delay_ns},
          {"causes", causes},
          {"causeCount", report.causes.size()},
          {"charts", charts_data(report.charts)},
          {"stacks", stacks_data(report, words)},
          {"stackCount", report.stacks.size()},
          {"functions", report.requests.empty() ? slowest_functions_text(report.covered, report.functions) : ""},
          {"zones", top_zones_text(report.zones)}};
}

}  // namespace ldb::exporting::html
