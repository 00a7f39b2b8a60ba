// All that a comparison needs to know of one run: a tree of execution paths, with figures for each window of the run.
// It holds names and no addresses, so it outlives the binary. A saved model is a list of these.
//
//   outside ─┬─ request ─┬─ zone ── (as under a request)
//            │           ├─ call ── call
//            │           ├─ wait
//            │           └─ sample
//            ├─ turn ─┬─ call ── call      copies, which only say where in the turn the time went
//            │        └─ sample
//            └─ zone, call, wait           as under a request
//
// Requests and zones are *scopes*. They are exact, and divide all running time among them: each has the time in which
// it was innermost. Turns divide the rest. Calls divide a scope's time further, but whether one is logged depends on
// the tick. So no scope ever stands below a call, and a scope's path is the same in every run.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <istream>
#include <string>
#include <vector>

#include "profiler/analysis/symbolizer.hpp"

namespace ldb::analysis::diff {

inline constexpr std::size_t window_count = 24;
inline constexpr std::size_t max_paths = 16'384;
inline constexpr std::size_t max_depth = 64;

using path_id = std::uint32_t;
inline constexpr path_id outside = 0;  // the root: what runs outside every request and zone
inline constexpr path_id no_path = ~path_id{0};

enum class step_kind : std::uint8_t {
  root,
  request,
  zone,
  call,
  turn,  // from one blocking point to the thread's next
  wait,
  sample,
};

struct step {
  step_kind kind = step_kind::root;
  std::string name{};                       // of a turn: the functions and reasons at its ends. Of a wait: its lock.
  std::vector<std::string> chain{};         // functions, outermost first. Of a turn: those that both its ends share.
  trace::reason why = trace::reason::none;  // of a wait, which is none in the kernel; or of the one that ends a turn

  friend auto operator<=>(const step&, const step&) = default;
};

struct amount {
  double count = 0;
  double ns = 0;

  amount& operator+=(const amount& more) noexcept {
    count += more.count;
    ns += more.ns;
    return *this;
  }
  friend bool operator==(const amount&, const amount&) = default;
};

// The time is running time, and for a call includes that of its calls. For a wait it is the time until the wake.
struct cell {
  amount all;
  amount clean;   // those during which the worker had its CPU, and the scanner ticked
  amount nested;  // calls whose parent was clean; samples that were the first of their turn

  amount fine;  // scopes and turns throughout which the scanner spun, and the calls in those

  cell& operator+=(const cell& more) noexcept {
    all += more.all;
    clean += more.clean;
    nested += more.nested;
    fine += more.fine;
    return *this;
  }
  friend bool operator==(const cell&, const cell&) = default;
};

struct path_figures {
  path_id parent = no_path;  // comes before it
  step last{};
  std::string caller{};                        // of a call that has no logged call around it
  std::vector<cell> windows{};                 // window_count of them, or none
  double short_ns = 0;                         // a tenth of them ran for less
  double spread = 0;                           // of their times, as a share of the mean, without the outliers
  double waits = 0;                            // in all; of a call, one at most
  double doubtful_ns = 0;                      // in all: their worker had no CPU, or for calls the scanner did not tick
  trace::thread_id thread = trace::no_thread;  // the first that took it
  bool is_lifelong = false;                    // one lasted for most of the run
  bool is_wall_time = false;                   // it ran on a plain kernel thread, where nothing tells waits from work

  friend bool operator==(const path_figures&, const path_figures&) = default;
};

struct run_summary {
  std::string program;
  std::string unnamed_code;  // the build-ids of the modules whose functions go by their addresses
  std::vector<std::string> warnings;

  std::vector<double> window_ns;  // window_count lengths, less what was lost
  double duration_ns = 0;
  double workers = 0;
  double running_ns = 0;
  double descheduled_ns = 0;  // a thread had a worker, and the worker no CPU
  double queued_ns = 0;       // requests waited for a worker; without requests, any thread did
  double resolution_ns = 0;   // of calls; zero if none are timed
  double blind_ns = 0;        // the running time in which calls were not seen at that resolution

  bool is_truncated = false;
  bool has_loss = false;
  bool has_too_many_paths = false;

  std::vector<path_figures> paths;

  friend bool operator==(const run_summary&, const run_summary&) = default;
};

// Reads the trace twice. Throws trace::format_error.
run_summary summarize_run(std::istream& input, symbolizer& symbols);

}  // namespace ldb::analysis::diff
