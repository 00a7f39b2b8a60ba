// A library that stands in front of the C library, and makes some calls fail in ways that the kernel may.
#pragma once

#include <cstdint>

namespace soak {

// About one call in `period` fails from now on. Zero for none.
void inject_faults(std::uint64_t seed, std::uint32_t period) noexcept;

std::uint64_t injected_faults() noexcept;

}  // namespace soak
