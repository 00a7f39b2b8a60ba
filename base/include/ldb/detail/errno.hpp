// The C library declares errno's address constant, so compilers keep it across a park, after which the thread may be on
// another worker. This replaces it with one that they must ask for each time.
#pragma once

#ifndef __ASSEMBLER__  // the library's build includes this in every file

#include <cerrno>

namespace ldb::detail {
int* errno_location() noexcept;
}

#undef errno
#define errno (*::ldb::detail::errno_location())

#endif
