// Charges with names, gathered into causes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "profiler/analysis/call_site.hpp"
#include "profiler/analysis/tail/charge.hpp"

namespace ldb::analysis {

enum class way_kind : std::uint8_t { lock, hog, blocking_call, compute, io, sleep, queue, os, unexplained };

std::string_view to_string(way_kind kind) noexcept;

struct way {
  way_kind kind = way_kind::unexplained;
  std::uint64_t delay_ns = 0;
  std::uint64_t backlog_ns = 0;  // the part of it that was spent in the queue left behind
};

// A finer division than the ways, for telling the story.
struct cause_part {
  activity what = activity::no_record;
  bool backlog = false;
  trace::reason waited_in = trace::reason::none;  // what the culprit itself was waiting in
  bool timed_out = false;
  bool in_kernel = false;
  bool is_unseen = false;
  trace::reason link = trace::reason::none;  // the wait that it stood in the way of
  std::string lock{};                        // empty if there is none, or it has no name

  std::uint64_t delay_ns = 0;
  std::uint64_t in_long_steps_ns = 0;
  std::set<std::uint16_t> workers{};
  // Where there are several of these, the one with the most delay.
  call_site waiter_site{};
  std::string busy_with{};  // the requests that a worker served meanwhile

  way_kind kind() const noexcept;
};

// What the cause's function called.
struct callee {
  std::string function;  // the user's, or a library's
  std::string from;      // the library's function that the user's code called, if that is another
  double share = 0;      // of the cause's time in which its code is known
};

struct stall_figures {
  std::uint64_t count = 0;
  std::uint64_t total_ns = 0;
};

struct cause {
  std::size_t key = 0;  // the same for one cause in the report and in each timeline
  std::uint64_t delay_ns = 0;
  std::vector<way> ways;  // largest first, like the parts and the callees; never empty
  std::vector<cause_part> parts;
  std::vector<callee> callees;

  call_site site;           // without frames if only the thread is known, or no one is at fault
  double caller_share = 1;  // of the delay, under the site's nearest caller or an unknown one

  // Each is given only if it holds for nearly all of the delay.
  std::optional<std::string> thread;
  std::optional<call_site> spawn_site;
  std::optional<std::string> request;

  stall_figures stalls;  // of its largest part

  // It is mostly wall time on a worker, and the workers lost comparable time outside any thread. Whatever stopped them
  // there will have stopped them in this code too.
  bool doubtful = false;

  way_kind kind() const noexcept { return ways.front().kind; }
  bool has_culprit() const noexcept { return analysis::has_culprit(parts.front().what); }
  bool is_held_back() const noexcept { return analysis::is_held_back(parts.front().what); }
  bool is_overload() const noexcept {
    return parts.front().what == activity::behind_turns || parts.front().what == activity::behind_requests;
  }
};

}  // namespace ldb::analysis
