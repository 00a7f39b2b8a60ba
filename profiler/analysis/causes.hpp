// The ledger's charges with names, gathered into causes.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "profiler/analysis/call_site.hpp"
#include "profiler/analysis/charge.hpp"

namespace ldb::analysis {

enum class way_kind : std::uint8_t { lock, hog, blocking_call, compute, io, sleep, queue, unexplained };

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
  trace::reason waited_in = trace::reason::none;
  std::string lock;  // empty if there is none, or it has no name
  std::uint64_t delay_ns = 0;
  std::set<std::uint16_t> workers;
  // Where there are several of these, the one with the most delay.
  call_site waited_at;
  call_site waiter_site;
};

struct cause {
  std::uint64_t delay_ns = 0;
  std::vector<way> ways;  // largest first, like the parts; never empty
  std::vector<cause_part> parts;

  call_site site;  // without frames if only the thread is known, or no one is at fault
  // Each is given only if it holds for all of the delay.
  std::optional<std::string> thread;
  std::optional<call_site> spawn_site;
  std::optional<std::string> request;

  stall_figures stalls;  // of its largest part

  // It is mostly wall time on a worker, and the workers lost comparable time outside any thread. Whatever stopped them
  // there, most likely the kernel, will have stopped them in this code too.
  bool doubtful = false;

  way_kind kind() const noexcept { return ways.front().kind; }
  bool has_culprit() const noexcept { return analysis::has_culprit(parts.front().what); }
};

// Largest first. One line of the user's code is one cause, whatever the ways in which it delayed requests.
std::vector<cause> gather_causes(const ledger& charges, const std::vector<std::string>& names, site_resolver& sites);

}  // namespace ldb::analysis
