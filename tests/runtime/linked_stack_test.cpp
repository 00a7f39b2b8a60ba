// How a linked stack grows and shrinks, and where it stops.
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "tests/runtime/harness.hpp"

namespace ldb::test {
namespace {

constexpr std::size_t mebibyte = 1 << 20;

bool is_linked() {
  return run({.workers = 1}, [] { return stats().stack_kind == "linked"; });
}

class linked_stack : public testing::Test {
  void SetUp() override {
    if (!is_linked()) GTEST_SKIP() << "this program has guarded stacks";
  }
};

#define LINKED_TEST_ON(wanted, name)                        \
  void name();                                              \
  TEST_F(linked_stack, name) { run_checked(wanted, name); } \
  void name()

std::size_t resident_bytes() {
  const std::string pages = read_file("/proc/self/statm");
  return std::stoul(pages.substr(pages.find(' '))) * getpagesize();
}

// Uses about `bytes` of stack, and checks on the way up that nobody wrote to its frames.
[[gnu::noinline]] bool descend(std::size_t bytes, const std::function<void()>& at_the_bottom) {
  volatile std::size_t frame[60];
  frame[0] = bytes;
  frame[std::size(frame) - 1] = bytes;
  const bool intact = bytes > sizeof frame ? descend(bytes - sizeof frame, at_the_bottom) : (at_the_bottom(), true);
  return intact && frame[0] == bytes && frame[std::size(frame) - 1] == bytes;
}

LINKED_TEST_ON(setup{}, grows_to_a_hundred_megabytes_and_gives_them_back) {
  const std::size_t before = resident_bytes();
  const std::uint64_t links_before = stats().links;
  EXPECT_TRUE(descend(100 * mebibyte, [&] {
    yield();
    EXPECT_GT(resident_bytes(), before + 90 * mebibyte);
    EXPECT_GT(stats().chunks, 10'000U);
  }));
  EXPECT_GT(stats().links, links_before + 10'000);
  EXPECT_TRUE(eventually([&] { return resident_bytes() < before + 10 * mebibyte; })) << resident_bytes() - before;
}

LINKED_TEST_ON(setup{}, is_one_chunk_while_its_thread_is_parked_after_a_call_to_libc) {
  constexpr int count = 5'000;
  std::atomic<int> arrived{0};
  channel<int> nothing;
  scope crowd;
  for (int index = 0; index < count; ++index) {
    crowd.spawn([&, index] {
      char text[64];
      arrived += std::snprintf(text, sizeof text, "%d %f", index, 0.5) > 0 ? 1 : 0;
      static_cast<void>(nothing.receive());
    });
  }
  EXPECT_TRUE(eventually([&] { return arrived == count && stats().chunks < count + 10; })) << stats().chunks;
  EXPECT_GT(stats().chunks, count + 0U);
  nothing.close();
}

LINKED_TEST_ON(setup{}, shares_one_large_chunk_among_threads_that_take_turns) {
  static constexpr auto use_a_megabyte = []() __attribute__((noinline)) {
    volatile char buffer[mebibyte];
    for (std::size_t offset = 0; offset < sizeof buffer; offset += 4096) buffer[offset] = 1;
    EXPECT_EQ(+buffer[0], 1);
  };
  constexpr int count = 2'000;
  const std::size_t before = resident_bytes();
  latch done{count};
  latch go{1};
  scope crowd;
  for (int index = 0; index < count; ++index) {
    crowd.spawn([&] {
      use_a_megabyte();
      done.count_down();
      go.wait();
    });
  }
  done.wait();
  EXPECT_LT(resident_bytes(), before + 100 * mebibyte);
  go.count_down();
}

// Each thread links its chunks on the first worker, and unlinks them on the second.
LINKED_TEST_ON((setup{.workers = 2, .may_shuffle = false}), chunks_flow_back_from_the_worker_that_frees_them) {
  std::uint64_t most_spare = 0;
  for (int round = 0; round < 100; ++round) {
    semaphore moved{0};
    start({.worker = 0}, [&] {
      descend(mebibyte, [&] {
        start({.pinned = true, .worker = 1}, [&] { moved.release(); });
        moved.acquire();
      });
    }).join();
    most_spare = std::max(most_spare, stats().spare_chunks);
  }
  EXPECT_GT(stats().links, 50'000U);
  EXPECT_LT(most_spare, 20'000U);
}

void run_named(const config& settings, const std::function<void()>& body) {
  set_alarm();
  run(settings, [&] { start({.name = "bottomless"}, body).join(); });
}

TEST_F(linked_stack, stops_at_the_size_that_the_config_or_the_variable_sets) {
  const scoped_variable limit{"LDB_MAX_STACK", "4 MiB"};
  run_named({}, [] { EXPECT_TRUE(descend(3 * mebibyte, yield)); });
  run_named({.max_stack_bytes = 16 * mebibyte}, [] { EXPECT_TRUE(descend(12 * mebibyte, yield)); });
  EXPECT_DEATH(run_named({}, [] { descend(5 * mebibyte, yield); }),
               R"(thread [0-9]+ "bottomless" \(spawned at runtime_tests_linked\+0x.*\) needs more than its 4 MiB.*)"
               "LDB_MAX_STACK");
}

TEST_F(linked_stack, stops_at_one_frame_or_one_alloca_beyond_that_size) {
  const auto huge_frame = [] {
    volatile char buffer[64 * mebibyte];
    buffer[0] = 1;
    EXPECT_EQ(+buffer[0], 1);
  };
  const auto huge_alloca = [] {
    static volatile std::size_t bytes = 64 * mebibyte;
    *static_cast<volatile char*>(alloca(bytes)) = 1;
  };
  EXPECT_DEATH(run_named({.max_stack_bytes = 4 * mebibyte}, huge_frame), "bottomless.*4 MiB");
  EXPECT_DEATH(run_named({.max_stack_bytes = 4 * mebibyte}, huge_alloca), "bottomless.*4 MiB");
}

int sort_forever(const void*, const void*) {
  int pair[2]{};
  std::qsort(pair, 2, sizeof pair[0], sort_forever);
  return pair[0];
}

TEST_F(linked_stack, stops_endless_recursion_through_a_library) {
  EXPECT_DEATH(run_named({.max_stack_bytes = 4 * mebibyte}, [] { sort_forever(nullptr, nullptr); }),
               "bottomless.*4 MiB");
}

// A function in a section of its own has no check.
[[gnu::noinline, gnu::section(".text.unchecked")]] std::size_t descend_unchecked(std::size_t bytes) {
  volatile std::size_t frame[128];
  frame[0] = bytes;
  return bytes > sizeof frame ? descend_unchecked(bytes - sizeof frame) + frame[0] : 0;
}

TEST_F(linked_stack, promises_foreign_code_its_room_at_any_depth) {
  run_named({.stack_bytes = mebibyte}, [] {
    for (std::size_t depth = 0; depth < 64 << 10; depth += 4'000)
      descend(depth, [] { EXPECT_GT(descend_unchecked(mebibyte * 9 / 10), 0U); });
  });
  EXPECT_DEATH(run_named({}, [] { descend_unchecked(SIZE_MAX); }), "bottomless.*256 KiB in a library.*LDB_STACK");
}

struct large_argument {
  char bytes[20'000];
};

[[gnu::noinline, gnu::section(".text.unchecked")]] std::size_t descend_unchecked_beside(large_argument beside) {
  return descend_unchecked(6 * mebibyte) + static_cast<std::size_t>(*static_cast<volatile char*>(beside.bytes));
}

TEST_F(linked_stack, promises_that_room_beside_a_large_argument) {
  static volatile const auto call = descend_unchecked_beside;
  run_named({.stack_bytes = 8 * mebibyte}, [] { EXPECT_GT(call({}), 0U); });
}

// The unwinder calls it, on a chunk that it has passed.
TEST_F(linked_stack, lets_a_terminate_handler_wait) {
  static void (*volatile const thrower)() = [] { throw 1; };
  const auto handler = [] {
    volatile char note[512];
    std::ranges::fill(note, 'x');
    for (int round = 0; round < 10; ++round) yield();
    std::_Exit(std::ranges::count(note, 'x') == sizeof note ? 3 : 4);
  };
  const auto body = [&] {
    std::set_terminate(handler);
    start([] {
      while (std::snprintf(nullptr, 0, "%.3000Lf", 1.1L) > 0) yield();
    });
    []() noexcept { thrower(); }();
  };
  EXPECT_EXIT(run_named({.workers = 1}, body), testing::ExitedWithCode(3), "");
}

}  // namespace
}  // namespace ldb::test
