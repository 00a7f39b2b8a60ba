// What is fuzzed. libfuzzer_main.cpp explores one target, and replay.cpp gives each a short, fixed run.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "base/random.hpp"

namespace ldb::fuzz {

// The driver's way to change bytes whose meaning it does not know.
using byte_mutator = void (*)(std::string& bytes, detail::fast_random& random);

struct target {
  const char* name;

  // Takes any bytes, and says whether the subject accepted them. An exception that leaves it is a finding.
  bool (*run)(std::string_view input);

  // The subject accepts each of these.
  std::vector<std::string> (*seeds)();

  // For a format that would refuse nearly every blind change at the door.
  void (*mutate)(std::string& input, detail::fast_random& random, byte_mutator blindly) = nullptr;
};

extern const target trace_target, report_target, settings_target, elf_target, resp_target, http_target;

inline void require(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "fuzz: this does not hold: %s\n", property);
  std::abort();
}

// One of `count`, which is not zero.
inline std::size_t pick(detail::fast_random& random, std::size_t count) {
  return random.below(static_cast<std::uint32_t>(count));
}

// For a target's own choices, which must be the same whenever the input is.
inline detail::fast_random random_from(std::string_view input) {
  return detail::fast_random{std::hash<std::string_view>{}(input)};
}

}  // namespace ldb::fuzz
