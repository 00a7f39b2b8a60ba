#pragma once

namespace ldb::detail {

// Gives the signals that ldb::wait_signal took over back to their earlier handlers, unless someone is still waiting.
void release_signals() noexcept;

}  // namespace ldb::detail
