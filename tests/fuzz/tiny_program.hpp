#pragma once

#include <string>

namespace ldb::fuzz {

// An ELF file as the linker hands it to the post-link step, with each kind of function and call that the step knows.
// It is put together here because a real one holds the whole runtime, and 512 KiB of room for stubs. It cannot be run.
std::string tiny_program();

}  // namespace ldb::fuzz
