// The runtimes of this process, for those that look at them from outside.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "profiler/recorder/recorder.hpp"
#include "sched/scheduler.hpp"

namespace ldb::detail {

class roster {
 public:
  static roster& of_process() noexcept;

  // Before its first thread. If there is a recorder, its workers get their rings. Throws std::system_error.
  void join(scheduler& started, const std::string& io_backend);

  // Before its workers end. It waits for a visit to finish.
  void leave(scheduler& ending) noexcept;

  // Sets what a trace says of the runtimes. False if there is none.
  bool describe(trace::process_info& process);

  // Turns the recording on in every worker, even one that is stuck. Throws std::system_error.
  void begin_recording(recorder& destination);

  // One at a time. No runtime starts or ends meanwhile.
  void visit(const std::function<void(scheduler&)>& each);

 private:
  struct member {
    scheduler* threads;
    std::string io_backend;
  };

  std::mutex mutex_;
  std::vector<member> members_;
};

// Once its workers have ended.
void close_rings_of(scheduler& ended);

}  // namespace ldb::detail
