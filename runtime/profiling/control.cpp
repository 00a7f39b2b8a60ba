#include "runtime/profiling/control.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "base/fork.hpp"
#include "base/immortal.hpp"
#include "base/service_thread.hpp"
#include "profiler/format/control.hpp"
#include "runtime/profiling/control_requests.hpp"

namespace ldb::detail {
namespace {

constexpr std::size_t most_clients = 4;
constexpr int listen_backlog = 16;
constexpr std::chrono::milliseconds pause_after_refusal{2};  // so that no one can keep this thread spinning
constexpr std::chrono::milliseconds pause_after_failure{50};
constexpr std::int64_t longest_wait_at_exit = second;

// In a user namespace, every user that it does not map appears as this one.
bool may_be_unmapped(uid_t user) {
  const std::string overflow = read_small_file("/proc/sys/kernel/overflowuid");
  constexpr uid_t usual_overflow = 65534;
  return user == (overflow.empty() ? usual_overflow : std::strtoul(overflow.c_str(), nullptr, 10)) &&
         read_small_file("/proc/self/uid_map").find("4294967295") == std::string::npos;
}

// A program that was started with more rights than its caller has, or that can take root's back, is for root alone.
bool is_trusted(int client) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return false;
  if (peer.uid == 0) return true;
  uid_t real = 0;
  uid_t effective = 0;
  uid_t saved = 0;
  return getresuid(&real, &effective, &saved) == 0 && peer.uid == real && peer.uid == effective && peer.uid == saved &&
         getauxval(AT_SECURE) == 0 && !may_be_unmapped(peer.uid);
}

unique_fd open_listener() {
  std::uint64_t salt = 0;
  if (getrandom(&salt, sizeof salt, GRND_NONBLOCK) != sizeof salt) salt = cycle_count();
  const std::string name = control::socket_name_start(getpid()) + std::to_string(salt);
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  unique_fd listener{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  const bool listens = listener && bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), size) == 0 &&
                       listen(listener.get(), listen_backlog) == 0;
  return listens ? std::move(listener) : unique_fd{};
}

class control_socket {
 public:
  static control_socket& of_process() noexcept {
    static immortal<control_socket> instance;
    return *instance;
  }

  void open();
  void close();
  void wait_for_clients() noexcept;
  void close_in_child() noexcept;

 private:
  struct client {
    atomic<int> socket{-1};  // its thread closes it
    atomic<bool> is_busy{false};
    std::thread thread;
  };

  void listen_until_closed() noexcept;
  void admit(unique_fd socket);
  void keep_spare() noexcept;
  void end_client(client& own) noexcept;

  std::mutex mutex_;  // guards the next three
  std::size_t users_ = 0;
  unique_fd listener_;
  std::thread thread_;
  atomic<bool> is_closing_{false};

  // That thread's, while it runs.
  atomic<int> spare_{-1};  // given up for a client when no descriptor is free
  std::array<client, most_clients> clients_;
};

// Otherwise the name would outlive the parent, and a client would not see its stream end.
const in_forked_child leave_parents_socket{[] {
  control_socket::of_process().close_in_child();
  start_afresh(control_socket::of_process());
}};

void control_socket::close_in_child() noexcept {
  for (const int each : {listener_.release(), spare_.load(relaxed)})
    if (each >= 0) ::close(each);
  for (const client& each : clients_)
    if (const int socket = each.socket.load(relaxed); socket >= 0) ::close(socket);
}

void control_socket::keep_spare() noexcept {
  if (spare_.load(relaxed) >= 0) return;
  unique_fd copy{fcntl(listener_.get(), F_DUPFD_CLOEXEC, 0)};
  if (int none = -1; spare_.compare_exchange_strong(none, copy.get(), relaxed)) copy.release();
}

// If the spare was given up, the client's number becomes the next, without a moment in which the program could take it.
void control_socket::end_client(client& own) noexcept {
  unique_fd socket{own.socket.exchange(-1, relaxed)};
  shutdown(socket.get(), SHUT_RDWR);  // a child may have a copy
  if (int none = -1; spare_.load(relaxed) < 0 && dup3(listener_.get(), socket.get(), O_CLOEXEC) >= 0 &&
                     spare_.compare_exchange_strong(none, socket.get(), relaxed))
    socket.release();
  socket = unique_fd{};
  own.is_busy.store(false, release);
}

void control_socket::open() {
  const std::lock_guard lock{mutex_};
  if (users_++ > 0) return;
  is_closing_.store(false, relaxed);
  listener_ = open_listener();
  if (!listener_) return;
  keep_spare();
  try {
    thread_ = start_service_thread("ldb-control", [this] { listen_until_closed(); });
  } catch (...) {
    const unique_fd spare{spare_.exchange(-1, relaxed)};
    listener_ = unique_fd{};
    throw;
  }
}

void control_socket::close() {
  const std::lock_guard lock{mutex_};
  if (users_ == 0) return;
  if (--users_ > 0) return;
  is_closing_.store(true, release);
  if (listener_) shutdown(listener_.get(), SHUT_RDWR);
  if (thread_.joinable()) thread_.join();
  for (client& each : clients_)
    if (each.thread.joinable()) each.thread.join();
  const unique_fd spare{spare_.exchange(-1, relaxed)};
  listener_ = unique_fd{};
}

void control_socket::wait_for_clients() noexcept {
  const auto is_busy = [](const client& each) { return each.is_busy.load(acquire) && each.socket.load(relaxed) >= 0; };
  for (const instant give_up = monotonic_now() + longest_wait_at_exit;
       std::ranges::any_of(clients_, is_busy) && monotonic_now() < give_up;)
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
}

// It does not wait in accept(), which would hold a descriptor's number meanwhile, and make dup2() to that one fail.
void control_socket::listen_until_closed() noexcept {
  while (!is_closing_.load(acquire)) {
    pollfd watched{listener_.get(), POLLIN, 0};
    poll(&watched, 1, -1);
    if (is_closing_.load(acquire) || (watched.revents & (POLLNVAL | POLLHUP)) != 0)
      return;  // the program may close any
    unique_fd socket{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)};
    if (!socket && (errno == EMFILE || errno == ENFILE)) {
      if (const int spare = spare_.exchange(-1, relaxed); spare >= 0) ::close(spare);
      socket = unique_fd{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)};
    }
    try {
      if (socket)
        admit(std::move(socket));
      else
        std::this_thread::sleep_for(pause_after_failure);
    } catch (const std::exception&) {
      std::this_thread::sleep_for(pause_after_failure);
    }
    keep_spare();
  }
}

void control_socket::admit(unique_fd socket) {
  const auto free = std::ranges::find_if(clients_, [](const client& each) { return !each.is_busy.load(acquire); });
  if (const bool trusts = is_trusted(socket.get()); !trusts || free == clients_.end()) {
    refuse_client(socket.get(),
                  trusts ? "has " + std::to_string(most_clients) + " clients already; try again when one has finished"
                         : "lets only its own user and root attach");
    return std::this_thread::sleep_for(pause_after_refusal);
  }
  if (free->thread.joinable()) free->thread.join();
  free->is_busy.store(true, relaxed);
  free->socket.store(socket.get(), relaxed);
  try {
    free->thread = start_service_thread("ldb-client", [this, &own = *free] {
      serve_client(own.socket.load(relaxed), is_closing_);
      end_client(own);
    });
    socket.release();
  } catch (...) {
    refuse_client(socket.get(), "cannot start a kernel thread to answer with");
    free->socket.store(-1, relaxed);
    free->is_busy.store(false, relaxed);
    throw;
  }
}

}  // namespace

void open_control() noexcept {
  const int saved_errno = errno;
  try {
    control_socket::of_process().open();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): ldbprof says that it finds no socket
  }
  errno = saved_errno;
}

void close_control() noexcept { control_socket::of_process().close(); }
void wait_for_control_clients() noexcept { control_socket::of_process().wait_for_clients(); }

}  // namespace ldb::detail
