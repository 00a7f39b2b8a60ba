// Boost.Context's bare switch, with no scheduler: the floor for anything that changes stacks.
#include <array>
#include <boost/context/detail/fcontext.hpp>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "bench/common/harness.hpp"

namespace {

namespace context = boost::context::detail;

[[noreturn]] void count_and_jump_back(context::transfer_t caller) {
  auto& arrivals = *static_cast<std::int64_t*>(caller.data);
  for (;;) {
    ++arrivals;
    caller = context::jump_fcontext(caller.fctx, nullptr);
  }
}

// One jump, which is half of a round trip.
void jump(benchmark::State& state) {
  constexpr std::int64_t round_trips = 100'000;
  constexpr std::size_t stack_bytes = 64 << 10;
  std::vector<std::byte> stack(stack_bytes);
  std::int64_t arrivals = 0;
  while (state.KeepRunningBatch(2 * round_trips)) {
    // Made here, so that both sides have the same floating-point flags. A jump that changes them is far slower.
    context::fcontext_t partner = context::make_fcontext(stack.data() + stack_bytes, stack_bytes, count_and_jump_back);
    for (std::int64_t trip = 0; trip < round_trips; ++trip) partner = context::jump_fcontext(partner, &arrivals).fctx;
  }
  bench::verify(2 * arrivals == state.iterations(), "every jump arrives");
}

// The least that a yield can be: each context jumps to the next in a fixed ring, and notes where the last one left off.
struct ring {
  static constexpr std::size_t size = 100;

  void pass_on() {
    const std::size_t from = running;
    running = (running + 1) % size;
    left = from;
    const context::fcontext_t arrived_from = context::jump_fcontext(contexts[running], this).fctx;
    contexts[left] = arrived_from;
  }

  std::array<context::fcontext_t, size> contexts{};
  std::size_t running = 0;
  std::size_t left = 0;
};

[[noreturn]] void pass_on_for_ever(context::transfer_t caller) {
  auto& members = *static_cast<ring*>(caller.data);
  members.contexts[members.left] = caller.fctx;
  for (;;) members.pass_on();
}

void yield_in_a_ring(benchmark::State& state) {
  constexpr std::int64_t laps = 10'000;
  constexpr std::size_t stack_bytes = (16 << 10) + 64;  // so that the tops spread over the cache
  std::vector<std::byte> stacks(ring::size * stack_bytes);
  while (state.KeepRunningBatch(laps * ring::size)) {
    ring members;
    for (std::size_t index = 1; index < ring::size; ++index)
      members.contexts[index] = context::make_fcontext(&stacks[index * stack_bytes], stack_bytes, pass_on_for_ever);
    for (std::int64_t lap = 0; lap < laps; ++lap) members.pass_on();
  }
}

}  // namespace

int main(int count, char** arguments) {
  if (!bench::initialize(count, arguments)) return 2;
  bench::add("jump", jump);
  bench::add("yield/default", yield_in_a_ring);
  return bench::run();
}
