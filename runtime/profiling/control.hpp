// The socket by which ldbprof attaches. It has a kernel thread of its own, and each client another, so it answers
// whatever the workers are doing. Until a client comes it uses no CPU.
#pragma once

namespace ldb::detail {

// The socket is open while any runtime has called the first and not the second. If it cannot be opened, the program
// runs without.
void open_control() noexcept;
void close_control() noexcept;

// At exit, once the recordings are complete: gives clients a moment to get the rest.
void wait_for_control_clients() noexcept;

}  // namespace ldb::detail
