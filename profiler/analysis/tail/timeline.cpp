#include "profiler/analysis/tail/timeline.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "profiler/analysis/tail/cause_gatherer.hpp"

namespace ldb::analysis {
namespace {

std::vector<timeline_span> spans_of(const followed_request& followed, const std::vector<cause>& causes,
                                    cause_gatherer& gatherer) {
  std::vector<timeline_span> spans;
  std::map<place_id, std::uint64_t> places_ns;  // of the last span
  std::uint64_t most_ns = 0;
  const auto identity = [](const timeline_span& span) {
    return std::tie(span.request_was, span.blocked_in, span.blocked_at, span.cause, span.part, span.thread);
  };
  for (const tally::piece& piece : followed.result.pieces) {
    const auto its = std::ranges::find(causes, gatherer.key_of(piece.on), &cause::key);
    const route& way = piece.on.way;
    timeline_span next{piece.start,
                       piece.end,
                       way.request_was,
                       way.victim.why,
                       gatherer.names().site_of(way.victim.site),
                       0,
                       0,
                       piece.thread,
                       {},
                       {}};
    // A sliver of a backlog may have been rounded away.
    if (its != causes.end()) {
      const cause_part part = gatherer.part_of(piece.on);
      const auto same =
          std::ranges::find_if(its->parts, [&](const cause_part& each) { return is_same_part(each, part); });
      next.cause = static_cast<std::size_t>(its - causes.begin());
      next.part = same != its->parts.end() ? static_cast<std::size_t>(same - its->parts.begin()) : 0;
    }
    if (spans.empty() || identity(spans.back()) != identity(next)) {
      spans.push_back(std::move(next));
      places_ns.clear();
      most_ns = 0;
    }
    spans.back().end = piece.end;
    const std::uint64_t place_ns = places_ns[piece.on.who.place] += piece.end - piece.start;
    if (place_ns <= most_ns) continue;
    most_ns = place_ns;
    const named_place& place = gatherer.names()[piece.on.who.place];
    spans.back().code = place.site;
    spans.back().library_call = place.innermost.empty() ? place.library_call : place.innermost;
  }
  return spans;
}

std::vector<timeline_call> calls_of(const followed_request& followed, place_names& names) {
  std::vector<timeline_call> calls;
  for (const auto& [thread, made] : followed.calls) {
    const named_place& place = names[made.place];
    if (!place.library_call.empty() && place.library_call.find("invoke") == std::string::npos) {  // not a mere wrapper
      calls.push_back({made.start, made.end, thread, 0, {place.library_call, ""}});
    } else if (place.is_users_call) {
      calls.push_back({made.start, made.end, thread, 0, place.site.frames.front()});
    }
  }
  std::ranges::sort(calls, [](const timeline_call& left, const timeline_call& right) {
    return std::tie(left.thread, left.start, right.end) < std::tie(right.thread, right.start, left.end);
  });
  std::vector<const timeline_call*> open;
  for (timeline_call& call : calls) {
    while (!open.empty() && (open.back()->thread != call.thread || open.back()->end <= call.start)) open.pop_back();
    call.depth = open.size();
    open.push_back(&call);
  }
  return calls;
}

}  // namespace

timeline build_timeline(const followed_request& followed, cause_gatherer& gatherer) {
  const finished_request& request = followed.request;
  timeline built;
  built.id = request.id;
  built.name = gatherer.names().name_of(request.name);
  built.thread = request.first_thread;
  built.arrival = request.recorded_arrival();
  built.end = request.end();
  built.latency_ns = request.latency_ns();
  built.causes = gatherer.gather(debts_of(followed.result.charges, 0));
  built.spans = spans_of(followed, built.causes, gatherer);
  built.calls = calls_of(followed, gatherer.names());
  return built;
}

}  // namespace ldb::analysis
