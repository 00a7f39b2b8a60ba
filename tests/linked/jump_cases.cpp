// Leaving frames without returning from them: exceptions, longjmp and ucontext.
#include <alloca.h>
#include <ucontext.h>

#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <stdexcept>

#include "tests/linked/foreign.hpp"
#include "tests/linked/harness.hpp"

namespace ldb::test {
namespace {

// Gives the int that `body` throws. The chunks must be back before the catching frame returns, which might hide a leak.
template <typename Body>
[[gnu::noinline]] int thrown_by(Body body) {
  char local[100];
  paint(local, sizeof local, 5);
  const std::uint64_t before = chunks_in_use();
  try {
    body();
  } catch (int thrown) {
    REQUIRE_CHUNKS(before);
    scribble_on_spare_chunks();
    REQUIRE(is_painted(local, sizeof local, 5));
    return thrown;
  }
  return 0;
}

// Its destructor links chunks, while the unwinder is half way.
class cleanup {
 public:
  explicit cleanup(int& count) : count_{count} { paint(bytes_, sizeof bytes_, 9); }
  cleanup(const cleanup&) = delete;
  ~cleanup() {
    scribble_on_spare_chunks();
    REQUIRE(is_painted(bytes_, sizeof bytes_, 9) && foreign::twice(1) == 2);
    ++count_;
  }

 private:
  int& count_;
  char bytes_[500];
};

[[gnu::noinline]] void throw_under_cleanups(int frames, int& count) {
  const cleanup counted{count};
  if (frames == 0) throw 7;
  throw_under_cleanups(frames - 1, count);
}

CASE(throws_across_chunks) {
  REQUIRE(thrown_by([] { across_chunks([] { throw 1; }); }) == 1);
  int cleanups = 0;
  REQUIRE(thrown_by([&] { throw_under_cleanups(opaque(10), cleanups); }) == 7 && cleanups == 11);
}

CASE(rethrows) {
  std::exception_ptr kept;
  const auto catch_and_rethrow = [&] {
    try {
      across_chunks([] { throw 2; });
    } catch (...) {
      kept = std::current_exception();
      REQUIRE(thrown_by([] { throw 3; }) == 3);
      across_chunks([] { throw; });
    }
  };
  REQUIRE(thrown_by(catch_and_rethrow) == 2);
  REQUIRE(thrown_by([&] { std::rethrow_exception(kept); }) == 2);
}

CASE(throws_from_through_and_into_a_library) {
  const foreign::callback throws = [](void*) { across_chunks([] { throw 4; }); };
  int cleanups = 0;
  REQUIRE(thrown_by([] { foreign::throw_int(5); }) == 5);
  REQUIRE(thrown_by([&] { foreign::call_back_with_cleanup(throws, nullptr, cleanups); }) == 4 && cleanups == 1);
  REQUIRE(foreign::catch_from(throws, nullptr) == 4);
  try {
    REQUIRE(std::stoi(opaque("none")) < 0);
  } catch (const std::invalid_argument& error) {
    REQUIRE(std::strcmp(error.what(), "stoi") == 0);
  }
}

[[gnu::noinline]] void throw_from_arrays(int frames, int& count) {
  const cleanup counted{count};
  char bytes[opaque(200'000)];
  paint(bytes, sizeof bytes, 0);
  paint(alloca(opaque(150'000)), 150'000, 0);
  if (frames == 0) throw 6;
  throw_from_arrays(frames - 1, count);
}

CASE(throws_out_of_and_into_frames_with_arrays) {
  int cleanups = 0;
  REQUIRE(thrown_by([&] { throw_from_arrays(opaque(2), cleanups); }) == 6 && cleanups == 3);

  char bytes[opaque(200'000)];
  paint(bytes, sizeof bytes, 1);
  const std::uint64_t before = chunks_in_use();
  try {
    throw_from_arrays(opaque(0), cleanups);
  } catch (int) {
    REQUIRE_CHUNKS(before);
    scribble_on_spare_chunks();
  }
  REQUIRE(cleanups == 4 && is_painted(bytes, sizeof bytes, 1));
}

MIGRATING_CASE(migrates_while_it_unwinds) {
  struct migrates_at_end {
    ~migrates_at_end() { migrate(); }
  };
  const auto throws = [] {
    const migrates_at_end leaving;
    across_chunks([] { throw 8; });
  };
  REQUIRE(thrown_by([&] { across_chunks(throws); }) == 8);
}

// `jump` must jump to its argument with the value 9.
template <typename Jump>
[[gnu::noinline]] void come_back_from(Jump jump) {
  char local[100];
  paint(local, sizeof local, 5);
  sigjmp_buf target;
  const volatile std::uint64_t before = chunks_in_use();
  switch (sigsetjmp(target, 1)) {
    case 0:
      across_chunks([&] { jump(target); });
      REQUIRE(!"it did not jump");
    case 9:
      REQUIRE_CHUNKS(before);
      scribble_on_spare_chunks();
      REQUIRE(is_painted(local, sizeof local, 5));
      return;
    default:
      REQUIRE(!"it jumped with another value");
  }
}

CASE(jumps_across_chunks) {
  come_back_from([](sigjmp_buf target) { longjmp(target, 9); });
  come_back_from([](sigjmp_buf target) { _longjmp(target, 9); });
  come_back_from([](sigjmp_buf target) { siglongjmp(target, 9); });
  come_back_from([](sigjmp_buf target) { opaque (&longjmp)(target, 9); });
}

CASE(jumps_to_one_place_many_times) {
  static std::jmp_buf target;
  volatile int rounds = 0;
  const volatile std::uint64_t before = chunks_in_use();
  setjmp(target);
  REQUIRE_CHUNKS(before);
  rounds = rounds + 1;
  if (rounds == 1) std::longjmp(target, 1);
  if (rounds < 5) across_chunks([] { std::longjmp(target, 1); });
}

CASE(jumps_from_over_and_into_a_library) {
  come_back_from([](sigjmp_buf target) { foreign::jump_fortified(target, 9); });
  come_back_from([](sigjmp_buf target) { foreign::call_back([&] { across_chunks([&] { longjmp(target, 9); }); }); });

  const auto jumps_from_another_chunk = [](std::jmp_buf target) {
    char local[600 << 10];
    paint(local, sizeof local, 0);
    across_chunks([&] { foreign::jump_fortified(target, 1); });
  };
  REQUIRE(foreign::catch_jump(jumps_from_another_chunk) == 2);
}

CASE(jumps_out_of_frames_with_arrays) {
  come_back_from([](sigjmp_buf target) {
    paint(alloca(opaque(300'000)), 300'000, 0);
    longjmp(target, 9);
  });
}

MIGRATING_CASE(jumps_after_it_has_migrated) {
  come_back_from([](sigjmp_buf target) { migrate(), longjmp(target, 9); });
}

CASE(jumps_out_of_a_signal_handler) {
  static __jmp_buf_tag* pending;
  std::signal(SIGUSR1, [](int) { siglongjmp(pending, 9); });
  come_back_from([](sigjmp_buf target) { pending = target, std::raise(SIGUSR1); });
  std::signal(SIGUSR1, [](int) { foreign::jump_fortified(pending, 9); });
  come_back_from([](sigjmp_buf target) { pending = target, std::raise(SIGUSR1); });

  // This one comes while the stack pointer is in a small chunk.
  std::signal(SIGILL, [](int) { siglongjmp(pending, 9); });
  come_back_from([](sigjmp_buf target) {
    pending = target;
    asm volatile("ud2" : : : "memory");
  });
  std::signal(SIGILL, SIG_DFL);
}

constexpr std::size_t coroutine_stack_bytes = 256 << 10;
ucontext_t caller_context;
ucontext_t coroutine_context;
int coroutine_steps = 0;

void hand_over() {
  ++coroutine_steps;
  REQUIRE(swapcontext(&coroutine_context, &caller_context) == 0);
}

void coroutine_body() {
  across_chunks(hand_over);
  foreign::call_back(hand_over);
  park();
  REQUIRE(foreign::catch_from([](void*) { across_chunks([] { throw 1; }); }, nullptr) == 1);
  REQUIRE(foreign::catch_jump([](std::jmp_buf target) { longjmp(target, 1); }) == 2);
  for (int round = 0; round < 2; ++round) {
    char bytes[opaque(1000)];
    paint(bytes, sizeof bytes, round);
    hand_over();
    REQUIRE(is_painted(bytes, sizeof bytes, round));
  }
  ++coroutine_steps;
}

[[gnu::always_inline]] inline void prepare_coroutine(char* stack) {
  coroutine_context.uc_stack = {.ss_sp = stack, .ss_flags = 0, .ss_size = coroutine_stack_bytes};
  coroutine_context.uc_link = &caller_context;
  makecontext(&coroutine_context, coroutine_body, 0);
}

[[gnu::noinline]] void resume_coroutine() {
  const std::uint64_t before = chunks_in_use();
  REQUIRE(swapcontext(&caller_context, &coroutine_context) == 0);
  REQUIRE_CHUNKS(before);
  scribble_on_spare_chunks();
}

// From a chunk of its own, which the coroutine must leave alone.
[[gnu::noinline]] void resume_from_another_chunk() {
  char local[2 << 20];
  paint(local, sizeof local, 2);
  resume_coroutine();
  REQUIRE(is_painted(local, sizeof local, 2));
}

void finish_coroutine(void (*resume)()) {
  coroutine_steps = 0;
  for (int step = 1; step <= 5; ++step) {
    across_chunks(resume);
    REQUIRE(coroutine_steps == step);
  }
}

CASE(switches_to_a_context_with_a_static_stack) {
  static char stack[coroutine_stack_bytes];
  REQUIRE(getcontext(&coroutine_context) == 0);
  prepare_coroutine(stack);
  finish_coroutine(resume_coroutine);
}

CASE(switches_to_a_context_whose_stack_is_a_local_array) {
  char stack[coroutine_stack_bytes];
  REQUIRE(getcontext(&coroutine_context) == 0);
  prepare_coroutine(stack);
  finish_coroutine(resume_coroutine);
  prepare_coroutine(stack);
  finish_coroutine(resume_from_another_chunk);
}

void hand_over_inside_a_library() {
  int pair[2]{};
  std::qsort(pair, 2, sizeof pair[0], [](const void*, const void*) { return hand_over(), 0; });
}

// The array fits in the chunk of the frame that owns it, and the coroutine switches away from inside a library.
CASE(switches_to_a_context_whose_stack_is_a_small_local_array) {
  char stack[12 << 10];
  REQUIRE(getcontext(&coroutine_context) == 0);
  coroutine_context.uc_stack = {.ss_sp = stack, .ss_flags = 0, .ss_size = sizeof stack};
  coroutine_context.uc_link = &caller_context;
  makecontext(&coroutine_context, hand_over_inside_a_library, 0);
  for (int step = 0; step < 2; ++step) REQUIRE(swapcontext(&caller_context, &coroutine_context) == 0);
  REQUIRE(getcontext(&coroutine_context) == 0);
  makecontext(&coroutine_context, hand_over_inside_a_library, 0);
  resume_coroutine();  // and never again
}

}  // namespace
}  // namespace ldb::test
