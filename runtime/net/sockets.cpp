#include "runtime/net/sockets.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <chrono>
#include <ldb/detail/socket.hpp>
#include <ldb/this_thread.hpp>

namespace ldb::detail {
namespace {

// The kernel takes a dead process's io_uring apart in the background, and keeps its listeners bound until then.
constexpr std::chrono::milliseconds predecessor_patience{150};
constexpr std::chrono::milliseconds rebind_pause{2};

// Null unless it is a Unix socket with a file.
const char* file_of(const net::address& local) noexcept {
  const char* const path = reinterpret_cast<const sockaddr_un*>(local.native())->sun_path;
  return local.family() == AF_UNIX && path[0] != '\0' ? path : nullptr;
}

// Only a socket's file, and only if nothing is bound to it. A datagram probe disturbs no listener: a live one refuses
// it as the wrong type.
bool remove_if_stale(const net::address& local) noexcept {
  const char* const path = file_of(local);
  struct stat file{};
  if (path == nullptr || lstat(path, &file) != 0 || !S_ISSOCK(file.st_mode)) return false;
  const result<unique_fd> probe = open_socket(AF_UNIX, SOCK_DGRAM);
  return probe && connect(probe->get(), local.native(), local.native_size()) != 0 && errno == ECONNREFUSED &&
         unlink(path) == 0;
}

result<descriptor*> bind_to(const net::address& local, int type, deadline until) {
  result<unique_fd> opened = open_socket(local.family(), type);
  if (!opened) return opened.error();
  const int number = opened->get();
  if (local.family() == AF_INET6) set_option(number, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  const bool is_tcp = type == SOCK_STREAM && local.family() != AF_UNIX;
  if (is_tcp) set_option(number, SOL_SOCKET, SO_REUSEADDR, 1);

  const auto try_bind = [&] { return status_of_call(::bind(number, local.native(), local.native_size())); };
  const auto try_bind_or_replace = [&] {
    const io_status first = try_bind();
    return first == -EADDRINUSE && remove_if_stale(local) ? try_bind() : first;
  };
  io_status status = try_bind_or_replace();
  for (const deadline give_up = std::min(until, deadline{predecessor_patience});
       status == -EADDRINUSE && !give_up.expired() && sleep_for(rebind_pause);)
    status = try_bind_or_replace();
  if (status < 0) return error_of(status);

  using enum descriptor::kind;
  descriptor* const bound = descriptor::adopt(std::move(*opened), is_tcp                ? tcp
                                                                  : type == SOCK_STREAM ? unix_stream
                                                                                        : datagram);
  if (const char* const path = file_of(local)) bound->remove_at_close(path);
  stamp_arrivals(*bound);
  return bound;
}

}  // namespace

result<unique_fd> open_socket(int family, int type) noexcept {
  unique_fd opened{::socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  if (!opened) return last_error();
  // A listener passes it on to its connections.
  if (type == SOCK_STREAM && family != AF_UNIX) set_option(opened.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  return opened;
}

void set_option(int socket, int level, int option, int value) noexcept {
  setsockopt(socket, level, option, &value, sizeof value);
}

void prefer_ipv4(std::vector<net::address>& addresses) {
  auto next = addresses.begin();
  for (auto each = next; each != addresses.end(); ++each)
    if (each->family() == AF_INET) std::rotate(next++, each, each + 1);
}

result<descriptor*> bind_socket(std::string_view text, int type, deadline until) {
  result<std::vector<net::address>> choices = net::address::resolve(text, until);
  if (!choices) return choices.error();
  if (!text.starts_with(':')) prefer_ipv4(*choices);  // on every interface, IPv6 serves both

  result<descriptor*> bound = error_of(-EADDRNOTAVAIL);
  for (const net::address& each : *choices) {
    bound = bind_to(each, type, until);
    if (bound.error() != std::errc::address_not_available && bound.error() != std::errc::address_family_not_supported)
      break;
  }
  return bound;
}

result<net::address> address_of(descriptor* socket, int (*call)(int, sockaddr*, socklen_t*)) noexcept {
  const descriptor::use open{socket};
  if (!open) return errc::closed;
  sockaddr_storage native{};
  socklen_t size = sizeof native;
  if (call(socket->number(), reinterpret_cast<sockaddr*>(&native), &size) != 0) return last_error();
  return net::address{reinterpret_cast<const sockaddr*>(&native), size};
}

socket::~socket() {
  if (descriptor_ != nullptr) descriptor::destroy(descriptor_);
}

void socket::close() noexcept {
  if (descriptor_ != nullptr) descriptor_->close();
}

int socket::native_handle() const noexcept {
  return descriptor_ != nullptr && !descriptor_->is_closed() ? descriptor_->number() : -1;
}

result<net::address> socket::local_address() const noexcept { return address_of(descriptor_, getsockname); }

}  // namespace ldb::detail
