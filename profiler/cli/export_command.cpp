// export.
#include <algorithm>
#include <array>

#include "base/quantity.hpp"
#include "profiler/cli/commands.hpp"
#include "profiler/cli/input.hpp"
#include "profiler/cli/staged_file.hpp"
#include "profiler/export/perfetto/timeline.hpp"
#include "profiler/export/stacks/stack_profile.hpp"
#include "profiler/export/text.hpp"

namespace ldb::cli {
namespace {

enum class export_format : std::uint8_t { perfetto, pprof, folded };

constexpr std::uint64_t most_viewable_bytes = 500'000'000;  // a browser's tab needs several times a file's size

export_format format_of(const arguments& given) {
  using enum export_format;
  if (given.format) {
    const std::string name = detail::normalized(*given.format);
    if (name == "perfetto") return perfetto;
    if (name == "pprof") return pprof;
    if (name == "folded") return folded;
    throw command_error{"--format \"" + *given.format + "\" is not a format. Use perfetto, pprof or folded"};
  }
  static constexpr auto endings = std::to_array<std::pair<std::string_view, export_format>>({
      {".pftrace", perfetto},
      {".perfetto-trace", perfetto},
      {".perfetto", perfetto},
      {".pprof", pprof},
      {".pb.gz", pprof},
      {".folded", folded},
      {".collapsed", folded},
  });
  const std::string path = detail::normalized(given.output.value_or(""));
  for (const auto& [ending, format] : endings)
    if (path.ends_with(ending)) return format;
  throw command_error{
      "name a format: --format perfetto, pprof or folded, or -o FILE with the ending .pftrace, .pprof or .folded"};
}

// The report whose only timeline is that of --request.
analysis::report read_request(const arguments& given) {
  const std::uint64_t id = parse_request_id(*given.request);
  analysis::report report = read_report(given, {.timeline_of = id});
  if (!report.slowest)
    throw command_error{"no request finished in " + given.trace + ". Leave out --request to export all of it"};
  if (report.timelines.empty())
    throw command_error{given.trace + " does not hold the whole of a request " + std::to_string(id) +
                        ". Its slowest is " + std::to_string(report.slowest->id)};
  return report;
}

std::vector<std::string> export_timeline(const arguments& given, staged_file& output) {
  if (given.slow && !given.request)
    throw command_error{"--slow does not apply to a timeline, which shows every request. Leave it out"};
  exporting::perfetto::selection wanted;
  analysis::report report;
  if (given.request) {
    report = read_request(given);
    wanted.request = &report.timelines.front();
    wanted.shown = {wanted.request->arrival, wanted.request->end};
  }
  if (given.from) wanted.shown.from = parse_nanoseconds("--from", *given.from);
  if (given.to) wanted.shown.to = parse_nanoseconds("--to", *given.to);
  if ((given.from || given.to) && wanted.shown.from >= wanted.shown.to)
    throw command_error{"the window from " + exporting::duration_text(wanted.shown.from) + " to " +
                        exporting::duration_text(wanted.shown.to) +
                        " is empty. --from and --to both count from the start of the recording"};

  std::uint64_t written = 0;
  std::vector<std::string> notes = with_trace(given.trace, [&](std::istream& input) {
    require_file(input, given.trace);
    return exporting::perfetto::write_timeline(input, *analysis::make_file_symbolizer(), wanted,
                                               [&](std::string_view bytes) {
                                                 output.write(bytes);
                                                 written += bytes.size();
                                               });
  });
  if (written > most_viewable_bytes)
    notes.push_back("the timeline has " + exporting::count_text(written / 1'000'000) +
                    " MB, which may be too much for a browser. --from, --to and --request select less");
  return notes;
}

exporting::stack_profile read_profile(const arguments& given, std::vector<std::string>& notes) {
  analysis::report report = given.request ? read_request(given) : read_report(given, {.with_pictures = true});
  notes = report.warnings;
  if (report.truncated) notes.emplace_back("the trace was cut short, so the stacks cover only its start");
  if (report.has_loss) notes.emplace_back("events were lost, so some time has no stack");
  if (given.request) return exporting::request_profile(report, report.timelines.front());
  if (report.delay_ns > 0) return exporting::delay_profile(report);

  if (!report.requests.empty()) {
    report.functions = with_trace(given.trace, [](std::istream& input) {
      analysis::trace_facts facts;
      return analysis::build_function_report(input, *analysis::make_file_symbolizer(), facts);
    });
    for (const auto* warnings : {&report.graph.graph.warnings, &report.functions.warnings})
      for (const std::string& warning : *warnings)
        if (std::ranges::find(notes, warning) == notes.end()) notes.push_back(warning);
  }
  exporting::stack_profile profile = exporting::activity_profile(report, report.functions);
  notes.push_back(std::string{report.requests.empty() ? "no request finished" : "no request was delayed"} +
                  (profile.samples.empty() ? ", and no thread waited or ran for long, so there are no stacks"
                                           : ", so the stacks show where threads waited and where long turns ran") +
                  (report.requests.empty() ? "" : ". A lower --slow counts more requests as slow"));
  return profile;
}

std::vector<std::string> export_stacks(const arguments& given, export_format format, staged_file& output) {
  if (given.from || given.to)
    throw command_error{"--from and --to apply only to --format perfetto. Stacks cover the whole trace, or --request"};
  std::vector<std::string> notes;
  const exporting::stack_profile profile = read_profile(given, notes);
  output.write(format == export_format::pprof ? exporting::pprof_bytes(profile) : exporting::folded_stacks(profile));
  return notes;
}

}  // namespace

int run_export(const arguments& given) {
  const export_format format = format_of(given);
  const std::string path = given.output.value_or("-");
  refuse_to_overwrite(given.trace, path == "-" ? "/dev/stdout" : path);
  staged_file output{path};
  if (format != export_format::folded && output.is_terminal())
    throw command_error{"this format is binary, and the output is a terminal. Name a file with -o FILE"};

  const std::vector<std::string> notes =
      format == export_format::perfetto ? export_timeline(given, output) : export_stacks(given, format, output);
  output.commit();
  for (const std::string& note : notes) complain(note);
  return 0;
}

}  // namespace ldb::cli
