#include "stacks/guarded/guarded_pool.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <system_error>

#include "base/file.hpp"
#include "stacks/sanitizer.hpp"

namespace ldb::detail {
namespace {

constexpr std::size_t stack_bytes = 64 << 10;

std::byte* take_one(guarded_pool& pool) {
  std::byte* stack = nullptr;
  pool.take({&stack, 1});
  return stack;
}

void touch_stack(std::byte* address) { *reinterpret_cast<volatile char*>(address) = 1; }

bool is_stack_resident(std::byte* page) {
  unsigned char resident = 0;
  return mincore(page, page_bytes, &resident) == 0 && (resident & 1) != 0;
}

class stack_guards : public testing::TestWithParam<guard_method> {};

TEST_P(stack_guards, stand_under_every_stack) {
  guarded_pool pool{{stack_bytes, GetParam()}};
  pool.reserve(100);
  for (int index = 0; index < 100; ++index) {
    std::byte* const stack = take_one(pool);
    touch_stack(stack);
    touch_stack(stack + stack_bytes - 1);
    if (index % 33 != 0) continue;
    EXPECT_DEATH(touch_stack(stack - 1), "");
    EXPECT_DEATH(touch_stack(stack - guard_bytes), "");
  }
}

INSTANTIATE_TEST_SUITE_P(both, stack_guards, testing::Values(guard_method::madvise, guard_method::mprotect));

TEST(guarded_pool, names_the_mapping_limit_instead_of_dropping_guards) {
  const auto limit = std::strtoul(read_small_file("/proc/sys/vm/max_map_count").c_str(), nullptr, 10);
  if (limit > 2'000'000 || sanitizer_is_present()) GTEST_SKIP() << "the limit cannot be reached here";
  guarded_pool pool{{stack_bytes, guard_method::mprotect}};
  try {
    pool.reserve(limit);
    FAIL() << "it reserved more stacks than it can guard";
  } catch (const std::system_error& error) {
    EXPECT_NE(std::string{error.what()}.find("vm.max_map_count (" + std::to_string(limit)), std::string::npos);
  }
  pool.reserve(1);
  touch_stack(take_one(pool));
}

TEST(guarded_pool, serves_a_reservation_that_another_worker_made) {
  guarded_pool pool{{stack_bytes}};
  guarded_cache first{pool};
  guarded_cache second{pool};
  for (int round = 0; round < 4; ++round) {
    std::set<std::byte*> stacks;
    for (int index = 0; index < 500; ++index) first.reserve();
    for (int index = 0; index < 500; ++index) stacks.insert(second.take().low);
    EXPECT_EQ(stacks.size(), 500U);
    for (std::byte* each : stacks) first.give(each);
  }
  EXPECT_LT(pool.usage().stacks, 600U);
}

TEST(guarded_pool, gives_memory_back_after_a_spike_and_keeps_the_guards) {
  guarded_pool pool{{stack_bytes}};
  std::vector<std::byte*> stacks(2000);
  pool.reserve(stacks.size());
  for (std::byte*& each : stacks) touch_stack(each = take_one(pool));
  pool.give(stacks);

  pool.trim(pool.next_trim() - 1);
  EXPECT_EQ(pool.usage().stacks, stacks.size()) << "it must wait, in case the load comes back";
  while (pool.next_trim() != never) pool.trim(pool.next_trim());
  EXPECT_EQ(pool.usage().stacks, 256U);
  EXPECT_EQ(std::ranges::count_if(stacks, is_stack_resident), 256);
  EXPECT_DEATH(touch_stack(stacks[1] - 1), "");
  EXPECT_EQ(take_one(pool), stacks.back()) << "the warmest comes first";
}

}  // namespace
}  // namespace ldb::detail
