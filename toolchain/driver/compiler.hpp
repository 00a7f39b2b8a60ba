// The compiler that the driver runs.
#pragma once

#include <string>

#include "toolchain/driver/response_files.hpp"

namespace ldb::driver {

enum class language { cxx, c };

struct compiler {
  words command;       // it may have a launcher, as in "ccache g++"
  std::string origin;  // the option or the variable that names it, or could
  bool is_clang = false;
  std::string version;  // the major one
};

// The one that --ldb-compiler names, or else LDB_CC or LDB_CXX, or else the one that built ldb. Throws failure.
compiler choose_compiler(language wanted, const words& named);

// Fills in the kind and the version from the answer to --version. False for any other compiler than GCC and clang.
bool identify(std::string_view answer, compiler& tool);

// "clang-19" for "clang++-19", "gcc" for "g++".
std::string c_compiler_beside(const std::string& cxx_compiler);

}  // namespace ldb::driver
