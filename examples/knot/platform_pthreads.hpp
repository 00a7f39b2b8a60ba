// knot on kernel threads with blocking sockets: the baseline. See platform.hpp.
//
// It is meant to be fair. Stacks are small, and a request costs one recv() and one send(): a time-out is a socket
// option, which is set only when it changes.
#pragma once

#include <sys/stat.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace platform {

using duration = std::chrono::nanoseconds;
using std::mutex;
using std::shared_mutex;

struct request {
  explicit request(std::string_view) {}
};

// Nothing can cancel the other threads, so it ends the process if `body` returns.
void run(const std::function<void()>& body);

// Throws std::system_error.
void start_thread(void* (*entry)(void*), void* argument);

template <typename Function>
void spawn(const char*, Function function) {
  auto kept = std::make_unique<Function>(std::move(function));
  start_thread(
      [](void* erased) -> void* {
        (*std::unique_ptr<Function>{static_cast<Function*>(erased)})();
        return nullptr;
      },
      kept.get());
  std::ignore = kept.release();
}

bool stop_signal_comes(duration timeout);

class descriptor {
 public:
  explicit descriptor(int number = -1) : number_{number} {}
  descriptor(descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
  descriptor& operator=(descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

class file {
 public:
  std::error_code open_folder(const std::string& path);
  std::error_code open_beneath(const file& folder, const std::string& path);
  std::optional<struct stat> status() const;
  bool read(std::span<char> into) const;

 private:
  friend class client;

  descriptor file_;
};

class client {
 public:
  // A blocking recv() needs its buffer before it waits. Only the pages that it fills take memory.
  class input {
   public:
    std::string_view bytes() const { return {buffer_.data(), size_}; }
    bool timed_out() const { return timed_out_; }

   private:
    friend class client;
    explicit input(int socket);

    std::size_t size_ = 0;
    bool timed_out_ = false;
    std::array<char, 16 << 10> buffer_;
  };

  explicit client(descriptor accepted) : socket_{std::move(accepted)} {}

  input receive(duration timeout);
  std::size_t write(std::string_view bytes, duration timeout);
  std::size_t send_file(const file& source, std::uint64_t offset, std::size_t count, duration timeout);
  int native_handle() const { return socket_.get(); }

 private:
  void set_timeout(int option, duration& present, duration wanted);

  descriptor socket_;
  duration receive_timeout_{-1};
  duration send_timeout_{-1};
};

class listener {
 public:
  std::error_code bind(const std::string& address);
  std::uint16_t port() const;
  std::optional<client> accept();

 private:
  descriptor socket_;
};

}  // namespace platform
