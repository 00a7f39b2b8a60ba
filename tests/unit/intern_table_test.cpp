#include "profiler/recorder/intern_table.hpp"

#include <gtest/gtest.h>

#include <array>
#include <string>
#include <thread>
#include <vector>

#include "profiler/recorder/dictionary.hpp"

namespace ldb::detail {
namespace {

TEST(intern_table, gives_racing_threads_the_same_numbers) {
  constexpr std::uint32_t count = 5000;
  intern_table table{count};
  std::array<std::vector<std::uint32_t>, 4> numbers;
  {
    std::vector<std::jthread> threads;
    threads.reserve(numbers.size());
    for (auto& mine : numbers)
      threads.emplace_back([&] {
        for (std::uint32_t index = 0; index < count; ++index)
          mine.push_back(table.intern(std::to_string(index), count));
      });
  }
  EXPECT_EQ(table.size(), count);
  for (const auto& theirs : numbers) EXPECT_EQ(theirs, numbers[0]);
  for (std::uint32_t index = 0; index < count; ++index) ASSERT_EQ(table.at(numbers[0][index]), std::to_string(index));
}

TEST(intern_table, still_finds_old_entries_when_full) {
  intern_table table{2};
  EXPECT_EQ(table.intern("a", 100), 1U);
  EXPECT_EQ(table.intern("b", 100), 2U);
  EXPECT_EQ(table.intern("c", 100), 0U);
  EXPECT_EQ(table.intern("a", 100), 1U);
}

TEST(dictionary, keeps_room_for_requests_after_a_flood_of_thread_names) {
  dictionary names;
  for (std::uint32_t index = 0; index < dictionary::max_names; ++index) names.name("client " + std::to_string(index));
  EXPECT_EQ(names.text_of(names.name("one more")), "(too many names)");
  EXPECT_EQ(names.text_of(names.request_name("GET")), "GET");
}

TEST(dictionary, cuts_long_names) {
  dictionary names;
  EXPECT_EQ(names.text_of(names.name(std::string(1000, 'x'))).size(), dictionary::max_name_bytes);
}

TEST(dictionary, has_few_chains_for_all_the_ways_down_a_recursion) {
  constexpr std::uintptr_t waits = 1, left = 2, right = 3, caller = 4;  // NOLINT(readability-isolate-declaration)
  dictionary chains;
  for (unsigned turns = 0; turns < 1U << 17; ++turns) {
    std::vector<std::uintptr_t> addresses{waits};
    for (unsigned rest = turns; rest > 1; rest /= 2) addresses.push_back(rest % 2 == 0 ? left : right);
    addresses.push_back(caller);
    const std::vector<std::uintptr_t> kept = chains.addresses_of(chains.chain(addresses));
    ASSERT_EQ(kept.at(0), waits);
    ASSERT_EQ(kept.back(), caller);
  }
  EXPECT_EQ(chains.last_chain(), 5U);
}

}  // namespace
}  // namespace ldb::detail
