#include "profiler/recorder/arrival_watch.hpp"

#include <fcntl.h>
#include <sys/epoll.h>

#include <array>
#include <span>

namespace ldb::detail {

arrival_watch::arrival_watch(const tick_clock& clock) noexcept : clock_{clock}, poller_{epoll_create1(EPOLL_CLOEXEC)} {}

atomic<std::uint64_t>* arrival_watch::slot_of(int socket) const noexcept {
  const auto index = static_cast<std::size_t>(socket);
  return slots_ && index < most_descriptors ? slots_.as<atomic<std::uint64_t>>() + index : nullptr;
}

// A worker may be using the descriptor's number, so a new instance takes its place.
void arrival_watch::clear() noexcept {
  if (!is_in_use()) return;
  const unique_fd empty{epoll_create1(EPOLL_CLOEXEC)};
  if (!empty || dup3(empty.get(), poller_.get(), O_CLOEXEC) < 0) return;
  is_in_use_.store(false, relaxed);
  round_.fetch_add(1, release);
}

void arrival_watch::add(int socket) noexcept {
  if (slot_of(socket) == nullptr) return;
  note_read(socket, clock_.after());  // the number may have been another socket's
  if (!is_in_use()) is_in_use_.store(true, relaxed);
  epoll_event wanted{.events = EPOLLIN | EPOLLET, .data = {.fd = socket}};
  epoll_ctl(poller_.get(), EPOLL_CTL_ADD, socket, &wanted);
}

void arrival_watch::remove(int socket) noexcept { epoll_ctl(poller_.get(), EPOLL_CTL_DEL, socket, nullptr); }

std::uint64_t arrival_watch::note_read(int socket, std::uint64_t now) noexcept {
  atomic<std::uint64_t>* const slot = slot_of(socket);
  if (slot == nullptr) return 0;
  const std::uint64_t earlier = slot->load(relaxed);
  slot->store((now + 1) & ~is_ready, relaxed);
  return (earlier & is_ready) != 0 ? earlier : 0;
}

void arrival_watch::look() noexcept {
  std::array<epoll_event, 256> ready;
  const std::uint64_t began = clock_.before();
  const int count = epoll_wait(poller_.get(), ready.data(), ready.size(), 0);
  const std::uint64_t ended = clock_.after();
  for (const epoll_event& each : std::span{ready}.first(count > 0 ? count : 0)) {
    if ((each.events & EPOLLIN) == 0) continue;
    atomic<std::uint64_t>& slot = *slot_of(each.data.fd);
    if (std::uint64_t seen = slot.load(relaxed); (seen & is_ready) == 0 && seen < began)
      slot.compare_exchange_strong(seen, ended | is_ready, relaxed);
  }
}

}  // namespace ldb::detail
