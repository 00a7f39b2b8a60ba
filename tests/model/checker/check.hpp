// A check: scenarios that must pass as the code is written, and fail when any ordering in its subjects is weakened.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tests/model/checker/search.hpp"

namespace ldb::model {

constexpr search_plan every_schedule(unsigned most_preemptions) noexcept { return {0, most_preemptions}; }
constexpr search_plan random_schedules(std::uint64_t count) noexcept { return {count, 0}; }

struct scenario {
  std::string_view name;
  void (*run)();
  search_plan plan;
  bool deepens = true;  // false where one more preemption makes too many schedules to wait for
};

// A weakening that no scenario notices. It is an error if one does, or if there is no such weakening.
struct excuse {
  std::string_view code;     // a part of its line
  std::string_view dropped;  // "acquire", "release", "seq_cst", or one of them "on failure"
  std::string_view reason;
  std::string_view covered_by{};  // a part of another line; then it must be noticed if that is weakened too
};

struct check {
  std::string_view name;
  std::vector<std::string_view> subjects;  // files, of which the scenarios must reach every ordering
  std::vector<scenario> scenarios;
  std::vector<excuse> excuses;
};

// Prints what it finds. A `scale` above one multiplies the random schedules, and allows one more preemption.
[[nodiscard]] bool passes(const check& chosen, std::span<const check> all, const std::string& source_root,
                          unsigned scale);

}  // namespace ldb::model
