// Which request a thread works on, and when its next one began. Kept only while recording.
//
// A request begins when its bytes reach the socket, and one read may bring many requests. Nothing tells which requests
// came from a read, so the stamp of the last one is used until there is a sign that the thread has moved on. Every
// doubt is settled against the stamp: a clock that starts late misses some delay, but one that starts early invents it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "profiler/format/event.hpp"

namespace ldb::detail {

struct socket_arrival {
  std::uint64_t ticks = 0;
  std::uint64_t earlier_ns = 0;        // the newest bytes came this long before `ticks`
  std::uint64_t first_earlier_ns = 0;  // the first at least this long
};

class request_context {
 public:
  // Each open request of the thread holds a copy, so one that ends on another thread is no longer counted.
  using token = std::shared_ptr<void>;

  const token* own_token() const noexcept { return token_; }
  void set_token(const token* kept) noexcept { token_ = kept; }
  bool is_in_request() const noexcept { return token_ != nullptr && token_->use_count() > 1; }

  // The request that the thread's children inherit.
  std::uint64_t current() const noexcept { return is_in_request() ? innermost_ : inherited_; }
  void inherit(std::uint64_t request) noexcept { inherited_ = request; }

  // Gives what to pass to leave().
  std::uint64_t enter(std::uint64_t request) noexcept {
    const std::uint64_t outer = current();
    innermost_ = request;
    return outer;
  }

  void leave(std::uint64_t request, std::uint64_t outer) noexcept {
    if (innermost_ == request) innermost_ = outer;
  }

  void on_read(const void* source, std::size_t bytes, socket_arrival arrival) noexcept {
    if (!is_in_request()) {
      source_ = source;
      uses_left_ =
          static_cast<std::uint32_t>(std::min<std::size_t>(bytes, UINT32_MAX));  // a request takes at least one
      arrival_ = arrival;
    } else if (source == source_) {
      uses_left_ = 0;  // more of this request, and perhaps the next one, which the older stamp does not cover
    }
    has_waited_ = true;
  }

  // Also for a channel that had an item ready.
  void on_wait(trace::reason why) noexcept {
    using enum trace::reason;
    if (why == yield || why == lock || why == shared_lock || why == once || why == io_write || why == channel_send)
      return;
    has_waited_ = true;
    if (!is_in_request()) uses_left_ = 0;  // it waits for other work
  }

  // For a request that is about to begin. One that begins inside another shares its stamp only if it follows at once,
  // as the requests of a batch do.
  std::optional<socket_arrival> take_arrival() noexcept {
    if (!is_in_request()) has_waited_ = false;
    if (uses_left_ == 0 || has_waited_) return std::nullopt;
    --uses_left_;
    return socket_arrival{arrival_.ticks, std::max(arrival_.earlier_ns, std::exchange(arrival_.first_earlier_ns, 0))};
  }

 private:
  const token* token_ = nullptr;
  std::uint64_t inherited_ = 0;
  std::uint64_t innermost_ = 0;

  const void* source_ = nullptr;
  socket_arrival arrival_;
  std::uint32_t uses_left_ = 0;
  bool has_waited_ = false;  // since the outermost open request began
};

}  // namespace ldb::detail
