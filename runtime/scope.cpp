// A member is a joinable thread whose handle is the scope's list. One that ends while nobody joins it leaves the list
// and detaches itself, so that a scope around an accept loop does not grow.
#include <ldb/scope.hpp>

#include "base/check.hpp"
#include "runtime/runtime.hpp"
#include "runtime/waiting.hpp"
#include "stacks/frame_walk.hpp"

namespace ldb {

scope::~scope() noexcept(false) {
  if (std::uncaught_exceptions() == exceptions_at_start_) {
    join();
    return;
  }
  cancel();
  join_members(forever, detail::cancellation::ignored);
  if (first_error_) detail::warn("a thread of a scope threw while another exception ended the scope; that one goes on");
}

void scope::start(member& added, const spawn_options* options) {
  added.owner = this;
  const auto enlist = [](detail::task& body) noexcept {
    auto& joining = static_cast<member&>(body);
    const std::lock_guard lock{joining.owner->lock_};
    joining.owner->members_.push_back(joining);
    if (!joining.owner->cancelled_) return;
    detail::race_detector::receive(&joining.owner->cancelled_);
    detail::cancel_task(joining);
  };
  detail::start_task(added, options, detail::call_site_of(__builtin_frame_address(0)), enlist);
}

void scope::member::finish() noexcept {
  std::exception_ptr thrown = std::exchange(error, nullptr);
  std::unique_lock lock{owner->lock_};
  if (thrown && !owner->first_error_) {
    owner->first_error_ = std::exchange(thrown, nullptr);
    owner->cancel_members();
  } else if (thrown) {
    lock.unlock();  // its destructor is the user's code, and must run before the scope can end
    thrown = nullptr;
    lock.lock();
  }
  detail::race_detector::publish(&owner->lock_);
  if (being_joined) return;
  owner->members_.remove(*this);
  lock.unlock();
  detail::detach_task(*this);
}

void scope::cancel() noexcept {
  const std::lock_guard lock{lock_};
  cancel_members();
}

void scope::cancel_members() noexcept {
  if (std::exchange(cancelled_, true)) return;
  detail::race_detector::publish(&cancelled_);
  for (member* each = members_.front(); each != nullptr; each = members_.after(*each)) detail::cancel_task(*each);
}

result<void> scope::join(deadline until, detail::cancellation mode) {
  if (detail::fails_as_cancelled(mode)) return errc::cancelled;
  if (const result<void> joined = join_members(until, mode); !joined) return joined;
  std::unique_lock lock{lock_};
  cancelled_ = false;
  const std::exception_ptr thrown = std::exchange(first_error_, nullptr);
  lock.unlock();
  if (thrown) std::rethrow_exception(thrown);
  return {};
}

result<void> scope::join_members(deadline until, detail::cancellation mode) {
  std::unique_lock lock{lock_};
  while (member* const oldest = members_.front()) {
    oldest->being_joined = true;  // and so it stays after a failure, for the next join to free
    lock.unlock();
    if (const result<void> joined = detail::join_task(oldest, until, mode); !joined) return joined;
    lock.lock();
    members_.remove(*oldest);
    delete oldest;
  }
  detail::race_detector::receive(&lock_);
  return {};
}

}  // namespace ldb
