// A scheduler, wired to an I/O back end, a blocking pool and the recorder.
#pragma once

#include <ldb/run.hpp>
#include <ldb/stats.hpp>
#include <string>
#include <vector>

#include "runtime/blocking_pool.hpp"
#include "runtime/io/backend.hpp"
#include "runtime/profiling/watchdog.hpp"
#include "sched/scheduler.hpp"

namespace ldb::detail {

class runtime : public scheduler {
 public:
  // The result is the caller's until it calls shut_down().
  static runtime* start(const config& wanted);

  // Frees the runtime, unless threads remain: their stacks may be linked into static locks, and so must stay.
  static void shut_down(runtime* ending) noexcept;

  static runtime& of(const worker& member) noexcept { return static_cast<runtime&>(member.owner()); }

  blocking_pool& blocking() noexcept { return blocking_; }
  statistics stats();

 private:
  runtime(const config& chosen, const scheduler_settings& settings, chosen_backend backend, bool allows_control);

  bool wait_for_threads_and_withdraw();
  void leave_observers() noexcept;
  void name_remaining_threads();
  void add_resources(statistics& all) const;

  const deadline::clock::duration grace_;
  const std::string backend_name_;
  const std::string backend_reason_;
  const bool allows_control_;
  blocking_pool blocking_;
  watchdog watchdog_{*this};
};

// Starts a thread in the caller's runtime. For a kernel thread that is the newest one, or else a default one.
void start_task(task& body, const spawn_options* options, const void* spawn_site,
                void (*on_commit)(task&) noexcept = nullptr);

// Whether any run() or fork() has left threads behind, so that one may wait for them in vain.
bool threads_were_abandoned() noexcept;

}  // namespace ldb::detail
