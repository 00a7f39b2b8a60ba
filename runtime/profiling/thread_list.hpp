#pragma once

#include <string>

namespace ldb::detail {

// What every thread of the process is doing, as a trace that has nothing but a skip, and a sample of each running
// thread. It takes at most a second longer than the census.
std::string list_threads();

}  // namespace ldb::detail
