#include "profiler/analysis/thread_list.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "profiler/analysis/id_map.hpp"
#include "profiler/analysis/ranking.hpp"
#include "profiler/analysis/sampled_place.hpp"
#include "profiler/analysis/trace_pass.hpp"

namespace ldb::analysis {
namespace {

bool waits_for_lock(trace::reason why) { return why == trace::reason::lock || why == trace::reason::shared_lock; }

class thread_lister {
 public:
  void add(const trace::event& told) {
    if (told.kind == trace::event_kind::earlier_thread) threads_[told.thread].identity = told;
    if (told.kind == trace::event_kind::earlier_state) threads_[told.thread].state = told;
    if (told.kind == trace::event_kind::earlier_hold) holders_[told.object] = told.thread;
  }

  void add(const trace::sample& taken, trace::chain frames) {
    samples_[taken.thread] = {std::move(frames), taken.kind == trace::sample_kind::blocked};
  }

  void finish(const trace::definitions& defined, const sample_namer& namer, thread_list& result) {
    for (auto& [id, thread] : threads_) describe(id, thread, defined);
    for (auto& [id, thread] : threads_)
      if (const auto awaited = threads_.find(thread.listed.waits_for); awaited != threads_.end())
        ++awaited->second.listed.waiters;
    group(defined, namer, result.groups);
    for (auto& [id, thread] : threads_) follow_waits(thread, result.cycles);
  }

 private:
  struct known_thread {
    trace::event identity;
    trace::event state;
    listed_thread listed;
    thread_activity activity = thread_activity::runnable;
    trace::reason why = trace::reason::none;
    std::size_t group = 0;
    const known_thread* reached_from = nullptr;  // in the search for cycles
  };

  struct known_sample {
    trace::chain frames;
    bool is_blocked = false;
  };

  void describe(trace::thread_id id, known_thread& thread, const trace::definitions& defined) const {
    const trace::reason why =
        thread.state.kind != trace::event_kind{} ? trace::earlier_reason(thread.state) : trace::reason::yield;
    listed_thread& listed = thread.listed;
    listed.id = id;
    listed.name = defined.names[thread.identity.name];
    listed.worker = thread.state.worker;
    if (why == trace::reason::none) thread.activity = thread_activity::running;
    if (why == trace::reason::start) thread.activity = thread_activity::not_started;
    if (trace::is_wait(why)) {
      thread.activity = thread_activity::waiting;
      thread.why = why;
      listed.object = thread.state.object;
    }
    if (why == trace::reason::none || trace::is_wait(why)) listed.age_ns = thread.state.other;
    listed.is_age_at_most = (thread.state.detail & trace::age_is_at_most) != 0;
    if (why == trace::reason::join) listed.waits_for = listed.object;
    if (const auto holder = holders_.find(listed.object); waits_for_lock(why) && holder != holders_.end())
      listed.waits_for = holder->second;
  }

  thread_group group_of(const known_thread& thread, const trace::definitions& defined,
                        const sample_namer& namer) const {
    thread_group made;
    made.activity = thread.activity;
    made.why = thread.why;
    made.object_name = defined.names[thread.state.name];
    made.site = namer.sites.resolve(thread.state.site);
    made.spawn_site = namer.sites.resolve(thread.identity.site);
    if (const auto seen = samples_.find(thread.listed.id);
        thread.activity == thread_activity::running && seen != samples_.end()) {
      const trace::chain frames = namer.without_linker_stub(seen->second.frames);
      const sampled_place place = namer.place_of(frames);
      made.site = namer.sites.resolve(frames);
      made.library_call = place.library_call;
      made.innermost = place.innermost;
      made.is_in_kernel = seen->second.is_blocked;
    }
    return made;
  }

  // Chains that differ only inside ldb, or in what was inlined, are one.
  void group(const trace::definitions& defined, const sample_namer& namer, std::vector<thread_group>& groups) {
    using kind = std::tuple<thread_activity, trace::reason, trace::name_id, std::uint64_t>;
    std::map<std::tuple<kind, trace::chain_id, trace::chain_id>, std::size_t> by_ids;
    std::map<std::tuple<kind, call_site, call_site>, std::size_t> by_names;
    std::vector<std::vector<known_thread*>> members;
    for (auto& [id, thread] : threads_) {
      const bool stands_alone =
          thread.activity == thread_activity::running || (thread.listed.waiters > 0 && holds_awaited_lock(id));
      const kind alike{thread.activity, thread.why, thread.state.name,
                       stands_alone                 ? id
                       : waits_for_lock(thread.why) ? thread.listed.object
                                                    : 0};
      const auto [known, is_new] = by_ids.try_emplace({alike, thread.state.site, thread.identity.site});
      if (is_new) {
        thread_group made = group_of(thread, defined, namer);
        known->second = by_names.try_emplace({alike, made.site, made.spawn_site}, groups.size()).first->second;
        if (known->second == groups.size()) groups.push_back(std::move(made));
        members.resize(groups.size());
      }
      members[known->second].push_back(&thread);
    }
    rank(groups, members);
    note_holds(groups);
  }

  bool holds_awaited_lock(trace::thread_id id) {
    if (holding_.empty())
      for (const auto& [lock, holder] : holders_) holding_[holder] = true;
    return holding_.contains(id);
  }

  void rank(std::vector<thread_group>& groups, std::vector<std::vector<known_thread*>>& members) {
    std::vector<std::size_t> order(groups.size());
    for (std::size_t index = 0; index < order.size(); ++index) order[index] = index;
    std::ranges::sort(order, {}, [&](std::size_t index) {
      const bool holds = holds_awaited_lock(members[index].front()->listed.id);
      return std::tuple{groups[index].activity != thread_activity::running, !holds, !waits_for_lock(groups[index].why),
                        ~members[index].size(), index};
    });

    std::vector<thread_group> ranked;
    for (const std::size_t index : order) {
      thread_group& next = ranked.emplace_back(std::move(groups[index]));
      rank_by(members[index], [](const known_thread* each) { return each->listed.age_ns; });
      next.awaited = members[index].front()->listed.waits_for;
      for (known_thread* const each : members[index]) {
        each->group = ranked.size() - 1;
        next.threads.push_back(each->listed);
        if (each->listed.waits_for != next.awaited) next.awaited = trace::no_thread;
      }
      if (const auto awaited = threads_.find(next.awaited); awaited != threads_.end())
        next.awaited_name = awaited->second.listed.name;
    }
    groups = std::move(ranked);
  }

  void note_holds(std::vector<thread_group>& groups) const {
    std::map<std::uint64_t, held_lock> locks;
    for (const auto& [id, thread] : threads_) {
      if (!waits_for_lock(thread.why) || thread.listed.waits_for == trace::no_thread) continue;
      held_lock& lock = locks[thread.listed.object];
      if (lock.waiters++ == 0) lock.name = groups[thread.group].object_name;
    }
    for (const auto& [address, lock] : locks)
      if (const auto holder = threads_.find(holders_.at(address)); holder != threads_.end())
        groups[holder->second.group].holds.push_back(lock);
  }

  known_thread* awaited_by(const known_thread& thread) {
    const auto found = threads_.find(thread.listed.waits_for);
    return found != threads_.end() ? &found->second : nullptr;
  }

  // Each waits for at most one other, so a walk ends, or meets an earlier walk, or closes a ring.
  void follow_waits(known_thread& start, std::vector<std::vector<cycle_link>>& cycles) {
    known_thread* next = &start;
    for (; next != nullptr && next->reached_from == nullptr; next = awaited_by(*next)) next->reached_from = &start;
    if (next == nullptr || next->reached_from != &start) return;
    std::vector<cycle_link>& cycle = cycles.emplace_back();
    for (const known_thread* link = next; cycle.empty() || link != next; link = awaited_by(*link))
      cycle.push_back({link->listed, link->group});
  }

  std::map<trace::thread_id, known_thread> threads_;
  id_map<trace::thread_id> holders_;  // by lock
  id_map<bool> holding_;              // the same threads
  std::map<trace::thread_id, known_sample> samples_;
};

}  // namespace

thread_list list_threads(std::istream& input, symbolizer& symbols) {
  thread_lister lister;
  unwinder stacks;
  const auto add_sample = [&](const trace::sample& taken, const trace::reader& source) {
    lister.add(taken, stacks.unwind(taken, source.defined()));
  };
  const trace_facts facts =
      read_pass(input, [&](const trace::event& told) { lister.add(told); }, {.sample = add_sample});
  if (facts.truncated) throw trace::format_error{"was cut short; it may have exited"};

  thread_list result;
  result.process = facts.process;
  site_resolver sites{facts.defined, symbols};
  lister.finish(facts.defined, {facts.defined, sites, symbols, stacks}, result);
  result.warnings = sites.warnings();
  return result;
}

}  // namespace ldb::analysis
