// What a compiler's command line asks for, as far as the driver must know.
#pragma once

#include <string>

#include "toolchain/driver/compiler.hpp"
#include "toolchain/driver/options.hpp"
#include "toolchain/driver/response_files.hpp"

namespace ldb::driver {

enum class product {
  nothing,       // there is no input, or only a question such as --version
  intermediate,  // an object, assembly, preprocessed text, a precompiled header, or a check of syntax
  partial_link,
  shared_library,
  program,
};

struct invocation {
  options chosen;
  words arguments;  // for the compiler

  product makes = product::nothing;
  std::string output = "a.out";
  bool is_dry_run = false;
  bool wants_standard = false;  // it compiles C++ alone, and names no -std
  bool uses_lto = false;
  bool has_own_allocator = false;

  // Each is the flag that asks for it, or empty.
  std::string linker_flag;
  std::string sanitizer;
  std::string no_libraries_flag;

  // The first flag that ldb cannot work with, and the first that linked stacks cannot.
  std::string impossible_flag;
  std::string unlinkable_flag;
};

// Throws failure.
invocation read_invocation(const words& arguments, language spoken);

// Takes out the flags that would strip symbols, which the post-link step needs. Gives objcopy's for doing so later.
words postpone_stripping(words& arguments);

}  // namespace ldb::driver
