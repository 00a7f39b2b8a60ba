// A link must carry every argument and result, in registers and on the stack.
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <utility>

#include "tests/linked/foreign.hpp"
#include "tests/linked/harness.hpp"

namespace ldb::test {
namespace {

struct triple {
  long a, b, c;
};

// Takes groups of an int, a double, a long double and a triple.
[[gnu::noinline]] long double sum_groups(int count, ...) {
  std::va_list values;
  va_start(values, count);
  long double total = 0;
  while (count-- > 0) {
    total += va_arg(values, int);
    total += va_arg(values, double);
    total += va_arg(values, long double);
    const triple three = va_arg(values, triple);
    total += three.a + three.b + three.c;
  }
  va_end(values);
  return total;
}

#define GROUP(n) n, (n) + 0.5, (n) + 0.25L, triple{n, 1, 2}
#define FOUR_GROUPS(n) GROUP(n), GROUP((n) + 1), GROUP((n) + 2), GROUP((n) + 3)

CASE(passes_many_variadic_arguments) {
  REQUIRE(sum_groups(opaque(0)) == 0);
  REQUIRE(sum_groups(opaque(1), GROUP(1)) == 7.75L);
  REQUIRE(sum_groups(opaque(16), FOUR_GROUPS(1), FOUR_GROUPS(5), FOUR_GROUPS(9), FOUR_GROUPS(13)) == 604);
  REQUIRE(opaque(&sum_groups)(16, FOUR_GROUPS(1), FOUR_GROUPS(5), FOUR_GROUPS(9), FOUR_GROUPS(13)) == 604);
}

[[gnu::noinline]] long sum_longs(int count, ...) {
  std::va_list values;
  va_start(values, count);
  long total = 0;
  across_chunks([&] { total = foreign::sum_list(count, values); });
  va_end(values);
  return total;
}

CASE(passes_variadic_arguments_to_and_from_libraries) {
  REQUIRE(sum_longs(9, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, 9L) == 45);
  REQUIRE(foreign::call_variadic(sum_longs) == 210);

  char text[80];
  std::snprintf(text, sizeof text, "%d%d%d%d%d%d%d %g%g%g%g%g%g%g%g%g%g %Lg %s", opaque(1), 2, 3, 4, 5, 6, 7, 0., 1.,
                2., 3., 4., 5., 6., 7., 8., 9., 0.5L, "end");
  REQUIRE(std::strcmp(text, "1234567 0123456789 0.5 end") == 0);
}

// It reads its arguments after the deeper calls have come and gone.
[[gnu::noinline]] long recurse_variadically(int frames, ...) {
  const long n = frames;
  long total = frames == 0 ? 0 : recurse_variadically(frames - 1, n, n, n, n, n, n, n, n);
  std::va_list values;
  va_start(values, frames);
  for (int index = 0; index < 8; ++index) total += va_arg(values, long);
  va_end(values);
  return total;
}

CASE(recurses_with_variadic_arguments) {
  REQUIRE(recurse_variadically(opaque(100), 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L) == 8 * 5050);
}

template <typename Block>
constexpr long word_count = sizeof(Block::words) / sizeof(long);

template <typename Block>
[[gnu::noinline]] Block own_reversed(long added, Block given) {
  REQUIRE(reinterpret_cast<std::uintptr_t>(opaque(&given)) % alignof(Block) == 0);
  Block result;
  for (long index = word_count<Block>; const long word : given.words) result.words[--index] = word + added;
  return result;
}

template <typename Block>
[[gnu::noinline]] void pass_by_value() {
  // Static, so that the frame has little room to spare.
  static Block given;
  for (long index = 0; long& word : given.words) word = index++;
  const auto is_reversed = [](const Block& result) {
    for (long index = word_count<Block>; const long word : result.words)
      if (word != --index + depth() + 1) return false;
    return true;
  };
  REQUIRE(is_reversed(own_reversed(depth() + 1, given)));
  REQUIRE(is_reversed(foreign::reversed(depth() + 1, given)));
  for (const auto function : {own_reversed<Block>, foreign::reversed<Block>})
    REQUIRE(is_reversed(opaque(function)(depth() + 1, given)));
}

CASE(passes_large_values) {
  pass_by_value<foreign::medium_block>();
  pass_by_value<foreign::large_block>();
}

CASE(passes_over_aligned_values) {
  pass_by_value<foreign::aligned_block>();
  pass_by_value<foreign::page_block>();
}

// Its frame is larger than the library's chunk, so it links another.
long sum_ends(foreign::medium_block given) {
  char local[600 << 10];
  paint(local, sizeof local, 0);
  return given.words[0] + given.words[39];
}

CASE(takes_a_large_value_from_a_library) { REQUIRE(foreign::call_with_block(sum_ends, 21) == 42); }

long rotate_back(long count, long a, long b, long c, long d, long e, long f, long g, long h);

// Optimised, these are tail calls that write over their own arguments.
[[gnu::noinline]] long rotate(long count, long a, long b, long c, long d, long e, long f, long g, long h) {
  if (count == 0) return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h;
  return opaque(&rotate_back)(count - 1, b, c, d, e, f, g, h, a);
}

[[gnu::noinline]] long rotate_back(long count, long a, long b, long c, long d, long e, long f, long g, long h) {
  return rotate(count, a, b, c, d, e, f, g, h);
}

CASE(makes_tail_calls_with_arguments_on_the_stack) { REQUIRE(rotate(opaque(64), 1, 2, 3, 4, 5, 6, 7, 8) == 204); }

// The callee owns four words above its return address, and keeps more registers.
[[gnu::noinline, gnu::ms_abi]] long weigh_own(long a, long b, long c, long d, long e, double f) {
  return foreign::weigh_as_on_windows(a, b, c, d, e, f) + 1;
}

CASE(uses_the_calling_convention_of_windows) {
  REQUIRE(foreign::weigh_as_on_windows(1, 2, 3, 4, 5, 6) == 91);
  decltype(&weigh_own) volatile pointer = weigh_own;  // as a template's argument, its type crashes g++ 12
  REQUIRE(weigh_own(opaque(1), 2, 3, 4, 5, 6) == 92 && pointer(1, 2, 3, 4, 5, 6) == 92);
}

template <typename Value>
[[gnu::noinline]] Value return_through(int frames, Value value) {
  if (frames == 0) return value;
  const Value result = return_through(frames - 1, value);
  opaque(0);
  return result;
}

CASE(returns_in_every_kind_of_register) {
  const __int128 wide = (__int128{5} << 64) + depth();
  REQUIRE(return_through(opaque(150), wide) == wide);
  REQUIRE(return_through(opaque(150), depth() + 0.25L) == depth() + 0.25L);
  REQUIRE(return_through(opaque(150), std::pair{0.5, 1.0 * depth()}) == std::pair{0.5, 1.0 * depth()});
}

// Each call is made with a vector in every argument register, and one on the stack. A macro, because an attribute
// cannot depend on a template's parameter.
#define DEFINE_VECTOR_CHECK(name, bytes, feature)                                                                  \
  using name##_vector [[gnu::vector_size(bytes)]] = long;                                                          \
  [[gnu::noinline, gnu::target(feature)]] name##_vector name##_rotate(                                             \
      int frames, name##_vector a, name##_vector b, name##_vector c, name##_vector d, name##_vector e,             \
      name##_vector f, name##_vector g, name##_vector h, name##_vector i) {                                        \
    if (frames == 0) return a + b + c + d + e + f + g + h + i;                                                     \
    const name##_vector result = name##_rotate(frames - 1, b, c, d, e, f, g, h, i, a);                             \
    opaque(0);                                                                                                     \
    return result + a;                                                                                             \
  }                                                                                                                \
  [[gnu::target(feature)]] void name##_check(int turns) {                                                          \
    name##_vector v{};                                                                                             \
    for (int lane = 0; lane < (bytes) / 8; ++lane) v[lane] = opaque(lane + 1);                                     \
    const name##_vector sum = name##_rotate(9 * turns, v, v + 1, v + 2, v + 3, v + 4, v + 5, v + 6, v + 7, v + 8); \
    for (int lane = 0; lane < (bytes) / 8; ++lane) REQUIRE(sum[lane] == (turns + 1) * (9 * (lane + 1) + 36));      \
  }

DEFINE_VECTOR_CHECK(sse, 16, "sse2")
DEFINE_VECTOR_CHECK(avx, 32, "avx2")
DEFINE_VECTOR_CHECK(avx512, 64, "avx512f")

// A case for each, so that each finds the shelves empty, and has its arguments in registers while they are filled.
CASE(keeps_sse_arguments) { sse_check(opaque(50)); }

CASE(keeps_avx_arguments) {
  if (__builtin_cpu_supports("avx2")) avx_check(opaque(50));
}

CASE(keeps_avx512_arguments) {
  if (__builtin_cpu_supports("avx512f")) avx512_check(opaque(50));
}

// To clang it is a vector of eight bytes, which may take sixteen on the stack.
struct point {
  float x, y;
};

template <typename... Points>
[[gnu::noinline]] float add_points(const Points&... points) {
  char local[200];
  paint(local, sizeof local, 0);
  return (... + (points.x + points.y));
}

CASE(keeps_small_structures_beyond_the_vector_registers) {
  const point p{static_cast<float>(opaque(1)), static_cast<float>(opaque(2))};
  const point q{static_cast<float>(opaque(30)), static_cast<float>(opaque(40))};
  const auto by_value = [](auto... points) __attribute__((noinline)) { return add_points(points...); };
  REQUIRE(by_value(p, p, p, p, p, p, p, p, q, p, q, p, q) == 240);
}

}  // namespace
}  // namespace ldb::test
