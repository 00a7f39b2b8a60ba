#pragma once

#include <cstddef>

#include "profiler/analysis/tail/delay_pass.hpp"

namespace ldb::analysis {

// For the pieces from `first_new` on: notes the calls that their culprits were in, puts them in order, and keeps the
// number of both within bounds.
void tidy_timeline(followed_request& followed, std::size_t first_new, const replay& history, code_reader& code);

}  // namespace ldb::analysis
