#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <ldb/deadline.hpp>
#include <ldb/result.hpp>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace ldb::net {

// Why the text of an address was refused.
enum class address_errc { malformed = 1, bad_port, path_too_long, unknown_host, resolver_failed };

std::error_code make_error_code(address_errc code) noexcept;

// An IPv4, IPv6 or Unix socket address.
class address {
 public:
  address() = default;
  address(const sockaddr* native, socklen_t size) noexcept;

  // Takes "host:port", "[ipv6]:port", ":port" for every interface, "unix:PATH" or "unix:@abstract". A host's name is
  // looked up off the workers. Gives at least one address.
  static result<std::vector<address>> resolve(std::string_view text, deadline until = forever);

  std::uint16_t port() const noexcept;  // zero for a Unix socket
  std::string to_string() const;        // in the form that resolve() takes

  int family() const noexcept { return storage_.ss_family; }
  const sockaddr* native() const noexcept { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t native_size() const noexcept { return size_; }

  friend bool operator==(const address& left, const address& right) noexcept;

 private:
  sockaddr_storage storage_{};
  socklen_t size_ = 0;
};

}  // namespace ldb::net

template <>
struct std::is_error_code_enum<ldb::net::address_errc> : std::true_type {};
