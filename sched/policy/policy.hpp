// Which runnable threads run now, and which wait for a resource to be released.
//
// This class itself is the policy `fifo`, which lets every thread run in its turn. A policy knows no worker and no
// clock, so a simulation can drive it. Any worker may call any function at any time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/clock.hpp"
#include "profiler/format/records.hpp"

namespace ldb::detail {

struct thread_record;

struct resource_reading {
  trace::amounts use{};
  trace::amounts limit{};               // zero is none
  trace::amounts settled{};             // the policy's own figure, from before the use was read
  std::int64_t own_descriptors = 0;     // the part of their use that is ldb's sockets and files
  std::int64_t opened_by_handlers = 0;  // grows whenever anything but accept() takes a descriptor
  std::uint32_t cancellations = 0;      // changes whenever a thread that may be held is cancelled
};

// A runnable thread, about to leave its node.
struct candidate {
  thread_record* thread = nullptr;
  trace::chain_id node = trace::no_chain;
  trace::amounts holds{};     // what it has acquired and not released
  trace::amounts promised{};  // set aside for it by the policy, until settle()
  instant held_since = 0;
  bool is_joined =
      false;  // it runs in the place of the thread that joins it, whose holdings count as its own, or the reverse
};

// One thread's way along an edge.
struct passage {
  trace::chain_id from = trace::no_chain;
  trace::graph_node to;
  bool can_wait_there = true;  // false for a lock's holder or waiter
  trace::amounts change{};
  trace::amounts awaited_change{};  // in what threads hold while they wait for a timer or for I/O
};

// A thread that has waited this often since it last acquired may be polling for another thread.
inline constexpr std::uint8_t most_outside_waits = 32;

struct verdict {
  enum class kind : std::uint8_t { run, give_way, hold };

  kind what = kind::run;
  trace::resource scarce = trace::resource::none;
};

struct holding_figures {
  std::uint64_t threads = 0;  // now
  std::uint64_t times = 0;
  std::uint64_t total_ns = 0;
};

// What a worker knows when it asks.
struct situation {
  resource_reading reading;
  instant now = 0;
  instant all_ran_since = 0;  // since then, each of its runnable threads has had many turns
  bool (*is_cancelled)(const thread_record*) = nullptr;
};

class policy {
 public:
  policy() = default;
  policy(const policy&) = delete;
  virtual ~policy() = default;

  virtual std::string_view name() const noexcept { return "fifo"; }

  // While this is true, workers bring it every thread, and every passage. Otherwise they bring only samples of those.
  virtual bool steers(const resource_reading&) noexcept { return false; }
  virtual void learn(const passage&) noexcept {}

  // After `hold`, the caller passes the thread to hold(). If that fails, it runs.
  virtual verdict judge(candidate&, const resource_reading&) noexcept { return {}; }
  [[nodiscard]] virtual bool hold(const candidate&, trace::resource, const resource_reading&) noexcept { return false; }

  // Gives the number of threads that may now run. Someone must keep asking while any is held.
  virtual std::size_t release(std::span<candidate>, const situation&) noexcept { return 0; }

  // The thread has taken what was set aside for it, or will not.
  virtual void settle(const trace::amounts&) noexcept {}

  // The sum of those. What is settled after a reading is not in its use, and so still counts as set aside.
  virtual trace::amounts settled() const noexcept { return {}; }

  // Why accept() should leave a connection in the kernel's queue for now, if it should.
  virtual trace::resource objects_to_accept(const situation&) noexcept { return trace::resource::none; }
  virtual void note_held_accept(std::int64_t) noexcept {}  // for that many nanoseconds

  // The runtime is ending. It holds no thread from now on.
  virtual void give_up() noexcept {}

  virtual holding_figures figures() const noexcept { return {}; }
};

}  // namespace ldb::detail
