#include "runtime/io/race_order.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>

#include "runtime/io/descriptor.hpp"

namespace ldb::detail {
namespace {

// Only their addresses are used. Connections that share one seem more ordered than they are.
std::array<char, 4096> race_tokens;

std::uint16_t port_of(int socket, int (*call)(int, sockaddr*, socklen_t*)) noexcept {
  sockaddr_in6 found{};  // IPv4 has its port in the same place
  socklen_t size = sizeof found;
  return call(socket, reinterpret_cast<sockaddr*>(&found), &size) == 0 ? ntohs(found.sin6_port) : 0;
}

}  // namespace

const void* token_of_unknown_peers() noexcept { return race_tokens.data(); }

void find_race_token(descriptor& connected) noexcept {
  if (!race_detector::is_told() || connected.type() != descriptor::kind::tcp) return;
  const race_detector::hidden own_work;
  const int saved_errno = errno;
  const unsigned both_ends = port_of(connected.number(), getsockname) + port_of(connected.number(), getpeername);
  connected.race_token = &race_tokens[1 + both_ends % (race_tokens.size() - 1)];
  errno = saved_errno;
}

[[gnu::cold, gnu::noinline]] void ordered_operation::begin(const descriptor* target) noexcept {
  token_ = target != nullptr ? target->race_token : nullptr;
  if (token_ != nullptr) race_detector::publish(token_);
  race_detector::hidden::begin();
}

[[gnu::cold, gnu::noinline]] void ordered_operation::end() noexcept {
  race_detector::hidden::end();
  if (token_ != nullptr) race_detector::receive(token_);
  static_cast<void>(is_cancelled());  // if that ended the operation, it follows the canceller
}

}  // namespace ldb::detail
