#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <ldb/detail/tls_session.hpp>

#include "base/race_detector.hpp"
#include "runtime/tls/openssl.hpp"

namespace ldb::detail {

std::string_view tls_session::host_of(std::string_view address) noexcept {
  if (address.starts_with("unix:")) return {};
  const std::string_view host = address.substr(0, address.rfind(':'));
  return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
}

result<tls::context> tls_session::usual_client() {
  const race_detector::hidden own_work;
  static const auto* const usual = new result<tls::context>{tls::context::client()};  // threads may outlive main()
  return *usual;
}

tls_session::~tls_session() {
  const race_detector::hidden own_work;
  SSL_free(ssl_);
  settings_.reset();
}

result<void> tls_session::begin(const tls::context& shared, bool is_server) {
  const race_detector::hidden own_work;
  settings_ = shared.settings_;
  if (settings_ == nullptr || settings_->is_server != is_server) return tls::errc::wrong_role;
  ERR_clear_error();
  ssl_ = SSL_new(settings_->native.get());
  if (ssl_ == nullptr) return take_openssl_error();
  SSL_set_bio(ssl_, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  if (SSL_get_rbio(ssl_) == nullptr || SSL_get_wbio(ssl_) == nullptr) return take_openssl_error();
  if (is_server)
    SSL_set_accept_state(ssl_);
  else
    SSL_set_connect_state(ssl_);
  return {};
}

result<void> tls_session::begin_as_server(const tls::context& shared) { return begin(shared, true); }

result<void> tls_session::begin_as_client(const tls::context& shared, std::string_view host) {
  const race_detector::hidden own_work;
  if (const result<void> begun = begin(shared, false); !begun) return begun;
  if (host.ends_with('.')) host.remove_suffix(1);
  if (host.empty() && SSL_get_verify_mode(ssl_) == SSL_VERIFY_NONE) return {};

  // OpenSSL checks nothing for an empty name, and takes one with a leading dot for all its subdomains.
  if (host.empty() || host.starts_with('.') || host.find('\0') != std::string_view::npos)
    return tls::errc::bad_host_name;
  const std::string name{host};
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl_), name.c_str()) == 1) return {};
  SSL_set_hostflags(ssl_, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  const bool is_set = SSL_set1_host(ssl_, name.c_str()) == 1 && SSL_set_tlsext_host_name(ssl_, name.c_str()) == 1;
  ERR_clear_error();
  return is_set ? result<void>{} : tls::errc::bad_host_name;
}

// `call` gives OpenSSL's status, and may set a number of bytes.
template <typename Call>
tls_session::step tls_session::attempt(Call call) {
  const race_detector::hidden own_work;
  if (failure_) return failure_;
  ERR_clear_error();
  std::size_t count = 0;
  const int error = SSL_get_error(ssl_, call(count));
  if (error == SSL_ERROR_NONE) return count;
  if (error == SSL_ERROR_ZERO_RETURN && SSL_is_init_finished(ssl_) == 1) return std::size_t{0};
  if (error == SSL_ERROR_WANT_READ && !has_input_ended_) return std::nullopt;

  // The stream towards the peer is still good after that.
  if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_ZERO_RETURN) return tls::errc::truncated;

  const long verdict = SSL_get_verify_result(ssl_);
  failure_ = take_openssl_error();
  if (verdict != X509_V_OK && SSL_get_verify_mode(ssl_) != SSL_VERIFY_NONE)
    failure_ = {static_cast<int>(verdict), tls::certificate_category()};
  return failure_;
}

tls_session::step tls_session::shake_hands() {
  return attempt([&](std::size_t&) { return SSL_do_handshake(ssl_); });
}

tls_session::step tls_session::read(std::span<char> into) {
  constexpr std::size_t most_answer_bytes = 4096;  // or a peer that asks and never listens could fill the memory
  const std::size_t output_before = BIO_ctrl_pending(SSL_get_wbio(ssl_));
  step done = attempt([&](std::size_t& count) { return SSL_read_ex(ssl_, into.data(), into.size(), &count); });
  answer_bytes_ += BIO_ctrl_pending(SSL_get_wbio(ssl_)) - output_before;
  if (answer_bytes_ > most_answer_bytes && !failure_) return failure_ = std::make_error_code(std::errc::protocol_error);
  return done;
}

tls_session::step tls_session::write(std::string_view bytes) {
  if ((SSL_get_shutdown(ssl_) & SSL_SENT_SHUTDOWN) != 0 && !failure_)
    return std::make_error_code(std::errc::broken_pipe);
  return attempt([&](std::size_t& count) { return SSL_write_ex(ssl_, bytes.data(), bytes.size(), &count); });
}

// A second SSL_shutdown() would read, and drop what the peer still sends.
tls_session::step tls_session::finish_writing() {
  if (failure_) return failure_;
  if (ssl_ == nullptr || SSL_is_init_finished(ssl_) != 1) return std::make_error_code(std::errc::protocol_error);
  if ((SSL_get_shutdown(ssl_) & SSL_SENT_SHUTDOWN) != 0) return std::size_t{0};
  return attempt([&](std::size_t&) { return SSL_shutdown(ssl_) >= 0 ? 1 : -1; });
}

void tls_session::give_input(std::string_view bytes) {
  const race_detector::hidden own_work;
  std::size_t count = 0;
  if (bytes.empty())
    has_input_ended_ = true;
  else if (BIO_write_ex(SSL_get_rbio(ssl_), bytes.data(), bytes.size(), &count) != 1)
    failure_ = take_openssl_error();
}

bool tls_session::has_output() const noexcept {
  return ssl_ != nullptr && SSL_get_wbio(ssl_) != nullptr && BIO_ctrl_pending(SSL_get_wbio(ssl_)) != 0;
}

std::string tls_session::take_output() {
  const race_detector::hidden own_work;
  if (!has_output()) return {};
  answer_bytes_ = 0;
  std::string bytes(BIO_ctrl_pending(SSL_get_wbio(ssl_)), '\0');
  std::size_t count = 0;
  BIO_read_ex(SSL_get_wbio(ssl_), bytes.data(), bytes.size(), &count);
  return bytes;
}

std::string tls_session::protocol() const {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(ssl_, &name, &size);
  return {name, name + size};
}

}  // namespace ldb::detail
