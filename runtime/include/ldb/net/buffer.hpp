#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

namespace ldb {
namespace detail {
void give_back_buffer(char* bytes) noexcept;
}

namespace net {

// Received bytes, in memory on loan from a pool. Destroying the buffer gives it back.
class buffer {
 public:
  static constexpr std::size_t max_size = 16 << 10;

  buffer() = default;
  buffer(buffer&& other) noexcept
      : bytes_{std::exchange(other.bytes_, nullptr)}, size_{std::exchange(other.size_, 0)} {}
  buffer& operator=(buffer&& other) noexcept {
    buffer dropped{std::move(other)};
    std::swap(bytes_, dropped.bytes_);
    std::swap(size_, dropped.size_);
    return *this;
  }
  ~buffer() {
    if (bytes_ != nullptr) detail::give_back_buffer(bytes_);
  }

  char* data() noexcept { return bytes_; }
  const char* data() const noexcept { return bytes_; }
  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  const char* begin() const noexcept { return bytes_; }
  const char* end() const noexcept { return bytes_ + size_; }

  std::string_view view() const noexcept { return {bytes_, size_}; }
  operator std::string_view() const noexcept { return view(); }

  friend bool operator==(const buffer& left, std::string_view right) noexcept { return left.view() == right; }

 private:
  friend class stream;

  buffer(char* bytes, std::size_t size) noexcept : bytes_{bytes}, size_{size} {}

  char* bytes_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace net
}  // namespace ldb
