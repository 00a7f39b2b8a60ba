// Finds the deepest function that holds the time.
//
// The innermost function of each instant would split a slow loop among the helpers that it calls. So a callee is a
// cause of its own only if it has most of its caller's time: either over the whole delay, or in the stalls in which it
// occurs. Otherwise its time is folded into the caller.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "profiler/analysis/tail/excess.hpp"

namespace ldb::analysis {

class folding {
 public:
  folding(const std::vector<debt>& excess, const episode_sample& stalls, const usual_work& usual, place_names& names);

  // How many of the innermost frames of the charge's place are folded away.
  std::size_t depth_of(const charge& on) const;

 private:
  // Of two different moments of one stall: the first is in the callee, and the second in the caller or the callee.
  struct pairs {
    double in_caller = 0;
    double in_callee = 0;
  };

  // A sample's time goes with itself, which is no evidence.
  struct weight {
    double time_ns = 0;
    double alone = 0;
  };

  struct weights {
    id_map<weight> functions;
    id_map<weight> calls;  // by caller and callee

    void add(const std::vector<function_id>& path, weight added);
  };

  bool holds_the_time(function_id caller, function_id callee) const;

  place_names& names_;
  weights delay_;
  id_map<pairs> in_stalls_;
};

}  // namespace ldb::analysis
