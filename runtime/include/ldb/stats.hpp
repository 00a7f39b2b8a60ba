// Looking in from the program itself.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <ldb/detail/support.hpp>
#include <string>

namespace ldb {

struct statistics {
  int workers = 0;
  std::string io_backend;         // "uring" or "epoll"
  std::string io_backend_reason;  // why that one
  std::string stack_kind;         // "linked" or "guarded"
  std::string stack_guards;       // "madvise", or "mprotect", under which vm.max_map_count limits the threads

  std::uint64_t threads = 0;       // alive now
  std::uint64_t stacks = 0;        // in use or kept warm for reuse
  std::uint64_t chunks = 0;        // of linked stacks, in use: each started thread's first, and those linked to it
  std::uint64_t spare_chunks = 0;  // kept warm
  std::uint64_t timers = 0;        // pending now
  std::uint64_t blocking_threads = 0;

  // Since the runtime started.
  std::uint64_t spawned = 0;
  std::uint64_t switches = 0;
  std::uint64_t steals = 0;  // threads that one worker took from another
  std::uint64_t sleeps = 0;  // times that a worker had nothing to do
  std::uint64_t links = 0;   // times that a chunk was linked to a stack

  std::uint64_t lost_events = 0;   // of the process's recording
  std::uint64_t lost_details = 0;  // calls and edges of zones, whose loss leaves the events whole

  // Of the process. A limit of zero is none.
  std::string scheduler;           // "graph" or "fifo"
  bool counts_heap = false;        // whether ldbrt-malloc is linked
  std::uint64_t memory_bytes = 0;  // the sum of the next two
  std::uint64_t heap_bytes = 0;
  std::uint64_t stack_bytes = 0;
  std::uint64_t peak_memory_bytes = 0;
  std::uint64_t memory_limit = 0;
  std::uint64_t descriptors = 0;
  std::uint64_t peak_descriptors = 0;
  std::uint64_t descriptor_limit = 0;

  std::uint64_t held_back = 0;     // threads that the scheduler holds back now
  std::uint64_t holds = 0;         // times that it has held back a thread or an accept()
  std::uint64_t held_back_ns = 0;  // the sum over those that are over
};

// Of the calling thread's runtime, or from a kernel thread, of the one that spawn() would use. Empty if none runs.
statistics stats();

// Writes the process's blocking graph so far as DOT. It is exact under LDB_GRAPH. Otherwise each worker
// counts its first 2,048 blocking points exactly, and then takes samples.
void write_blocking_graph(std::ostream& output);

}  // namespace ldb
