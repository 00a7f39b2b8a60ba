#include "profiler/analysis/diff/call_nest.hpp"

#include <algorithm>

#include "profiler/analysis/arithmetic.hpp"

namespace ldb::analysis::diff {

void call_nest::add(const interlude& between) {
  const interlude last = interludes_.empty() ? interlude{} : interludes_.back();
  interludes_.push_back({between.begin, std::max(between.end, last.end), last.foreign_ns + between.foreign_ns,
                         last.blind_ns + between.blind_ns, last.descheduled_ns + between.descheduled_ns});
}

// One that straddles the moment counts in proportion.
call_nest::interlude call_nest::sums_since(std::uint64_t time) const {
  const auto first = std::ranges::upper_bound(interludes_, time, {}, &interlude::end);
  if (first == interludes_.end()) return {};
  const interlude before = first == interludes_.begin() ? interlude{} : first[-1];
  const double earlier = time > first->begin ? share_of(time - first->begin, first->end - first->begin) : 0;
  const auto since = [&](double interlude::* part) {
    return interludes_.back().*part - before.*part - earlier * ((*first).*part - before.*part);
  };
  return {0, 0, since(&interlude::foreign_ns), since(&interlude::blind_ns), since(&interlude::descheduled_ns)};
}

void call_nest::add(const returned_call& call) {
  if (call.end < cleared_at_ || call.generation < cleared_at_) return;
  record added{call, 0, calls_.size()};
  while (added.first_inside > 0 && calls_[added.first_inside - 1].call.end > call.generation)
    added.first_inside = calls_[added.first_inside - 1].first_inside;

  const interlude inside = sums_since(call.begin);
  added.call.running_ns = std::max(call.running_ns - inside.foreign_ns, 0.0);
  added.doubtful_ns = sums_since(call.generation).blind_ns + inside.descheduled_ns;
  added.is_clean = is_clean(added.call.running_ns, added.doubtful_ns);
  calls_.push_back(added);
}

void call_nest::count(path_table& table, const destination& to) const {
  struct level {
    std::size_t first_inside = 0;
    path_id path = no_path;
    std::size_t window = 0;
    bool is_clean = false;
  };
  if (calls_.empty()) return;
  std::vector<level> around{{0, to.parent, to.window, to.is_clean}};

  // Backwards, each call comes before those inside it.
  for (std::size_t index = calls_.size(); index-- > 0;) {
    const auto& [call, doubtful_ns, first_inside, clean] = calls_[index];
    if (call.end < to.since) break;
    if (call.generation < to.since) continue;
    while (index < around.back().first_inside) around.pop_back();
    const level parent = around.back();
    const std::size_t window = parent.window < window_count ? parent.window : call.window;

    // A recursion is one occurrence of its outermost call, which gets the time back from those in between.
    if (const path_id outer = table.find_above(parent.path, call.step); outer != no_path) {
      for (path_id between = parent.path; between != outer; between = table[between].parent)
        table.count(
            {between, window, -call.running_ns, 0, to.thread, false, parent.is_clean, parent.is_clean, 0, to.is_fine});
      around.push_back({first_inside, outer, window, parent.is_clean});
      continue;
    }
    const path_id path = table.child(parent.path, call.step);
    if (parent.path == to.parent) table.note_caller(path, call.site);
    table.count({path, window, call.running_ns, doubtful_ns, to.thread, true, clean, parent.is_clean,
                 call.has_waited ? 1.0 : 0.0, to.is_fine});
    if (path != no_path) table[path].is_lifelong |= call.is_lifelong;
    around.push_back({first_inside, path, call.is_lifelong ? parent.window : window, clean});
  }
}

void call_nest::clear(std::uint64_t now) {
  calls_ = std::vector<record>{};
  interludes_ = std::vector<interlude>{};
  cleared_at_ = now;
}

}  // namespace ldb::analysis::diff
