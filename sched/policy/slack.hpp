// How far a gate's ceilings stand above their places, because holding threads back did not help.
//
// Nothing tells a program that will release soon from one that first needs every thread to acquire, or from one whose
// memory is simply full. So when the gate has stalled, its ceilings rise: first by a window in which work can go on,
// and then by steps that grow until something comes back. They sink again as use falls.
//
// 1. Steps grow without a bound. Otherwise a program that needs ten times its limit would take too long to get there.
// 2. Now and then, while threads do release, the slack is withdrawn. Admitting one thread for each that leaves would
//    otherwise keep use at the highest ceiling that any stall ever reached.
#pragma once

#include <cstdint>

#include "base/clock.hpp"

namespace ldb::detail {

// Amounts are shares of the limit.
class slack {
 public:
  static constexpr std::int64_t patience = 100 * millisecond;

  double value() const noexcept { return value_; }

  // Since when waiting threads have seen no admission, and no fall in use.
  instant stalled_since() const noexcept { return moved_at_; }

  // `awaited` is what threads hold while they wait for a timer or for I/O. They will most likely release it.
  std::int64_t patience_with(double awaited) const noexcept;

  void note_first_waiter(double use, instant now) noexcept;
  void note_admission(double amount, double use, instant now) noexcept;
  void note_use(double use, instant now) noexcept;

  // Each takes how far use is above the waiter's usual ceiling, and what the waiter needs.
  void rise(double excess, double need, double use, instant now) noexcept;
  void sink(double excess) noexcept;

 private:
  double value_ = 0;
  double withdrawn_ = 0;  // what it was before it was last withdrawn, until it has risen again
  double window_ = 0;
  double step_ = 0;
  double last_rise_ = 0;
  double admitted_ = 0;  // since that rise
  double lowest_use_ = 0;
  instant moved_at_ = 0;
  instant first_rise_at_ = 0;
};

}  // namespace ldb::detail
