#include "sender.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <mutex>

namespace {

constexpr std::size_t least_progress_bytes = 64 << 10;
constexpr std::size_t max_gathered_bytes = 64 << 10;

// So that gathering allocates nothing, and yet an idle connection holds no buffer.
class buffer_pool {
 public:
  std::string take() {
    if (const std::lock_guard lock{mutex_}; count_ > 0) return std::move(spare_[--count_]);
    std::string made;
    made.reserve(max_gathered_bytes);
    return made;
  }

  void give_back(std::string buffer) {
    buffer.clear();
    const std::lock_guard lock{mutex_};
    if (count_ < spare_.size()) spare_[count_++] = std::move(buffer);
  }

 private:
  platform::mutex mutex_;
  std::array<std::string, 64> spare_;
  std::size_t count_ = 0;
};

buffer_pool gathering_buffers;

}  // namespace

sender::~sender() {
  if (gathered_.capacity() >= max_gathered_bytes) gathering_buffers.give_back(std::move(gathered_));
}

bool sender::send(const response& answer, manner how) {
  const bool sends_file = how.with_body && answer.large_file;
  const std::string_view bytes = how.with_body ? answer.bytes : answer.head();
  if (gathered_.empty() && !how.closes && !how.more_follow) [[likely]]
    return sends_file ? write_with_file(bytes, answer) : write(bytes);

  const std::string_view fields = bytes.substr(0, answer.head_size - response::keeping_end.size());
  if (!gather(fields) || !gather(how.closes ? response::closing_end : response::keeping_end) ||
      !gather(bytes.substr(answer.head_size)))
    return false;
  if (!sends_file) return how.more_follow || flush();
  const bool sent = write_with_file(gathered_, answer);
  gathered_.clear();
  return sent;
}

bool sender::flush() {
  const bool sent = write(gathered_);
  gathered_.clear();
  return sent;
}

bool sender::gather(std::string_view bytes) {
  if (gathered_.size() + bytes.size() > max_gathered_bytes && !flush()) return false;
  if (gathered_.capacity() < max_gathered_bytes) gathered_ = gathering_buffers.take();
  gathered_ += bytes;
  return true;
}

// `step(done, time_left)` sends some more, and gives how much.
template <typename Step>
bool sender::keep_pace(std::size_t total, Step step) {
  using clock = std::chrono::steady_clock;
  clock::time_point renewed = clock::now();
  platform::duration left = timeout_;
  for (std::size_t done = 0, done_at_renewal = 0; done < total;) {
    const std::size_t sent = left.count() > 0 ? step(done, left) : 0;
    if (sent == 0) {
      // A reset, or the kernel would go on offering megabytes to a client that does not take them.
      const linger at_once{.l_onoff = 1, .l_linger = 0};
      setsockopt(client_.native_handle(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
      return false;
    }
    if ((done += sent) == total) break;
    const clock::time_point now = clock::now();
    if (done - done_at_renewal >= least_progress_bytes) renewed = now, done_at_renewal = done;
    left = timeout_ - (now - renewed);
  }
  return true;
}

bool sender::write(std::string_view bytes) {
  return keep_pace(bytes.size(),
                   [&](std::size_t done, platform::duration left) { return client_.write(bytes.substr(done), left); });
}

// A file that has shrunk ends the connection, which is the only way left to say so.
bool sender::write_with_file(std::string_view head, const response& answer) {
  // MSG_MORE lets the head share a packet with the file. This call does not wait, so it suits both platforms.
  const ssize_t sent =
      ::send(client_.native_handle(), head.data(), head.size(), MSG_MORE | MSG_DONTWAIT | MSG_NOSIGNAL);
  const auto size = static_cast<std::size_t>(answer.source.st_size);
  return write(head.substr(static_cast<std::size_t>(std::max<ssize_t>(sent, 0)))) &&
         keep_pace(size, [&](std::size_t done, platform::duration left) {
           return client_.send_file(*answer.large_file, done, size - done, left);
         });
}
