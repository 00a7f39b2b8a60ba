// The floor for a server: one kernel thread, no stacks, and io_uring in its cheapest mode. Accepts and reads are
// multishot, buffers are provided, and writes go to the kernel in the same call that waits.
#include <liburing.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <deque>
#include <limits>
#include <vector>

#include "bench/servers/protocol.hpp"

namespace {

constexpr unsigned ring_entries = 4096;
constexpr unsigned buffer_count = 4096;
constexpr unsigned buffer_bytes = 2048;

int checked(int result, const char* what) {
  if (result >= 0) return result;
  std::fprintf(stderr, "%s: %s\n", what, std::strerror(result == -1 ? errno : -result));
  std::exit(1);
}

class server {
 public:
  explicit server(bool echoes) : echoes_{echoes} {
    io_uring_params parameters{};
    parameters.flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_CQSIZE;
    parameters.cq_entries = 8 * ring_entries;
    checked(io_uring_queue_init_params(ring_entries, &ring_, &parameters), "io_uring_setup");
    checked(io_uring_register_ring_fd(&ring_), "io_uring_register");
    provide_buffers();
    listen_on_loopback();
    accept_clients();
  }

  [[noreturn]] void run() {
    for (;;) {
      if (const int status = io_uring_submit_and_wait(&ring_, 1); status != -EINTR) checked(status, "io_uring_enter");
      unsigned head = 0;
      unsigned count = 0;
      io_uring_cqe* done = nullptr;
      io_uring_for_each_cqe(&ring_, head, done) {
        complete(*done);
        ++count;
      }
      io_uring_cq_advance(&ring_, count);
    }
  }

 private:
  enum class step : std::uint8_t { accept, receive, send };

  struct connection {
    bench::http_requests requests;
    std::string sending;  // the kernel's, unless it is empty
    std::string unsent;
    bool has_ended = false;
  };

  io_uring_sqe* next_entry() {
    if (io_uring_sq_space_left(&ring_) == 0) io_uring_submit(&ring_);
    return io_uring_get_sqe(&ring_);
  }

  static void tag(io_uring_sqe* entry, step what, int socket) {
    entry->user_data = std::uint64_t{static_cast<unsigned>(socket)} << 8 | static_cast<std::uint8_t>(what);
  }

  void provide_buffers() {
    void* const shared =
        mmap(nullptr, buffer_count * sizeof(io_uring_buf), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    provided_ = static_cast<io_uring_buf_ring*>(shared);
    io_uring_buf_reg request{};
    request.ring_addr = reinterpret_cast<std::uintptr_t>(shared);
    request.ring_entries = buffer_count;
    checked(io_uring_register_buf_ring(&ring_, &request, 0), "io_uring_register");
    for (unsigned id = 0; id < buffer_count; ++id) provide(id);
  }

  // The header's own array member stands at the wrong offset in C++, in some versions.
  void provide(unsigned id) {
    io_uring_buf& entry = reinterpret_cast<io_uring_buf*>(provided_)[provided_->tail & (buffer_count - 1)];
    entry.addr = reinterpret_cast<std::uintptr_t>(buffer(id));
    entry.len = buffer_bytes;
    entry.bid = static_cast<std::uint16_t>(id);
    io_uring_buf_ring_advance(provided_, 1);
  }

  char* buffer(unsigned id) { return &buffers_[std::size_t{id} * buffer_bytes]; }

  void listen_on_loopback() {
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    socklen_t size = sizeof address;
    const int on = 1;
    checked(setsockopt(listener_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
    checked(bind(listener_, reinterpret_cast<const sockaddr*>(&address), size), "bind");
    checked(listen(listener_, std::numeric_limits<int>::max()), "listen");
    checked(getsockname(listener_, reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
    bench::announce_port(ntohs(address.sin_port));
  }

  void accept_clients() {
    io_uring_sqe* const entry = next_entry();
    io_uring_prep_multishot_accept(entry, listener_, nullptr, nullptr, 0);
    tag(entry, step::accept, listener_);
  }

  void receive(int socket) {
    io_uring_sqe* const entry = next_entry();
    io_uring_prep_recv_multishot(entry, socket, nullptr, 0, 0);
    entry->flags |= IOSQE_BUFFER_SELECT;
    entry->buf_group = 0;
    tag(entry, step::receive, socket);
  }

  void go_on(int socket, connection& client) {
    if (!client.sending.empty()) return;
    if (client.unsent.empty()) {
      if (client.has_ended) close(socket);
      return;
    }
    client.sending.swap(client.unsent);
    io_uring_sqe* const entry = next_entry();
    io_uring_prep_send(entry, socket, client.sending.data(), client.sending.size(), MSG_NOSIGNAL | MSG_WAITALL);
    tag(entry, step::send, socket);
  }

  void complete(const io_uring_cqe& done) {
    const auto what = static_cast<step>(done.user_data & 0xff);
    const int socket = what == step::accept ? checked(done.res, "accept") : static_cast<int>(done.user_data >> 8);
    const bool goes_on = (done.flags & IORING_CQE_F_MORE) != 0;
    if (static_cast<std::size_t>(socket) >= clients_.size()) clients_.resize(static_cast<std::size_t>(socket) + 1);
    connection& client = clients_[static_cast<std::size_t>(socket)];

    if (what == step::accept) {
      client = {};
      receive(socket);
      if (!goes_on) accept_clients();
      return;
    }
    if (what == step::send) {
      client.sending.clear();
    } else {
      if (done.res > 0) take_bytes(client, done.flags >> IORING_CQE_BUFFER_SHIFT, static_cast<std::size_t>(done.res));
      client.has_ended = done.res <= 0 && done.res != -ENOBUFS;
      if (!goes_on && !client.has_ended) receive(socket);
    }
    go_on(socket, client);
  }

  void take_bytes(connection& client, unsigned id, std::size_t size) {
    const std::string_view bytes{buffer(id), size};
    echoes_ ? void(client.unsent += bytes) : client.requests.append_answers(client.unsent, bytes);
    provide(id);
  }

  const bool echoes_;
  const int listener_ = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
  io_uring ring_{};
  io_uring_buf_ring* provided_ = nullptr;
  std::vector<char> buffers_ = std::vector<char>(std::size_t{buffer_count} * buffer_bytes);
  std::deque<connection> clients_;  // by descriptor; they must not move while the kernel sends from them
};

}  // namespace

int main(int count, char** arguments) { server{bench::read_protocol(count, arguments)}.run(); }
