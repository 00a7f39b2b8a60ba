#include "stacks/guard.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "base/file.hpp"

namespace ldb::detail {
namespace {

// Made in advance, for a copy needs no memory.
const std::system_error out_of_memory{ENOMEM, std::generic_category()};

struct no_stack : std::system_error {
  no_stack() noexcept : std::system_error{out_of_memory} {}
  const char* what() const noexcept override { return text.data(); }

  std::array<char, 256> text{};
};

long most_mappings() noexcept {
  const unique_fd file{open("/proc/sys/vm/max_map_count", O_RDONLY | O_CLOEXEC)};
  std::array<char, 32> digits{};
  return read(file.get(), digits.data(), digits.size() - 1) > 0 ? std::strtol(digits.data(), nullptr, 10) : 0;
}

}  // namespace

bool install_guard(std::byte* start, guard_method how) noexcept {
  constexpr int guard_install_advice = 102;  // MADV_GUARD_INSTALL, which older headers lack
  if (how == guard_method::madvise) return madvise(start, guard_bytes, guard_install_advice) == 0;
  return mprotect(start, guard_bytes, PROT_NONE) == 0;
}

bool is_in_guard_under(const std::byte* stack_low, const void* address) noexcept {
  const auto depth = reinterpret_cast<std::uintptr_t>(stack_low) - reinterpret_cast<std::uintptr_t>(address);
  return depth > 0 && depth <= guard_bytes;
}

void throw_out_of_memory(const char* remedy) {
  std::array<char, 128> limit{};
  std::snprintf(limit.data(), limit.size(), "vm.max_map_count (%ld) or the commit limit of vm.overcommit_memory",
                most_mappings());
  for (const auto& [resource, name] : {std::pair{RLIMIT_DATA, "RLIMIT_DATA"}, std::pair{RLIMIT_AS, "RLIMIT_AS"}})
    if (rlimit set{}; getrlimit(resource, &set) == 0 && set.rlim_cur != RLIM_INFINITY)
      std::snprintf(limit.data(), limit.size(), "%s (%lu MiB)", name, set.rlim_cur >> 20);

  no_stack error;
  std::snprintf(error.text.data(), error.text.size(),
                "ldb: no memory for another thread: the process has reached %s; %s", limit.data(), remedy);
  throw error;
}

void throw_out_of_guards() {
  no_stack error;
  std::snprintf(error.text.data(), error.text.size(),
                "ldb: no stack for another thread: its guard would exceed vm.max_map_count (%ld); raise that, or use "
                "Linux 6.13 or later, where guards do not count",
                most_mappings());
  throw error;
}

}  // namespace ldb::detail
