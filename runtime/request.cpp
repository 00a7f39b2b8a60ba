#include <ldb/local.hpp>
#include <ldb/request.hpp>
#include <new>

#include "base/immortal.hpp"
#include "profiler/recorder/dictionary.hpp"
#include "profiler/recorder/recorder.hpp"
#include "sched/worker.hpp"

namespace ldb {
namespace {

using detail::request_context;
using trace::event_kind;

request_context& context() noexcept { return detail::current_thread().state->requests; }

// An ldb::local, so that it ends with its thread, of either kind.
struct token_keeper {
  token_keeper() { context().set_token(&token); }
  token_keeper(const token_keeper&) = delete;
  ~token_keeper() { context().set_token(nullptr); }

  const request_context::token token = std::make_shared<char>();
};

// Empty if memory has run out.
request_context::token token_of_this_thread() noexcept {
  if (const request_context::token* const kept = context().own_token()) return *kept;
  try {
    static detail::immortal<local<token_keeper>> keepers;
    return keepers->get().token;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

// Requests draw on the threads' ids, which each worker hands out without sharing a counter.
std::uint64_t new_request_id() noexcept {
  detail::worker* const here = detail::worker::current();
  return here != nullptr ? here->new_thread_id() : detail::allocate_thread_ids(1);
}

std::uint64_t nanoseconds_since(const std::optional<detail::socket_arrival>& arrival) noexcept {
  if (!arrival) return 0;
  const detail::tick_clock& clock = detail::active_recorder()->clock();
  return arrival->earlier_ns + clock.nanoseconds_between(arrival->ticks, clock.before());
}

void record(event_kind kind, std::uint64_t request) noexcept {
  detail::record_event({.kind = kind, .thread = detail::current_thread().id, .object = request});
}

}  // namespace

void request::begin(std::string_view name, bool from_arrival) noexcept {
  if (!detail::caller_records()) return;
  id_ = new_request_id();
  detail::record_event({.kind = event_kind::request_begin,
                        .name = detail::dictionary::of_process().request_name(name),
                        .thread = detail::current_thread().id,
                        .other = from_arrival ? nanoseconds_since(context().take_arrival()) : 0,
                        .object = id_});
  enter_thread();
}

void request::end() noexcept {
  record(event_kind::request_end, id_);
  leave_thread();
  id_ = 0;
}

void request::suspend() noexcept {
  if (id_ == 0 || std::exchange(suspended_, true)) return;
  record(event_kind::request_suspend, id_);
  leave_thread();
}

void request::resume() noexcept {
  if (id_ == 0 || !std::exchange(suspended_, false)) return;
  record(event_kind::request_resume, id_);
  enter_thread();
}

void request::enter_thread() noexcept {
  outer_ = context().enter(id_);
  open_on_ = token_of_this_thread();
}

void request::leave_thread() noexcept {
  context().leave(id_, outer_);
  open_on_.reset();
}

}  // namespace ldb
