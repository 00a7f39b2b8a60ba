// The functions without a sled that are not simply foreign.
#pragma once

#include <cstdint>
#include <string_view>

namespace ldb::checkpoints {

struct known_callee {
  enum class treatment : std::uint8_t {
    in_place,         // it runs on the caller's chunk, in `bytes`
    in_place_shared,  // the same, if it is the system's and not a function of the program's by that name
    switches,         // in place too
    leaves_for_another_stack,
    is_vfork,
    refused,
  };

  treatment how;
  std::uint32_t bytes = 0;  // with the return address
};

// Null for any other.
const known_callee* find_known_callee(std::string_view name);

}  // namespace ldb::checkpoints
