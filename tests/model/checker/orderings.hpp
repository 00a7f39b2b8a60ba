// The orderings that the code under test asks for, as it reaches them, and the means to give it less.
#pragma once

#include <source_location>
#include <span>
#include <string>
#include <vector>

#include "tests/model/checker/model.hpp"

namespace ldb::model {

// One argument of one operation in the source.
struct site {
  std::source_location where;
  bool is_for_failure = false;  // the second ordering of a compare-and-exchange
  order written = order::relaxed;

  friend bool operator==(const site& left, const site& right) noexcept;
};

// The smallest step down: acquire and release become relaxed, acq_rel either of them, and seq_cst acq_rel.
struct weakening {
  site place;
  order left = order::relaxed;

  std::string dropped() const;  // such as "release", or "acquire on failure"
};

std::vector<weakening> weakenings_of(const site& place);

// Those that are not relaxed.
const std::vector<site>& sites_reached() noexcept;

// Until the next call.
void weaken(std::span<const weakening> chosen);

order order_at(const site& place) noexcept;

}  // namespace ldb::model
