// Repeats a wait in the C library that a sample's signal has cut short.
//
// A completion of io_uring takes a sleeping call back to user mode, where the kernel repeats it unseen. But if a
// handler runs at that moment, the calls that SA_RESTART does not cover fail with EINTR. The context no longer holds
// the call's number, so that is read from the instruction before it.
#pragma once

#include <sys/syscall.h>
#include <ucontext.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <span>

#include "profiler/recorder/own_memory.hpp"

namespace ldb::detail {

inline void repeat_interrupted_wait(ucontext_t& interrupted) noexcept {
  constexpr greg_t syscall_bytes = 2;
  greg_t* const registers = interrupted.uc_mcontext.gregs;
  const bool has_failed = registers[REG_RAX] == -EINTR;
  if (!has_failed && registers[REG_RAX] != SYS_restart_syscall) return;  // which the handler's return would spoil
  const greg_t after = registers[REG_RIP] + (has_failed ? 0 : syscall_bytes);
  if (registers[REG_RCX] != after) return;  // every system call leaves that there

  std::array<std::uint8_t, 7> code{};
  read_own_memory(static_cast<std::uintptr_t>(after) - code.size(), std::as_writable_bytes(std::span{code}));
  for (const int call : {SYS_poll, SYS_ppoll, SYS_select, SYS_pselect6, SYS_nanosleep, SYS_clock_nanosleep}) {
    const auto low = static_cast<std::uint8_t>(call);
    const auto high = static_cast<std::uint8_t>(call >> 8);
    if (code != decltype(code){0xb8, low, high, 0, 0, 0x0f, 0x05}) continue;  // mov $call, %eax; syscall
    registers[REG_RAX] = call;
    registers[REG_RIP] = after - syscall_bytes;
  }
}

}  // namespace ldb::detail
