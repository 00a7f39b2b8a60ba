#include <ldb/local.hpp>
#include <ldb/request.hpp>
#include <new>

#include "base/immortal.hpp"
#include "base/race_detector.hpp"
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

// Zero if there is none, or if it is from an earlier recording.
std::uint64_t take_arrival(const detail::recorder& active) noexcept {
  const std::optional<detail::socket_arrival> arrival = context().take_arrival();
  if (!arrival || arrival->ticks < active.resumed_at()) return 0;
  const std::uint64_t read = detail::as_arrival(active.clock(), arrival->ticks);
  return read - std::min(read - 1, arrival->earlier_ns);
}

trace::name_id id_of(std::string_view name) noexcept {
  const detail::race_detector::hidden own_work;
  detail::worker* const here = detail::worker::current();
  return here != nullptr ? here->observing().ids().request_name(name)
                         : detail::dictionary::of_process().request_name(name);
}

void record(event_kind kind, std::uint64_t request, std::uint64_t arrival = 0) noexcept {
  detail::record_event({.kind = kind, .thread = detail::current_thread().id, .other = arrival, .object = request});
}

}  // namespace

// The semaphores are the library's own, so this check cannot be in the header.
void request::begin(std::string_view name, bool from_arrival) noexcept {
  if (detail::recording.load(detail::relaxed) || (ldb_request_start_semaphore | ldb_request_end_semaphore) != 0)
      [[unlikely]]
    begin_observed(name, from_arrival);
}

[[gnu::noinline]] void request::begin_observed(std::string_view name, bool from_arrival) noexcept {
  id_ = new_request_id();
  const trace::thread_id thread = detail::current_thread().id;
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is the next argument
  LDB_TRACEPOINT(request_start, id_, thread, name.data(), name.size());
  if (detail::caller_records()) {
    const detail::recorder& active = *detail::active_recorder();
    arrival_ = from_arrival ? take_arrival(active) : 0;
    const std::uint64_t now = detail::record_event(
        {.kind = event_kind::request_begin, .name = id_of(name), .thread = thread, .other = arrival_, .object = id_});
    if (arrival_ == 0) arrival_ = detail::as_arrival(active.clock(), now);
  }
  enter_thread();
}

void request::end() noexcept {
  LDB_TRACEPOINT(request_end, id_, detail::current_thread().id);
  record(event_kind::request_end, id_, arrival_);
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
