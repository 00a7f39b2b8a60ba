// Admits the threads that acquire one resource, as there is room for them.
//
// A thread that is further along has a higher ceiling, so that those who hold some can get the rest and finish:
//
//    98%  finishing   its node's next edges release more than they acquire
//    94%  under way   it already holds a fair part of what it needs
//    90%  beginning   the others, such as new threads
//    85%  accept()
//
// Waiting threads stand in a lane for each node. Lanes are served by stride scheduling: those of one rank take turns,
// and a lane of a lower rank is due once the others have had a number of admissions since its own.
//
// 1. No thread passes a waiting one of its own rank. Otherwise small needs would starve a large one. This is also the
//    hysteresis: once a thread waits, all after it do, until the lanes are empty.
// 2. What an admitted thread will need counts as used. Otherwise all would be admitted before the first had taken any.
// 3. A gate that stalls raises its ceilings (slack.hpp). So every thread is admitted in the end.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>

#include "sched/policy/policy.hpp"
#include "sched/policy/slack.hpp"

namespace ldb::detail {

enum class rank : std::uint8_t { beginning, under_way, finishing };

// The caller holds a lock.
class gate {
 public:
  struct level {
    std::int64_t use = 0;  // with what is promised
    std::int64_t limit = 0;
    std::int64_t awaited = 0;  // held by threads that wait for a timer or for I/O
  };

  struct entrant {
    candidate who;
    std::int64_t need = 0;
  };

  // Beyond a hard limit, the acquisition itself fails.
  explicit gate(bool has_hard_limit) noexcept : has_hard_limit_{has_hard_limit} {}

  bool is_idle(instant now) const noexcept { return lanes_.empty() && !accept_waits(now); }

  bool admits_at_once(rank its, std::int64_t need, level seen) noexcept;
  void hold(rank its, const entrant& added, level seen);  // throws std::bad_alloc, and then has not taken it
  std::optional<entrant> admit_next(level seen, const situation& around) noexcept;
  std::optional<entrant> take_any() noexcept;

  // Has the cancelled threads admitted next, whatever the use.
  void dismiss_cancelled(const situation& around) noexcept;

  bool admits_accept(level seen, const situation& around) noexcept;

 private:
  using lane_key = std::pair<rank, trace::chain_id>;

  // When a lane of a low rank is due.
  struct turn {
    std::uint64_t pass = 0;
    instant not_before = 0;
  };

  struct lane {
    std::deque<entrant> waiting;
    turn next;
  };

  using lane_map = std::map<lane_key, lane>;

  static constexpr std::size_t rank_count = 3;

  turn turn_after(instant now, std::uint64_t stride) const noexcept;
  bool is_due(const turn& its, instant now) const noexcept { return admissions_ >= its.pass && now >= its.not_before; }
  bool accept_waits(instant now) const noexcept;
  bool fits(double ceiling, std::int64_t need, level seen) const noexcept;
  void consider_stall(double ceiling, std::int64_t need, level seen, const situation& around) noexcept;
  void note_admission(std::int64_t need, level seen, instant now) noexcept;
  bool is_in_reserve(level seen, const situation& around) noexcept;
  entrant take_from(lane_map::iterator chosen) noexcept;

  const bool has_hard_limit_;
  lane_map lanes_;                                    // none is empty
  std::array<trace::chain_id, rank_count> served_{};  // the lane that each rank served last
  std::uint64_t admissions_ = 0;                      // the stride scheduler's time
  std::optional<rank> overdue_;                       // a low rank that is due, for which the others wait
  slack slack_;
  std::deque<entrant> dismissed_;

  turn accept_turn_;
  instant accept_refused_at_ = -1;  // negative unless the last answer was no
  std::int64_t opened_by_handlers_ = 0;
  instant reserve_used_at_ = 0;  // or when accept() came up against it
  bool is_reserve_waived_ = false;
  instant admitted_at_ = 0;
  bool ignores_hard_limit_ = false;
};

}  // namespace ldb::detail
