// All that waits is in this header, so that one library serves both kinds of stack.
#pragma once

#include <atomic>
#include <chrono>
#include <ldb/detail/tls_session.hpp>
#include <ldb/mutex.hpp>
#include <ldb/net/stream.hpp>
#include <memory>
#include <mutex>
#include <utility>

namespace ldb::tls {

// TLS 1.2 or 1.3 over a net::stream. One thread may read while another writes, and any may close. An empty or
// moved-from stream is a closed one.
class stream {
 public:
  stream() = default;
  stream(stream&&) noexcept = default;
  stream& operator=(stream&& other) noexcept {
    stream dropped{std::move(other)};
    std::swap(state_, dropped.state_);
    return *this;
  }
  ~stream() { close(); }

  // These return once the handshake is done. A client checks the certificate's chain, and that it is for the host.

  static result<stream> connect(std::string_view address, deadline until = forever) {
    const result<context> usual = detail::tls_session::usual_client();
    if (!usual) return usual.error();
    return connect(address, *usual, until);
  }

  static result<stream> connect(std::string_view address, const context& shared, deadline until = forever) {
    result<net::stream> socket = net::stream::connect(address, until);
    if (!socket) return socket.error();
    return connect(std::move(*socket), detail::tls_session::host_of(address), shared, until);
  }

  static result<stream> connect(net::stream socket, std::string_view host, const context& shared,
                                deadline until = forever) {
    stream made{std::move(socket)};
    if (const result<void> begun = made.state_->session.begin_as_client(shared, host); !begun) return begun.error();
    return shake_hands(std::move(made), until);
  }

  // Call it in the connection's own thread, and with a deadline: a client may never speak.
  static result<stream> accept(net::stream socket, const context& shared, deadline until = forever) {
    stream made{std::move(socket)};
    if (const result<void> begun = made.state_->session.begin_as_server(shared); !begun) return begun.error();
    return shake_hands(std::move(made), until);
  }

  // Gives the number of bytes, which is zero once the peer has said that it is done. If the connection ends without
  // that, the error is tls::errc::truncated. A read that times out has lost no bytes.
  result<std::size_t> read(std::span<char> into, deadline until = forever) {
    if (!is_open()) return ldb::errc::closed;
    if (into.empty()) return 0;
    for (bool has_tried = false;; has_tried = true) {
      const auto got = with_session([&](auto& session) { return session.read(into); });
      send_answers();
      if (!got) return got.error();
      if (*got) return **got;
      if (has_tried && until.expired()) return ldb::errc::timed_out;  // input may keep coming, and hold no data
      if (const result<void> came = take_input(until); !came) return came.error();
    }
  }

  // After a failure, part of the bytes may have been sent, or go out ahead of the next write.
  result<void> write_all(std::string_view bytes, deadline until = forever) {
    constexpr std::size_t bytes_at_once = 64 << 10;
    if (!is_open()) return ldb::errc::closed;
    const std::lock_guard turn{state_->sending};
    for (;;) {
      if (!is_open()) return ldb::errc::closed;
      if (const result<void> sent = send_output(until); !sent || bytes.empty()) return sent;
      const auto taken = with_session([&](auto& session) { return session.write(bytes.substr(0, bytes_at_once)); });
      if (!taken) return taken.error();
      if (!*taken) return std::make_error_code(std::errc::protocol_error);  // it is amid a handshake message
      bytes.remove_prefix(**taken);
    }
  }

  // The peer reads the end of the stream. With TLS 1.3 it may go on sending.
  result<void> shutdown_write(deadline until = forever) {
    if (!is_open()) return ldb::errc::closed;
    const std::lock_guard turn{state_->sending};
    const auto done = with_session([](auto& session) { return session.finish_writing(); });
    return done ? send_output(until) : done.error();
  }

  // Tells the peer that this side is done, if that takes no wait and no write is under way or was cut short. Waiting
  // and later operations fail with ldb::errc::closed.
  void close() noexcept {
    if (state_ == nullptr) return;
    if (!state_->is_closed.exchange(true)) {
      if (const std::unique_lock turn{state_->sending, std::try_to_lock}; turn && state_->unsent.empty()) {
        with_session([](auto& session) { return session.finish_writing(); });
        send_output(no_wait);
      }
    }
    state_->socket.close();
  }

  bool is_open() const noexcept { return state_ != nullptr && !state_->is_closed; }

  // The one that ALPN chose, or empty.
  std::string protocol() const {
    return state_ == nullptr ? "" : with_session([](auto& session) { return session.protocol(); });
  }

  result<net::address> peer_address() const noexcept {
    return state_ == nullptr ? ldb::errc::closed : state_->socket.peer_address();
  }

  // The SSL*, as for the peer's certificate. Use it only while no other thread uses the stream.
  void* native_handle() const noexcept { return state_ == nullptr ? nullptr : state_->session.native_handle(); }

 private:
  static constexpr std::chrono::seconds no_wait{0};

  // `sending` comes first, and is held across waits. `computing` never is. So a reader never waits for a writer that
  // the peer holds up.
  struct state {
    net::stream socket;
    std::atomic<bool> is_closed{false};

    mutex computing{"TLS session"};
    detail::tls_session session;

    mutex sending{"TLS output"};
    std::string unsent;
  };

  explicit stream(net::stream socket) : state_{std::make_unique<state>()} { state_->socket = std::move(socket); }

  template <typename Use>
  auto with_session(Use use) const -> std::invoke_result_t<Use, detail::tls_session&> {
    const std::lock_guard lock{state_->computing};
    return use(state_->session);
  }

  // No other thread knows the stream yet.
  static result<stream> shake_hands(stream made, deadline until) {
    for (;;) {
      const auto done = made.state_->session.shake_hands();
      const result<void> sent = made.send_output(done ? until : no_wait);  // an alert tells the peer what was wrong
      if (!done) return done.error();
      if (!sent) return sent.error();
      if (*done) return made;
      if (const result<void> came = made.take_input(until); !came) return came.error();
    }
  }

  result<void> take_input(deadline until) {
    const result<net::buffer> bytes = state_->socket.receive(until);
    if (!bytes && (bytes.error() != ldb::errc::closed || state_->is_closed)) return bytes.error();
    with_session([&](auto& session) { session.give_input(bytes ? bytes->view() : std::string_view{}); });
    return {};
  }

  // The caller holds `sending`.
  result<void> send_output(deadline until) {
    std::string& unsent = state_->unsent;
    while (!unsent.empty() || !(unsent = with_session([](auto& session) { return session.take_output(); })).empty()) {
      const result<std::size_t> sent = state_->socket.write(unsent, until);
      if (!sent) return sent.error();
      unsent.erase(0, *sent);
    }
    unsent.shrink_to_fit();  // an idle connection keeps no buffer
    return {};
  }

  // Reading can make output, such as an alert. What cannot go at once goes with the next write.
  void send_answers() {
    if (!with_session([](auto& session) { return session.has_output(); })) return;
    if (const std::unique_lock turn{state_->sending, std::try_to_lock}) send_output(no_wait);
  }

  std::unique_ptr<state> state_;
};

}  // namespace ldb::tls
