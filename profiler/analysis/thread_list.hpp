// The threads of a running process, from the trace that it answers with: grouped by where they are, and with who waits
// for whom.
#pragma once

#include <cstdint>
#include <istream>
#include <optional>
#include <string>
#include <vector>

#include "profiler/analysis/call_site.hpp"

namespace ldb::analysis {

enum class thread_activity : std::uint8_t { running, waiting, runnable, not_started };

struct listed_thread {
  trace::thread_id id = trace::no_thread;
  std::string name;
  std::uint16_t worker = 0;  // where it runs, or last ran

  std::optional<std::uint64_t> age_ns;  // of its turn or its wait
  bool is_age_at_most = false;

  trace::thread_id waits_for = trace::no_thread;  // a lock's holder, or the thread that it joins
  std::uint64_t waiters = 0;                      // those that wait for it so
  std::uint64_t object = 0;                       // as in a switch
};

struct held_lock {
  std::string name;
  std::uint64_t waiters = 0;
};

// Threads in one state, with one call chain, and that wait for one thing if that is a lock or has a name.
struct thread_group {
  thread_activity activity = thread_activity::runnable;
  trace::reason why = trace::reason::none;
  std::string object_name;
  call_site site;
  std::string library_call;  // of a running one, as in sampled_place
  std::string innermost;
  bool is_in_kernel = false;
  call_site spawn_site;

  std::vector<listed_thread> threads;  // the oldest first
  std::vector<held_lock> holds;        // that others wait for
  std::string awaited_name;            // of the thread that all of them wait for, if there is one
  trace::thread_id awaited = trace::no_thread;
};

// One of a ring of threads, each of which waits for the next.
struct cycle_link {
  listed_thread thread;
  std::size_t group = 0;
};

struct thread_list {
  trace::process_info process;
  std::vector<thread_group> groups;  // the running ones first, then those that others wait for, then the largest
  std::vector<std::vector<cycle_link>> cycles;
  std::vector<std::string> warnings;
};

// Throws trace::format_error.
thread_list list_threads(std::istream& input, symbolizer& symbols);

}  // namespace ldb::analysis
