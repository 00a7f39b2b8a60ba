#include "runtime/io/backend.hpp"

#include <system_error>

#include "base/check.hpp"
#include "runtime/io/epoll_reactor.hpp"
#include "runtime/io/uring_reactor.hpp"

namespace ldb::detail {
namespace {

template <typename Reactor, typename... Arguments>
std::vector<std::unique_ptr<poller>> make_reactors(std::size_t count, Arguments... arguments) {
  std::vector<std::unique_ptr<poller>> made;
  while (made.size() < count) made.push_back(std::make_unique<Reactor>(arguments...));
  return made;
}

}  // namespace

chosen_backend choose_backend(io_backend wanted, std::size_t workers) {
  static atomic<std::uint64_t> runtimes{0};
  const std::uint64_t runtime = runtimes.fetch_add(1, relaxed) + 1;
  std::string reason = "it was asked for";
  if (wanted != io_backend::epoll) {
    try {
      return {make_reactors<uring_reactor>(workers, runtime), "uring",
              wanted == io_backend::uring ? reason : "it is available"};
    } catch (const std::system_error& refused) {
      reason = std::string{"io_uring is not available: "} + refused.what();
      if (wanted == io_backend::uring) warn(reason + ". Using epoll");
    }
  }
  return {make_reactors<epoll_reactor>(workers, runtime), "epoll", reason};
}

}  // namespace ldb::detail
