#include "sched/overflow.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "base/check.hpp"
#include "sched/scheduler.hpp"

namespace ldb::detail {
namespace {

constexpr std::size_t signal_stack_bytes = 1 << 20;

// It must not allocate, for the stack may have run out inside the allocator.
[[noreturn]] void abort_for_overflow(const thread_record& thread, const stack_problem& problem) noexcept {
  std::array<char, 128> name{};
  if (thread.notes != nullptr && !thread.notes->name.empty()) {
    std::snprintf(name.data(), name.size(), " \"%.120s\"", thread.notes->name.c_str());
    std::ranges::replace_if(name, [](char letter) { return (letter > 0 && letter < ' ') || letter == 0x7f; }, '?');
  }

  auto call = reinterpret_cast<std::uintptr_t>(thread.spawn_site) - 1;
  const char* module = "";
  Dl_info found{};
  if (void* map = nullptr; dladdr1(thread.spawn_site, &found, &map, RTLD_DL_LINKMAP) != 0) {
    const char* const slash = std::strrchr(found.dli_fname, '/');
    module = slash != nullptr ? slash + 1 : found.dli_fname;
    call -= static_cast<const link_map*>(map)->l_addr;
  }

  std::array<char, 1024> message{};
  std::snprintf(message.data(), message.size(), "stack overflow: thread %lu%s (spawned at %s+0x%lx) %s", thread.id,
                name.data(), module, call, problem.data());
  fatal(message.data());
}

void on_fault(int number, siginfo_t* fault, void*) {
  if (worker* const here = worker::current(); here != nullptr && fault->si_code > 0)
    for (const thread_record* const thread : here->threads_in_play())
      if (thread != nullptr && thread->state != nullptr &&
          stack_pool::is_overflow(thread->state->stack, fault->si_addr))
        abort_for_overflow(*thread, here->owner().stacks().overflow_problem());

  // The faulting instruction runs again, and now ends the process. A signal that someone sent must be sent again.
  std::signal(number, SIG_DFL);
  if (fault->si_code <= 0) std::raise(number);
}

}  // namespace

void abort_thread_on(const std::byte* stack_low, const stack_problem& problem) noexcept {
  if (const worker* const here = worker::current())
    for (const thread_record* const thread : here->threads_in_play())
      if (thread != nullptr && thread->state != nullptr && thread->state->stack.low == stack_low)
        abort_for_overflow(*thread, problem);
  std::array<char, 512> message{};
  std::snprintf(message.data(), message.size(), "a worker %s", problem.data());
  fatal(message.data());
}

void report_stack_overflows() noexcept {
  struct sigaction action{};
  if (sigaction(SIGSEGV, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &action, nullptr);
}

signal_stack::signal_stack() noexcept {
  stack_t stack{};
  if (sigaltstack(nullptr, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0) return;  // a sanitizer brought one
  memory_ = mapping{signal_stack_bytes};
  LDB_CHECK(memory_, "no memory for a worker's signal stack; lower LDB_WORKERS, or raise RLIMIT_AS");
  install_guard(memory_.data(), guard_method::mprotect);
  stack = {.ss_sp = memory_.data(), .ss_flags = 0, .ss_size = memory_.size()};
  sigaltstack(&stack, nullptr);
}

signal_stack::~signal_stack() {
  const stack_t none{.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
  if (memory_) sigaltstack(&none, nullptr);
}

}  // namespace ldb::detail
