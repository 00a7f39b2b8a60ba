// What follows the link of a program.
#pragma once

#include "toolchain/driver/plan.hpp"

namespace ldb::driver {

// Throws failure, after removing the program, if it would not be safe to run.
void finish_program(const invocation& asked, const plan& done, const installation& ldb);

}  // namespace ldb::driver
