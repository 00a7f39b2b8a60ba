#include <openssl/err.h>

#include <ldb/tls/context.hpp>

#include "runtime/tls/openssl.hpp"

namespace ldb::tls {
namespace {

class named_category final : public std::error_category {
 public:
  constexpr named_category(const char* name, const char* (*text_of)(int)) noexcept : name_{name}, text_of_{text_of} {}

  const char* name() const noexcept override { return name_; }
  std::string message(int code) const override {
    const char* const text = text_of_(code);
    return text != nullptr ? text : std::string{name_} + " error " + std::to_string(code);
  }

 private:
  const char* name_;
  const char* (*text_of_)(int);
};

const char* own_text(int code) {
  switch (static_cast<errc>(code)) {
    case errc::truncated:
      return "the connection ended before the peer had finished its TLS stream";
    case errc::bad_host_name:
      return "there is no valid host name to check the certificate against";
    case errc::bad_protocol_name:
      return "the name of a protocol must have 1 to 255 bytes";
    case errc::wrong_role:
      return "connect() needs a client's context, and accept() a server's";
  }
  return nullptr;
}

}  // namespace

std::error_code make_error_code(errc code) noexcept {
  static const named_category category{"ldb::tls", own_text};
  return {static_cast<int>(code), category};
}

const std::error_category& certificate_category() noexcept {
  static const named_category category{"certificate", [](int code) { return X509_verify_cert_error_string(code); }};
  return category;
}

const std::error_category& openssl_category() noexcept {
  static const named_category category{"OpenSSL",
                                       [](int code) { return ERR_reason_error_string(static_cast<unsigned>(code)); }};
  return category;
}

}  // namespace ldb::tls

std::error_code ldb::detail::take_openssl_error() noexcept {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (code == 0) return std::make_error_code(std::errc::protocol_error);
  if (ERR_SYSTEM_ERROR(code)) return {ERR_GET_REASON(code), std::system_category()};
  return {static_cast<int>(code), tls::openssl_category()};
}
