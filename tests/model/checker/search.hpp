// Runs one scenario in many schedules. The same plan gives the same schedules each time.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ldb::model {

struct search_plan {
  std::uint64_t random_schedules = 0;  // zero asks for an exhaustive search
  unsigned preemptions = 0;            // the most in a schedule of an exhaustive search
};

struct search_result {
  std::uint64_t schedules = 0;
  std::string failure;                  // of the last schedule; empty if all passed
  std::string history;                  // its last steps
  std::vector<std::string> never_seen;  // of sometimes()
};

search_result search(void (*scenario)(), const search_plan& plan);

}  // namespace ldb::model
