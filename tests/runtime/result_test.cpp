#include <memory>
#include <string>
#include <vector>

#include "tests/runtime/harness.hpp"

namespace ldb::test {
namespace {

TEST(result, holds_a_value) {
  result<std::string> text{"abc"};
  EXPECT_TRUE(text.has_value());
  EXPECT_TRUE(text);
  EXPECT_FALSE(text.error());
  EXPECT_EQ(*text, "abc");
  EXPECT_EQ(text->size(), 3U);
  EXPECT_EQ(text.value(), "abc");
  EXPECT_EQ(text.value_or("other"), "abc");
  EXPECT_EQ(result<int>{}.value(), 0);
}

TEST(result, holds_an_error) {
  const result<int> failed{errc::closed};
  EXPECT_FALSE(failed.has_value());
  EXPECT_FALSE(failed);
  EXPECT_EQ(failed.error(), errc::closed);
  EXPECT_EQ(failed.value_or(7), 7);
  try {
    failed.value();
    ADD_FAILURE() << "value() did not throw";
  } catch (const std::system_error& error) {
    EXPECT_EQ(error.code(), errc::closed);
  }
}

TEST(result, of_void_is_success_or_an_error) {
  EXPECT_TRUE(result<void>{});
  EXPECT_NO_THROW(result<void>{}.value());
  EXPECT_FALSE(result<void>{errc::cancelled});
  EXPECT_THROW(result<void>{errc::cancelled}.value(), std::system_error);
}

TEST(result, tests_for_success_not_for_the_value) {
  EXPECT_TRUE(result<bool>{false});
  EXPECT_TRUE(result<std::size_t>{0U});
}

TEST(result, moves_a_move_only_value_out) {
  const auto make = [] { return result<std::unique_ptr<int>>{std::make_unique<int>(5)}; };
  EXPECT_EQ(*make().value(), 5);
  EXPECT_EQ(*make().value_or(nullptr), 5);
  EXPECT_EQ(make().transform([](std::unique_ptr<int> number) { return *number; }).value(), 5);
}

TEST(result, takes_an_error_code_as_a_value_only_in_place) {
  const std::error_code code = errc::closed;
  EXPECT_FALSE(result<std::error_code>{code});
  EXPECT_EQ((result<std::error_code>{std::in_place, code}.value()), code);
}

TEST(result, chains_on_success_and_passes_an_error_through) {
  const auto halve = [](int number) { return number % 2 == 0 ? result<int>{number / 2} : result<int>{errc::closed}; };
  const auto show = [](int number) { return std::to_string(number); };
  const result<int> twelve{12};
  EXPECT_EQ(twelve.and_then(halve).and_then(halve).transform(show).value(), "3");
  EXPECT_FAILS(twelve.and_then(halve).and_then(halve).and_then(halve).transform(show), errc::closed);
  EXPECT_OK(twelve.transform([](int) {}));
  EXPECT_EQ(result<void>{}.transform([] { return 1; }).value(), 1);
  EXPECT_FAILS(result<void>{errc::timed_out}.and_then([] { return result<int>{1}; }), errc::timed_out);
}

TEST(result, recovers_only_from_an_error) {
  const auto recover = [](std::error_code) { return result<int>{-1}; };
  EXPECT_EQ(result<int>{3}.or_else(recover).value(), 3);
  EXPECT_EQ(result<int>{errc::closed}.or_else(recover).value(), -1);
  EXPECT_OK(result<void>{errc::closed}.or_else([](std::error_code) { return result<void>{}; }));
}

TEST(result, compares_with_values_errors_and_results) {
  const std::vector<result<int>> results{1, 1, 2, errc::closed, errc::closed};
  const result<int>& one = results[0];
  const result<int>& closed = results[3];
  EXPECT_TRUE(one == 1 && one != 2 && closed != 1);
  EXPECT_TRUE(closed == errc::closed && closed != errc::cancelled && one != errc::closed);
  EXPECT_TRUE(one == results[1] && one != results[2] && one != closed);
  EXPECT_TRUE(closed == results[4]);
  EXPECT_TRUE(result<void>{errc::closed} == errc::closed && result<void>{} != errc::closed);
}

TEST(errc, matches_the_standard_conditions) {
  EXPECT_EQ(make_error_code(errc::timed_out), std::errc::timed_out);
  EXPECT_EQ(make_error_code(errc::cancelled), std::errc::operation_canceled);
  EXPECT_NE(make_error_code(errc::closed), std::errc::timed_out);
  EXPECT_NE(make_error_code(errc::closed), std::errc::no_such_process) << "which has the same number";
}

TEST(errc, has_words_for_each_code) {
  EXPECT_CONTAINS(error_category().name(), "ldb");
  EXPECT_CONTAINS(make_error_code(errc::timed_out).message(), "deadline");
  EXPECT_CONTAINS(make_error_code(errc::cancelled).message(), "cancel");
  EXPECT_CONTAINS(make_error_code(errc::closed).message(), "closed");
}

}  // namespace
}  // namespace ldb::test
