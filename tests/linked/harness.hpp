// Cases that run on a small chunk, each at many depths, so that every frame meets the end of a chunk. Each case has a
// runtime of its own, and so starts with empty shelves.
//
// It is not GoogleTest, for two reasons: the cases are compiled six times, and an assertion must call nothing while it
// holds, or it would change the frames under test.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ldb::test {

inline constexpr int depth_count = 200;

enum class case_kind {
  plain,      // a new thread for each depth, on one worker, where the count of chunks is exact
  migrating,  // one thread for all depths, alone on two workers
  observed,   // only when it is named; observers_test.py looks at it from outside
};

struct registration {
  registration(const char* name, void (*body)(), case_kind kind);
};

#define LDB_CASE_OF_KIND(name, kind)                                    \
  void name();                                                          \
  const registration name##_registration{#name, name, case_kind::kind}; \
  void name()

#define CASE(name) LDB_CASE_OF_KIND(name, plain)
#define MIGRATING_CASE(name) LDB_CASE_OF_KIND(name, migrating)
#define OBSERVED_CASE(name) LDB_CASE_OF_KIND(name, observed)

[[noreturn]] void fail(const char* file, int line, const char* condition) noexcept;

#define REQUIRE(...) ((__VA_ARGS__) ? void() : ::ldb::test::fail(__FILE__, __LINE__, #__VA_ARGS__))

// Which run of the case this is, from zero.
int depth() noexcept;

// It counts the chunks that it links itself, so compare only two calls from one frame.
std::uint64_t chunks_in_use();

// False means: count again.
bool chunks_are_back(std::uint64_t now, std::uint64_t before, const char* file, int line);

#define REQUIRE_CHUNKS(before) \
  while (!::ldb::test::chunks_are_back(::ldb::test::chunks_in_use(), before, __FILE__, __LINE__)) continue

void park();
void migrate();  // returns on another worker
void print_blocking_graph();

// Calls `body` under as many of the smallest frames as the depth says.
void at_depth(void (*body)(void*), void* argument);

// Takes every chunk that is near to hand and overwrites it, so that a frame on one that was given back too soon shows.
void scribble_on_spare_chunks();

// Hides a value from the optimiser.
template <typename Value>
[[gnu::always_inline]] inline Value opaque(Value value) {
  asm volatile("" : "+r"(value) : : "memory");
  return value;
}

// Marks both ends, and bytes between them, most densely at the low end.
void paint(void* bytes, std::size_t count, int seed) noexcept;
bool is_painted(const void* bytes, std::size_t count, int seed) noexcept;

// Calls `body` several chunks further on. A longjmp may skip its frames.
template <typename Body>
[[gnu::noinline]] void across_chunks(Body body, int frames = 24) {
  char local[200];
  paint(local, sizeof local, frames);
  if (frames > 0) {
    across_chunks(body, frames - 1);
  } else {
    at_depth([](void* erased) { (*static_cast<Body*>(erased))(); }, static_cast<void*>(&body));
  }
  REQUIRE(is_painted(local, sizeof local, frames));
}

}  // namespace ldb::test
