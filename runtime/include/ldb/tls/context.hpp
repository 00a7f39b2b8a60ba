#pragma once

#include <ldb/result.hpp>
#include <memory>
#include <string>
#include <system_error>
#include <type_traits>
#include <vector>

namespace ldb {
namespace detail {
struct tls_settings;
class tls_session;
}  // namespace detail

namespace tls {

// Other failures are the socket's, a file's, or of the two categories below.
enum class errc {
  truncated = 1,      // the connection ended, and the peer had not said that it was done
  bad_host_name,      // there is none to check the certificate against
  bad_protocol_name,  // it must have 1 to 255 bytes
  wrong_role,         // a server's context was given to connect(), or a client's to accept()
};

std::error_code make_error_code(errc code) noexcept;

const std::error_category& certificate_category() noexcept;  // why the peer's was refused: X509_V_ERR_*
const std::error_category& openssl_category() noexcept;      // as ERR_get_error() gives them

// Files are PEM. A certificate's has the chain after it, and may hold the key too.
struct client_options {
  std::string ca_file{};  // whom to trust, in place of the system's authorities
  std::string certificate_file{};
  std::string key_file{};
  std::vector<std::string> protocols{};  // to offer by ALPN
  bool trusts_anyone = false;            // then anyone on the path can read and change everything
};

struct server_options {
  std::string certificate_file{};
  std::string key_file{};
  std::string client_ca_file{};          // if set, a client must show a certificate from one of these
  std::vector<std::string> protocols{};  // the most preferred first
};

// What many connections share. Copies are cheap, and any thread may use them. Making one reads its files at once.
class context {
 public:
  static result<context> client(const client_options& options = {});
  static result<context> server(const server_options& options);

  // The SSL_CTX*, for further settings before its first use. A callback must not wait in ldb.
  void* native_handle() const noexcept;

 private:
  friend class detail::tls_session;

  explicit context(std::shared_ptr<const detail::tls_settings> settings) noexcept : settings_{std::move(settings)} {}

  std::shared_ptr<const detail::tls_settings> settings_;
};

}  // namespace tls
}  // namespace ldb

template <>
struct std::is_error_code_enum<ldb::tls::errc> : std::true_type {};
