#include "tests/soak/faults.hpp"

#include <dlfcn.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <initializer_list>

#include "base/random.hpp"

namespace {

std::atomic<std::uint64_t> draws{0};
std::atomic<std::uint32_t> fault_period{0};
std::atomic<std::uint64_t> faults{0};

// Zero for a call that goes through, and otherwise a random number.
std::uint32_t draw_fault() noexcept {
  const std::uint32_t period = fault_period.load(std::memory_order_relaxed);
  if (period == 0) return 0;
  ldb::detail::fast_random random{draws.fetch_add(1, std::memory_order_relaxed)};
  if (random.below(period) != 0) return 0;
  faults.fetch_add(1, std::memory_order_relaxed);
  return 1 + random.below(1U << 20);
}

bool fails_with(std::initializer_list<int> errors) noexcept {
  const std::uint32_t fault = draw_fault();
  if (fault != 0) errno = std::data(errors)[fault % errors.size()];
  return fault != 0;
}

std::size_t shortened(std::size_t size) noexcept {
  const std::uint32_t fault = size > 1 ? draw_fault() : 0;
  return fault != 0 ? 1 + fault % size : size;
}

}  // namespace

void soak::inject_faults(std::uint64_t seed, std::uint32_t period) noexcept {
  draws.store(seed, std::memory_order_relaxed);
  fault_period.store(period, std::memory_order_relaxed);
}

std::uint64_t soak::injected_faults() noexcept { return faults.load(std::memory_order_relaxed); }

// No guard of a static variable: that may itself call syscall().
#define REAL(name)                                                                     \
  [] {                                                                                 \
    static constinit std::atomic<void*> found{nullptr};                                \
    if (found.load(std::memory_order_relaxed) == nullptr)                              \
      found.store(dlsym(RTLD_NEXT, #name), std::memory_order_relaxed);                 \
    return reinterpret_cast<decltype(&(name))>(found.load(std::memory_order_relaxed)); \
  }()

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
extern "C" {

int socket(int family, int type, int protocol) noexcept {
  return fails_with({EMFILE, ENOBUFS}) ? -1 : REAL(socket)(family, type, protocol);
}

int connect(int socket, const sockaddr* peer, socklen_t size) {
  return fails_with({ENOBUFS}) ? -1 : REAL(connect)(socket, peer, size);
}

int accept4(int socket, sockaddr* peer, socklen_t* size, int flags) {
  return fails_with({EINTR, EMFILE, ENOMEM, ECONNABORTED}) ? -1 : REAL(accept4)(socket, peer, size, flags);
}

// Never short: from TCP that would mean that the socket is empty.
ssize_t recv(int socket, void* into, size_t size, int flags) {
  return fails_with({EINTR, ENOMEM}) ? -1 : REAL(recv)(socket, into, size, flags);
}

ssize_t recvmsg(int socket, msghdr* header, int flags) {
  return fails_with({EINTR, ENOMEM}) ? -1 : REAL(recvmsg)(socket, header, flags);
}

ssize_t send(int socket, const void* bytes, size_t size, int flags) {
  return fails_with({EINTR, ENOBUFS}) ? -1 : REAL(send)(socket, bytes, shortened(size), flags);
}

ssize_t sendto(int socket, const void* bytes, size_t size, int flags, const sockaddr* peer, socklen_t peer_size) {
  return fails_with({EINTR, ENOBUFS}) ? -1 : REAL(sendto)(socket, bytes, size, flags, peer, peer_size);
}

ssize_t sendfile(int socket, int file, off_t* offset, size_t size) noexcept {
  return fails_with({EINTR, EINVAL, ENOMEM}) ? -1 : REAL(sendfile)(socket, file, offset, shortened(size));
}

ssize_t preadv2(int file, const iovec* into, int count, off_t offset, int flags) {
  const bool fails = (flags & RWF_NOWAIT) != 0 ? fails_with({EAGAIN, EOPNOTSUPP}) : fails_with({EINTR, EIO});
  return fails ? -1 : REAL(preadv2)(file, into, count, offset, flags);
}

ssize_t pwritev2(int file, const iovec* bytes, int count, off_t offset, int flags) {
  return fails_with({EINTR, ENOSPC}) ? -1 : REAL(pwritev2)(file, bytes, count, offset, flags);
}

int epoll_ctl(int instance, int what, int number, epoll_event* event) noexcept {
  return what == EPOLL_CTL_ADD && fails_with({ENOMEM, ENOSPC}) ? -1 : REAL(epoll_ctl)(instance, what, number, event);
}

int epoll_wait(int instance, epoll_event* events, int count, int timeout) {
  return timeout != 0 && fails_with({EINTR}) ? -1 : REAL(epoll_wait)(instance, events, count, timeout);
}

int ppoll(pollfd* watched, nfds_t count, const timespec* timeout, const sigset_t* mask) {
  return fails_with({EINTR}) ? -1 : REAL(ppoll)(watched, count, timeout, mask);
}

long syscall(long number, ...) noexcept {
  std::array<long, 6> words{};
  va_list arguments;
  va_start(arguments, number);
  for (long& each : words) each = va_arg(arguments, long);
  va_end(arguments);
  if (number == SYS_io_uring_enter && fails_with({EINTR, EAGAIN, EBUSY, ENOMEM})) return -1;
  if (number == SYS_epoll_pwait2 && fails_with({EINTR})) return -1;
  return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
