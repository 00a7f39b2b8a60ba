#pragma once

#include <liburing.h>

#include <array>
#include <cstdint>

#include "base/mapping.hpp"

namespace ldb::detail {

// Pooled buffers that the kernel picks from when bytes come, so that a waiting read holds none. A buffer that it has
// filled leaves for good, and another takes its place; a thread may thus keep its buffer for as long as it likes.
class provided_buffers {
 public:
  static constexpr std::uint16_t group = 0;

  provided_buffers() noexcept = default;
  provided_buffers(const provided_buffers&) = delete;
  provided_buffers& operator=(const provided_buffers&) = delete;
  ~provided_buffers();

  void register_with(io_uring& ring);  // needs Linux 5.19; throws std::system_error

  // These two need the lock on the ring's completions.
  void stock() noexcept;
  char* take(std::uint16_t id) noexcept;

 private:
  static constexpr std::uint16_t count = 256;

  void provide(std::uint16_t id) noexcept;

  const mapping shared_{count * sizeof(io_uring_buf)};
  std::array<char*, count> buffers_{};
};

}  // namespace ldb::detail
