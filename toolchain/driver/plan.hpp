// What the driver runs for a command line.
#pragma once

#include <string>
#include <vector>

#include "toolchain/driver/compiler.hpp"
#include "toolchain/driver/installation.hpp"
#include "toolchain/driver/invocation.hpp"

namespace ldb::driver {

struct plan {
  words arguments;  // for the compiler
  std::vector<std::string> notes;
  bool links_mimalloc = false;
  bool links_stacks = false;  // the post-link step follows
  words stripping;            // and then objcopy, with these
};

// Throws failure for what cannot work.
plan make_plan(const invocation& asked, language spoken, const compiler& tool, const installation& ldb);

}  // namespace ldb::driver
