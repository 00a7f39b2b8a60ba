#include "profiler/analysis/tail/episodes.hpp"

#include <algorithm>
#include <utility>

namespace ldb::analysis {
namespace {

constexpr std::size_t most_episodes = std::size_t{1} << 16;
constexpr std::uint64_t lengths_remembered = 32;  // more than a backlog lasts

}  // namespace

void episode_log::open_episode::add(const charge& on, std::uint64_t time_ns, bool is_sampled) {
  const auto [found, added] = part_of.try_emplace(on, content.parts.size());
  if (added) content.parts.push_back({on});
  content.parts[found->second].time_ns += time_ns;
  content.parts[found->second].samples += is_sampled ? 1 : 0;
}

const episode& episode_log::study(const stall& cause, bool delayed_slow_request, const replay& history,
                                  code_reader& code, const std::vector<span_set::span>& stops) {
  open_episode& known = open_[{cause.start, cause.thread, cause.what}];
  known.content.what = cause.what;
  known.delayed_slow_request |= delayed_slow_request;
  const std::uint64_t start = std::max(cause.start, known.read_until);
  if (start >= cause.end) return known.content;
  known.read_until = cause.end;
  if (is_os(cause.what)) known.add({cause.what}, cause.end - start, false);
  const thread_track* const thread = history.thread(cause.thread);
  if (thread == nullptr) return known.content;

  const auto read_segment = [&](const thread_segment& segment, std::uint64_t from, std::uint64_t to) {
    const bool waits = segment.phase == thread_phase::waiting && !is_lock_wait(segment.why) && !segment.has_waker();
    if (segment.phase != thread_phase::running && !waits &&
        !is_pause(segment, end_of(thread->segments, segment), history.limits().least_ns))
      return;
    for (const code_piece& piece : code.read(*thread, segment, from, to))
      known.add(piece.is_descheduled ? charge{activity::descheduled}
                                     : charge{cause.what, false, cause.worker, piece.who, {.lock = cause.lock}},
                piece.end - piece.start, piece.is_sampled);
  };
  for_each_span(stops, start, cause.end, [&](const span_set::span* stop, std::uint64_t from, std::uint64_t to) {
    if (stop != nullptr) return known.add({activity::stopped}, to - from, false);
    for_each_segment(thread->segments, from, to, read_segment, [](std::uint64_t, std::uint64_t) {});
  });
  return known.content;
}

void episode_log::retire(std::uint64_t time) {
  for (auto each = open_.begin(); each != open_.end();) {
    auto& [key, known] = *each;
    std::uint64_t needed_until = known.read_until;
    add_to(needed_until, times(lengths_remembered, known.read_until - std::min(known.read_until, std::get<0>(key))));
    if (time != never && needed_until >= time) {
      ++each;
      continue;
    }
    if (known.delayed_slow_request && retired_++ % done_.stride == 0)
      done_.episodes.push_back(std::move(known.content));
    each = open_.erase(each);

    if (done_.episodes.size() < most_episodes) continue;
    for (std::size_t index = 1; index < most_episodes / 2; ++index)
      done_.episodes[index] = std::move(done_.episodes[2 * index]);
    done_.episodes.resize(most_episodes / 2);
    done_.stride *= 2;
  }
}

episode_sample episode_log::finish() {
  retire(never);
  return std::move(done_);
}

}  // namespace ldb::analysis
