#include "profiler/export/perfetto/call_tracks.hpp"

#include <algorithm>
#include <utility>

namespace ldb::exporting::perfetto {

void call_tracks::add(const trace::event& happened) {
  const std::optional<analysis::timed_call> timed = timer_.replay(happened);
  if (!timed || happened.kind != trace::event_kind::call || timed->is_uncertain) return;
  const std::optional<window> part = page_.shown.clip(timed->began.estimate, happened.time);
  if (!part || part->from == part->to || page_.words.call(happened.site).function.empty()) return;
  calls_.push_back(
      {happened.thread, calls_.size(), part->from, part->to, timed->split, happened.site, timed->began.is_in_gap});
}

void call_tracks::finish() {
  std::vector<std::span<call>> trees = nest();
  std::ranges::sort(trees, {}, [](std::span<call> tree) { return tree.front().order; });
  for (const std::span<call> tree : trees) write_tree(tree);
}

// Gives each outermost call, followed by those inside it. The order of returns is exact and the starts are estimates,
// so a call that seems to start before its caller is cut to fit.
std::vector<std::span<call_tracks::call>> call_tracks::nest() {
  std::ranges::sort(calls_, std::ranges::greater{},
                    [](const call& each) { return std::pair{each.thread, each.order}; });

  std::vector<std::span<call>> trees;
  std::vector<const call*> callers;
  for (call& each : calls_) {
    while (!callers.empty() && (callers.back()->thread != each.thread || callers.back()->start >= each.end))
      callers.pop_back();
    if (callers.empty()) {
      trees.emplace_back(&each, 1);
    } else {
      each.start = std::max(each.start, callers.back()->start);
      trees.back() = {trees.back().data(), trees.back().size() + 1};
    }
    callers.push_back(&each);
  }
  return trees;
}

void call_tracks::write_tree(std::span<call> tree) {
  // Of two with the same start, the caller returned later.
  std::ranges::sort(tree, [](const call& left, const call& right) {
    return std::pair{left.start, right.order} < std::pair{right.start, left.order};
  });
  const call& root = tree.front();
  lane_set& lanes = page_.tracks_of(root.thread).calls;
  const track_id lane = lanes.take(root.start);
  if (lane == no_track) {
    page_.left_out.calls += tree.size();
    return;
  }

  std::vector<std::uint64_t> ends;
  const auto close_until = [&](std::uint64_t time) {
    for (; !ends.empty() && ends.back() <= time; ends.pop_back()) page_.packets.end(lane, ends.back());
  };
  for (const call& each : tree) {
    close_until(each.start);
    if (ends.size() == canvas::most_depth) {
      ++page_.left_out.calls;
      continue;
    }
    const call_label& label = page_.words.call(each.site);
    page_.packets.begin(lane, each.start, label.function,
                        {{"thread", each.thread},
                         {"at", label.defined_at},
                         {"from", label.called_from},
                         {"running_ns", each.split.running_ns},
                         {"blocked_ns", each.split.blocked_ns},
                         {"waiting_ns", each.split.waiting_ns},
                         {"unknown_ns", each.split.unknown_ns, each.split.unknown_ns != 0},
                         {"doubt", each.may_be_longer ? "it may have begun much earlier" : ""}});
    ends.push_back(each.end);
  }
  close_until(analysis::never);
  lanes.give_back(lane, root.end);
}

}  // namespace ldb::exporting::perfetto
