#pragma once

#include <functional>
#include <string>

#include "profiler/format/event.hpp"

namespace ldb::detail {

struct listing_options {
  bool only_those_involved = false;  // as in a census
  bool takes_samples = true;
  std::function<void(const trace::event&)> see{};  // all that the census tells
};

// What every thread of the process is doing, as a trace that has nothing but a skip, and a sample of each running
// thread. It takes at most a second longer than the census.
std::string list_threads(const listing_options& options = {});

}  // namespace ldb::detail
