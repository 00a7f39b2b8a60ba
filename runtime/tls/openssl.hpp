// What the TLS library's files share.
#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <string>
#include <system_error>

namespace ldb::detail {

struct tls_settings {
  std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> native{nullptr, SSL_CTX_free};
  bool is_server = false;
  std::string protocols;  // as ALPN sends them: each after its length
};

// The first in this kernel thread's queue, which is the cause of the others. It empties the queue.
std::error_code take_openssl_error() noexcept;

}  // namespace ldb::detail
