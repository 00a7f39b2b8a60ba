#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <ldb/net/listener.hpp>
#include <limits>

#include "base/check.hpp"
#include "runtime/net/sockets.hpp"
#include "sched/scheduler.hpp"

namespace ldb::net {
namespace {

using namespace detail;
using namespace std::chrono_literals;

constexpr int longest_queue = std::numeric_limits<int>::max();  // the kernel lowers it to net.core.somaxconn
constexpr std::chrono::milliseconds shortest_pause = 1ms;
constexpr std::chrono::milliseconds longest_pause = 100ms;

// While the policy objects, accept() asks it again after a quarter of the time that it has waited.
constexpr std::chrono::nanoseconds shortest_hold = 100us;
constexpr std::chrono::nanoseconds longest_hold = 4ms;

// Linux reports what happened to a connection while it was queued as an error of accept().
bool concerns_one_connection(io_status status) noexcept {
  constexpr auto errors = std::to_array(
      {ECONNABORTED, EPROTO, ENETDOWN, ENOPROTOOPT, EHOSTDOWN, ENONET, EHOSTUNREACH, ENETUNREACH, ECONNRESET});
  return std::ranges::find(errors, -status) != errors.end();
}

bool is_shortage(io_status status) noexcept {
  return status == -EMFILE || status == -ENFILE || status == -ENOBUFS || status == -ENOMEM;
}

std::string describe_shortage(io_status status) {
  if (status == -ENFILE) return "the system has reached fs.file-max";
  if (status != -EMFILE) return "the kernel is short of memory for sockets";
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return "the process is at or near RLIMIT_NOFILE (" + std::to_string(limit.rlim_cur) + "); raise it with ulimit -n";
}

// A sleep that close() ends too.
io_status pause_on(descriptor& socket, const blocking_point& point, deadline until) noexcept {
  std::unique_lock guard{socket.lock()};
  if (socket.is_closed()) return status_of(outcome::closed);
  io_waiter mine;
  const outcome how = wait_in(socket.waiters(), guard, mine, point, until, cancellation::honoured);
  return how == outcome::timed_out ? 0 : status_of(how);
}

void name_shortage(descriptor& socket, io_status status) {
  if (!socket.named_shortage.exchange(true, relaxed))
    warn("accept() waits, and new connections queue, because " + describe_shortage(status));
}

bool has_connection(const descriptor& socket) noexcept {
  pollfd watched{socket.number(), POLLIN, 0};
  return poll(&watched, 1, 0) != 0;
}

// Waits until the policy lets it take a connection. -EAGAIN if there is none to take.
[[gnu::noinline]] io_status wait_for_leave(descriptor& socket, deadline until) {
  policy& steering = worker::current()->owner().steering();
  const instant began = monotonic_now();
  io_status status = 0;
  instant now = began;
  while (status == 0) {
    if (!has_connection(socket)) {
      status = -EAGAIN;
      break;
    }
    const trace::resource scarce = steering.objects_to_accept(worker::current()->situation_at(now));
    if (scarce == trace::resource::none) break;
    if (scarce == trace::resource::descriptors) name_shortage(socket, -EMFILE);
    const deadline next{std::clamp(std::chrono::nanoseconds{(now - began) / 4}, shortest_hold, longest_hold)};
    status = until.expired() ? status_of(outcome::timed_out)
                             : pause_on(socket, {trace::reason::held_back, static_cast<std::uint64_t>(scarce)},
                                        std::min(until, next));
    if (scarce == trace::resource::descriptors) gauge::recount_descriptors_if_due(now);
    now = monotonic_now();
  }
  if (now != began) steering.note_held_accept(now - began);
  return status;
}

io_status try_accept(descriptor& socket, deadline until) {
  const worker* const here = worker::current();
  if (here != nullptr && here->owner().steering().steers(here->owner().resources().read()))
    if (const io_status waited = wait_for_leave(socket, until); waited != 0) return waited;
  const io_status accepted = status_of_call(accept4(socket.number(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  return concerns_one_connection(accepted) ? -EINTR : accepted;
}

io_status accept_on(descriptor& socket, deadline until) {
  const io_wait wait{socket, trace::reason::io_accept, until};
  for (std::chrono::milliseconds pause = shortest_pause;; pause = std::min(2 * pause, longest_pause)) {
    const io_status status = retry_when_ready(wait, POLLIN, [&] { return try_accept(socket, until); });
    if (!is_shortage(status)) return status;

    name_shortage(socket, status);
    if (until.expired()) return status_of(outcome::timed_out);
    if (const io_status paused = pause_on(socket, wait.point(), std::min(until, deadline{pause})); paused < 0)
      return paused;
  }
}

}  // namespace

result<listener> listener::bind(std::string_view address, deadline until) {
  const result<descriptor*> bound = bind_socket(address, SOCK_STREAM, until);
  if (!bound) return bound.error();
  listener made{*bound};
  if (listen(made.native_handle(), longest_queue) != 0) return last_error();
  return made;
}

result<stream> listener::accept_next(deadline until) {
  descriptor::kind type{};
  const io_status status = operate_on(descriptor_, [&](descriptor& socket) {
    type = socket.type();
    stamp_arrivals(socket);  // it may have been bound before the recording began
    return accept_on(socket, until);
  });
  if (status < 0) return error_of(status);
  gauge::note_accepted();
  if (worker* const here = worker::current()) here->observing().note_accepted();
  descriptor* const accepted = descriptor::adopt(unique_fd{static_cast<int>(status)}, type);
  find_race_token(*accepted);
  return stream{accepted};
}

}  // namespace ldb::net
