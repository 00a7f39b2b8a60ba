// PROGRAM [CASE]...: runs those cases, or all that are not observed ones.
#include "tests/linked/harness.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <ldb/run.hpp>
#include <ldb/stats.hpp>
#include <string_view>
#include <vector>

namespace ldb::test {
namespace {

constexpr unsigned seconds_for_a_case = 240;
constexpr int most_waits = 20'000;
constexpr std::size_t paint_stride_bytes = 61;

struct test_case {
  const char* name;
  void (*body)();
  case_kind kind;
};

std::vector<test_case>& all_cases() {
  static std::vector<test_case> cases;
  return cases;
}

int present_depth = 0;
bool has_two_workers = false;
int waits_left = 0;

// Optimised, its frame is 16 bytes, which is the step between stack pointers.
[[gnu::noinline]] void descend(int frames, void (*body)(void*), void* argument) {
  frames > 0 ? descend(frames - 1, body, argument) : body(argument);
  asm volatile("");  // no tail call
}

[[gnu::noinline]] void scribble(int frames) {
  volatile std::uint64_t local[12];
  for (volatile std::uint64_t& word : local) word = ~std::uint64_t{0};
  if (frames > 0) scribble(frames - 1);
  asm volatile("");
}

char colour(std::size_t index, int seed) { return static_cast<char>(index * 7 + static_cast<std::size_t>(seed) + 1); }

[[gnu::noinline]] std::uint64_t links_so_far() { return stats().links; }

void enter_case(test_case entered) {
  // On a large chunk a foreign call links nothing, and the case would prove nothing.
  const std::uint64_t at_first = links_so_far();
  const std::uint64_t after_nothing = links_so_far();
  getppid();
  REQUIRE(links_so_far() - after_nothing > after_nothing - at_first);

  const std::uint64_t before = chunks_in_use();
  at_depth([](void* erased) { static_cast<test_case*>(erased)->body(); }, &entered);
  REQUIRE_CHUNKS(before);
}

void sweep(const test_case& swept) {
  std::fprintf(stderr, "%s\n", swept.name);
  alarm(seconds_for_a_case);
  has_two_workers = swept.kind == case_kind::migrating;
  waits_left = most_waits;
  if (has_two_workers) {
    return run({.workers = 2, .shuffle_seed = 1}, [&] {
      migrate();  // a worker that is still starting would upset the counts
      for (present_depth = 0; present_depth < depth_count; ++present_depth) enter_case(swept);
    });
  }
  run({.workers = 1}, [&] {
    REQUIRE(stats().stack_kind == "linked");
    const std::uint64_t before = chunks_in_use();
    for (present_depth = 0; present_depth < depth_count; ++present_depth)
      spawn({.name = swept.name}, enter_case, swept).join();
    REQUIRE_CHUNKS(before);
  });
}

}  // namespace

registration::registration(const char* name, void (*body)(), case_kind kind) {
  all_cases().push_back({name, body, kind});
}

void fail(const char* file, int line, const char* condition) noexcept {
  std::fprintf(stderr, "%s:%d: at depth %d, this is false: %s\n", file, line, present_depth, condition);
  std::abort();
}

int depth() noexcept { return present_depth; }
[[gnu::noinline]] std::uint64_t chunks_in_use() { return stats().chunks; }

// Chunks count as in use while another worker hands them to the pool. So with two workers either figure may be too
// high.
bool chunks_are_back(std::uint64_t now, std::uint64_t before, const char* file, int line) {
  if (now == before || (has_two_workers && now < before)) return true;
  if (!has_two_workers || waits_left-- == 0) fail(file, line, "the count of chunks is back where it was");
  usleep(1000);  // not park(), which might migrate and so start it all again
  return false;
}

void park() { REQUIRE(sleep_for(std::chrono::microseconds{20})); }

void migrate() {
  for (const int first = this_thread::worker(); this_thread::worker() == first;) yield();
}

void print_blocking_graph() { write_blocking_graph(std::cout); }

void at_depth(void (*body)(void*), void* argument) { descend(present_depth, body, argument); }

void scribble_on_spare_chunks() { scribble(200); }

void paint(void* bytes, std::size_t count, int seed) noexcept {
  auto* const start = static_cast<char*>(bytes);
  for (std::size_t index = 0; index < count; index += paint_stride_bytes + index / 8)
    start[index] = colour(index, seed);
  start[count - 1] = colour(count - 1, seed);
}

bool is_painted(const void* bytes, std::size_t count, int seed) noexcept {
  const auto* const start = static_cast<const char*>(bytes);
  for (std::size_t index = 0; index < count; index += paint_stride_bytes + index / 8)
    if (start[index] != colour(index, seed)) return false;
  return start[count - 1] == colour(count - 1, seed);
}

}  // namespace ldb::test

int main(int count, char** arguments) {
  using namespace ldb::test;
  for (const std::string_view name : std::vector(arguments + 1, arguments + count)) {
    const auto found = std::ranges::find(all_cases(), name, &test_case::name);
    REQUIRE(found != all_cases().end());
    sweep(*found);
  }
  for (const test_case& each : all_cases())
    if (count == 1 && each.kind != case_kind::observed) sweep(each);
}
