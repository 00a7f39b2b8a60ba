#pragma once

#include <cstddef>
#include <cstdint>
#include <ldb/detail/intrusive_list.hpp>
#include <ldb/detail/spin_lock.hpp>

#include "sched/thread.hpp"

namespace ldb::detail {

// The live threads that were spawned for one worker, wherever they run now. The lock guards the rest.
struct alignas(cache_line_bytes) thread_registry {
  void add(thread_record& thread) noexcept {
    threads.push_back(thread);
    ++live;
  }

  void remove(thread_record& thread) noexcept {
    threads.remove(thread);
    --live;
  }

  spin_lock lock;
  bool cancelling = false;  // new threads are born cancelled
  intrusive_list<thread_record> threads;
  std::size_t live = 0;
  std::uint64_t spawned = 0;
};

}  // namespace ldb::detail
