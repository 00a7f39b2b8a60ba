// What a client of the control socket can ask for. Its socket does not block.
#pragma once

#include <ldb/detail/atomic.hpp>
#include <string_view>

namespace ldb::detail {

// Reads one request and answers it. A client that stops reading is dropped, and that happens sooner once `is_closing`.
void serve_client(int socket, const atomic<bool>& is_closing) noexcept;

// `why` completes "process 123 ...".
void refuse_client(int socket, std::string_view why) noexcept;

}  // namespace ldb::detail
