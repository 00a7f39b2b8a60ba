#include "runtime/profiling/control_requests.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <array>
#include <mutex>
#include <string>
#include <utility>

#include "profiler/format/control.hpp"
#include "runtime/profiling/session.hpp"
#include "runtime/profiling/thread_list.hpp"
#include "runtime/profiling/zones.hpp"

namespace ldb::detail {
namespace {

constexpr int look_period_ms = 20;
constexpr std::int64_t patience_with_client = 10 * second;
constexpr std::int64_t patience_when_closing = second;
constexpr std::size_t most_unsent_bytes = 64 << 20;

// Between the drain, which must not wait, and the client's kernel thread.
class send_queue final : public destination {
 public:
  void write(std::string_view bytes) override {
    const std::lock_guard lock{mutex_};
    has_ended_ |= bytes_.size() + bytes.size() > most_unsent_bytes;
    if (!has_ended_) bytes_ += bytes;
  }

  void close() override {
    const std::lock_guard lock{mutex_};
    has_ended_ = true;
  }

  // Gives whether more may come.
  bool take(std::string& into) {
    const std::lock_guard lock{mutex_};
    into.clear();
    std::swap(into, bytes_);
    return !has_ended_;
  }

 private:
  std::mutex mutex_;
  std::string bytes_;
  bool has_ended_ = false;
};

class conversation {
 public:
  conversation(int socket, const atomic<bool>& is_closing) noexcept : socket_{socket}, is_closing_{is_closing} {}

  void hold() {
    const std::string request = read_line();
    if (request == control::record_request) return record();
    if (request == control::dump_request) return dump();
    if (request == control::threads_request) {
      const std::string list = list_threads();
      if (agree()) send_all(list);
      return;
    }
    refuse_client(socket_, "does not know this request; it may have an older ldb than this ldbprof");
  }

 private:
  bool is_ready(short events) const noexcept {
    pollfd watched{socket_, events, 0};
    return poll(&watched, 1, look_period_ms) > 0;
  }

  // Since `start`, the client has done nothing.
  bool has_patience(instant start) noexcept {
    if (closing_since_ == never && is_closing_.load(acquire)) closing_since_ = monotonic_now();
    return monotonic_now() - start < patience_with_client && monotonic_now() - patience_when_closing < closing_since_;
  }

  std::string read_line() {
    std::string line;
    for (const instant start = monotonic_now();
         line.size() < control::longest_line_bytes && has_patience(start) && closing_since_ == never;) {
      char letter = 0;
      const ssize_t count = recv(socket_, &letter, 1, 0);
      if (count == 1 && letter == '\n') return line;
      if (count == 1) line += letter;
      if (count == 0 || (count < 0 && errno != EAGAIN)) break;
      if (count < 0) is_ready(POLLIN);
    }
    return {};
  }

  bool send_all(std::string_view bytes) noexcept {
    for (instant start = monotonic_now(); !bytes.empty();) {
      const ssize_t count = send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
      if ((count < 0 && errno != EAGAIN) || !has_patience(start)) return false;
      if (count > 0) {
        bytes.remove_prefix(static_cast<std::size_t>(count));
        start = monotonic_now();
      } else {
        is_ready(POLLOUT);
      }
    }
    return true;
  }

  bool agree() noexcept { return send_all(control::good_answer) && send_all("\n"); }

  void dump() {
    const result<encoded_dump> whole = take_dump();
    if (!whole) return refuse_client(socket_, "gave no dump: " + whole.error().message());
    if (!agree()) return;
    for (const shared_bytes& piece : whole->pieces)
      if (!send_all(*piece)) return;
  }

  void record() {
    const auto queue = std::make_shared<send_queue>();
    const result<std::shared_ptr<output>> guest = begin_guest_recording(queue);
    if (!guest) return refuse_client(socket_, "cannot record: " + guest.error().message());

    // A client that has died, or has had enough, leaves its end readable.
    std::string bytes;
    bool is_listening = agree();
    bool has_more = true;
    while (is_listening && has_more && !is_closing_.load(acquire) && !is_ready(POLLIN)) {
      has_more = queue->take(bytes);
      is_listening = send_all(bytes);
    }
    end_guest_recording(**guest);
    queue->take(bytes);
    if (is_listening) send_all(bytes);
  }

  const int socket_;
  const atomic<bool>& is_closing_;
  instant closing_since_ = never;
};

}  // namespace

void serve_client(int socket, const atomic<bool>& is_closing) noexcept {
  const zone_set_up no_zones;  // of the allocator's, which could wait for a recording that waits for this thread
  try {
    conversation{socket, is_closing}.hold();
  } catch (const std::exception&) {
    refuse_client(socket, "has no memory to answer with");
  }
}

void refuse_client(int socket, std::string_view why) noexcept {
  const auto piece = [](std::string_view text) { return iovec{const_cast<char*>(text.data()), text.size()}; };
  std::array pieces{piece(control::bad_answer_start), piece(why), piece("\n")};
  msghdr message{};
  message.msg_iov = pieces.data();
  message.msg_iovlen = pieces.size();
  sendmsg(socket, &message, MSG_NOSIGNAL);
}

}  // namespace ldb::detail
