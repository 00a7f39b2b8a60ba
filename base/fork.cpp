#include "base/fork.hpp"

namespace ldb::detail {
namespace {

std::uint32_t generation = 0;  // written only while the process has one thread
const in_forked_child count_forks{[] { ++generation; }};

}  // namespace

std::uint32_t fork_generation() noexcept { return generation; }

}  // namespace ldb::detail
