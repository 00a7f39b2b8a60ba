// A file descriptor, and the threads that use it.
//
// 1. The descriptor is closed by whoever leaves last, never under a running operation. Otherwise a new socket could
//    take its number, and that operation would read a stranger's bytes.
// 2. These objects are reused but never freed. So an epoll event that comes late does no harm: it causes one retry.
#pragma once

#include <array>
#include <cstdint>
#include <ldb/detail/wait_queue.hpp>
#include <mutex>
#include <string>

#include "base/file.hpp"
#include "runtime/io/race_order.hpp"
#include "runtime/waiting.hpp"

namespace ldb::detail {

enum class direction : std::uint8_t { in, out };

// close() ends its wait with outcome::closed, or, for a kernel thread inside poll(), writes to `wake_event`.
struct io_waiter : waiter {
  direction awaited = direction::in;
  bool wants_edges = false;
  int wake_event = -1;
  std::uint64_t ready_ticks = 0;
};

class alignas(cache_line_bytes) descriptor {
 public:
  enum class kind : std::uint8_t { tcp, unix_stream, datagram, file, borrowed };

  // Keeps the descriptor open for one operation. False if it is closed.
  class use {
   public:
    explicit use(descriptor* target) noexcept : target_{target != nullptr && target->enter() ? target : nullptr} {}
    use(const use&) = delete;
    use& operator=(const use&) = delete;
    ~use() {
      if (target_ != nullptr) target_->leave();
    }
    explicit operator bool() const noexcept { return target_ != nullptr; }

   private:
    descriptor* const target_;
  };

  // Where an epoll set has it registered. The lock guards this.
  struct registration {
    std::uint64_t runtime = 0;
    int epoll = -1;
    std::uint32_t fork_generation = 0;
  };

  static descriptor* adopt(unique_fd file, kind type);
  static descriptor* borrow(int number);

  // Closes it, and gives the object back.
  static void destroy(descriptor* target) noexcept;

  // Returns once the descriptor is closed.
  void close() noexcept;

  int number() const noexcept { return number_; }
  kind type() const noexcept { return type_; }
  bool is_closed() const noexcept { return (users_.load(acquire) & closed_bit) != 0; }

  // The file of a Unix listener.
  void remove_at_close(std::string path);

  // The waiters. Hold the lock, and check is_closed(), to add one.
  spin_lock& lock() noexcept { return queue_.lock; }
  intrusive_list<waiter>& waiters() noexcept { return queue_.waiters; }
  void withdraw(io_waiter& node) noexcept;

  // For epoll, which reports changes only. A thread notes the count, tries its call, and waits only if the count is
  // still the same; so a change that comes between the call and the wait is not missed.
  std::uint32_t edges(direction way) const noexcept { return edges_[static_cast<std::size_t>(way)].load(acquire); }
  void on_edge(bool in, bool out, bool hung_up, std::uint64_t ticks) noexcept;

  // A short read from TCP has emptied the socket, so until the next edge another read would only say so.
  void note_drained(std::uint32_t edges_before) noexcept { drained_at_.store(edges_before, relaxed); }
  bool is_drained(std::uint32_t edges_now) const noexcept {
    return drained_at_.load(relaxed) == edges_now && !is_irregular();
  }

  // It has had a hang-up, an error or urgent data.
  bool is_irregular() const noexcept { return hung_up_.load(relaxed); }

  registration registered;
  const void* race_token = nullptr;           // fixed once it is handed out
  atomic<bool> stamps_arrivals{false};        // SO_TIMESTAMPNS is on
  atomic<std::uint8_t> ring_reads{0};         // so far, up to where they move to epoll
  atomic<std::uint32_t> watched_in_round{0};  // of the recorder's arrival_watch; zero for never
  atomic<bool> named_shortage{false};         // accept() has printed the limit that it ran into

 private:
  static constexpr std::uint32_t closed_bit = 1;
  static constexpr std::uint32_t one_user = 2;
  static constexpr std::uint64_t not_drained = ~std::uint64_t{0};

  static descriptor* make(int number, kind type);
  bool enter() noexcept;
  void leave() noexcept;
  bool wait_until_released() noexcept;

  int number_ = -1;
  kind type_ = kind::borrowed;
  atomic<std::uint32_t> users_{closed_bit};  // being open counts as one
  std::array<atomic<std::uint32_t>, 2> edges_{};
  atomic<std::uint64_t> drained_at_{not_drained};
  atomic<bool> hung_up_{false};

  wait_queue queue_;  // its lock guards the next two
  intrusive_list<waiter> closers_;
  bool released_ = true;

  struct socket_file;
  socket_file* file_ = nullptr;
  descriptor* next_free_ = nullptr;
};

}  // namespace ldb::detail
