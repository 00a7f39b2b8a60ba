// knot on ldb's threads. See platform.hpp.
#pragma once

#include <chrono>
#include <csignal>
#include <ldb/ldb.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace platform {

using duration = std::chrono::nanoseconds;
using ldb::mutex;
using ldb::request;
using ldb::shared_mutex;

template <typename Body>
void run(Body body) {
  ldb::run(body);
}

template <typename Function>
void spawn(const char* name, Function function) {
  ldb::spawn({.name = name}, std::move(function));
}

inline bool stop_signal_comes(duration timeout) { return ldb::wait_signal({SIGINT, SIGTERM}, timeout).has_value(); }

class file {
 public:
  std::error_code open_folder(const std::string& path) {
    return keep(ldb::fs::file::open(path, O_RDONLY | O_DIRECTORY));
  }

  std::error_code open_beneath(const file& folder, const std::string& path) {
    return keep(ldb::fs::file::open_beneath(folder.file_, path, O_RDONLY | O_NOCTTY));
  }

  std::optional<struct stat> status() const {
    const auto found = file_.stat();
    return found ? std::optional{*found} : std::nullopt;
  }

  // From its start. False unless it filled `into`.
  bool read(std::span<char> into) const { return file_.read_at(into, 0) == into.size(); }

 private:
  friend class client;

  std::error_code keep(ldb::result<ldb::fs::file> opened) {
    if (opened) file_ = std::move(*opened);
    return opened.error();
  }

  ldb::fs::file file_;
};

class client {
 public:
  // Holds no memory until bytes have come.
  class input {
   public:
    // Empty at the end, and after a failure.
    std::string_view bytes() const { return received_ ? received_->view() : std::string_view{}; }
    bool timed_out() const { return received_ == ldb::errc::timed_out; }

   private:
    friend class client;
    explicit input(ldb::result<ldb::net::buffer> received) : received_{std::move(received)} {}

    ldb::result<ldb::net::buffer> received_;
  };

  explicit client(ldb::net::stream accepted) : stream_{std::move(accepted)} {}

  input receive(duration timeout) { return input{stream_.receive(timeout)}; }
  std::size_t write(std::string_view bytes, duration timeout) { return stream_.write(bytes, timeout).value_or(0); }

  std::size_t send_file(const file& source, std::uint64_t offset, std::size_t count, duration timeout) {
    return stream_.send_file_some(source.file_, offset, count, timeout).value_or(0);
  }

  int native_handle() const { return stream_.native_handle(); }

 private:
  ldb::net::stream stream_;
};

class listener {
 public:
  std::error_code bind(const std::string& address) {
    auto bound = ldb::net::listener::bind(address);
    if (bound) listener_ = std::move(*bound);
    return bound.error();
  }

  std::uint16_t port() const { return listener_.port(); }

  // Nothing when the server stops.
  std::optional<client> accept() {
    auto accepted = listener_.accept();
    return accepted ? std::optional{client{std::move(*accepted)}} : std::nullopt;
  }

 private:
  ldb::net::listener listener_;
};

}  // namespace platform
