// The listed requests. Times count from each one's arrival.
#include <algorithm>
#include <functional>
#include <span>
#include <utility>

#include "profiler/export/cause_text.hpp"
#include "profiler/export/html/page_data.hpp"
#include "profiler/export/table.hpp"

namespace ldb::exporting::html {
namespace {

using analysis::timeline;
using analysis::timeline_call;
using analysis::timeline_span;

constexpr std::size_t most_whole_spans = 50;
constexpr std::size_t most_calls = 80;
constexpr std::size_t most_call_depth = 10;
constexpr std::size_t most_call_threads = 4;
constexpr double least_call_share = 0.005;  // of the request's time
constexpr std::size_t most_span_frames = 4;
constexpr std::size_t most_own_causes = 8;

// The length from which no more than `most` of the items are left.
template <typename Item>
std::uint64_t least_kept_ns(const std::vector<Item>& items, std::size_t most) {
  if (items.size() <= most) return 0;
  std::vector<std::uint64_t> lengths;
  lengths.reserve(items.size());
  for (const Item& each : items) lengths.push_back(each.end - each.start);
  std::ranges::sort(lengths, std::greater{});
  return lengths[most] + 1;
}

std::vector<timeline_call> visible_calls(const timeline& line) {
  const auto within = [&](std::uint64_t time) { return std::max(line.arrival, std::min(time, line.end)); };
  std::vector<timeline_call> calls = line.calls;
  std::erase_if(calls, [&](const timeline_call& call) {
    return call.depth >= most_call_depth ||
           analysis::share_of(within(call.end) - within(call.start), line.end - line.arrival) < least_call_share;
  });
  const std::uint64_t least_ns = least_kept_ns(calls, most_calls);
  std::erase_if(calls, [&](const timeline_call& call) { return call.end - call.start < least_ns; });
  return calls;
}

// Of those that made the calls, the ones that the request waited for the longest.
std::vector<trace::thread_id> chief_threads(const timeline& line, const std::vector<timeline_call>& calls) {
  std::map<trace::thread_id, std::uint64_t> waited_ns;
  for (const timeline_span& span : line.spans) waited_ns[span.thread] += span.end - span.start;
  std::vector<trace::thread_id> threads;
  for (const timeline_call& call : calls)
    if (threads.empty() || threads.back() != call.thread) threads.push_back(call.thread);
  std::ranges::sort(threads, std::greater{},
                    [&](trace::thread_id thread) { return std::pair{waited_ns[thread], thread}; });
  threads.resize(std::min(threads.size(), most_call_threads));
  return threads;
}

class timeline_writer {
 public:
  timeline_writer(const analysis::report& report, word_table& words) : words_{words} {
    for (const analysis::cause& cause : first_of(report.causes, most_causes)) ranks_.emplace(cause.key, ranks_.size());
  }

  json write(const timeline& line) {
    return {{"id", std::to_string(line.id)},  // a JavaScript number cannot hold every id
            {"name", request_text(line.name)}, {"arrival", line.arrival},    {"length", line.end - line.arrival},
            {"latency", line.latency_ns},      {"typical", line.typical_ns}, {"isSlow", line.is_slow},
            {"causes", causes_of(line)},       {"spans", spans_of(line)},    {"threads", threads_of(line)},
            {"callCount", line.calls.size()}};
  }

 private:
  static std::int64_t offset(const timeline& line, std::uint64_t time) {
    return static_cast<std::int64_t>(time - line.arrival);
  }

  // Its place among the page's causes; null if it has none.
  json rank_of(const analysis::cause& cause) const {
    const auto found = ranks_.find(cause.key);
    return found != ranks_.end() ? json(found->second) : json();
  }

  // Those that the page lists are always given, because the requests are filtered by them.
  json causes_of(const timeline& line) {
    json causes = json::array();
    for (const analysis::cause& cause : line.causes)
      if (causes.size() < most_own_causes || ranks_.contains(cause.key))
        causes.push_back({cause.delay_ns, rank_of(cause), words_(cause_name(cause)), words_(cause_headline(cause))});
    return causes;
  }

  // It goes by the cause with the most time in it, and by that cause's longest span.
  json step_of(const timeline& line, std::span<const timeline_span> spans) {
    std::map<std::size_t, std::uint64_t> causes_ns;
    for (const timeline_span& each : spans) causes_ns[each.cause] += each.end - each.start;
    const std::size_t chief =
        std::ranges::max_element(causes_ns, {}, [](const auto& each) { return each.second; })->first;
    const timeline_span& span = *std::ranges::max_element(
        spans, {}, [&](const timeline_span& each) { return each.cause == chief ? each.end - each.start + 1 : 0; });
    const analysis::cause& cause = line.causes[chief];

    json code = json::array();
    if (!span.library_call.empty()) code.push_back(words_(printable_name(span.library_call)));
    for (const analysis::user_frame& frame : first_of(span.code.frames, most_span_frames))
      code.push_back(words_(frame_text(frame)));
    return {offset(line, spans.front().start),
            offset(line, spans.back().end),
            spans.size(),
            words_(stance_text(span)),
            rank_of(cause),
            words_(cause_name(cause)),
            words_(part_text(cause.parts[span.part])),
            code};
  }

  // Of many spans, short neighbours become one step.
  json spans_of(const timeline& line) {
    json steps = json::array();
    if (line.causes.empty()) return steps;
    const std::uint64_t least_ns = least_kept_ns(line.spans, most_whole_spans);
    const auto is_long = [&](const timeline_span& span) { return span.end - span.start >= least_ns; };
    for (auto first = line.spans.begin(); first != line.spans.end();) {
      const auto next = is_long(*first) ? first + 1 : std::find_if(first, line.spans.end(), is_long);
      steps.push_back(step_of(line, {first, next}));
      first = next;
    }
    return steps;
  }

  static std::string thread_label(const timeline& line, trace::thread_id thread) {
    if (thread == line.thread) return "its own thread";
    const auto span = std::ranges::find(line.spans, thread, &timeline_span::thread);
    if (span != line.spans.end() && span->cause < line.causes.size())
      if (const auto& name = line.causes[span->cause].thread) return "thread " + quoted_name(*name);
    return "thread " + std::to_string(thread);
  }

  json threads_of(const timeline& line) {
    const std::vector<timeline_call> calls = visible_calls(line);
    json threads = json::array();
    for (const trace::thread_id thread : chief_threads(line, calls)) {
      json its = json::array();
      for (const timeline_call& call : calls) {
        if (call.thread != thread) continue;
        const std::string name =
            call.function.location.empty() ? function_text(call.function) : frame_text(call.function);
        its.push_back({offset(line, call.start), offset(line, call.end), call.depth, words_(name)});
      }
      threads.push_back({{"label", thread_label(line, thread)}, {"calls", its}});
    }
    return threads;
  }

  word_table& words_;
  std::map<std::size_t, std::size_t> ranks_;  // by cause::key
};

}  // namespace

json timeline_data(const analysis::report& report, word_table& words) {
  timeline_writer writer{report, words};
  json timelines = json::array();
  for (const timeline& line : report.timelines) timelines.push_back(writer.write(line));
  return timelines;
}

}  // namespace ldb::exporting::html
