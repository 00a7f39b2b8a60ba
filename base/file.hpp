#pragma once

#include <unistd.h>

#include <string>
#include <string_view>
#include <utility>

namespace ldb::detail {

// Owns a descriptor; negative means none.
class unique_fd {
 public:
  unique_fd() = default;
  explicit unique_fd(int number) noexcept : number_{number} {}
  unique_fd(unique_fd&& other) noexcept : number_{other.release()} {}
  unique_fd& operator=(unique_fd&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~unique_fd() {
    if (number_ >= 0) close(number_);
  }

  explicit operator bool() const noexcept { return number_ >= 0; }
  int get() const noexcept { return number_; }
  int release() noexcept { return std::exchange(number_, -1); }

 private:
  int number_ = -1;
};

// For files in /proc and /sys. Empty if it cannot be read.
std::string read_small_file(const std::string& path);

// Returns zero, or the errno value.
int write_fully(int descriptor, std::string_view bytes) noexcept;

}  // namespace ldb::detail
