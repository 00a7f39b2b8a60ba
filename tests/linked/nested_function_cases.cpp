#include "tests/linked/harness.hpp"

extern "C" long sum_with_nested_function(int frames, void (*innermost)());

namespace ldb::test {
namespace {

CASE(calls_a_nested_function) { REQUIRE(sum_with_nested_function(1000, park) == 500'500); }

}  // namespace
}  // namespace ldb::test
