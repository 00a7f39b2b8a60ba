// Notes when bytes reach a socket while its worker is kept from reading it.
//
// A read gives the kernel's stamp of its newest segment, so the wait of the older ones would go unseen. During a long
// turn the scanner therefore looks at an epoll instance of the recorder's own, which takes no event from the workers.
//
//   read at T --the scanner, in a look that began after T--> ready by T' --the next read--> read at T''
//
// 1. A look that began before the last read ended proves nothing: it may have seen the bytes which that read took.
// 2. T' is read after the look, so the bytes came no later. A clock that started early would invent delay.
// 3. A socket is removed before it is closed. A forked child may keep it open, and its bytes would then be put down to
//    the next socket with its number.
#pragma once

#include <cstddef>
#include <cstdint>
#include <ldb/detail/atomic.hpp>

#include "base/clock.hpp"
#include "base/file.hpp"
#include "base/mapping.hpp"

namespace ldb::detail {

// Times are ticks. Without a descriptor or memory for it, it notes nothing.
class arrival_watch {
 public:
  explicit arrival_watch(const tick_clock& clock) noexcept;

  // Forgets every socket, so that their packets no longer pay for it. Each has to be added again in the next round.
  void clear() noexcept;
  std::uint32_t round() const noexcept { return round_.load(acquire); }  // never zero

  void add(int socket) noexcept;
  void remove(int socket) noexcept;
  bool is_in_use() const noexcept { return is_in_use_.load(relaxed); }

  // After each read. Gives a time by which its first bytes had come, or zero.
  std::uint64_t note_read(int socket, std::uint64_t now) noexcept;

  void look() noexcept;

 private:
  static constexpr std::size_t most_descriptors = std::size_t{1} << 20;
  static constexpr std::uint64_t is_ready = 1;

  atomic<std::uint64_t>* slot_of(int socket) const noexcept;

  const tick_clock clock_;
  const unique_fd poller_;
  atomic<bool> is_in_use_{false};
  atomic<std::uint32_t> round_{1};
  const mapping slots_{most_descriptors * sizeof(std::uint64_t)};
};

}  // namespace ldb::detail
