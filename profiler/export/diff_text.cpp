#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "profiler/export/diff_output.hpp"
#include "profiler/export/table.hpp"

namespace ldb::exporting {
namespace {

using analysis::diff::comparison;
using analysis::diff::deviation;
using analysis::diff::evidence;
using analysis::diff::metric;

constexpr std::size_t most_listed = 20;
constexpr std::size_t most_undecided = 5;
constexpr std::size_t most_other_paths = 3;

std::uint64_t rounded(double value) {
  return static_cast<std::uint64_t>(std::llround(std::min(std::abs(value), 0x1p62)));
}
std::string time_text(double ns) { return duration_text(rounded(ns)); }
std::string figure_text(double value) {
  return value >= 100 ? count_text(rounded(value)) : fmt::format("{:.3g}", value);
}

std::string path_text(const std::vector<std::string>& path) {
  std::string text;
  for (const std::string& name : path)
    text += (text.empty() ? "" : " > ") + (name.empty() ? "\"\"" : printable_name(name));
  return text;
}

std::string size_of_change(const deviation& found) {
  if (found.expected <= 0 || found.seen <= 0) return "";
  const double factor = found.seen / found.expected;
  return factor >= 2 ? fmt::format(" ({}x)", figure_text(factor)) : fmt::format(" ({:+.0f}%)", 100 * (factor - 1));
}

std::string wait_text(const deviation& found) {
  if (found.why == trace::reason::none) return "the kernel";
  return std::string{to_string(found.why)} + (found.lock.empty() ? "" : ' ' + quoted_name(found.lock));
}

std::string subject_of(const deviation& found) {
  if (!found.path.empty()) return path_text(found.path);
  if (found.what == metric::load) return "the load";
  if (found.what == metric::descheduled) return "the OS";
  if (found.what == metric::queueing) return "the run queue";
  return found.what == metric::speed ? "the machine" : "a thread, outside every request and zone";
}

std::string figures_of(const deviation& found, bool has_requests) {
  const std::string each = found.per.empty() ? " each time" : " for each " + printable_name(found.per);
  const std::string times = time_text(found.expected) + " -> " + time_text(found.seen) + size_of_change(found);
  const std::string numbers = figure_text(found.expected) + " -> " + figure_text(found.seen) + size_of_change(found);
  switch (found.what) {
    case metric::duration:
      return (found.includes_calls ? "running time, with its calls, " : "running time ") + times + each;
    case metric::count:
      return (found.is_wait ? "waits in " + wait_text(found) : "count") + ' ' + numbers + each;
    case metric::wait:
      return "wait in " + wait_text(found) + ' ' + times + each;
    case metric::load:
      return (has_requests ? "requests a second " : "rounds of work a second ") + numbers;
    case metric::descheduled:
      return "workers waited for a CPU " + times + (has_requests ? each : " for each round of work");
    case metric::queueing:
      return "work waited for a worker " + times + (has_requests ? each : " for each round of work");
    case metric::speed:
      return "the running time of most paths changed alike" + size_of_change(found) +
             ": the machine's speed, or code that they all share";
  }
  return {};
}

std::string entry_text(const deviation& found, bool has_requests, const style& look) {
  const std::string_view word = change_word(found);
  const bool is_blamed = found.is_internal && !found.is_improvement();
  const std::string subject = subject_of(found);
  const std::string indent(20, ' ');
  std::string text = fmt::format("  {}  {:<6}  {}{}\n", found.is_internal ? "internal" : "external", word,
                                 is_blamed ? look.culprit(subject) : look.strong(subject),
                                 found.is_internal && found.is_improvement() ? "   (an improvement)" : "");
  text += indent + figures_of(found, has_requests);
  if (found.what != metric::speed && found.what != metric::load)
    text += fmt::format("; {} {} in all", time_text(found.impact_ns), found.impact_ns < 0 ? "less" : "more");
  text += '\n';

  if (found.named_by != evidence::measured && found.what == metric::duration)
    text +=
        fmt::format("{}{} put the change in {}{}\n", indent,
                    found.named_by == evidence::calls ? "logged calls" : "samples", printable_name(found.path.back()),
                    found.named_by == evidence::first_samples ? ", or in something short just before it" : "");
  for (const std::vector<std::string>& other : first_of(found.other_paths, most_other_paths))
    text += indent + "also in " + path_text(other) + '\n';
  if (found.other_paths.size() > most_other_paths)
    text += indent + "and in " + count_text(found.other_paths.size() - most_other_paths, "more path") + '\n';
  return text;
}

std::string list_text(const std::vector<deviation>& list, bool has_requests, const style& look) {
  std::string text;
  for (const deviation& each : first_of(list, most_listed)) text += entry_text(each, has_requests, look);
  if (list.size() > most_listed) text += "  and " + count_text(list.size() - most_listed) + " more; --json lists all\n";
  return text;
}

std::string verdict_text(const comparison& result) {
  const std::vector<deviation>& all = result.deviations;
  if (result.is_inconclusive)
    return "Too little data to tell, or too much noise. Record longer runs or more baselines under the same load, "
           "or mark requests and zones.";
  if (all.empty()) return "No deviations.";
  const auto internal = std::ranges::count(all, true, &deviation::is_internal);
  const std::string count = count_text(all.size(), "deviation");
  if (internal == 0) return count + ". The change is external: none was found in the program's own work.";
  if (internal < std::ssize(all)) return count + ". The change is both internal and external.";
  return count + (std::ranges::all_of(all, &deviation::is_improvement)
                      ? ". The change is internal, and an improvement."
                      : ". The change is internal: it lies in the program's own work.");
}

}  // namespace

std::string_view change_word(const deviation& found) {
  if (found.what != metric::count && found.what != metric::load)
    return found.seen > found.expected ? "slower" : "faster";
  if (found.expected == 0) return "new";
  if (found.seen == 0) return "gone";
  return found.seen > found.expected ? "more" : "fewer";
}

std::string diff_text(const comparison& result, const style& look) {
  const bool has_requests = result.latest.requests + result.baselines.front().requests > 0;
  std::string text =
      fmt::format("{}   {}, {}, against {}; {} compared", look.strong(printable_name(result.latest.program)),
                  time_text(result.latest.duration_ns), count_text(rounded(result.latest.requests), "request"),
                  count_text(result.baselines.size(), "baseline"), count_text(result.compared_paths, "path"));
  if (result.resolution_ns > 1) text += ", calls resolved to " + time_text(result.resolution_ns);
  text += '\n';
  for (const std::string& warning : result.warnings) text += "Warning: " + printable(warning) + '\n';

  text += '\n' + look.strong(verdict_text(result)) + '\n';
  if (!result.deviations.empty()) {
    text += '\n' + list_text(result.deviations, has_requests, look);
  } else if (result.detectable > 0) {
    text += fmt::format("It takes a change of about {:.0f}% to show in a typical path.\n", 100 * result.detectable);
  }
  if (!result.undecided.empty())
    text +=
        "\nUndecided, as a busy machine can change these by as much. More baselines or a quieter one would tell:\n\n";
  for (const deviation& each : first_of(result.undecided, most_undecided))
    text += "  " + subject_of(each) + ": " + figures_of(each, has_requests) + '\n';
  if (!result.observations.empty())
    text += "\nExternal changes that are not counted, as a busy machine or a deviation can account for them:\n\n" +
            list_text(result.observations, has_requests, look);
  return text;
}

}  // namespace ldb::exporting
