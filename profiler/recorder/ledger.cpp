#include "profiler/recorder/ledger.hpp"

#include <algorithm>

namespace ldb::detail {
namespace {

using trace::event_kind;

constexpr std::size_t most_notes = 256;

}  // namespace

[[gnu::flatten]] void ledger::add(const trace::event& happened) {
  if (happened.kind >= event_kind::loss_begin) return add_rare(happened);
  if (happened.kind == event_kind::spawn) return spawn(happened);
  if (happened.kind == event_kind::context_switch) return context_switch(happened);
  if (!losing_.empty()) return;
  if (happened.kind == event_kind::wake) return wake(happened);

  const bool is_of_lock = happened.kind <= event_kind::lock_release;
  auto& slots = is_of_lock ? latest_holds_ : latest_requests_;
  trace::event& latest = slots[happened.worker % latest_slots];
  if (happened.kind == event_kind::lock_acquire || happened.kind == event_kind::request_begin) {
    if (latest.kind != event_kind{}) keep(latest);
    latest = happened;
    return;
  }
  const bool ends = is_of_lock || happened.kind == event_kind::request_end;
  if (ends && latest.kind != event_kind{} && latest.object == happened.object && latest.thread == happened.thread) {
    latest.kind = {};
    return;
  }
  for (trace::event& each : slots)
    if (each.kind != event_kind{} && each.object == happened.object) keep(each);
  if (is_of_lock) {
    holds_.erase({happened.object, happened.thread});
  } else if (ends) {
    requests_.erase(happened.object);
  } else if (auto found = requests_.find(happened.object); found != requests_.end()) {
    found.value().last_step = happened;
  }
}

[[gnu::noinline]] void ledger::keep(trace::event& latest) {
  if (holds_.size() == most_open_entries) holds_.clear();
  if (requests_.size() == most_open_entries) requests_.clear();
  if (latest.kind == event_kind::lock_acquire) holds_.insert_or_assign({latest.object, latest.thread}, latest);
  if (latest.kind == event_kind::request_begin) requests_.try_emplace(latest.object, request_entry{latest});
  latest.kind = {};
}

// A plain kernel thread has no exit, so it has an entry only while it waits.
void ledger::spawn(const trace::event& happened) {
  if ((happened.detail & trace::spawned_kernel_thread) != 0) return;
  threads_[happened.thread] = {.spawn_site = happened.site,
                               .name = happened.name,
                               .inherited_request = happened.object,
                               .since = happened.time,
                               .site = happened.site,
                               .era = losing_.empty() ? era_ : 0,
                               .worker = happened.worker,
                               .why = trace::reason::start,
                               .is_pinned = (happened.detail & trace::spawned_pinned) != 0};
}

void ledger::context_switch(const trace::event& happened) {
  const auto why = static_cast<trace::reason>(happened.detail);
  const bool is_on_worker = happened.worker != trace::no_worker;
  if (why == trace::reason::exit) threads_.erase(happened.thread);
  if (!is_on_worker && happened.other != trace::no_thread) threads_.erase(happened.other);
  if (!losing_.empty()) return;

  if (happened.thread != trace::no_thread && why != trace::reason::exit) {
    thread_entry& left = threads_[happened.thread];
    const bool is_known = left.era == era_;
    left.why = is_known && left.was_woken_early ? trace::reason::yield : why;
    left.era = is_known || !is_on_worker ? era_ : 0;  // a loss may have taken an early wake
    left.was_woken_early = false;
    left.since = happened.time;
    left.object = happened.object;
    left.site = happened.site;
    left.object_name = happened.name;
    left.worker = happened.worker;
  }
  if (!is_on_worker) return;
  if (happened.worker >= running_.size()) running_.resize(happened.worker + 1U);
  running_[happened.worker] = happened.other;
  if (happened.other == trace::no_thread) return;
  thread_entry& entered = threads_[happened.other];
  entered.why = trace::reason::none;
  entered.era = era_;
  entered.was_woken_early = false;
  entered.since = happened.time;
  entered.worker = happened.worker;
}

void ledger::wake(const trace::event& happened) {
  auto found = threads_.find(happened.thread);
  if (found == threads_.end()) return;
  thread_entry& woken = found.value();
  if (woken.why == trace::reason::none) {
    woken.was_woken_early = true;
  } else {
    woken.why = trace::reason::yield;
    woken.since = happened.time;
    if (woken.worker != trace::no_worker && !woken.is_pinned && happened.worker != trace::no_worker)
      woken.worker = happened.worker;
  }
}

[[gnu::noinline]] void ledger::add_rare(const trace::event& happened) {
  if (happened.kind == event_kind::loss_begin) {
    losing_.insert(happened.worker);
    forget_states();
  } else if (happened.kind == event_kind::loss_end) {
    losing_.erase(happened.worker);
  } else if (happened.kind == event_kind::ticks || happened.kind == event_kind::scanner_gap ||
             happened.kind == event_kind::details_lost) {
    if (notes_.size() == most_notes) notes_.pop_front();
    notes_.push_back(happened);
  }
}

void ledger::forget_states() {
  ++era_;
  holds_ = {};
  requests_ = {};
  latest_holds_ = latest_requests_ = {};
  running_.clear();
  if (threads_.size() > most_threads_kept_over_a_loss) threads_ = {};
}

void ledger::tell_thread(trace::thread_id id, const thread_entry& thread, std::vector<trace::event>& told) const {
  if (thread.spawn_site != trace::no_chain || thread.name != trace::no_name)
    told.push_back({.kind = event_kind::earlier_thread,
                    .detail = thread.is_pinned ? std::uint8_t{trace::spawned_pinned} : std::uint8_t{0},
                    .worker = trace::no_worker,
                    .site = thread.spawn_site,
                    .name = thread.name,
                    .thread = id,
                    .object = thread.inherited_request});
  if (thread.era != era_) return;
  const bool waits = trace::is_wait(thread.why);
  told.push_back({.time = thread.since,
                  .kind = event_kind::earlier_state,
                  .detail = static_cast<std::uint8_t>(thread.why),
                  .worker = thread.worker,
                  .site = thread.site,
                  .name = waits ? thread.object_name : trace::no_name,
                  .thread = id,
                  .object = waits ? thread.object : 0});
}

std::vector<trace::event> ledger::tell(std::uint64_t from, const id_set* wanted) {
  for (auto* const slots : {&latest_holds_, &latest_requests_})
    for (trace::event& each : *slots) keep(each);
  std::vector<trace::event> told{notes_.begin(), notes_.end()};
  id_set chosen = wanted != nullptr ? *wanted : id_set{};
  chosen.insert(running_.begin(), running_.end());
  for (const auto& [key, taken] : holds_) {
    told.emplace_back(taken).kind = event_kind::earlier_hold;
    chosen.insert(taken.thread);
  }
  for (const auto& [id, request] : requests_) {
    using enum trace::request_step;
    const bool has_moved = request.last_step.kind != event_kind{};
    trace::event& begin = told.emplace_back(request.begin);
    begin.kind = event_kind::earlier_request;
    begin.detail = static_cast<std::uint8_t>(has_moved ? began_elsewhere : began);
    chosen.insert(has_moved ? request.last_step.thread : begin.thread);
    if (!has_moved) continue;
    trace::event& step = told.emplace_back(request.last_step);
    step.detail = static_cast<std::uint8_t>(step.kind == event_kind::request_suspend ? suspended : resumed);
    step.kind = event_kind::earlier_request;
  }

  if (wanted == nullptr) {
    for (const auto& [id, thread] : threads_) tell_thread(id, thread, told);
  } else {
    for (const trace::thread_id id : chosen)
      if (const auto found = threads_.find(id); found != threads_.end()) tell_thread(id, found->second, told);
  }

  for (trace::event& each : told) {
    if (each.time >= from) continue;
    if (each.kind == event_kind::earlier_state || each.kind == event_kind::earlier_request)
      each.other += from - each.time;
    each.time = from;
  }
  return told;
}

// A thread is known before it does anything, and has its requests and locks before it waits with them.
void sort_told(std::vector<trace::event>& told) {
  std::ranges::sort(told, {}, [](const trace::event& each) {
    return std::tuple{each.time, each.kind == event_kind::earlier_state, each.kind, each.detail};
  });
}

}  // namespace ldb::detail
