// A channel without its element type, so that the library holds one copy of the protocol, and select can mix types.
#pragma once

#include <cstddef>
#include <ldb/deadline.hpp>
#include <ldb/detail/wait_queue.hpp>
#include <ldb/result.hpp>
#include <span>

namespace ldb::detail {

struct element_type {
  std::size_t size;
  std::size_t alignment;
  void (*move_construct)(void* to, void* from) noexcept;
  void (*destroy)(void* element) noexcept;
};

class channel_core;
class wakeups;

// One send or receive, and its place in the channel's queue.
struct channel_operation : waiter {
  enum class status : std::uint8_t { pending, done, closed };

  channel_operation(channel_core& on, bool is_send, void* element) noexcept
      : channel{&on}, item{element}, sends{is_send} {}

  channel_core* channel;
  void* item;  // a send moves from it; a receive constructs in it
  bool sends;
  status state = status::pending;
};

class channel_core {
 public:
  channel_core(const element_type& type, std::size_t capacity, label name);
  channel_core(const channel_core&) = delete;
  channel_core& operator=(const channel_core&) = delete;
  ~channel_core();

  result<void> perform(channel_operation& operation, deadline until) noexcept;
  result<void> perform_if_ready(channel_operation& operation) noexcept;

  // Performs one of the operations, and gives its index. `scratch` is as long as `operations`.
  static result<std::size_t> select(std::span<channel_operation> operations, std::span<channel_core*> scratch,
                                    deadline until) noexcept;

  void close() noexcept;
  bool is_closed() const noexcept;
  std::size_t size() const noexcept;
  std::size_t capacity() const noexcept { return capacity_; }

 private:
  bool attempt(channel_operation& operation, wakeups& woken) noexcept;
  bool attempt_send(void* item, wakeups& woken) noexcept;
  bool attempt_receive(void* item, wakeups& woken) noexcept;
  void* element(std::size_t offset) const noexcept;
  intrusive_list<waiter>& queue_of(const channel_operation& operation) noexcept {
    return operation.sends ? senders_ : receivers_;
  }

  mutable spin_lock lock_;  // guards the next five, and the buffer's contents
  bool closed_ = false;
  std::size_t first_ = 0;
  std::size_t count_ = 0;
  intrusive_list<waiter> senders_;
  intrusive_list<waiter> receivers_;

  const element_type& type_;
  const std::size_t capacity_;
  std::byte* const buffer_;
  const label name_;
};

}  // namespace ldb::detail
