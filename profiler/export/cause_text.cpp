#include "profiler/export/cause_text.hpp"

#include <fmt/core.h>

#include "profiler/export/text.hpp"

namespace ldb::exporting {
namespace {

using analysis::activity;
using analysis::cause_part;
using analysis::way_kind;
using trace::reason;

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
      return "waiting for ldb::blocking()";
    case reason::join:
    case reason::io_read:
    case reason::io_write:
    case reason::io_accept:
    case reason::io_connect:
    case reason::io_close:
      return fmt::format("waiting to {}", trace::to_string(why));
    case reason::once:
    case reason::select:
      return fmt::format("waiting in {}", trace::to_string(why));
    default:
      return fmt::format("waiting on a {}", trace::to_string(why));
  }
}

std::string holding_text(const cause_part& part) {
  if (part.backlog) return fmt::format("the queue that built up while it held {}", lock_text(part));
  if (part.waited_in != reason::none)
    return fmt::format("holding {} while {}{}", lock_text(part), wait_text(part.waited_in),
                       site_text(" at ", part.waited_at));
  return fmt::format("holding {}{}", lock_text(part), site_text(", which ", part.waiter_site, " waited for"));
}

std::string culprit_text(const analysis::cause& cause) {
  const std::string thread = cause.thread ? "thread " + quoted_name(*cause.thread) : "";
  const std::string request = cause.request ? ", in request " + quoted_name(*cause.request) : "";
  if (cause.site.frames.empty())
    return (thread.empty() ? "a thread" : thread) +
           (cause.spawn_site ? site_text(" spawned at ", *cause.spawn_site) : "") + request;

  const analysis::user_frame& innermost = cause.site.frames.front();
  const analysis::user_frame& function = *cause.site.function();
  std::string text = frame_text(innermost, "  ");
  if (&function != &innermost && !function.function.empty()) text += " (inlined into " + function_text(function) + ")";
  return text + (thread.empty() ? request : ", " + thread);
}

}  // namespace

std::string cause_headline(const analysis::cause& cause) {
  if (cause.kind() == way_kind::unexplained) return "unexplained";
  if (!cause.has_culprit()) return "queueing, with no one thread at fault";
  const analysis::stall_figures& stalls = cause.stalls;
  if (stalls.count == 0) return culprit_text(cause);
  const std::string length = duration_text(stalls.total_ns / stalls.count);
  if (stalls.count == 1) return fmt::format("{}: once, {}", culprit_text(cause), length);
  return fmt::format("{}: {} times, {} on average", culprit_text(cause), count_text(stalls.count), length);
}

std::string part_text(const cause_part& part) {
  switch (part.what) {
    case activity::holding:
      return holding_text(part);
    case activity::hogging:
      if (part.backlog) return fmt::format("the queue that built up while it kept {}", workers_text(part));
      return fmt::format("keeping {} without yielding (wall time)", workers_text(part));
    case activity::running:
      return "running on the request's own thread (wall time)";
    case activity::waiting:
      return wait_text(part.waited_in);
    case activity::behind_turns:
      return "for a worker that was running ordinary turns, polling or waking up";
    case activity::behind_holds:
      return fmt::format("for {}{}, behind ordinary holds", lock_text(part), site_text(" at ", part.waiter_site));
    case activity::behind_requests:
      return "while their own thread read them and served earlier requests";
    case activity::handed_on:
      return "between suspend() and resume()";
    case activity::lost_events:
      return "events were lost";
    case activity::before_recording:
      return "before the recording began";
    case activity::worker_absent:
      return "a worker had work to do, but ran no thread; the kernel may have descheduled it";
    case activity::no_record:
      break;
  }
  return "the trace does not show what they waited for";
}

std::string_view next_step(const analysis::cause& cause) {
  if (cause.doubtful)
    return "In doubt: workers also stalled outside any thread, so the kernel may have stopped this one too.";
  const cause_part& largest = cause.parts.front();
  switch (cause.kind()) {
    case way_kind::lock:
      if (largest.waited_in != reason::none) return "Release the lock before that wait.";
      return "Hold the lock for less time: copy what is needed, unlock, then do the slow part.";
    case way_kind::hog:
      if (cause.site.frames.empty()) return "Move that work into ldb::blocking(), or call ldb::yield() as it goes.";
      return "It held a lock meanwhile: copy what is needed, unlock, and do the slow part in ldb::blocking().";
    case way_kind::blocking_call:
      return "That time is the call itself, or the wait for a pool thread. Make it faster, or do not wait for it.";
    case way_kind::compute:
      return "Look for slow code or a blocking system call there. ldb::blocking() at least frees the worker.";
    case way_kind::io:
      return "Look at the peer or the device behind that descriptor. A deadline bounds the wait.";
    case way_kind::sleep:
      return "Shorten the sleep, or wait for the event itself.";
    case way_kind::queue:
      if (largest.what == activity::waiting) return "Look at the thread that ends this wait.";
      if (largest.what == activity::handed_on) return "Look at the threads that take these requests up.";
      if (largest.what == activity::behind_holds) return "Split the lock, or take it less often.";
      return "Work came faster than it was served. Make requests cheaper, or spread them over more workers.";
    case way_kind::unexplained:
      break;
  }
  if (largest.what == activity::lost_events) return "Record again with a larger LDB_BUFFER.";
  if (largest.what == activity::worker_absent) return "Check whether other processes compete for the server's CPUs.";
  return "Run ldbprof check to see whether the trace is sound.";
}

}  // namespace ldb::exporting
