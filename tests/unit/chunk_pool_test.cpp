#include "stacks/linked/chunk_pool.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <vector>

#include "base/file.hpp"

namespace ldb::detail {
namespace {

constexpr stack_settings usual{.stack_bytes = 64 << 10};
constexpr std::size_t first_bytes = 1024;
constexpr unsigned two_kibibytes = 11;

std::vector<chunk*> take(chunk_pool& pool, unsigned size_class, std::size_t count) {
  std::vector<chunk*> taken;
  while (taken.size() < count)
    for (chunk* each = pool.take(size_class, count - taken.size()).first; each != nullptr; each = each->link)
      taken.push_back(each);
  return taken;
}

void give(chunk_pool& pool, chunk* one) {
  one->link = nullptr;
  pool.give(one);
}

void touch(std::byte* address) { *reinterpret_cast<volatile char*>(address) = 1; }

bool is_resident(const chunk* piece) {
  unsigned char resident = 0;
  auto* const page = reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(piece) / page_bytes * page_bytes);
  return mincore(page, page_bytes, &resident) == 0 && (resident & 1) != 0;
}

void trim_all(chunk_pool& pool) {
  while (pool.next_trim() != never) pool.trim(pool.next_trim());
}

TEST(chunk_pool, gives_a_class_that_holds_the_frames_asked_for) {
  chunk_pool pool{usual, first_bytes};
  for (const std::size_t bytes : {0, 1, 152, 153, 1941, 1942, 2048, 1 << 20}) {
    const chunk& taken = *take(pool, class_for(bytes), 1)[0];
    EXPECT_GE(reinterpret_cast<std::uintptr_t>(&taken) - taken.limit, bytes);
    EXPECT_LE(taken.bounds().size(), 2 * bytes + 256);
    EXPECT_EQ(taken.size_class(), class_for(bytes));
  }
}

TEST(chunk_pool, guards_whatever_foreign_code_may_run_on) {
  for (const guard_method method : {guard_method::madvise, guard_method::mprotect}) {
    chunk_pool pool{{.stack_bytes = 32 << 10, .guards = method}, first_bytes};
    for (const unsigned size_class : {foreign_class, 15U}) {
      std::byte* const low = take(pool, size_class, 3)[2]->bounds().low;
      touch(low);
      EXPECT_DEATH(touch(low - 1), "");
    }
  }
}

TEST(chunk_pool, guards_every_chunk_on_request) {
  chunk_pool pool{{.stack_bytes = 64 << 10, .guard_every_chunk = true}, first_bytes};
  for (const unsigned size_class : {first_class, two_kibibytes})
    EXPECT_DEATH(touch(take(pool, size_class, 3)[1]->bounds().low - 1), "");
}

TEST(chunk_pool, gives_memory_back_after_a_spike_around_the_chunks_in_use) {
  chunk_pool pool{usual, first_bytes};
  const std::vector<chunk*> spike = take(pool, two_kibibytes, 16'000);
  for (std::size_t index = 0; index < spike.size(); ++index)
    if (index % 1000 != 0) give(pool, spike[index]);

  pool.trim(pool.next_trim() - 1);
  EXPECT_EQ(pool.usage().spare_chunks, 16'000U - 16) << "it must wait, in case the load comes back";
  trim_all(pool);
  EXPECT_EQ(pool.usage().chunks, 16U);
  EXPECT_LT(std::ranges::count_if(spike, is_resident), 600);
  for (std::size_t index = 0; index < spike.size(); index += 1000) EXPECT_EQ(spike[index]->size_class(), two_kibibytes);
}

TEST(chunk_pool, gives_address_space_back_unless_it_is_reserved) {
  const auto mapped_bytes = [] { return std::stoul(read_small_file("/proc/self/statm")) * page_bytes; };
  chunk_pool pool{usual, first_bytes};
  ASSERT_TRUE(pool.reserve(20'000));
  const std::size_t before = mapped_bytes();
  for (chunk* const each : take(pool, foreign_class, 4'000)) give(pool, each);
  for (chunk* const each : take(pool, first_class, 20'000)) give(pool, each);
  EXPECT_GT(mapped_bytes(), before + (400 << 20));
  trim_all(pool);
  EXPECT_LT(mapped_bytes(), before + (20 << 20));
  EXPECT_GE(mapped_bytes(), before);
}

TEST(chunk_pool, keeps_what_is_needed_again_within_each_period) {
  chunk_pool pool{usual, first_bytes};
  for (int round = 0; round < 5; ++round) {
    for (chunk* const each : take(pool, two_kibibytes, 4'000)) give(pool, each);
    if (round > 0) pool.trim(pool.next_trim());
    EXPECT_EQ(pool.usage().spare_chunks, 4'000U);
  }
}

RC_GTEST_PROP(chunk_pool, never_hands_out_a_byte_twice, ()) {
  chunk_pool pool{usual, *rc::gen::element<std::size_t>(512, 1024, 1100, 16384)};
  std::vector<chunk*> held;
  for (int step = 0; step < 30; ++step) {
    const unsigned size_class = *rc::gen::element(first_class, foreign_class, 8U, two_kibibytes, 14U);
    const std::vector<chunk*> more = take(pool, size_class, *rc::gen::inRange<std::size_t>(1, 40));
    held.insert(held.end(), more.begin(), more.end());
    const auto stride = *rc::gen::inRange(1, 4);
    std::erase_if(held,
                  [&, index = 0](chunk* each) mutable { return ++index % stride == 0 && (give(pool, each), true); });
    if (step % 8 == 7) trim_all(pool);

    std::ranges::sort(held);
    for (std::size_t index = 1; index < held.size(); ++index)
      RC_ASSERT(held[index]->bounds().low - reinterpret_cast<std::byte*>(held[index - 1] + 1) >= 0);
    RC_ASSERT(pool.usage().chunks == held.size());
  }
}

}  // namespace
}  // namespace ldb::detail
