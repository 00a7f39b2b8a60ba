// Unsigned LEB128, the encoding of every number inside a block.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace ldb::trace {

inline constexpr std::size_t max_varint_bytes = 10;

// Returns the end of what it wrote.
inline char* put_varint(char* out, std::uint64_t value) noexcept {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out++ = static_cast<char>(value);
  return out;
}

inline void append_varint(std::string& bytes, std::uint64_t value) {
  char buffer[max_varint_bytes];
  bytes.append(buffer, put_varint(buffer, value));
}

inline void append_text(std::string& bytes, std::string_view text) {
  append_varint(bytes, text.size());
  bytes.append(text);
}

// Keeps a small difference small, whatever its sign.
constexpr std::uint64_t zigzag(std::uint64_t difference) noexcept {
  return (difference << 1) ^ (0 - (difference >> 63));
}
constexpr std::uint64_t unzigzag(std::uint64_t coded) noexcept { return (coded >> 1) ^ (0 - (coded & 1)); }

// Reads a payload. Past its end, or on a malformed number, it gives zeros and remembers that it failed.
class payload_cursor {
 public:
  explicit payload_cursor(std::string_view bytes) noexcept : next_{bytes.data()}, end_{next_ + bytes.size()} {}

  bool at_end() const noexcept { return next_ == end_; }
  bool failed() const noexcept { return failed_; }

  std::uint8_t byte() noexcept { return at_end() ? fail() : static_cast<std::uint8_t>(*next_++); }

  std::uint64_t number() noexcept {
    if (!at_end() && static_cast<std::uint8_t>(*next_) < 0x80) [[likely]]
      return static_cast<std::uint8_t>(*next_++);
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !at_end(); shift += 7) {
      const auto part = static_cast<std::uint8_t>(*next_++);
      value |= std::uint64_t{part & 0x7fU} << shift;
      if (part < 0x80) return value;
    }
    return fail();
  }

  // A number that must be less than `limit`.
  std::uint64_t number_below(std::uint64_t limit) noexcept {
    const std::uint64_t value = number();
    return value < limit ? value : fail();
  }

  std::string_view text() noexcept {
    std::uint64_t size = number();
    if (size > static_cast<std::uint64_t>(end_ - next_)) size = fail();
    const std::string_view found{next_, size};
    next_ += size;
    return found;
  }

  std::string_view rest() noexcept {
    const char* const first = std::exchange(next_, end_);
    return {first, end_};
  }

  std::uint8_t fail() noexcept {
    failed_ = true;
    next_ = end_;
    return 0;
  }

 private:
  const char* next_;
  const char* end_;
  bool failed_ = false;
};

}  // namespace ldb::trace
