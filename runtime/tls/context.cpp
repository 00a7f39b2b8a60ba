#include <openssl/err.h>

#include <ldb/tls/context.hpp>

#include "runtime/tls/openssl.hpp"

namespace ldb::tls {
namespace {

using detail::take_openssl_error;
using detail::tls_settings;

// OpenSSL would free its globals at exit, under the workers that still use them.
[[maybe_unused]] const int is_openssl_ready = OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr);

const unsigned char* octets_of(const std::string& text) noexcept {
  return reinterpret_cast<const unsigned char*>(text.data());
}

result<std::shared_ptr<tls_settings>> common_settings(bool is_server, const std::vector<std::string>& protocols) {
  constexpr std::size_t longest_protocol_name = 255;
  auto made = std::make_shared<tls_settings>();
  made->is_server = is_server;
  for (const std::string& name : protocols) {
    if (name.empty() || name.size() > longest_protocol_name) return errc::bad_protocol_name;
    made->protocols += static_cast<char>(name.size()) + name;
  }

  ERR_clear_error();
  made->native.reset(SSL_CTX_new(is_server ? TLS_server_method() : TLS_client_method()));
  SSL_CTX* const native = made->native.get();
  if (native == nullptr) return take_openssl_error();
  if (SSL_CTX_get_min_proto_version(native) < TLS1_2_VERSION) SSL_CTX_set_min_proto_version(native, TLS1_2_VERSION);
  SSL_CTX_set_options(native, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(native, SSL_MODE_RELEASE_BUFFERS);

  // Otherwise an encrypted key would stop the worker at a prompt on the terminal.
  SSL_CTX_set_default_passwd_cb(native, [](char*, int, int, void*) { return -1; });
  return made;
}

bool load_identity(SSL_CTX* native, const std::string& certificate_file, const std::string& key_file) {
  const std::string& key = key_file.empty() ? certificate_file : key_file;
  return SSL_CTX_use_certificate_chain_file(native, certificate_file.c_str()) == 1 &&
         SSL_CTX_use_PrivateKey_file(native, key.c_str(), SSL_FILETYPE_PEM) == 1 &&
         SSL_CTX_check_private_key(native) == 1;
}

int choose_protocol(SSL*, const unsigned char** chosen, unsigned char* size, const unsigned char* offered,
                    unsigned offered_size, void* settings) {
  const std::string& ours = static_cast<const tls_settings*>(settings)->protocols;
  const int found = SSL_select_next_proto(const_cast<unsigned char**>(chosen), size, octets_of(ours),
                                          static_cast<unsigned>(ours.size()), offered, offered_size);
  return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

}  // namespace

result<context> context::client(const client_options& options) {
  const auto made = common_settings(false, options.protocols);
  if (!made) return made.error();
  SSL_CTX* const native = (*made)->native.get();

  if (!options.trusts_anyone) {
    SSL_CTX_set_verify(native, SSL_VERIFY_PEER, nullptr);
    const int loaded = options.ca_file.empty() ? SSL_CTX_set_default_verify_paths(native)
                                               : SSL_CTX_load_verify_file(native, options.ca_file.c_str());
    if (loaded != 1) return take_openssl_error();
  }
  const bool has_identity = !options.certificate_file.empty() || !options.key_file.empty();
  if (has_identity && !load_identity(native, options.certificate_file, options.key_file)) return take_openssl_error();

  const std::string& protocols = (*made)->protocols;
  if (SSL_CTX_set_alpn_protos(native, octets_of(protocols), static_cast<unsigned>(protocols.size())) != 0)
    return take_openssl_error();
  return context{*made};
}

result<context> context::server(const server_options& options) {
  const auto made = common_settings(true, options.protocols);
  if (!made) return made.error();
  SSL_CTX* const native = (*made)->native.get();

  if (!load_identity(native, options.certificate_file, options.key_file)) return take_openssl_error();
  // A client that only writes would leave them unread. Its close() then resets the connection, and drops its last
  // bytes.
  SSL_CTX_set_num_tickets(native, 0);
  if (!options.client_ca_file.empty()) {
    if (SSL_CTX_load_verify_file(native, options.client_ca_file.c_str()) != 1) return take_openssl_error();
    SSL_CTX_set_client_CA_list(native, SSL_load_client_CA_file(options.client_ca_file.c_str()));
    SSL_CTX_set_verify(native, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
    const std::string name = "ldb";  // without one, a verified client's attempt to resume is an error
    SSL_CTX_set_session_id_context(native, octets_of(name), static_cast<unsigned>(name.size()));
  }
  if (!options.protocols.empty()) SSL_CTX_set_alpn_select_cb(native, choose_protocol, made->get());
  return context{*made};
}

void* context::native_handle() const noexcept { return settings_ != nullptr ? settings_->native.get() : nullptr; }

}  // namespace ldb::tls
