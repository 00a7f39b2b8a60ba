// The policy `graph`. It learns from the blocking graph what leaving each node acquires. While a resource is scarce, a
// gate holds back the threads that would acquire it, and threads that release nothing give way to those that do.
//
// The gates are shared, while run queues stay the workers' own. With a gate for each worker, a worker that got stuck
// would strand its threads, and a burst that one thread spawned would be admitted by that thread's worker alone. Only a
// thread that acquires, and only while something is scarce, takes the gates' lock.
#pragma once

#include <ldb/detail/atomic.hpp>
#include <ldb/detail/spin_lock.hpp>

#include "sched/policy/forecasts.hpp"
#include "sched/policy/gate.hpp"
#include "sched/policy/policy.hpp"

namespace ldb::detail {

class graph_policy final : public policy {
 public:
  std::string_view name() const noexcept override { return "graph"; }

  bool steers(const resource_reading& seen) noexcept override;
  void learn(const passage& seen) noexcept override;

  verdict judge(candidate& next, const resource_reading& seen) noexcept override;
  bool hold(const candidate& held, trace::resource scarce, const resource_reading& seen) noexcept override;
  std::size_t release(std::span<candidate> released, const situation& around) noexcept override;
  void settle(const trace::amounts& promised) noexcept override;
  trace::amounts settled() const noexcept override;

  trace::resource objects_to_accept(const situation& around) noexcept override;
  void note_held_accept(std::int64_t nanoseconds) noexcept override;

  void give_up() noexcept override { has_given_up_.store(true, relaxed); }
  holding_figures figures() const noexcept override;

 private:
  gate::level level_of(trace::resource which, const resource_reading& seen) const noexcept;
  rank rank_of(const candidate& next, trace::resource which) const noexcept;
  void promise(candidate& next, trace::resource which, std::int64_t need) noexcept;

  // These need the lock. A thread passes the gates in the order of the resources.
  trace::resource first_objection(candidate& next, trace::resource after, const resource_reading& seen) noexcept;
  void dismiss_cancelled(const situation& around) noexcept;
  bool add_to_gate(const candidate& held, trace::resource scarce, const resource_reading& seen) noexcept;

  forecasts forecasts_;
  atomic<bool> is_steering_{false};
  atomic<bool> has_given_up_{false};

  alignas(cache_line_bytes) trace::per_resource<atomic<std::int64_t>> settled_;
  trace::per_resource<atomic<std::int64_t>> awaited_;
  atomic<std::uint64_t> held_{0};
  atomic<std::uint64_t> holds_{0};
  atomic<std::uint64_t> held_ns_{0};

  spin_lock lock_;  // guards the rest
  trace::per_resource<gate> gates_{.memory = gate{false}, .descriptors = gate{true}};
  trace::amounts promised_{};  // ever; it may wrap
  std::uint32_t cancellations_ = 0;
  instant next_dismissal_ = 0;
};

}  // namespace ldb::detail
