#pragma once

#include <cstdint>
#include <ldb/detail/support.hpp>
#include <memory>
#include <string_view>
#include <utility>

namespace ldb {

inline constexpr struct starts_now_t {
} starts_now{};

// Tags a request for the profiler, until it is destroyed. Without profiling it does nothing.
//
// Its clock starts when the bytes that this thread just read reached the socket, or else now. Threads that are spawned
// meanwhile inherit it. To hand it to another thread, call suspend(), move it there, and call resume(): the time
// between counts as queueing.
class request {
 public:
  // Requests of one name are compared with each other, so name the kind ("GET"), not the instance.
  explicit request(std::string_view name) noexcept { begin(name, true); }

  // For work that does not come from the bytes that this thread read last.
  request(std::string_view name, starts_now_t) noexcept { begin(name, false); }

  request(request&& other) noexcept { take(other); }

  request& operator=(request&& other) noexcept {
    if (this == &other) return *this;
    if (id_ != 0) end();
    take(other);
    return *this;
  }

  ~request() {
    if (id_ != 0) [[unlikely]]
      end();
  }

  void suspend() noexcept;
  void resume() noexcept;

  // Its number in the trace, or zero without profiling.
  std::uint64_t id() const noexcept { return id_; }

 private:
  void begin(std::string_view name, bool from_arrival) noexcept;
  void begin_observed(std::string_view name, bool from_arrival) noexcept;
  void end() noexcept;
  void enter_thread() noexcept;
  void leave_thread() noexcept;

  void take(request& other) noexcept {
    id_ = std::exchange(other.id_, 0);
    outer_ = other.outer_;
    arrival_ = other.arrival_;
    open_on_ = std::move(other.open_on_);
    suspended_ = other.suspended_;
  }

  std::uint64_t id_ = 0;
  std::uint64_t outer_ = 0;        // the thread's request before this one
  std::uint64_t arrival_ = 0;      // as the recorder wants it
  std::shared_ptr<void> open_on_;  // makes it count among that thread's open requests
  bool suspended_ = false;
};

}  // namespace ldb
