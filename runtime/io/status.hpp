#pragma once

#include <sys/types.h>

#include <ldb/result.hpp>
#include <system_error>

#include "sched/wait_slot.hpp"

namespace ldb::detail {

// What an I/O step gives, in the kernel's manner: a count, or a negated errno value, or a failed wait below those.
using io_status = long;

inline constexpr io_status failed_waits = -4096;

constexpr io_status status_of(outcome how) noexcept {
  return how == outcome::woken ? 0 : failed_waits - static_cast<io_status>(how);
}

inline io_status status_of_call(ssize_t returned) noexcept { return returned < 0 ? -errno : returned; }

// Of a negative status.
inline std::error_code error_of(io_status status) noexcept {
  if (status < failed_waits) return static_cast<errc>(failed_waits - status);
  return {static_cast<int>(-status), std::system_category()};
}

inline std::error_code last_error() noexcept { return {errno, std::system_category()}; }

}  // namespace ldb::detail
