#include "profiler/export/cause_text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "profiler/export/table.hpp"

namespace ldb::exporting {
namespace {

using analysis::activity;
using analysis::cause_part;
using analysis::way_kind;
using trace::reason;

constexpr std::size_t most_callers = 2;
constexpr double least_sole_caller_share = 0.9;
constexpr std::size_t most_callees = 2;
constexpr double least_callee_share = 0.2;

std::string lock_text(const cause_part& part) { return part.lock.empty() ? "a lock" : quoted_name(part.lock); }

std::string workers_text(const cause_part& part) {
  return part.workers.size() == 1 ? fmt::format("worker {}", *part.workers.begin()) : "a worker";
}

// Empty for a site without frames.
std::string site_text(std::string_view before, const analysis::call_site& site, std::string_view after = "") {
  return site.frames.empty() ? "" : fmt::format("{}{}{}", before, frame_text(site.frames.front()), after);
}

std::string wait_text(reason why) {
  switch (why) {
    case reason::sleep:
      return "sleeping";
    case reason::blocking_call:
      return "in ldb::blocking()";
    case reason::lock:
    case reason::shared_lock:
      return "waiting for a lock";
    case reason::channel_send:
      return "waiting to send on a channel";
    case reason::channel_receive:
      return "waiting on a channel";
    case reason::join:
    case reason::io_read:
    case reason::io_write:
    case reason::io_accept:
    case reason::io_connect:
    case reason::io_close:
      return fmt::format("waiting to {}", trace::to_string(why));
    case reason::held_back:
      return "held back";
    case reason::file:
      return "waiting for a file";
    case reason::once:
    case reason::select:
      return fmt::format("waiting in {}", trace::to_string(why));
    default:
      return fmt::format("waiting on a {}", trace::to_string(why));
  }
}

std::string doing_text(const cause_part& part) {
  if (part.is_unseen) return "running or blocked outside ldb";
  if (part.waited_in == reason::none) return part.in_kernel ? "blocked in a system call" : "running";
  return wait_text(part.waited_in) + (part.timed_out && part.waited_in != reason::sleep ? " until its deadline" : "");
}

std::string waiter_text(const cause_part& part) {
  if (part.link == reason::none) return "requests that were handed on waited for it";
  const std::string waiter = part.waiter_site.frames.empty() ? "a thread" : site_text("", part.waiter_site);
  return fmt::format("{} was {}", waiter, wait_text(part.link));
}

std::string holding_text(const cause_part& part) {
  if (part.backlog) return fmt::format("the queue that built up while it held {}", lock_text(part));
  if (part.waited_in != reason::none)
    return fmt::format("holding {} while {}{}", lock_text(part), wait_text(part.waited_in),
                       site_text("; ", part.waiter_site, " waited for it"));
  return fmt::format("holding {}{}", lock_text(part), site_text(", which ", part.waiter_site, " waited for"));
}

std::string thread_text(const analysis::cause& cause) {
  if (cause.parts.front().is_unseen) return "a plain kernel thread";
  return cause.thread ? "thread " + quoted_name(*cause.thread) : "";
}

std::string culprit_text(const analysis::cause& cause) {
  const std::string thread = thread_text(cause);
  const std::string request = cause.request ? ", in request " + quoted_name(*cause.request) : "";
  if (cause.site.frames.empty())
    return (thread.empty() ? "a thread" : thread) +
           (cause.spawn_site ? site_text(" spawned at ", *cause.spawn_site) : "") + request;

  const analysis::user_frame& innermost = cause.site.frames.front();
  const analysis::user_frame& function = *cause.site.function();
  std::string text = frame_text(innermost, "  ");
  if (&function != &innermost && !function.function.empty()) text += " (inlined into " + function_text(function) + ")";
  return text + (request.empty() && !thread.empty() ? ", " + thread : request);
}

std::string_view step_for_lock(const analysis::cause& cause) {
  if (cause.parts.front().waited_in != reason::none) return "Release the lock before that wait.";
  if (cause.stalls.count == 0) return "No one hold was long. Split the lock, or take it less often.";
  return "Hold the lock for less time: copy what is needed, unlock, then do the slow part.";
}

std::string_view step_for_blocking_call(const analysis::cause& cause) {
  if (cause.parts.front().waited_in != reason::none)
    return "The call itself is slow. Make it faster, or do not wait for it.";
  const auto waits_for_pthreads = [](const analysis::callee& each) {
    return each.share > 0.5 &&
           (each.function.starts_with("pthread_mutex") || each.function.starts_with("pthread_rwlock") ||
            each.function.starts_with("pthread_cond"));
  };
  if (std::ranges::any_of(cause.callees, waits_for_pthreads))
    return "Use ldb::mutex or its kin there. They stop no worker, and the report can then name the holder.";
  return "Wrap that call in ldb::blocking(), so that it does not stop a worker.";
}

std::string_view step_for_queue(const cause_part& largest) {
  if (largest.is_unseen) return "The trace does not show its code. Run that work in ldb::blocking() to have it named.";
  switch (largest.what) {
    case activity::serving_others:
      return "Work came faster than this stage served it. Make it cheaper, or give it more threads.";
    case activity::held_for_memory:
      return "Raise LDB_MEMORY_LIMIT, or use less: ldbprof graph shows where memory is acquired.";
    case activity::held_for_descriptors:
      return "Raise ulimit -n, or use fewer: ldbprof graph shows where descriptors are opened.";
    case activity::handed_on:
      return "Look at the threads that take these requests up.";
    case activity::behind_holds:
      return "Split the lock, or take it less often.";
    case activity::behind_polls:
      return "That is the cost of waking an idle worker. A higher --slow leaves it out.";
    default:
      if (has_culprit(largest.what)) return "Look at what ends this wait. A deadline bounds it.";
      return "Work came faster than it was served. Make requests cheaper, add workers, or turn some load away.";
  }
}

}  // namespace

std::string cause_name(const analysis::cause& cause) {
  if (cause.kind() == way_kind::unexplained) return "unexplained";
  if (cause.kind() == way_kind::os) return "the operating system";
  if (cause.is_held_back()) return "held back by the scheduler";
  if (!cause.has_culprit()) return cause.is_overload() ? "overload" : "queueing";
  if (cause.site.frames.empty()) return thread_text(cause).empty() ? "a thread" : thread_text(cause);
  const analysis::user_frame& innermost = cause.site.frames.front();
  return innermost.function.empty() ? printable_name(innermost.location) : function_text(innermost);
}

std::string cause_headline(const analysis::cause& cause) {
  if (cause.kind() == way_kind::unexplained || cause.kind() == way_kind::os || cause.is_held_back())
    return cause_name(cause);
  if (!cause.has_culprit()) return cause_name(cause) + ": no single thread is at fault";
  const analysis::stall_figures& stalls = cause.stalls;
  if (stalls.count == 0) return culprit_text(cause);
  const std::string length = duration_text(stalls.total_ns / stalls.count);
  if (stalls.count == 1) return fmt::format("{}: once, {}", culprit_text(cause), length);
  return fmt::format("{}: {} times, {} on average", culprit_text(cause), count_text(stalls.count), length);
}

std::string part_text(const cause_part& part) {
  if (part.backlog && is_os(part.what)) return "the queue that built up meanwhile";
  switch (part.what) {
    case activity::own:
      if (part.backlog) return "the queue that built up while it was " + doing_text(part);
      return doing_text(part) + ", on the request's own thread";
    case activity::holding:
      return holding_text(part);
    case activity::hogging:
      if (part.backlog) return fmt::format("the queue that built up while it kept {}", workers_text(part));
      return fmt::format("keeping {} {}", workers_text(part),
                         part.in_kernel ? "blocked in a system call" : "without yielding");
    case activity::crowding:
      return fmt::format("keeping {} busy in many short turns", workers_text(part));
    case activity::helping:
      return fmt::format("{}, while {}", doing_text(part), waiter_text(part));
    case activity::serving_others:
      return "its usual work for others, while " + waiter_text(part);
    case activity::behind_turns:
      return "for a worker that was serving other requests" +
             (part.busy_with.empty() ? "" : ", mostly " + quoted_name(part.busy_with));
    case activity::behind_polls:
      return "for a worker that was polling or waking up";
    case activity::behind_holds:
      return fmt::format("for {}, while it changed hands", lock_text(part));
    case activity::behind_requests:
      return "while their own thread read them and served earlier requests";
    case activity::handed_on:
      return "between suspend() and resume()";
    case activity::held_for_memory:
      return "memory was near its limit";
    case activity::held_for_descriptors:
      return "descriptors were near their limit";
    case activity::descheduled:
      return "the kernel descheduled a worker";
    case activity::woken_late:
      return "the kernel was late to wake a worker";
    case activity::stopped:
      return "the process was stopped";
    case activity::lost_events:
      return "events were lost";
    case activity::before_recording:
      return "before the recording began";
    case activity::worker_absent:
      return "a worker had work to do, but ran no thread";
    case activity::no_record:
      break;
  }
  return "the trace does not show what they waited for";
}

std::string callers_text(const analysis::cause& cause) {
  std::vector<analysis::user_frame> callers = cause.site.frames;  // recursion is named once
  const auto is_same = [](const auto& left, const auto& right) {
    return !left.function.empty() && left.function == right.function;
  };
  callers.erase(std::ranges::unique(callers, is_same).begin(), callers.end());
  if (callers.size() < 2) return "";
  std::string text =
      cause.caller_share >= least_sole_caller_share
          ? "Called"
          : fmt::format("It has several callers. For {} of that time it was called", percent_text(cause.caller_share));
  for (const analysis::user_frame& frame : first_of(callers, 1 + most_callers).subspan(1))
    text.append(&frame == &callers[1] ? " from " : ", from ").append(frame_text(frame));
  return text + '.';
}

std::string callees_text(const analysis::cause& cause) {
  std::string text;
  for (const analysis::callee& each : first_of(cause.callees, most_callees)) {
    if (each.share < least_callee_share) break;
    text += text.empty() ? fmt::format("It spent {} of that time", percent_text(each.share))
                         : ", and " + percent_text(each.share);
    text += " in " + (each.function == "ldb" ? each.function : function_text({each.function, ""}));
    if (!each.from.empty()) text += ", from " + printable_name(each.from);
  }
  return text.empty() ? text : text + '.';
}

std::string_view next_step(const analysis::cause& cause) {
  if (cause.doubtful)
    return "In doubt: workers also stalled outside any thread, so the machine may have stopped this one too.";
  const cause_part& largest = cause.parts.front();
  switch (cause.kind()) {
    case way_kind::lock:
      return step_for_lock(cause);
    case way_kind::hog:
      if (largest.what == activity::crowding)
        return "Run fewer such threads at once, or move their work into ldb::blocking().";
      return "Move that work into ldb::blocking(), or call ldb::yield() as it goes.";
    case way_kind::blocking_call:
      return step_for_blocking_call(cause);
    case way_kind::compute:
      if (cause.site.frames.empty()) return "It ran too briefly to be sampled. Build with ldb-c++ to see the function.";
      return "Make that code faster, or spread its work over many requests.";
    case way_kind::io:
      return "Look at the peer or the device behind that descriptor. A deadline bounds the wait.";
    case way_kind::sleep:
      if (largest.waited_in != reason::sleep)
        return "That wait ran to its deadline. Look at what should have ended it.";
      return "Shorten the sleep, or wait for the event itself.";
    case way_kind::queue:
      return step_for_queue(largest);
    case way_kind::os:
      if (largest.what == activity::stopped)
        return "Find what stopped it: a signal, a debugger, or a frozen container.";
      return "Look for other processes on the server's CPUs, and for a CPU quota.";
    case way_kind::unexplained:
      break;
  }
  if (largest.what == activity::lost_events) return "Record again with a larger LDB_BUFFER.";
  if (largest.what == activity::before_recording) return "Record for longer, or with a larger LDB_BUFFER.";
  if (largest.what == activity::worker_absent)
    return "Check whether other processes or virtual machines compete for the CPUs.";
  return "Run ldbprof check to see whether the trace is sound.";
}

std::string stance_text(const analysis::timeline_span& span) {
  switch (span.request_was) {
    case analysis::stance::unread:
      return "arrived, not yet begun";
    case analysis::stance::running:
      return "running";
    case analysis::stance::runnable:
      return "waiting for a worker";
    case analysis::stance::parked:
      return wait_text(span.blocked_in) + site_text(" at ", span.blocked_at);
    case analysis::stance::forked:
      return "depending on a child";
    case analysis::stance::handed_on:
      return "handed on";
    case analysis::stance::unknown:
      break;
  }
  return "in progress";
}

}  // namespace ldb::exporting
