#include "sched/policy/slack.hpp"

#include <algorithm>

namespace ldb::detail {
namespace {

constexpr double least_window = 0.03;
constexpr double first_step = 0.002;
constexpr double step_growth = 1.15;  // so it doubles in half a second
constexpr double least_fall = 0.001;

constexpr double least_awaited = 0.02;
constexpr std::int64_t outside_patience = 10 * slack::patience;

// When this many times a rise has been admitted, the room came from releases.
constexpr double turnover_ratio = 4;
constexpr std::int64_t withdrawal_period = 4000 * millisecond;

}  // namespace

std::int64_t slack::patience_with(double awaited) const noexcept {
  return value_ != 0 && awaited >= std::max(least_awaited, value_ / 2) ? outside_patience : patience;
}

void slack::note_first_waiter(double use, instant now) noexcept {
  lowest_use_ = use;
  moved_at_ = now;
}

void slack::note_admission(double amount, double use, instant now) noexcept {
  note_first_waiter(use + amount, now);
  admitted_ += amount;
  if (value_ == 0 || admitted_ < turnover_ratio * last_rise_) return;
  step_ = 0;
  if (now - first_rise_at_ < withdrawal_period) return;
  withdrawn_ = value_;
  value_ = 0;
}

void slack::note_use(double use, instant now) noexcept {
  if (use <= lowest_use_ - least_fall) note_first_waiter(use, now);
}

void slack::rise(double excess, double need, double use, instant now) noexcept {
  const double before = std::max(value_, excess);
  if (value_ == 0) {
    window_ = std::max(least_window, need);
    value_ = std::max(excess + window_, first_step);
    if (withdrawn_ > before + need) value_ = std::min(value_, withdrawn_);
    withdrawn_ = step_ = 0;
    first_rise_at_ = now;
  } else {
    step_ = std::max(first_step, step_ * step_growth);
    value_ = before + step_;
  }
  last_rise_ = std::max(value_ - before, need);
  admitted_ = 0;
  note_first_waiter(use, now);
}

void slack::sink(double excess) noexcept { value_ = std::clamp(excess + window_, 0.0, value_); }

}  // namespace ldb::detail
