#include "profiler/analysis/tail/timeline_pieces.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <tuple>

namespace ldb::analysis {
namespace {

constexpr std::uint64_t most_pieces = 400;
constexpr std::size_t most_calls = 200;
constexpr double least_culprit_share = 0.02;

void note_calls(followed_request& followed, std::span<const tally::piece> pieces, const replay& history,
                code_reader& code) {
  std::map<trace::thread_id, std::vector<span_set::span>> times_at_fault;
  for (const tally::piece& each : pieces)
    if (each.thread != trace::no_thread && !each.on.backlog)
      times_at_fault[each.thread].push_back({each.start, each.end});

  std::vector<followed_request::call>& calls = followed.calls;
  for (const auto& [id, spans] : times_at_fault) {
    std::uint64_t time_ns = 0;
    for (const span_set::span& each : spans) time_ns += each.end - each.start;
    const thread_track* const thread = history.thread(id);
    if (thread == nullptr || share_of(time_ns, pieces.back().end - pieces.front().start) < least_culprit_share)
      continue;
    for (const placed_call& call : code.calls_of(*thread))
      if (any_span_in(spans, call.start, call.end)) calls.push_back({id, call});
  }

  // A call that spans two windows is met twice, and the second time only in part.
  const auto identity = [](const followed_request::call& each) {
    return std::tuple{each.thread, each.made.end, each.made.site};
  };
  std::ranges::sort(calls, {}, [&](const auto& each) { return std::pair{identity(each), each.made.start}; });
  calls.erase(std::ranges::unique(calls, {}, identity).begin(), calls.end());
  if (calls.size() <= most_calls) return;
  const auto overlap_ns = [&](const followed_request::call& each) {
    return std::min(each.made.end, followed.request.end()) -
           std::max(each.made.start, followed.request.recorded_arrival());
  };
  std::ranges::nth_element(calls, calls.begin() + most_calls, std::greater{}, overlap_ns);
  calls.resize(most_calls);
}

// A run of pieces shorter than `grain_ns` becomes one, and goes to the charge with the most time in it.
void coarsen(std::vector<tally::piece>& pieces, std::uint64_t grain_ns) {
  std::vector<tally::piece> kept;
  for (auto first = pieces.begin(); first != pieces.end();) {
    const auto next =
        std::find_if(first + 1, pieces.end(), [&](const auto& each) { return each.end - first->start > grain_ns; });
    tally::piece whole = *first;
    if (next - first > 1) {
      account sums;
      std::uint64_t most_ns = 0;
      for (const tally::piece& each : std::span{first, next}) {
        const std::uint64_t sum_ns = sums[each.on] += each.end - each.start;
        if (sum_ns > most_ns) whole = {first->start, next[-1].end, each.on, each.thread};
        most_ns = std::max(most_ns, sum_ns);
      }
    }
    if (!kept.empty() && kept.back().on == whole.on && kept.back().thread == whole.thread) {
      kept.back().end = whole.end;
    } else {
      kept.push_back(whole);
    }
    first = next;
  }
  pieces = std::move(kept);
}

}  // namespace

void tidy_timeline(followed_request& followed, std::size_t first_new, const replay& history, code_reader& code) {
  std::vector<tally::piece>& pieces = followed.result.pieces;
  const std::span<tally::piece> added = std::span{pieces}.subspan(first_new);
  std::ranges::sort(added, {}, &tally::piece::start);
  note_calls(followed, added, history, code);
  coarsen(pieces, 0);
  if (pieces.size() > 2 * most_pieces) coarsen(pieces, followed.request.latency_ns() / most_pieces + 1);
}

}  // namespace ldb::analysis
