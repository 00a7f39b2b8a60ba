// A kernel thread, as another one needs to know it in order to observe it. So a recording can begin, and a stack can be
// taken, without any help from a worker that is stuck.
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include <array>
#include <ldb/detail/atomic.hpp>

#include "profiler/recorder/thread_words.hpp"

namespace ldb::detail {

class sampler;

enum class sampler_use : std::uint8_t { recording, glance };

// What the signal handler finds in thread-local storage.
struct sampling_hooks {
  std::array<atomic<sampler*>, 2> samplers{};  // by their use
  atomic<int> request_descriptor{-1};
  atomic<bool> is_in_handler{false};
};

// Valid until that thread ends.
struct observed_thread {
  static observed_thread current() noexcept;

  pid_t id = 0;
  pthread_t handle{};
  thread_words* words = nullptr;
  sampling_hooks* hooks = nullptr;
};

}  // namespace ldb::detail
