#include "profiler/export/perfetto/survey.hpp"

#include <algorithm>
#include <utility>

#include "profiler/analysis/id_map.hpp"
#include "profiler/analysis/tail/stop_finder.hpp"

namespace ldb::exporting::perfetto {
namespace {

// Remembers the live threads, and only the weightiest of those that have ended.
class thread_chooser {
 public:
  thread_chooser(window shown, const analysis::timeline* request) : shown_{shown}, request_{request} {
    if (request == nullptr) return;
    for (const analysis::timeline_span& span : request->spans) weigh(span.thread, span.end - span.start);
    weigh(request->thread, analysis::never);
  }

  void add(const trace::event& happened) {
    using enum trace::event_kind;
    if (happened.kind == spawn || happened.kind == earlier_thread)
      live_[happened.thread].origin = {happened.name, happened.site};
    if (happened.kind == skip_begin) turns_.clear();
    if (happened.kind == context_switch) switch_threads(happened);
    const bool joins_in = happened.kind == spawn || happened.kind == request_resume || happened.kind == request_end;
    if (request_ != nullptr && joins_in && happened.object == request_->id) weigh(happened.thread, 1);
  }

  // Nothing says when a plain kernel thread runs, so its zones stand in.
  void add(const trace::zone_run& run) {
    if (run.worker == trace::no_worker && !run.edges.empty())
      weigh_work(run.thread, run.edges.front().time, run.edges.back().time);
  }

  std::vector<chosen_thread> finish(std::uint64_t end_time) {
    for (const auto& [worker, current] : turns_) weigh_work(current.thread, current.start, end_time);
    for (const auto& [id, thread] : live_) offer({id, thread.origin, thread.weight_ns});
    return std::move(chosen_);
  }

 private:
  struct open_turn {
    trace::thread_id thread = trace::no_thread;
    std::uint64_t start = 0;
  };

  void switch_threads(const trace::event& happened) {
    if (happened.worker != trace::no_worker) {
      const open_turn ended = std::exchange(turns_[happened.worker], {happened.other, happened.time});
      if (ended.thread == happened.thread) weigh_work(ended.thread, ended.start, happened.time);
    }
    if (static_cast<trace::reason>(happened.detail) != trace::reason::exit) return;
    if (const auto found = live_.find(happened.thread); found != live_.end()) {
      offer({happened.thread, found->second.origin, found->second.weight_ns});
      live_.erase(found);
    }
  }

  void weigh_work(trace::thread_id id, std::uint64_t start, std::uint64_t end) {
    if (const auto part = shown_.clip(start, end); part && request_ == nullptr) weigh(id, part->to - part->from + 1);
  }

  void weigh(trace::thread_id id, std::uint64_t weight_ns) {
    if (id != trace::no_thread) analysis::add_to(live_[id].weight_ns, weight_ns);
  }

  void offer(const chosen_thread& thread) {
    const auto is_weightier = [](const chosen_thread& left, const chosen_thread& right) {
      return std::pair{left.weight_ns, right.id} > std::pair{right.weight_ns, left.id};
    };
    if (thread.weight_ns == 0) return;
    chosen_.insert(std::ranges::upper_bound(chosen_, thread, is_weightier), thread);
    if (chosen_.size() > most_own_threads) chosen_.pop_back();
  }

  window shown_;
  const analysis::timeline* request_;
  analysis::id_map<chosen_thread> live_;
  analysis::id_map<open_turn> turns_;  // by worker
  std::vector<chosen_thread> chosen_;
};

}  // namespace

survey survey_trace(std::istream& input, window shown, const analysis::timeline* request) {
  survey found;
  thread_chooser threads{shown, request};
  analysis::stop_finder stops;
  const auto add_event = [&](const trace::event& happened) {
    found.calls.collect(happened);
    threads.add(happened);
    stops.add(happened);
  };
  const auto add_zones = [&](const trace::zone_run& run, const trace::reader&) {
    threads.add(run);
    if (!run.edges.empty()) found.end_time = std::max(found.end_time, run.edges.back().time);
  };
  found.facts = analysis::read_pass(input, add_event, {.zones = add_zones});
  if (found.facts.truncated) found.calls.cut_short();
  found.calls.start_second_pass();
  found.end_time = std::max(found.end_time, found.facts.end_time);
  found.stops = stops.finish();
  found.threads = threads.finish(found.end_time);
  return found;
}

}  // namespace ldb::exporting::perfetto
