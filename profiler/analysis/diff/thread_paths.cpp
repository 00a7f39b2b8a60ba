#include "profiler/analysis/diff/thread_paths.hpp"

#include <algorithm>
#include <utility>

namespace ldb::analysis::diff {
namespace {

constexpr std::size_t max_open_scopes = 1024;
constexpr std::size_t max_turn_samples = 65'536;

double real(std::uint64_t value) { return static_cast<double>(value); }

}  // namespace

thread_paths::thread_paths(replay_context& shared, trace::thread_id id, std::uint64_t now)
    : shared_{shared}, id_{id}, now_{now} {}

void thread_paths::note(const call_nest::interlude& between) {
  if (shared_.known.resolution_ns == 0) return;
  scopes_.back().calls.add(between);
  ++shared_.kept_calls;
}

void thread_paths::advance(std::uint64_t now) {
  if (now <= now_) return;
  const std::uint64_t from = std::exchange(now_, now);
  const survey& known = shared_.known;
  clock passed;
  if (phase_ == phase::running) {
    passed.descheduled_ns = real(known.delays.between(worker_, from, now));
    passed.running_ns = real(now - from) - passed.descheduled_ns;
    if (known.resolution_ns != 0) {
      passed.blind_ns = std::min(real(known.blind.between(from, now)), passed.running_ns);
      passed.coarse_ns = real(known.coarse.between(from, now));
    }
  } else if (phase_ == phase::descheduled) {
    passed.descheduled_ns = real(now - from);
  } else if (phase_ == phase::runnable && (!known.has_requests || scopes_.back().window < window_count)) {
    shared_.run.queued_ns += real(now - from);
  }
  clock& own = scopes_.back().own;
  own.running_ns += passed.running_ns;
  own.blind_ns += passed.blind_ns;
  own.coarse_ns += passed.coarse_ns;
  own.descheduled_ns += passed.descheduled_ns;
  running_ns_ += passed.running_ns;
  if (passed.blind_ns + passed.descheduled_ns > 0) note({from, now, 0, passed.blind_ns, passed.descheduled_ns});

  if (worker_ == trace::no_worker) return;
  shared_.run.running_ns += passed.running_ns;
  shared_.run.blind_ns += passed.blind_ns;
  shared_.run.descheduled_ns += passed.descheduled_ns;
}

std::size_t thread_paths::window_of(const scope& open, std::uint64_t time) const {
  return open.window < window_count ? open.window : shared_.known.window_at(time);
}

bool thread_paths::is_lifelong(std::uint64_t begin) const {
  return now_ - begin > (shared_.known.edges.back() - shared_.known.edges.front()) / 2;
}

bool thread_paths::is_fine(const clock& own) const {
  return shared_.known.resolution_ns != 0 && is_clean(own.running_ns, own.coarse_ns + own.descheduled_ns);
}

void thread_paths::spawn(const trace::event& happened) {
  const bool is_kernel_thread = (happened.detail & trace::spawned_kernel_thread) != 0;
  phase_ = is_kernel_thread ? phase::running : phase::runnable;
  if (!is_kernel_thread) last_stop_ = {happened.site, trace::reason::start};
}

void thread_paths::run_on(std::uint16_t worker) {
  phase_ = phase::running;
  worker_ = worker;
  woken_early_ = is_sampled_ = false;
  has_served_ = scopes_.back().window < window_count;
  turn_began_ = now_;
  running_at_sample_ns_ = running_ns_;
  scopes_.front().own = {};
}

void thread_paths::is_seen_on(std::uint16_t worker) {
  if (phase_ == phase::unknown) run_on(worker);
}

void thread_paths::stop(const trace::event& happened) {
  const blocking_point here{happened.site, static_cast<trace::reason>(happened.detail)};
  count_turn(here);
  last_stop_ = here;
  if (here.why == trace::reason::exit) {
    // A request that it inherited is left only now.
    while (scopes_.size() > 1) close(scopes_.size() - 1, false);
    return count_calls();
  }
  phase_ = trace::is_wait(here.why) && !woken_early_ ? phase::blocked : phase::runnable;
  if (phase_ != phase::blocked) return;
  wait_ = shared_.table.wait_step(here, happened.name);
  wait_began_ = now_;
}

// From the moment that its timer was due, a thread is waiting for a worker.
void thread_paths::wake(std::uint64_t now, std::uint64_t late_ns) {
  if (phase_ != phase::blocked) {
    woken_early_ = phase_ != phase::unknown;
    return;
  }
  const std::uint64_t due = std::max(now - std::min(late_ns, now), wait_began_);
  advance(due);
  count_wait(wait_, real(due - wait_began_));
  phase_ = phase::runnable;
}

void thread_paths::kernel_switch(const trace::event& happened) {
  if (phase_ != phase::running && phase_ != phase::descheduled && phase_ != phase::in_kernel) return;
  if (phase_ == phase::in_kernel) count_wait(shared_.table.wait_step({}, trace::no_name), real(now_ - wait_began_));
  const phase off = happened.detail != 0 ? phase::descheduled : phase::in_kernel;
  phase_ = happened.kind == trace::event_kind::worker_on ? phase::running : off;
  wait_began_ = now_;
}

void thread_paths::count_wait(step_id step, double ns) {
  scope& open = scopes_.back();
  ++open.own.waits;
  shared_.table.count({shared_.table.child(open.path, step), window_of(open, now_), ns, 0, id_});
}

void thread_paths::count_turn(blocking_point to) {
  const std::vector<turn_sample> samples = std::exchange(samples_, {});
  if (last_stop_.why == trace::reason::none || worker_ == trace::no_worker || !is_whole(turn_began_)) return;
  path_table& table = shared_.table;
  const scope& base = scopes_.front();
  const path_id path = table.child(outside, table.turn_step(last_stop_, to, has_served_));
  const std::size_t window = shared_.known.window_at(turn_began_);
  const bool clean = is_clean(base.own.running_ns, base.own.descheduled_ns);
  table.count({path, window, base.own.running_ns, base.own.descheduled_ns, id_, true, clean, false,
               trace::is_wait(last_stop_.why) ? 1.0 : 0.0, is_fine(base.own)});

  // A turn that lasts for the whole run still has windows.
  const bool is_long = is_lifelong(turn_began_);
  base.calls.count(table, {path, id_, false, is_long ? window_count : window, turn_began_, is_fine(base.own)});
  for (const turn_sample& each : samples)
    table.count(
        {table.child(path, each.where), is_long ? each.window : window, each.ns, 0, id_, true, false, each.is_first});
}

void thread_paths::enter(const open_request& request) {
  if (request.path == no_path || scopes_.size() >= max_open_scopes) return;
  has_served_ = true;
  scopes_.push_back({request.path, trace::no_name, request, request.window, now_, running_ns_});
}

const open_request* thread_paths::find_request(std::uint64_t id) const {
  const auto found = std::ranges::find(scopes_, id, [](const scope& open) { return open.request.id; });
  return id != 0 && found != scopes_.end() ? &found->request : nullptr;
}

bool thread_paths::leave(std::uint64_t request, bool has_ended) {
  for (std::size_t index = scopes_.size(); index-- > 1;) {
    if (scopes_[index].zone != trace::no_name || scopes_[index].request.id != request) continue;
    close(index, has_ended);
    return true;
  }
  return false;
}

void thread_paths::close(std::size_t index, bool is_counted) {
  const scope ended = std::move(scopes_[index]);
  scopes_.erase(scopes_.begin() + static_cast<std::ptrdiff_t>(index));
  shared_.kept_calls -= ended.calls.size();
  if (index == scopes_.size()) note({ended.begin, now_, running_ns_ - ended.running_before_ns});
  if (!is_whole(ended.begin) || ended.path == no_path) return;

  path_table& table = shared_.table;
  const bool clean = is_clean(ended.own.running_ns, ended.own.blind_ns + ended.own.descheduled_ns);
  const std::size_t window = window_of(ended, ended.begin);
  table.count({ended.path, window, ended.own.running_ns, ended.own.descheduled_ns, id_, is_counted && ended.is_counted,
               clean, false, ended.own.waits, is_fine(ended.own)});
  const bool is_long = ended.window == window_count && is_lifelong(ended.begin);
  ended.calls.count(table, {ended.path, id_, clean, is_long ? window_count : window, 0, is_fine(ended.own)});
  table[ended.path].is_lifelong |= is_long;
  table[ended.path].is_wall_time |= worker_ == trace::no_worker;
}

void thread_paths::lose_zones() {
  unkept_zones_ = 0;
  std::erase_if(scopes_, [&](const scope& open) {
    if (open.zone != trace::no_name) shared_.kept_calls -= open.calls.size();
    return open.zone != trace::no_name;
  });
}

void thread_paths::add(const trace::zone_edge& edge) {
  if (edge.name == trace::no_name) return lose_zones();
  if (edge.is_end) {
    if (unkept_zones_ > 0) {
      --unkept_zones_;
      return;
    }
    // It ends the innermost zone of its name, which with coroutines need not be the innermost of all.
    const auto found = std::ranges::find(scopes_.rbegin(), scopes_.rend(), edge.name, &scope::zone);
    if (found != scopes_.rend()) close(static_cast<std::size_t>(scopes_.rend() - found) - 1, true);
    return;
  }
  if (scopes_.size() >= max_open_scopes) {
    ++unkept_zones_;
    return;
  }
  path_table& table = shared_.table;
  const trace::process_info& process = shared_.known.facts.process;
  const double own_ns = real(process.zone_own_picoseconds) / 1000;
  scope& parent = scopes_.back();
  parent.own.running_ns -= real(process.zone_child_picoseconds) / 1000 - own_ns;

  // A recursion is one occurrence of its outermost zone. So is whatever lies beyond the table's limits.
  const step_id step = table.scope_step(step_kind::zone, edge.name);
  const path_id outer = step != no_step ? table.find_above(parent.path, step) : no_path;
  const path_id path = outer != no_path ? outer : table.child(parent.path, step);
  scopes_.push_back({path != no_path ? path : parent.path,
                     edge.name,
                     {},
                     parent.window,
                     now_,
                     running_ns_,
                     outer == no_path && path != no_path,
                     {.running_ns = -own_ns}});
}

void thread_paths::add(const trace::event& happened, const timed_call& call) {
  const step_id step = shared_.table.call_step(happened.site);
  if (step == no_step || call.is_uncertain || call.split.unknown_ns > 0 || !is_whole(call.began.estimate)) return;
  scope& open = scopes_.back();
  const std::uint64_t begin = std::clamp(open.begin, call.began.estimate, now_);
  const double running_ns = real(call.split.running_ns) - real(begin - call.began.estimate);
  const std::size_t before = open.calls.size();
  open.calls.add({step, happened.site, happened.object, begin, now_, running_ns, shared_.known.window_at(begin),
                  open.window == window_count && is_lifelong(begin), call.split.blocked_ns > 0});
  shared_.kept_calls += open.calls.size() - before;
}

// It stands for the running time since the one before it in its turn.
void thread_paths::add_sample(step_id where, trace::sample_kind kind) {
  if (phase_ != phase::running && phase_ != phase::descheduled && phase_ != phase::in_kernel) return;
  const double ns = running_ns_ - std::exchange(running_at_sample_ns_, running_ns_);
  const bool is_first = !std::exchange(is_sampled_, true);
  path_table& table = shared_.table;
  scope& open = scopes_.back();

  if (kind == trace::sample_kind::blocked) {
    const step_id in_kernel = table.wait_step({}, trace::no_name);
    table.count({table.child(table.child(open.path, in_kernel), where), window_of(open, now_), 0, 0, id_});
    if (shared_.known.facts.process.kernel_events == "perf") return;
    // Without the kernel's switches, only such a sample tells its sleep from work.
    const double asleep_ns = std::clamp(open.own.running_ns, 0.0, ns);
    open.own.running_ns -= asleep_ns;
    shared_.run.running_ns -= asleep_ns;
    note({now_ - std::min(now_, static_cast<std::uint64_t>(asleep_ns)), now_, asleep_ns});
    return count_wait(in_kernel, asleep_ns);
  }
  if (scopes_.size() > 1) {
    table.count({table.child(open.path, where), window_of(open, now_), ns, 0, id_, true, false, is_first});
  } else if (samples_.size() < max_turn_samples) {
    samples_.push_back({where, window_of(open, now_), ns, is_first});
  }
}

void thread_paths::count_calls() {
  for (scope& open : scopes_) {
    open.calls.count(shared_.table, {open.path, id_, false, open.window});
    shared_.kept_calls -= open.calls.size();
    open.calls.clear(now_);
  }
}

void thread_paths::abandon() {
  for (scope& open : scopes_) {
    if (open.zone != trace::no_name && open.window == window_count && is_lifelong(open.begin))
      shared_.table[open.path].is_lifelong = true;
    // The calls of a request that is not counted would seem to be more for each of the others.
    if (open.window == window_count) open.calls.count(shared_.table, {open.path, id_});
    shared_.kept_calls -= open.calls.size();
  }
}

}  // namespace ldb::analysis::diff
