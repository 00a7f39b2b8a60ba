#include "profiler/analysis/tail/code_reader.hpp"

#include <algorithm>

namespace ldb::analysis {
namespace {

constexpr std::uint64_t longest_sample_ns = 100'000;

// Calls visit(segment or null, its start, its end, from, to) for each part of the span.
template <typename Segment, typename Visit>
void for_each_stretch(const std::vector<Segment>& segments, std::uint64_t from, std::uint64_t to, Visit visit) {
  for_each_segment(
      segments, from, to,
      [&](const Segment& each, std::uint64_t first, std::uint64_t last) {
        visit(&each, each.start, end_of(segments, each), first, last);
      },
      [&](std::uint64_t first, std::uint64_t last) {
        visit(nullptr, 0, segments.empty() ? never : segments.front().start, first, last);
      });
}

}  // namespace

const std::vector<code_piece>& code_reader::read(const thread_track& thread, const thread_segment& segment,
                                                 std::uint64_t from, std::uint64_t to) {
  pieces_.clear();
  const std::uint64_t segment_end = end_of(thread.segments, segment);
  culprit who{.thread_name = thread.identity.name, .spawn_site = thread.identity.spawn_site, .from = segment.node()};
  if (segment.phase == thread_phase::running && segment_end != never) who.to = (&segment + 1)->node();

  for_each_stretch(thread.contexts, from, to,
                   [&](const thread_context* context, auto start, auto end, std::uint64_t first, std::uint64_t last) {
                     const thread_context known = context != nullptr ? *context : thread_context{};
                     who.hold_site = known.first_hold;
                     who.request = known.request;
                     if (segment.phase != thread_phase::running) return read_wait(segment, who, first, last);
                     read_running(
                         thread, segment, known.last_hold, who,
                         {std::max<std::uint64_t>(start, segment.start), std::min(end, segment_end), first, last});
                   });
  return pieces_;
}

void code_reader::read_wait(const thread_segment& wait, culprit who, std::uint64_t from, std::uint64_t to) {
  if (wait.why != trace::reason::yield) who.waited_in = wait.why;
  who.timed_out = wait.timed_out;
  const thread_track* const pool_thread =
      wait.why == trace::reason::blocking_call ? history_.thread(wait.waker) : nullptr;
  static const std::vector<call_segment> none;
  for_each_stretch(pool_thread != nullptr ? laid_out(*pool_thread).segments : none, from, to,
                   [&](const call_segment* inside, auto, auto, std::uint64_t first, std::uint64_t last) {
                     const placed_call* const call = inside != nullptr ? inside->deepest : nullptr;
                     who.place = call != nullptr ? places_.intern({place::source::offloaded, wait.site, call->place})
                                                 : places_.of_chain(wait.site);
                     pieces_.push_back({first, last, who});
                   });
}

void code_reader::read_running(const thread_track& thread, const thread_segment& segment, trace::chain_id hold,
                               const culprit& who, cut context) {
  const worker_track* const worker = history_.worker(segment.worker);
  const bool has_samples =
      worker != nullptr &&
      !scan_.samples.between(segment.worker, segment.start, end_of(thread.segments, segment)).empty();
  const auto read_piece = [&](const placed_call* call, culprit doer, cut piece) {
    if (has_samples && read_samples(thread.id, segment.worker, doer, piece)) return;
    if (call != nullptr && (hold == trace::no_chain || call->start >= context.start)) {
      doer.place = call->place;
    } else if (hold != trace::no_chain) {
      doer.place = places_.of_chain(hold);
    } else {
      const worker_segment* const turn = has_samples ? segment_at(worker->segments, piece.from) : nullptr;
      if (turn != nullptr && read_samples(thread.id, segment.worker, doer,
                                          {turn->start, end_of(worker->segments, *turn), piece.from, piece.to}))
        return;
      // A thread yields in the midst of its work, whereas it may wait anywhere else.
      if (doer.to.why == trace::reason::yield) doer.place = places_.of_chain(doer.to.site);
      doer.is_unseen = thread.identity.kernel_thread;
    }
    pieces_.push_back({piece.from, piece.to, doer});
  };

  const auto read_on_cpu = [&](const culprit& doer, std::uint64_t from, std::uint64_t to) {
    if (thread.calls.empty()) return read_piece(nullptr, doer, {context.start, context.end, from, to});
    for_each_stretch(laid_out(thread).segments, from, to,
                     [&](const call_segment* inside, auto start, auto end, std::uint64_t first, std::uint64_t last) {
                       read_piece(
                           inside != nullptr ? inside->deepest : nullptr, doer,
                           {std::max<std::uint64_t>(start, context.start), std::min(end, context.end), first, last});
                     });
  };
  if (worker == nullptr) return read_on_cpu(who, context.from, context.to);
  for_each_span(worker->off, context.from, context.to, [&](const off_span* off, std::uint64_t from, std::uint64_t to) {
    if (off != nullptr && off->why == absence::preempted)
      return pieces_.push_back({.start = from, .end = to, .is_descheduled = true});
    culprit doer = who;
    doer.in_kernel = off != nullptr && off->why == absence::in_system_call;
    read_on_cpu(doer, from, to);
  });
}

// False if the piece has none.
bool code_reader::read_samples(trace::thread_id thread, std::uint16_t worker, const culprit& who, cut piece) {
  const std::span<const sample_log::entry> samples = scan_.samples.between(worker, piece.start, piece.end);
  if (samples.empty() || samples.front().thread != thread) return false;

  // Where the kernel's switches are known, a sample taken asleep says nothing of the time awake, nor the reverse.
  const bool knows_sleep = scan_.facts.process.kernel_events == "perf";
  const auto fitting = [&](std::size_t nearest) -> const sample_log::entry& {
    constexpr std::size_t reach = 8;
    for (std::size_t distance = 0; knows_sleep && distance <= reach; ++distance)
      for (const std::size_t index : {nearest + distance, nearest - distance})
        if (index < samples.size() && samples[index].is_blocked == who.in_kernel) return samples[index];
    return samples[nearest];
  };

  const auto after = std::ranges::upper_bound(samples, piece.from, {}, &sample_log::entry::time) - samples.begin();
  for (std::size_t index = std::max<std::size_t>(after, 1) - 1; piece.from < piece.to; ++index) {
    const std::uint64_t until = index + 1 == samples.size()
                                    ? piece.to
                                    : std::min(piece.to, (samples[index].time + samples[index + 1].time) / 2);
    if (until <= piece.from) continue;
    const sample_log::entry& sample = fitting(index);
    culprit doer = who;
    doer.place = places_.intern({place::source::sample, sample.stack});
    if (!knows_sleep) doer.in_kernel = sample.is_blocked;
    pieces_.push_back({.start = piece.from, .end = until, .who = doer, .is_sampled = true});
    piece.from = until;
  }
  return true;
}

// A call began before the next generation, which a switch or a logged return starts too.
std::uint64_t code_reader::birth_of(const thread_track& thread, const returned_call& call,
                                    std::uint64_t first_return) const {
  std::uint64_t latest = std::min(scan_.generations.next_after(call.generation), first_return);
  if (const thread_segment* const then = segment_at(thread.segments, call.generation))
    latest = std::min(latest, end_of(thread.segments, *then));
  return scan_.generations.estimate(call.generation, latest, call.by_worker).estimate;
}

place_id code_reader::callers_at(const thread_track& thread, std::uint64_t time) {
  const thread_segment* near = segment_at(thread.segments, time);
  if (near != nullptr && near->why == trace::reason::start && near != &thread.segments.back()) ++near;
  const bool has_chain = near != nullptr && near->why > trace::reason::exit;
  return places_.intern({place::source::callers, has_chain ? near->site : trace::no_chain});
}

// A sample holds up the call that it lands in, for long enough to have it logged. That sample stands for the calls
// around it too, which were as short and were not logged.
bool code_reader::may_owe_its_length_to_a_sample(const thread_track& thread, const returned_call& call) const {
  if (call.end - call.generation > longest_sample_ns) return false;
  const thread_segment* const turn = segment_at(thread.segments, call.generation);
  return turn != nullptr && turn->phase == thread_phase::running &&
         !scan_.samples.between(turn->worker, call.generation, call.end).empty();
}

// Calls are logged as they return, so each comes after those that it made.
const code_reader::call_layout& code_reader::laid_out(const thread_track& thread) {
  const auto [found, added] = layouts_.try_emplace(thread.id);
  call_layout& layout = found->second;
  if (!added) return layout;

  std::vector<placed_call>& calls = layout.calls;
  calls.reserve(thread.calls.size());
  std::vector<const placed_call*> parents(thread.calls.size());
  std::vector<std::size_t> orphans;
  for (const returned_call& each : thread.calls) {
    if (may_owe_its_length_to_a_sample(thread, each)) continue;
    placed_call& call = calls.emplace_back(placed_call{each.end, each.end, each.site});
    std::uint64_t first_return = each.end;
    for (; !orphans.empty() && calls[orphans.back()].end > each.generation; orphans.pop_back()) {
      parents[orphans.back()] = &call;
      first_return = calls[orphans.back()].end;
      call.start = calls[orphans.back()].start;
    }
    call.start = std::min(call.start, birth_of(thread, each, first_return));
    orphans.push_back(calls.size() - 1);
  }

  std::vector<const placed_call*> open;
  const auto leave_all_inside = [&](const placed_call* outer) {
    for (; !open.empty() && open.back() != outer; open.pop_back())
      layout.segments.push_back({open.back()->start, open.back()});
  };
  for (std::size_t index = calls.size(); index-- > 0;) {
    placed_call& call = calls[index];
    const placed_call* const parent = parents[index];
    call.place = places_.intern(
        {place::source::call, call.site, parent != nullptr ? parent->place : callers_at(thread, call.end)});
    leave_all_inside(parent);
    layout.segments.push_back({call.end, parent});
    open.push_back(&call);
  }
  leave_all_inside(nullptr);
  std::ranges::reverse(layout.segments);
  return layout;
}

}  // namespace ldb::analysis
