#include "platform_pthreads.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <limits>
#include <thread>

namespace platform {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t stack_bytes = 64 << 10;
constexpr auto shortage_pause = 10ms;

std::error_code error_if(bool failed) { return {failed ? errno : 0, std::system_category()}; }

// A socket with a time-out fails with EINTR even when the process was only stopped and continued.
template <typename Call>
ssize_t uninterrupted(Call call) {
  for (;;)
    if (const ssize_t count = call(); count >= 0 || errno != EINTR) return count;
}

std::size_t count_of(ssize_t returned) { return static_cast<std::size_t>(std::max<ssize_t>(returned, 0)); }

void set_option(int socket, int level, int option, int value) {
  setsockopt(socket, level, option, &value, sizeof value);
}

}  // namespace

void run(const std::function<void()>& body) {
  std::signal(SIGPIPE, SIG_IGN);  // sendfile() has no flag against it
  body();
  std::quick_exit(EXIT_SUCCESS);
}

void start_thread(void* (*entry)(void*), void* argument) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t started{};
  const int error = pthread_create(&started, &attributes, entry, argument);
  pthread_attr_destroy(&attributes);
  if (error != 0) throw std::system_error{error, std::system_category(), "pthread_create"};
}

// Threads that start later inherit the mask.
bool stop_signal_comes(duration timeout) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const timespec limit{timeout / 1s, (timeout % 1s).count()};
  return sigtimedwait(&signals, nullptr, &limit) > 0;
}

descriptor::~descriptor() {
  if (number_ >= 0) close(number_);
}

std::error_code file::open_folder(const std::string& path) {
  file_ = descriptor{open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  return error_if(file_.get() < 0);
}

std::error_code file::open_beneath(const file& folder, const std::string& path) {
  open_how how{};
  how.flags = O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC;  // a FIFO must not hold up the open
  how.resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS;
  file_ = descriptor{static_cast<int>(syscall(SYS_openat2, folder.file_.get(), path.c_str(), &how, sizeof how))};
  return error_if(file_.get() < 0);
}

std::optional<struct stat> file::status() const {
  struct stat found{};
  return fstat(file_.get(), &found) == 0 ? std::optional{found} : std::nullopt;
}

bool file::read(std::span<char> into) const {
  return pread(file_.get(), into.data(), into.size(), 0) == static_cast<ssize_t>(into.size());
}

client::input::input(int socket) {
  const ssize_t count = uninterrupted([&] { return recv(socket, buffer_.data(), buffer_.size(), 0); });
  timed_out_ = count < 0 && errno == EAGAIN;
  size_ = count_of(count);
}

void client::set_timeout(int option, duration& present, duration wanted) {
  if (std::exchange(present, wanted) == wanted) return;
  wanted = std::max<duration>(wanted, 1us);  // zero would mean none
  const timeval limit{wanted / 1s, wanted % 1s / 1us};
  setsockopt(socket_.get(), SOL_SOCKET, option, &limit, sizeof limit);
}

client::input client::receive(duration timeout) {
  set_timeout(SO_RCVTIMEO, receive_timeout_, timeout);
  return input{socket_.get()};
}

std::size_t client::write(std::string_view bytes, duration timeout) {
  set_timeout(SO_SNDTIMEO, send_timeout_, timeout);
  return count_of(uninterrupted([&] { return send(socket_.get(), bytes.data(), bytes.size(), 0); }));
}

std::size_t client::send_file(const file& source, std::uint64_t offset, std::size_t count, duration timeout) {
  set_timeout(SO_SNDTIMEO, send_timeout_, timeout);
  auto position = static_cast<off_t>(offset);
  return count_of(uninterrupted([&] { return sendfile(socket_.get(), source.file_.get(), &position, count); }));
}

std::error_code listener::bind(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  const std::string host = address.starts_with('[') ? address.substr(1, colon - 2) : address.substr(0, colon);
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), address.c_str() + colon + 1, &hints, &found) != 0)
    return std::make_error_code(std::errc::address_not_available);
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner{found, freeaddrinfo};

  const addrinfo* chosen = found;  // IPv4 if the name has it, as ldb chooses
  for (const addrinfo* each = found; each != nullptr && chosen->ai_family != AF_INET; each = each->ai_next)
    if (each->ai_family == AF_INET) chosen = each;

  socket_ = descriptor{socket(chosen->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  if (socket_.get() < 0) return error_if(true);
  set_option(socket_.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  set_option(socket_.get(), IPPROTO_TCP, TCP_NODELAY, 1);  // its connections inherit it
  return error_if(::bind(socket_.get(), chosen->ai_addr, chosen->ai_addrlen) != 0 ||
                  listen(socket_.get(), std::numeric_limits<int>::max()) != 0);
}

std::uint16_t listener::port() const {
  sockaddr_in6 local{};  // the port stands at the same place in both families
  socklen_t size = sizeof local;
  getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&local), &size);
  return ntohs(local.sin6_port);
}

std::optional<client> listener::accept() {
  for (;;) {
    const int accepted = accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC);
    if (accepted >= 0) return client{descriptor{accepted}};
    if (errno != ECONNABORTED && errno != EINTR) std::this_thread::sleep_for(shortage_pause);
  }
}

}  // namespace platform
