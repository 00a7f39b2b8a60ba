#pragma once

#include "profiler/recorder/recorder.hpp"
#include "sched/worker.hpp"

namespace ldb::detail {

// Times the slow calls that a plain kernel thread makes between begin() and end(), if the process records.
class kernel_thread_probe {
 public:
  kernel_thread_probe() = default;
  kernel_thread_probe(const kernel_thread_probe&) = delete;
  ~kernel_thread_probe() {
    if (probe_ != nullptr) destination_->close_probe(*probe_);
  }

  void begin() noexcept {
    if (probe_ == nullptr && ldb_frame_levels.load(relaxed) != 0 && introduce_kernel_thread()) {
      destination_ = active_recorder();
      probe_ = destination_->open_probe(observed_thread::current(), trace::no_worker, {}, {});
    }
    is_in_turn_ = probe_ != nullptr && recording.load(relaxed);
    if (is_in_turn_) probe_->begin_turn(destination_->clock().after(), kernel_thread_record().id, 0, 0);
  }

  void end() noexcept {
    if (is_in_turn_) probe_->begin_turn(destination_->clock().after(), trace::no_thread, 0, 0);
  }

 private:
  recorder* destination_ = nullptr;
  probe* probe_ = nullptr;
  bool is_in_turn_ = false;
};

}  // namespace ldb::detail
