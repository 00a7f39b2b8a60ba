#include "profiler/export/timeline_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <vector>

#include "profiler/export/cause_text.hpp"
#include "profiler/export/report_text.hpp"
#include "profiler/export/table.hpp"

namespace ldb::exporting {
namespace {

using analysis::timeline;
using analysis::timeline_call;
using analysis::timeline_span;

constexpr std::size_t bar_columns = 24;
constexpr std::size_t most_steps = 12;
constexpr std::size_t most_calls = 12;
constexpr std::size_t most_frames = 4;
constexpr std::size_t most_causes = 5;
constexpr double least_share = 0.01;

class scale {
 public:
  explicit scale(const timeline& line) : start_{line.arrival}, end_{std::max(line.end, line.arrival + 1)} {}

  // The start, the length and a bar, which shows with an arrow that it goes on outside the request.
  std::string columns(std::uint64_t from, std::uint64_t to, std::string_view fill) const {
    const std::size_t first = std::min(column_of(from), bar_columns - 1);
    const std::size_t last = std::max(column_of(to), first + 1);
    std::string bar;
    for (std::size_t column = 0; column < bar_columns; ++column) bar += column >= first && column < last ? fill : " ";
    const std::string at = from < start_    ? '-' + duration_text(start_ - from)
                           : from == start_ ? "0"
                                            : duration_text(from - start_);
    return fmt::format("{:>9} {:>8}  {}{}{}  ", at, duration_text(to - from), from < start_ ? '<' : '|', bar,
                       to > end_ ? '>' : '|');
  }

  static std::string blank() { return std::string(20, ' ') + '|' + std::string(bar_columns, ' ') + "|  "; }

 private:
  std::size_t column_of(std::uint64_t time) const {
    return static_cast<std::size_t>(
        std::lround(analysis::share_of(std::clamp(time, start_, end_) - start_, end_ - start_) * bar_columns));
  }

  std::uint64_t start_;
  std::uint64_t end_;
};

// The length from which an item is among the longest, and worth a line.
template <typename Item>
std::uint64_t least_shown_ns(const std::vector<Item>& items, std::size_t most, const timeline& line) {
  std::vector<std::uint64_t> lengths;
  lengths.reserve(items.size());
  for (const Item& each : items) lengths.push_back(each.end - each.start);
  std::ranges::sort(lengths, std::greater{});
  const auto least_ns = static_cast<std::uint64_t>(least_share * static_cast<double>(line.end - line.arrival));
  return std::max(least_ns, lengths.size() > most ? lengths[most] + 1 : 0);
}

std::string code_text(const timeline_span& span) {
  std::string text = span.library_call.empty() ? "" : printable_name(span.library_call);
  for (const analysis::user_frame& frame : first_of(span.code.frames, most_frames))
    text.append(text.empty() ? "" : " < ").append(frame_text(frame));
  return text;
}

// Short spans next to each other are one step, which goes by the longest cause in it.
std::string step_text(const timeline& line, std::span<const timeline_span> spans, style look) {
  std::map<std::size_t, std::uint64_t> causes_ns;
  for (const timeline_span& each : spans) causes_ns[each.cause] += each.end - each.start;
  const std::size_t chief =
      std::ranges::max_element(causes_ns, {}, [](const auto& each) { return each.second; })->first;
  const timeline_span& span = *std::ranges::max_element(
      spans, {}, [&](const timeline_span& each) { return each.cause == chief ? each.end - each.start + 1 : 0; });
  const analysis::cause& cause = line.causes[chief];

  std::string text = scale{line}.columns(spans.front().start, spans.back().end, "█");
  text += (spans.size() > 1 ? count_text(spans.size(), "short step") + ", mostly " : "") + stance_text(span) + '\n';
  if (analysis::share_of(spans.back().end - spans.front().start, line.end - line.arrival) < least_share) return text;
  text +=
      fmt::format("{}  {}: {}\n", scale::blank(), look.strong(cause_name(cause)), part_text(cause.parts[span.part]));
  if (const std::string code = code_text(span); !code.empty())
    text += fmt::format("{}    in {}\n", scale::blank(), code);
  return text;
}

std::string steps_text(const timeline& line, style look) {
  const std::uint64_t least_ns = least_shown_ns(line.spans, most_steps, line);
  const auto is_long = [&](const timeline_span& span) { return span.end - span.start >= least_ns; };
  std::string text = fmt::format("{:>9} {:>8}  {}  the request, and what it waited for\n", "at", "for",
                                 std::string(bar_columns + 2, ' '));
  for (auto first = line.spans.begin(); first != line.spans.end();) {
    const auto next = is_long(*first) ? first + 1 : std::find_if(first, line.spans.end(), is_long);
    text += step_text(line, {first, next}, look);
    first = next;
  }
  return text;
}

std::string culprit_calls_text(const timeline& line) {
  const std::uint64_t least_ns = least_shown_ns(line.calls, most_calls, line);
  std::string text;
  trace::thread_id thread = trace::no_thread;
  for (const timeline_call& call : line.calls) {
    if (call.end - call.start < least_ns) continue;
    if (std::exchange(thread, call.thread) != call.thread) {
      const auto span = std::ranges::find(line.spans, thread, &timeline_span::thread);
      const std::optional<std::string> name = span != line.spans.end() ? line.causes[span->cause].thread : std::nullopt;
      text += thread == line.thread
                  ? "\nThe calls of its own thread:\n"
                  : fmt::format("\nThe calls of thread {}{}:\n", thread, name ? ", " + quoted_name(*name) : "");
    }
    text += scale{line}.columns(call.start, call.end, "▒") +
            std::string(2 * std::min<std::size_t>(call.depth, 10), ' ') +
            (call.function.location.empty() ? function_text(call.function) : frame_text(call.function)) + '\n';
  }
  return text;
}

std::string totals_text(const timeline& line, style look) {
  std::string text = "\nAll of its time:\n";
  for (const analysis::cause& cause : first_of(line.causes, most_causes)) {
    const double share = analysis::share_of(cause.delay_ns, line.latency_ns);
    if (share < least_share) break;
    const std::string headline = cause_headline(cause);
    text += fmt::format("{:>4} {:>8}  {}\n", percent_text(share), duration_text(cause.delay_ns),
                        &cause == &line.causes.front() ? look.culprit(headline) : headline);
  }
  return text;
}

}  // namespace

std::string timeline_text(const analysis::report& report, style look) {
  const timeline& line = report.timelines.front();
  std::string text = fmt::format("Request {}, {}, arrived at {:.6f} s and took {}.", line.id,
                                 line.name.empty() ? "unnamed" : quoted_name(line.name),
                                 static_cast<double>(line.arrival) / 1e9, look.strong(duration_text(line.latency_ns)));
  if (line.typical_ns != 0) text += fmt::format(" A typical one takes {}.", duration_text(line.typical_ns));
  text += '\n';
  if (!line.spans.empty()) text += '\n' + steps_text(line, look) + culprit_calls_text(line);
  if (!line.causes.empty()) text += totals_text(line, look);
  return text + notes_text(report);
}

}  // namespace ldb::exporting
