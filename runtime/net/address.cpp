#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <ldb/blocking.hpp>
#include <ldb/net/address.hpp>
#include <ldb/thread.hpp>
#include <memory>

#include "base/immortal.hpp"
#include "runtime/io/status.hpp"
#include "runtime/waiting.hpp"

namespace ldb::net {
namespace {

using addresses = std::vector<address>;

constexpr std::string_view unix_prefix = "unix:";
constexpr std::size_t unix_path_offset = offsetof(sockaddr_un, sun_path);

class address_category final : public std::error_category {
 public:
  const char* name() const noexcept override { return "ldb.address"; }

  std::string message(int code) const override {
    switch (static_cast<address_errc>(code)) {
      case address_errc::malformed:
        return "the address is not host:port, [ipv6]:port, :port or unix:PATH";
      case address_errc::bad_port:
        return "the address's port is not a number from 0 to 65535";
      case address_errc::path_too_long:
        return "a Unix socket's path may have at most 107 bytes";
      case address_errc::unknown_host:
        return "no such host";
      case address_errc::resolver_failed:
        return "the host's name could not be looked up; check the name server";
    }
    return "unknown address error";
  }
};

template <typename Native>
Native as(const address& any) noexcept {
  Native native{};
  std::memcpy(&native, any.native(), std::min<std::size_t>(sizeof native, any.native_size()));
  return native;
}

result<addresses> unix_address(std::string_view path) {
  sockaddr_un native{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.empty()) return address_errc::malformed;
  if (path.size() >= sizeof native.sun_path) return address_errc::path_too_long;
  path.copy(native.sun_path, path.size());
  const bool is_abstract = path.front() == '@';
  if (is_abstract) native.sun_path[0] = '\0';
  const auto size = static_cast<socklen_t>(unix_path_offset + path.size() + (is_abstract ? 0 : 1));
  return addresses{{reinterpret_cast<const sockaddr*>(&native), size}};
}

result<addresses> look_up(const std::string& host, const std::string& port, int flags) {
  addrinfo hints{};
  hints.ai_flags = flags | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  const int status = getaddrinfo(host.c_str(), port.c_str(), &hints, &first);
  if (status == EAI_SYSTEM) return detail::last_error();
  if (status == EAI_NONAME || status == EAI_NODATA) return address_errc::unknown_host;
  if (status != 0) return address_errc::resolver_failed;

  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner{first, freeaddrinfo};
  addresses found;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next)
    if (const address next{each->ai_addr, each->ai_addrlen}; std::ranges::find(found, next) == found.end())
      found.push_back(next);
  return found;
}

// getaddrinfo cannot be interrupted, so it runs in a thread that the caller can leave behind.
result<addresses> look_up_off_the_workers(const std::string& host, const std::string& port, deadline until) {
  if (this_thread::worker() < 0) return look_up(host, port, 0);
  auto resolver =
      spawn({.name = "resolver"}, [host, port] { return blocking([&] { return look_up(host, port, 0); }); });
  result<result<addresses>> joined = resolver.join(until);
  if (!joined) return joined.error();
  return std::move(*joined);
}

}  // namespace

std::error_code make_error_code(address_errc code) noexcept {
  static detail::immortal<address_category> category;
  return {static_cast<int>(code), *category};
}

address::address(const sockaddr* native, socklen_t size) noexcept : size_{std::min<socklen_t>(size, sizeof storage_)} {
  std::memcpy(&storage_, native, size_);
}

result<addresses> address::resolve(std::string_view text, deadline until) {
  if (detail::fails_as_cancelled()) return errc::cancelled;
  if (text.find('\0') != std::string_view::npos) return address_errc::malformed;
  if (text.starts_with(unix_prefix)) return unix_address(text.substr(unix_prefix.size()));

  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']')) return address_errc::malformed;
  std::string host{text.substr(0, colon)};
  const std::string port{text.substr(colon + 1)};
  const bool in_brackets = host.starts_with('[') && host.ends_with(']');
  if (in_brackets) host = host.substr(1, host.size() - 2);
  if (host.find_first_of(in_brackets ? "[]/ \t\r\n" : ":[]/ \t\r\n") != std::string::npos)
    return address_errc::malformed;

  std::uint16_t number = 0;
  const auto [end, error] = std::from_chars(port.data(), port.data() + port.size(), number);
  if (error != std::errc{} || end != port.data() + port.size()) return address_errc::bad_port;

  if (host.empty() && !in_brackets) {
    addresses every = look_up("::", port, AI_NUMERICHOST).value_or({});
    for (const address& each : look_up("0.0.0.0", port, AI_NUMERICHOST).value_or({})) every.push_back(each);
    return every;
  }
  if (result<addresses> numeric = look_up(host, port, AI_NUMERICHOST)) return numeric;
  if (in_brackets) return address_errc::malformed;
  return look_up_off_the_workers(host, port, until);
}

std::uint16_t address::port() const noexcept {
  if (family() == AF_INET) return ntohs(as<sockaddr_in>(*this).sin_port);
  return family() == AF_INET6 ? ntohs(as<sockaddr_in6>(*this).sin6_port) : 0;
}

std::string address::to_string() const {
  if (family() == AF_UNIX) {
    const auto native = as<sockaddr_un>(*this);
    std::string path{native.sun_path, std::min(size_ - unix_path_offset, sizeof native.sun_path)};
    if (path.starts_with('\0')) path.front() = '@';
    return std::string{unix_prefix} + path.c_str();
  }
  char host[NI_MAXHOST] = "";
  if (getnameinfo(native(), size_, host, sizeof host, nullptr, 0, NI_NUMERICHOST) != 0) return {};
  return (family() == AF_INET6 ? "[" + std::string{host} + "]" : host) + ":" + std::to_string(port());
}

bool operator==(const address& left, const address& right) noexcept {
  return left.size_ == right.size_ && std::memcmp(&left.storage_, &right.storage_, left.size_) == 0;
}

}  // namespace ldb::net
