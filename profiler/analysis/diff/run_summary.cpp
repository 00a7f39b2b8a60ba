// The second pass. Zones and samples come in blocks of their own, ahead of the events, and wait here for their moment.
#include "profiler/analysis/diff/run_summary.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "profiler/analysis/diff/thread_paths.hpp"
#include "profiler/analysis/unwinder.hpp"

namespace ldb::analysis::diff {
namespace {

using trace::event;
using trace::event_kind;

constexpr std::size_t max_kept_calls = 1 << 20;
constexpr std::size_t max_early_edges = 1 << 22;
constexpr std::size_t max_open_requests = 1 << 22;

class path_replay {
 public:
  path_replay(survey& known, symbolizer& symbols)
      : known_{known}, table_{known.facts.defined, symbols}, shared_{known, table_, run_} {}

  void add(const trace::zone_run& zones) {
    early_details& early = early_[zones.thread];
    for (const trace::zone_edge& edge : zones.edges)
      early.edges.push_back({edge.name < known_.facts.defined.names.size() ? edge : trace::zone_edge{}, zones.worker});
    early_edges_ += zones.edges.size();
    // A thread that never blocks has no events to bring its zones in.
    if (early_edges_ > max_early_edges) catch_up_all(never);
  }

  void add(const trace::sample& taken, const trace::definitions& defined) {
    if (defined.modules.size() > known_.facts.defined.modules.size()) return;
    const step_id where = table_.sample_step(unwinder_.unwind(taken, defined));
    early_[taken.thread].samples.push_back({taken.time, where, taken.kind});
  }

  void add(const event& happened) {
    const std::optional<timed_call> call = known_.timer.replay(happened);
    last_event_ = happened.time;
    if (happened.kind == event_kind::loss_begin) begin_loss(happened);
    if (happened.kind == event_kind::loss_end && losses_.end(happened.worker)) resumed_at_ = happened.time;
    if (losses_.losing()) return;

    switch (happened.kind) {
      case event_kind::spawn:
        return spawn(happened);
      case event_kind::context_switch:
        return context_switch(happened);
      case event_kind::wake:
        catch_up(happened.thread, happened.time);
        return find(happened.thread, happened.time).wake(happened.time, happened.object);
      case event_kind::request_begin:
      case event_kind::request_resume:
        return enter_request(happened);
      case event_kind::request_suspend:
      case event_kind::request_end:
        return leave_request(happened);
      case event_kind::worker_off:
      case event_kind::worker_on:
        if (const trace::thread_id id = running_[happened.worker]; id != trace::no_thread)
          at(id, happened.time).kernel_switch(happened);
        return;
      case event_kind::call:
        if (call && happened.worker != trace::no_worker) acting(happened).add(happened, *call);
        return make_room();
      default:
        return;
    }
  }

  run_summary finish() {
    // The zones of a trace that was cut short run past its events, which would tell of their waits.
    if (!losses_.losing()) catch_up_all(known_.facts.truncated ? last_event_ : never);
    for (auto& [id, thread] : threads_) {
      thread.advance(known_.last_time);
      thread.abandon();
    }
    table_.finish(run_);

    const trace_facts& facts = known_.facts;
    const auto present = [&](std::uint64_t from, std::uint64_t to) {
      return static_cast<double>(to - from - known_.absent.between(from, to));
    };
    for (std::size_t window = 0; window < window_count; ++window)
      run_.window_ns.push_back(present(known_.edges[window], known_.edges[window + 1]));
    run_.program = facts.process.program;
    run_.duration_ns = present(known_.first_time, known_.last_time);
    run_.workers = static_cast<double>(facts.process.workers);
    run_.running_ns = std::max(run_.running_ns, 0.0);
    run_.resolution_ns = static_cast<double>(known_.resolution_ns);
    run_.is_truncated = facts.truncated;
    run_.has_loss = facts.has_loss || facts.covered.lost_zone_edges + facts.covered.lost_calls > 0;
    return std::move(run_);
  }

 private:
  struct early_edge {
    trace::zone_edge edge;
    std::uint16_t worker = trace::no_worker;
  };

  struct early_sample {
    std::uint64_t time = 0;
    step_id where = no_step;
    trace::sample_kind kind{};
  };

  struct early_details {
    std::deque<early_edge> edges;
    std::deque<early_sample> samples;
  };

  thread_paths& find(trace::thread_id id, std::uint64_t now) {
    return threads_.try_emplace(id, shared_, id, now).first->second;
  }

  thread_paths& at(trace::thread_id id, std::uint64_t now) {
    catch_up(id, now);
    thread_paths& thread = find(id, now);
    thread.advance(now);
    return thread;
  }

  // The thread of an event that only a running one causes.
  thread_paths& acting(const event& happened) {
    thread_paths& thread = at(happened.thread, happened.time);
    thread.is_seen_on(happened.worker);
    if (happened.worker != trace::no_worker) running_[happened.worker] = happened.thread;
    return thread;
  }

  void catch_up(trace::thread_id id, std::uint64_t now) {
    const auto found = early_.find(id);
    if (found == early_.end()) return;
    auto& [edges, samples] = found->second;
    while (!edges.empty() || !samples.empty()) {
      const bool is_edge = samples.empty() || (!edges.empty() && edges.front().edge.time <= samples.front().time);
      const std::uint64_t time = is_edge ? edges.front().edge.time : samples.front().time;
      // At one and the same moment a zone ends before an event, and begins after it.
      if (time > now || (time == now && is_edge && !edges.front().edge.is_end)) return;
      if (time >= resumed_at_) {
        thread_paths& thread = find(id, time);
        thread.advance(time);
        if (is_edge) {
          thread.is_seen_on(edges.front().worker);
          thread.add(edges.front().edge);
        } else {
          thread.add_sample(samples.front().where, samples.front().kind);
        }
      }
      is_edge ? edges.pop_front() : samples.pop_front();
      early_edges_ -= is_edge ? 1 : 0;
      make_room();
    }
    early_.erase(found);
  }

  void catch_up_all(std::uint64_t now) {
    std::vector<trace::thread_id> ids;
    ids.reserve(early_.size());
    for (const auto& [id, details] : early_) ids.push_back(id);
    std::ranges::sort(ids);
    for (const trace::thread_id id : ids) catch_up(id, now);
  }

  void make_room() {
    if (shared_.kept_calls <= max_kept_calls + threads_.size()) return;
    for (auto& [id, thread] : threads_) thread.count_calls();
  }

  void begin_loss(const event& happened) {
    if (!losses_.losing()) {
      catch_up_all(happened.time);
      for (auto& [id, thread] : threads_) thread.abandon();
      forget(threads_);
      forget(requests_);
      forget(running_);
      resumed_at_ = never;
    }
    losses_.begin(happened.worker);
  }

  void spawn(const event& happened) {
    thread_paths& thread = at(happened.thread, happened.time);
    thread.spawn(happened);
    // The request itself may have ended, while the threads that inherited it go on.
    const auto parent = threads_.find(happened.other);
    if (const open_request* inherited =
            parent != threads_.end() ? parent->second.find_request(happened.object) : nullptr)
      thread.enter(open_request{*inherited});
  }

  void context_switch(const event& happened) {
    if (happened.thread != trace::no_thread) {
      at(happened.thread, happened.time).stop(happened);
      if (static_cast<trace::reason>(happened.detail) == trace::reason::exit) threads_.erase(happened.thread);
    }
    if (happened.other != trace::no_thread) at(happened.other, happened.time).run_on(happened.worker);
    if (happened.worker != trace::no_worker) running_[happened.worker] = happened.other;
    make_room();
  }

  void enter_request(const event& happened) {
    if (happened.kind == event_kind::request_begin) {
      if (requests_.size() == max_open_requests) forget(requests_);
      const path_id path = table_.child(outside, table_.scope_step(step_kind::request, happened.name));
      requests_[happened.object] = {happened.object, path, known_.window_at(happened.time)};
      run_.queued_ns += static_cast<double>(happened.other);
    }
    if (const auto found = requests_.find(happened.object); found != requests_.end())
      acting(happened).enter(found->second);
  }

  void leave_request(const event& happened) {
    const bool ends = happened.kind == event_kind::request_end;
    const bool was_in_it = acting(happened).leave(happened.object, ends);
    const auto found = requests_.find(happened.object);
    if (!ends || found == requests_.end()) return;
    if (!was_in_it) table_.count({found->second.path, found->second.window, 0, 0, happened.thread, true, true});
    requests_.erase(found);
  }

  survey& known_;
  run_summary run_;
  path_table table_;
  replay_context shared_;
  unwinder unwinder_;

  std::unordered_map<trace::thread_id, thread_paths> threads_;
  std::unordered_map<trace::thread_id, early_details> early_;
  std::size_t early_edges_ = 0;
  id_map<open_request> requests_;
  id_map<trace::thread_id> running_;  // by worker
  loss_tracker losses_;
  std::uint64_t resumed_at_ = 0;
  std::uint64_t last_event_ = 0;
};

}  // namespace

run_summary summarize_run(std::istream& input, symbolizer& symbols) {
  survey known{input};
  const trace_facts& facts = known.facts;
  if (facts.events == 0 && facts.graph)
    throw trace::format_error{"holds only a blocking graph; record the run with LDB_PROFILE=1"};

  if (!facts.omitted.empty() || facts.covered.skipped_ns != 0)
    throw trace::format_error{
        "was sampled by LDB_PROFILE=adaptive, and cannot be compared; record the run with LDB_PROFILE=1 or ldbprof "
        "record"};

  path_replay replay{known, symbols};
  std::uint64_t events = 0;  // the trace of a running server may have grown since the first pass
  const auto check_same = [](bool is_same) {
    if (!is_same) throw trace::format_error{"was replaced while it was being read"};
  };
  const auto add_event = [&](const event& happened) {
    if (++events > facts.events) return;
    check_same(happened.site < facts.defined.chains.size() && happened.name < facts.defined.names.size());
    replay.add(happened);
  };
  const pass_hooks hooks{
      .zones = [&](const trace::zone_run& run, const trace::reader&) { replay.add(run); },
      .sample = [&](const trace::sample& taken, const trace::reader& source) { replay.add(taken, source.defined()); },
  };
  const trace_facts again = read_pass(input, add_event, hooks);
  check_same(again.process.start_unix_ns == facts.process.start_unix_ns && again.events >= facts.events);
  return replay.finish();
}

}  // namespace ldb::analysis::diff
