#include "runtime/profiling/control_requests.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <array>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "base/fork.hpp"
#include "profiler/format/control.hpp"
#include "runtime/profiling/session.hpp"
#include "runtime/profiling/thread_list.hpp"
#include "runtime/profiling/zones.hpp"

namespace ldb::detail {
namespace {

constexpr int look_period_ms = 20;
constexpr std::int64_t patience_with_client = 10 * second;
constexpr std::int64_t patience_when_closing = second;
constexpr std::size_t most_unsent_bytes = 32 << 20;  // of all clients together
constexpr std::size_t sent_piece_bytes = 128 << 10;

constinit atomic<std::size_t> unsent_bytes{0};
const in_forked_child forget_unsent{[] { unsent_bytes.store(0, relaxed); }};

// Between the drain, which must not wait, and the client's kernel thread. A client that falls too far behind gets a
// trace that is cut short.
class send_queue final : public destination {
 public:
  ~send_queue() override {
    for (const std::string& each : pieces_) unsent_bytes.fetch_sub(each.size(), relaxed);
  }

  void write(std::string_view bytes) noexcept override {
    const std::lock_guard lock{mutex_};
    try {
      for (; !bytes.empty() && !has_ended_; bytes.remove_prefix(add_some(bytes)))
        has_ended_ = unsent_bytes.load(relaxed) >= most_unsent_bytes;
    } catch (const std::bad_alloc&) {
      has_ended_ = true;
    }
  }

  void close() noexcept override {
    const std::lock_guard lock{mutex_};
    has_ended_ = true;
  }

  // Empty if there is none for now, and nothing if no more will come.
  std::optional<std::string> take() {
    const std::lock_guard lock{mutex_};
    if (pieces_.empty()) return has_ended_ ? std::nullopt : std::optional{std::string{}};
    std::string oldest = std::move(pieces_.front());
    pieces_.pop_front();
    unsent_bytes.fetch_sub(oldest.size(), relaxed);
    return oldest;
  }

 private:
  std::size_t add_some(std::string_view bytes) {
    if (pieces_.empty() || pieces_.back().size() == sent_piece_bytes) pieces_.emplace_back().reserve(sent_piece_bytes);
    const std::string_view some = bytes.substr(0, sent_piece_bytes - pieces_.back().size());
    pieces_.back() += some;
    unsent_bytes.fetch_add(some.size(), relaxed);
    return some.size();
  }

  std::mutex mutex_;
  std::deque<std::string> pieces_;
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
  bool is_ready(short events, int patience_ms = look_period_ms) const noexcept {
    pollfd watched{socket_, events, 0};
    return poll(&watched, 1, patience_ms) > 0;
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
    bool is_listening = agree();
    for (bool goes_on = is_listening; goes_on;) {
      const std::optional<std::string> piece = queue->take();
      is_listening = !piece || send_all(*piece);
      const bool is_full = piece && piece->size() == sent_piece_bytes;
      goes_on = piece && is_listening && !is_closing_.load(acquire) && !is_ready(POLLIN, is_full ? 0 : look_period_ms);
    }
    end_guest_recording(**guest);
    queue->close();
    for (std::optional<std::string> piece; is_listening && (piece = queue->take());) is_listening = send_all(*piece);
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
