// Whatever the reader lets through, the report accounts for every nanosecond once, and is safe to print.
#include <sstream>

#include "profiler/analysis/tail/report.hpp"
#include "profiler/export/report_json.hpp"
#include "profiler/export/report_text.hpp"
#include "profiler/export/timeline_text.hpp"
#include "tests/fuzz/terminal_text.hpp"
#include "tests/fuzz/trace_inputs.hpp"

namespace ldb::fuzz {
namespace {

// Several addresses share a function, as they do in a program.
class inventing_symbolizer final : public analysis::symbolizer {
 public:
  std::vector<analysis::source_frame> resolve(const trace::module_info& module, std::uint64_t address) override {
    if (address % 7 == 0) return {};
    if (address % 7 == 1) return {{"inlined", "server.hpp", 1, true}, definition(module, address)};
    return {definition(module, address)};
  }

  analysis::source_frame definition(const trace::module_info&, std::uint64_t address) override {
    return {"function_" + std::to_string(address >> 8), "server.cpp", static_cast<unsigned>(address & 0xff)};
  }

  std::string problem(const trace::module_info& module) override {
    return module.build_id.empty() ? "has no debug information" : "";
  }
};

// The unwinder opens the modules that a trace names. Nothing lies under /dev/null, so no made-up path reaches a file.
std::string with_modules_out_of_reach(std::string_view file) {
  std::vector<trace_block> blocks = blocks_of(file);
  for (trace_block& block : blocks) {
    if (block.type != trace::block_type::modules) continue;
    trace::payload_cursor payload{block.payload};
    std::string moved;
    trace::append_varint(moved, payload.number());
    while (!payload.at_end()) {
      trace::append_text(moved, "/dev/null/" + std::string{payload.text()});
      trace::append_text(moved, payload.text());
    }
    block.payload = moved;
  }
  return file_of(blocks);
}

std::uint64_t delay_of(const std::vector<analysis::cause>& causes) {
  std::uint64_t sum_ns = 0;
  for (const analysis::cause& each : causes) analysis::add_to(sum_ns, each.delay_ns);
  return sum_ns;
}

void require_sound_timeline(const analysis::timeline& line) {
  std::uint64_t time = line.arrival;
  for (const analysis::timeline_span& span : line.spans) {
    require(span.start == time && span.start <= span.end, "a timeline's spans follow each other without gaps");
    require(span.cause < line.causes.size() && span.part < line.causes[span.cause].parts.size(), "a span has a cause");
    time = span.end;
  }
  require(time == line.end, "a timeline's spans reach its end");
  require(delay_of(line.causes) == line.latency_ns, "a timeline's causes sum to its latency");
}

bool run_report(std::string_view file) {
  // A small window makes a short trace outgrow it, as a long one outgrows the usual window.
  analysis::report_options options{.slowest_timelines = 2, .sampled_timelines = 2, .with_pictures = true};
  if (file.size() % 2 == 0) options.slow_ns = 1000;
  if (file.size() % 3 == 0) options.window_events = 16;

  std::istringstream input{with_modules_out_of_reach(file)};
  inventing_symbolizer symbols;
  analysis::report report;
  try {
    report = analysis::build_report(input, symbols, options);
  } catch (const trace::format_error&) {
    return false;
  }

  require(delay_of(report.causes) == report.delay_ns, "the causes sum to the delay");
  for (const analysis::timeline& line : report.timelines) require_sound_timeline(line);
  std::string printed = exporting::report_text(report) + exporting::report_json(report);
  if (!report.timelines.empty()) printed += exporting::timeline_text(report) + exporting::timeline_json(report);
  require(is_safe_to_print(printed, "\n"), "no text of the trace can act on a terminal");
  return true;
}

}  // namespace

const target report_target{"report", run_report, trace_seeds, mutate_trace};

}  // namespace ldb::fuzz
