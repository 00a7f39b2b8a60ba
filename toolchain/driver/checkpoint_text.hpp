// The result of the post-link step, for people.
#pragma once

#include <string>

#include "stacks/checkpoints/post_link.hpp"

namespace ldb::driver {

// Of the functions of ldb and of the standard library, the table lists those that the program's own call, and the graph
// only counts them.
std::string checkpoint_table(const checkpoints::link_result& result, const checkpoints::link_options& options);
std::string checkpoint_dot(const checkpoints::link_result& result, const checkpoints::link_options& options);

}  // namespace ldb::driver
