// One connection's cryptography, between two buffers in memory. It never waits. So no thread parks or migrates inside
// OpenSSL, which keeps its errors and its random generators in the kernel thread's storage.
#pragma once

#include <cstddef>
#include <ldb/tls/context.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>

struct ssl_st;

namespace ldb::detail {

// One caller at a time. After a failure, every step fails in the same way.
class tls_session {
 public:
  // A number of bytes; or nothing, if it needs more from the peer first.
  using step = result<std::optional<std::size_t>>;

  // Of "host:port" or "[host]:port". Empty if there is none.
  static std::string_view host_of(std::string_view address) noexcept;

  // With the system's authorities, which are read once.
  static result<tls::context> usual_client();

  tls_session() = default;
  tls_session(const tls_session&) = delete;
  tls_session& operator=(const tls_session&) = delete;
  ~tls_session();

  result<void> begin_as_client(const tls::context& shared, std::string_view host);
  result<void> begin_as_server(const tls::context& shared);

  step shake_hands();
  step read(std::span<char> into);  // zero at the end
  step write(std::string_view bytes);
  step finish_writing();

  // Empty bytes mean that the connection has ended.
  void give_input(std::string_view bytes);
  bool has_output() const noexcept;
  std::string take_output();

  std::string protocol() const;
  ssl_st* native_handle() const noexcept { return ssl_; }

 private:
  result<void> begin(const tls::context& shared, bool is_server);
  template <typename Call>
  step attempt(Call call);

  std::shared_ptr<const tls_settings> settings_;
  ssl_st* ssl_ = nullptr;
  bool has_input_ended_ = false;
  std::size_t answer_bytes_ = 0;  // of the output, those that reads made
  std::error_code failure_;
};

}  // namespace ldb::detail
