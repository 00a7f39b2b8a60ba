// The driver's own options, which start with --ldb-.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "stacks/checkpoints/post_link.hpp"
#include "toolchain/driver/response_files.hpp"

namespace ldb::driver {

enum class stack_kind { linked, guarded };

struct options {
  words compiler;
  std::optional<stack_kind> stacks;
  std::optional<std::string> frames;  // "on", "scan" or "off"
  bool uses_mimalloc = true;
  checkpoints::link_options linking;
  std::optional<std::string> table_path;  // "-" is the standard output
  std::optional<std::string> graph_path;
  bool is_verbose = false;
  bool wants_help = false;
};

// False if the argument is not the driver's. Throws failure if it is, and is wrong.
bool read_option(std::string_view argument, options& chosen);

extern const std::string_view help_text;

}  // namespace ldb::driver
