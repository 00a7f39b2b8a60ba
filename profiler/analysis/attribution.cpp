#include "profiler/analysis/attribution.hpp"

#include <algorithm>
#include <utility>

namespace ldb::analysis {
namespace {

using trace::no_thread;
using trace::no_worker;

// A deadlock that a timeout broke is a chain without an end.
constexpr int max_links = 128;

}  // namespace

std::size_t attribution::claim_hash::operator()(const claim& key) const noexcept {
  std::size_t hash = key.id;
  for (const std::size_t part :
       {static_cast<std::size_t>(key.on), std::size_t{key.other_worker}, std::size_t{key.request},
        std::size_t{key.waiter_site}, std::hash<account*>{}(key.own), std::hash<account*>{}(key.ordinary)})
    hash = hash * 1'000'003 + part;
  return hash;
}

void attribution::add(const finished_request& request, std::uint64_t from, std::uint64_t to) {
  const auto clipped = [&](std::uint64_t start, std::uint64_t end) {
    return demand{std::clamp(start, from, to), std::clamp(end, from, to), 1};
  };
  pass_on({.on = target::reader, .id = request.first_thread}, clipped(request.recorded_arrival(), request.begin));

  std::uint64_t time = request.begin;
  for (const request_leg& leg : request.legs) {
    const demand span = clipped(time, time + leg.duration_ns);
    time += leg.duration_ns;
    if (span.from == span.to) continue;
    switch (leg.kind) {
      case leg_kind::handled:
        pass_on({.on = target::handler, .request = request.name, .id = leg.thread}, span);
        break;
      case leg_kind::suspended:
        pay({activity::handed_on}, span);
        break;
      case leg_kind::lost:
        pay({activity::lost_events}, span);
        break;
      case leg_kind::untracked:
        pay({activity::no_record}, span);
        break;
    }
  }
}

void attribution::pass_on(const claim& next, demand span) {
  if (span.from == span.to) return;
  std::vector<step>& steps = pending_[next];
  const auto weight = static_cast<std::int64_t>(span.weight);
  if (!steps.empty() && steps.back().time == span.from) {
    steps.back().change += weight;
  } else {
    steps.push_back({span.from, weight});
  }
  steps.push_back({span.to, -weight});
}

void attribution::settle() {
  for (int link = 0; !pending_.empty(); ++link) {
    for (auto& [current, steps] : std::exchange(pending_, {})) {
      std::ranges::sort(steps, {}, &step::time);
      std::int64_t weight = 0;
      for (std::size_t index = 0; index + 1 < steps.size(); ++index) {
        weight += steps[index].change;
        const demand span{steps[index].time, steps[index + 1].time, static_cast<std::uint64_t>(weight)};
        if (weight == 0 || span.from == span.to) continue;
        if (link < max_links) {
          follow(current, span);
        } else {
          pay({activity::no_record}, span);
        }
      }
    }
  }
}

void attribution::follow(const claim& current, demand span) {
  switch (current.on) {
    case target::handler:
    case target::reader:
    case target::obstacle:
      return follow_thread(current, span);
    case target::lock:
      return follow_lock(current, span);
    case target::wanted_worker:
    case target::handler_worker:
    case target::reader_worker:
      return follow_worker(current, span);
  }
}

void attribution::follow_thread(const claim& current, demand span) {
  const thread_track* const thread = history_.thread(current.id);
  if (thread == nullptr) return pay_unexplained(activity::no_record, span);
  const thread_identity& identity = thread->identity;
  for_each_segment(
      thread->segments, span.from, span.to,
      [&](const thread_segment& segment, std::uint64_t from, std::uint64_t to) {
        follow_segment(current, identity, segment, span.within(from, to));
      },
      [&](std::uint64_t from, std::uint64_t to) {
        // Bytes may arrive before their connection has a thread. They wait for the one that accepts it.
        if (current.on == target::reader && identity.parent != no_thread && to <= identity.spawned)
          return pass_on({.on = target::reader, .id = identity.parent}, span.within(from, to));
        pay_unexplained(activity::no_record, span.within(from, to));
      });
}

void attribution::follow_segment(const claim& current, const thread_identity& thread, const thread_segment& segment,
                                 demand span) {
  const culprit itself{.thread_name = thread.name, .spawn_site = thread.spawn_site, .request = current.request};
  switch (segment.phase) {
    case thread_phase::unknown:
      return pay_unexplained(activity::no_record, span);

    case thread_phase::runnable:
    case thread_phase::overdue:
      return want_worker(current, segment, span);

    case thread_phase::running: {
      if (current.on == target::obstacle) return pay(current.own, span);
      const bool handles = current.on == target::handler;
      account* const own = account_for(handles ? charge{activity::running, itself} : charge{activity::behind_requests});
      if (segment.worker == no_worker) return pay(own, span);
      return pass_on({.on = handles ? target::handler_worker : target::reader_worker, .id = segment.worker, .own = own},
                     span);
    }

    case thread_phase::waiting:
      break;
  }

  if (is_lock_wait(segment.why))
    return pass_on(
        {.on = target::lock, .waiter_site = segment.site, .id = segment.object, .ordinary = current.ordinary}, span);

  // The request's bytes were in the socket, so all that this wait lacked was a poll.
  if (current.on == target::reader && segment.awaits_input) return want_worker(current, segment, span);

  if (current.on != target::obstacle) {
    charge wait{.what = activity::waiting, .who = itself, .waited_in = segment.why};
    wait.who.site = segment.site;
    return pay(wait, span);
  }
  charge hold = current.own->first;
  if (hold.what == activity::holding && !hold.backlog) {
    hold.waited_in = segment.why;
    hold.waited_at = segment.site;
  }
  pay(hold, span);
}

// The worker that took the thread up is the one that it waited for. The one that it was left with could have too.
void attribution::want_worker(const claim& current, const thread_segment& segment, demand span) {
  const std::uint16_t first = segment.next_worker != no_worker ? segment.next_worker : segment.worker;
  if (first == no_worker) return pay_unexplained(activity::no_record, span);
  pass_on({.on = target::wanted_worker,
           .other_worker = segment.worker != first ? segment.worker : no_worker,
           .id = first,
           .ordinary = current.ordinary},
          span);
}

void attribution::follow_lock(const claim& current, demand span) {
  const lock_track* const lock = history_.lock(current.id);
  if (lock == nullptr) return pay_unexplained(activity::no_record, span);

  const auto follow_part = [&](account* drain, std::uint64_t start, std::uint64_t end) {
    for_each_segment(
        lock->segments, start, end,
        [&](const lock_segment& segment, std::uint64_t from, std::uint64_t to) {
          // For a moment around each hand-over, a lock has neither a holder nor a woken waiter. If that lasts, it has
          // a holder that the trace does not show.
          const bool lasts = &segment == &lock->segments.back() ||
                             (&segment + 1)->start - segment.start >= history_.limits().outside_request_ns;
          if (segment.thread == no_thread && lasts) return pay_unexplained(activity::no_record, span.within(from, to));
          follow_obstacle(current, segment, drain, span.within(from, to));
        },
        [&](std::uint64_t from, std::uint64_t to) { pay_unexplained(activity::no_record, span.within(from, to)); });
  };
  for_each_span(
      lock->drains, span.from, span.to,
      [&](const marked_span& drain, std::uint64_t from, std::uint64_t to) {
        follow_part(backlog_account(*drain.cause), from, to);
      },
      [&](std::uint64_t from, std::uint64_t to) { follow_part(current.ordinary, from, to); });
}

void attribution::follow_obstacle(const claim& current, const lock_segment& segment, account* drain, demand span) {
  account* own = drain;
  if (segment.cause != nullptr) {
    segment.cause->delayed_a_request = true;
    own = account_for({.what = activity::holding, .who = segment.cause->who, .waiter_site = current.waiter_site});
  } else if (own == nullptr) {
    own = account_for(
        {.what = activity::behind_holds, .who = {.lock = segment.name}, .waiter_site = current.waiter_site});
  }
  if (segment.thread == no_thread) return pay(own, span);
  pass_on({.on = target::obstacle, .id = segment.thread, .own = own, .ordinary = drain}, span);
}

void attribution::follow_worker(const claim& current, demand span) {
  const worker_track* const worker = history_.worker(static_cast<std::uint16_t>(current.id));
  if (worker == nullptr) return pay_unexplained(activity::no_record, span);
  const worker_track* const other = history_.worker(current.other_worker);

  // Unless the other worker is hogged, `otherwise` says what the time went on.
  const auto try_other = [&](std::uint64_t start, std::uint64_t end, auto otherwise) {
    if (other == nullptr) return otherwise(start, end);
    for_each_span(
        other->spans, start, end,
        [&](const marked_span& marked, std::uint64_t from, std::uint64_t to) {
          if (marked.cause == nullptr) return otherwise(from, to);
          pay_for_stall(*marked.cause, activity::hogging, span.within(from, to));
        },
        otherwise);
  };
  for_each_span(
      worker->spans, span.from, span.to,
      [&](const marked_span& marked, std::uint64_t start, std::uint64_t end) {
        if (marked.cause != nullptr)
          return pay_for_stall(*marked.cause,
                               current.on == target::wanted_worker ? activity::hogging : activity::running,
                               span.within(start, end));
        try_other(start, end, [&](std::uint64_t from, std::uint64_t to) {
          pay_unexplained(marked.unexplained, span.within(from, to));
        });
      },
      [&](std::uint64_t start, std::uint64_t end) {
        try_other(start, end, [&](std::uint64_t from, std::uint64_t to) {
          follow_ordinary_turns(current, *worker, span.within(from, to));
        });
      });
}

void attribution::follow_ordinary_turns(const claim& current, const worker_track& worker, demand span) {
  if (current.on == target::handler_worker) return pay(current.own, span);
  for_each_span(
      worker.drains, span.from, span.to,
      [&](const marked_span& drain, std::uint64_t from, std::uint64_t to) {
        pay(backlog_account(*drain.cause), span.within(from, to));
      },
      [&](std::uint64_t from, std::uint64_t to) {
        account* const payer = current.own != nullptr ? current.own : current.ordinary;
        pay(payer != nullptr ? payer : account_for({activity::behind_turns}), span.within(from, to));
      });
}

attribution::account* attribution::account_for(const charge& key) { return &*result_.delay_ns.try_emplace(key).first; }

attribution::account* attribution::backlog_account(const stall& cause) {
  return account_for({.what = cause.what, .who = cause.who, .backlog = true, .worker = cause.worker});
}

void attribution::pay(account* payer, demand span) { add_to(payer->second, times(span.to - span.from, span.weight)); }

void attribution::pay_for_stall(stall& cause, activity what, demand span) {
  cause.delayed_a_request = true;
  pay({.what = what, .who = cause.who, .worker = what == activity::hogging ? cause.worker : no_worker}, span);
}

void attribution::pay_unexplained(activity what, demand span) {
  pay({what == activity::no_record && after_loss_ ? activity::lost_events : what}, span);
}

}  // namespace ldb::analysis
