// Cases that assert nothing themselves. observers_test.py knows the names of these functions.
#include "tests/linked/foreign.hpp"
#include "tests/linked/harness.hpp"

// Outside ldb's namespace, whose frames ldbprof leaves out.
namespace observed {

using namespace ldb::test;

[[gnu::noinline]] long landmark(long a, long b, long c, long d, long e, long f, long on_stack, double real) {
  char local[600 << 10];  // so that the call links a chunk, even from a library's
  paint(local, sizeof local, 0);
  return a + b + c + d + e + f + on_stack + static_cast<long>(real);
}

[[gnu::noinline]] void stair(int left, void (*bottom)()) {
  char local[300];
  paint(local, sizeof local, left);
  left > 0 ? stair(left - 1, bottom) : bottom();
  opaque(0);
}

[[gnu::noinline]] void inner_wait() {
  park();
  opaque(0);
}

[[gnu::noinline]] void outer_wait() {
  inner_wait();
  opaque(0);
}

[[gnu::noinline]] void wait_in_callback() {
  foreign::call_back([](void*) { outer_wait(); }, nullptr);
  opaque(0);
}

namespace {

OBSERVED_CASE(reaches_a_landmark) {
  stair(50, [] {
    foreign::call_back([](void*) { opaque(opaque(&landmark)(1, 2, 3, 4, 5, 6, 7, 8.5)); }, nullptr);
    opaque(0);
  });
  opaque(0);
}

// A node's chain ends among the stairs. So the depth changes where its links are, and nothing else.
OBSERVED_CASE(waits_in_two_places) {
  stair(40, outer_wait);
  stair(40, wait_in_callback);
  if (depth() == depth_count - 1) print_blocking_graph();
}

OBSERVED_CASE(uses_undeclared_stack) {
  asm volatile(".rept 24; push %%rax; .endr; add $24 * 8, %%rsp" : : : "memory", "cc");
}

}  // namespace
}  // namespace observed
