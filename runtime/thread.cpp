#include <ldb/thread.hpp>
#include <system_error>

#include "runtime/runtime.hpp"
#include "runtime/waiting.hpp"
#include "sched/lifecycle.hpp"
#include "stacks/frame_walk.hpp"

namespace ldb::detail {

[[gnu::flatten]] void start_task(task& body, const spawn_options* options) {
  start_task(body, options, call_site_of(__builtin_frame_address(0)));
}

[[gnu::flatten]] result<void> join_task(task* body, deadline until, cancellation mode) {
  if (body == nullptr)
    throw std::system_error{std::make_error_code(std::errc::invalid_argument), "ldb: join() on an empty handle"};
  thread_record& thread = thread_record::of(*body);
  if (&thread == &current_thread())
    throw std::system_error{std::make_error_code(std::errc::resource_deadlock_would_occur),
                            "ldb: a thread joined itself"};
  if (fails_as_cancelled(mode)) return errc::cancelled;
  const outcome how = join_thread(thread, to_instant(until), mode == cancellation::honoured);
  if (how == outcome::woken) race_detector::receive(&thread.joining);
  return to_result(how);
}

void detach_task(task& body) noexcept { detach_thread(thread_record::of(body)); }

void cancel_task(task& body) noexcept { cancel(thread_record::of(body)); }

thread_id id_of_task(const task& body) noexcept { return thread_record::of(body).id; }

}  // namespace ldb::detail
