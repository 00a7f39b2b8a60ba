// Signal handlers that know nothing of signal stacks, and new processes.
#include <execinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <initializer_list>

#include "tests/linked/foreign.hpp"
#include "tests/linked/harness.hpp"

namespace ldb::test {
namespace {

volatile std::sig_atomic_t handled = 0;

// It has each kind of call that would link a chunk.
void handle(int) {
  static foreign::large_block block;
  char bytes[opaque(3000)];
  paint(bytes, sizeof bytes, 1);
  across_chunks([] { REQUIRE(foreign::twice(1) == 2); }, 2);
  REQUIRE(foreign::reversed(1, block).words[0] == 1 && is_painted(bytes, sizeof bytes, 1));
  handled = handled + 1;
}

// raise() would take the signal on the C library's large chunk.
[[gnu::noinline]] void trap_on_a_small_chunk() {
  const int before = handled;
  asm volatile("int3" : : : "memory");
  REQUIRE(handled == before + 1);
}

void install_with_sigaction(int number, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  REQUIRE(sigaction(number, &action, nullptr) == 0);
}

void install_with_signal(int number, void (*handler)(int)) { REQUIRE(std::signal(number, handler) != SIG_ERR); }
void install_as_system_v(int number, void (*handler)(int)) { REQUIRE(sysv_signal(number, handler) != SIG_ERR); }

CASE(handles_signals) {
  for (const auto install : {install_with_sigaction, install_with_signal, install_as_system_v,
                             foreign::install_with_sigaction, foreign::install_with_signal}) {
    install(SIGTRAP, handle);
    trap_on_a_small_chunk();
    std::signal(SIGTRAP, SIG_DFL);
  }
}

[[gnu::noinline]] long pass_on(long a, long b, long c, long d, long e, long f, long on_stack) {
  char local[3000];
  paint(local, sizeof local, 0);
  return a + b + c + d + e + f + on_stack;
}

[[gnu::noinline]] void use_array() {
  char bytes[opaque(140'000)];
  *opaque(&bytes[0]) = 1;
}

[[gnu::noinline]] void link_in_every_way() {
  REQUIRE(opaque(&pass_on)(1, 2, 3, 4, 5, 6, 7) == 28);
  REQUIRE(getppid() >= 0);
  use_array();
}

CASE(links_in_a_storm_of_signals) {
  // The handler ends the storm, for on a slow machine nothing else might get to run.
  static constexpr int signals = 5;
  handled = 0;
  foreign::install_with_signal(SIGUSR2, [](int number) {
    handle(number);
    if (handled == signals) std::signal(SIGUSR2, SIG_IGN);
  });

  constexpr itimerspec often{.it_interval = {0, 80'000}, .it_value = {0, 20'000}};
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGUSR2;
  event._sigev_un._tid = gettid();
  timer_t timer{};
  REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 && timer_settime(timer, 0, &often, nullptr) == 0);
  while (handled < signals) across_chunks(link_in_every_way);
  REQUIRE(timer_delete(timer) == 0);
}

// With the trap flag, the processor raises SIGTRAP after each instruction. The slack has room for the pushed word.
[[gnu::noinline]] void single_step(void (*body)()) {
  body();  // stocks the shelves from this very depth, for a restock blocks signals
  asm volatile("pushfq; orq $0x100, (%%rsp); popfq" : : : "memory", "cc");
  body();
  asm volatile("pushfq; andq $~0x100, (%%rsp); popfq" : : : "memory", "cc");
}

// That is slow, and depth matters little to it.
bool steps_at_this_depth() { return depth() % 150 == 0; }

CASE(takes_a_signal_after_every_instruction_of_a_link) {
  if (!steps_at_this_depth()) return;
  install_with_sigaction(SIGTRAP, handle);
  handled = 0;
  single_step(opaque(link_in_every_way));
  REQUIRE(handled > 100);
}

// Its chunk is of a size that is mapped late, and so lies low. A limit that was left over from it would pass every
// check.
[[gnu::noinline]] void link_a_low_chunk() {
  char local[20 << 10];
  opaque(&local[0]);
}

void jump_out_after(int instructions) {
  static sigjmp_buf target;
  static volatile int left;
  left = instructions;
  install_with_sigaction(SIGTRAP, [](int) {
    left = left - 1;
    if (left == 0) siglongjmp(target, 1);
  });
  link_a_low_chunk();  // stocks the shelf, which takes a lock
  if (sigsetjmp(target, 1) == 0) single_step(opaque(link_a_low_chunk));
  scribble_on_spare_chunks();
}

void* outermost_frame() {
  static void* addresses[1000];
  return addresses[backtrace(addresses, 1000) - 1];
}

// As a sampling profiler does, or a handler that reports a crash.
CASE(unwinds_from_every_instruction_of_a_link) {
  if (!steps_at_this_depth()) return;
  static void* expected;
  expected = outermost_frame();
  link_in_every_way();
  install_with_sigaction(SIGTRAP, [](int) { REQUIRE(outermost_frame() == expected); });
  single_step(opaque(link_in_every_way));
}

int status_of(pid_t child) {
  int status = -1;
  REQUIRE(child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status));
  return WEXITSTATUS(status);
}

CASE(forks) {
  pid_t child = -1;
  across_chunks([&] { child = fork(); });
  if (child == 0) {
    across_chunks(link_in_every_way, 1000);  // more than the shelves hold
    _exit(3);
  }
  REQUIRE(status_of(child) == 3);
}

// The checks must go on working. A chunk that was between its shelf and the stack is lost, hence a process for each.
CASE(jumps_out_of_a_handler_after_every_instruction_of_a_link) {
  if (depth() != 0) return;
  for (int instructions = 1; instructions < 100; ++instructions) {
    const pid_t child = fork();
    if (child == 0) jump_out_after(instructions), _exit(0);
    REQUIRE(status_of(child) == 0);
  }
}

CASE(forks_in_the_same_memory) {
  const std::uint64_t before = chunks_in_use();
  const pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (child == 0) {
    execl("/dev/null/program", "program", "1", "2", "3", "4", "5", "6", nullptr);
    _exit(4);
  }
  REQUIRE(chunks_in_use() == before && status_of(child) == 4);
}

CASE(runs_a_shell) {
  if (depth() % 20 != 0) return;  // a shell is slow to start, and this is one more foreign call
  const int status = std::system("exit 5");
  REQUIRE(WIFEXITED(status) && WEXITSTATUS(status) == 5);
}

}  // namespace
}  // namespace ldb::test
