// Boost.Context's bare switch, with no scheduler: the floor for anything that changes stacks.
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

}  // namespace

int main(int count, char** arguments) {
  if (!bench::initialize(count, arguments)) return 2;
  bench::add("jump", jump);
  return bench::run();
}
