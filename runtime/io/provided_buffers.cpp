#include "runtime/io/provided_buffers.hpp"

#include <system_error>

#include "runtime/io/buffer_pool.hpp"

namespace ldb::detail {

provided_buffers::~provided_buffers() {
  for (char* const each : buffers_) delete[] each;
}

void provided_buffers::register_with(io_uring& ring) {
  io_uring_buf_reg request{};
  request.ring_addr = reinterpret_cast<std::uintptr_t>(shared_.data());
  request.ring_entries = count;
  request.bgid = group;
  if (const int status = shared_ ? io_uring_register_buf_ring(&ring, &request, 0) : -ENOMEM; status < 0)
    throw std::system_error{-status, std::system_category(), "io_uring_register of a buffer ring (Linux 5.19)"};
}

void provided_buffers::stock() noexcept {
  for (std::uint16_t id = 0; id < count; ++id)
    if (buffers_[id] == nullptr) provide(id);
}

char* provided_buffers::take(std::uint16_t id) noexcept {
  char* const filled = buffers_[id];
  provide(id);
  return filled;
}

void provided_buffers::provide(std::uint16_t id) noexcept {
  buffers_[id] = borrow_buffer();
  if (buffers_[id] == nullptr) return;
  // The header's own array member stands at the wrong offset in C++, in some versions.
  auto* const ring = shared_.as<io_uring_buf_ring>();
  io_uring_buf& entry = shared_.as<io_uring_buf>()[ring->tail & (count - 1)];
  entry.addr = reinterpret_cast<std::uintptr_t>(buffers_[id]);
  entry.len = net::buffer::max_size;
  entry.bid = id;
  io_uring_buf_ring_advance(ring, 1);
}

}  // namespace ldb::detail
