// GoogleTest and its samples, compiled from Debian's sources, with the whole run on one ldb thread.
#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include <stdexcept>
#include <vector>

#include "tests/linked/harness.hpp"

namespace ldb::test {
namespace {

// The samples all pass, and so format no message.
TEST(failures, are_described) {
  park();
  EXPECT_NONFATAL_FAILURE(EXPECT_EQ(std::vector({1.5, 2.5}), std::vector({1.5})), "{ 1.5, 2.5 }");
  EXPECT_NONFATAL_FAILURE(EXPECT_STREQ("one\ntwo\n", "one\nthree\n"), "+three");
  EXPECT_NONFATAL_FAILURE(EXPECT_NO_THROW(throw std::runtime_error{"thrown"}), "\"thrown\"");
}

CASE(runs_googletest) {
  if (depth() == 0) {
    GTEST_FLAG_SET(brief, true);
    testing::InitGoogleTest();
  }
  REQUIRE(RUN_ALL_TESTS() == 0);
  REQUIRE(testing::UnitTest::GetInstance()->successful_test_count() > 10);
}

}  // namespace
}  // namespace ldb::test
