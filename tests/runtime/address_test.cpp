// The only name here is "localhost". Every other text must be settled without asking the resolver.
#include <netinet/in.h>

#include <string>

#include "tests/runtime/sockets.hpp"

namespace ldb::test {
namespace {

using net::address;
using net::address_errc;

address only_address(std::string_view text) {
  const std::vector<address> found = address::resolve(text).value();
  EXPECT_EQ(found.size(), 1U) << text;
  return found.at(0);
}

THREAD_TEST(address, reads_and_writes_each_form) {
  const struct {
    std::string_view text;
    int family;
    int port;
  } forms[] = {{"127.0.0.1:80", AF_INET, 80},      {"127.0.0.1:0", AF_INET, 0}, {"127.1.2.3:65535", AF_INET, 65535},
               {"[::1]:443", AF_INET6, 443},       {"unix:/a/b:1", AF_UNIX, 0}, {"unix:relative", AF_UNIX, 0},
               {"unix:@abstract name", AF_UNIX, 0}};
  for (const auto& form : forms) {
    const address parsed = only_address(form.text);
    EXPECT_EQ(parsed.to_string(), form.text);
    EXPECT_EQ(parsed.family(), form.family) << form.text;
    EXPECT_EQ(parsed.port(), form.port) << form.text;
    EXPECT_TRUE(address(parsed.native(), parsed.native_size()) == parsed) << form.text;
    for (const auto& other : forms) EXPECT_EQ(only_address(other.text) == parsed, &other == &form) << form.text;
  }
  EXPECT_EQ(stats().blocking_threads, 0U) << "a number needs no look-up";
}

THREAD_TEST(address, reads_no_further_than_its_view) {
  EXPECT_EQ(only_address(std::string_view{"127.0.0.1:8080"}.substr(0, 12)).port(), 80);
}

THREAD_TEST(address, without_a_host_means_every_interface) {
  const std::vector<address> found = address::resolve(":81").value();
  ASSERT_FALSE(found.empty());
  for (const address& each : found)
    EXPECT_TRUE(each.to_string() == "0.0.0.0:81" || each.to_string() == "[::]:81") << each.to_string();
}

THREAD_TEST(address, looks_a_name_up_off_the_workers) {
  const std::vector<address> found = address::resolve("localhost:82", patience).value();
  ASSERT_FALSE(found.empty());
  for (const address& each : found)
    EXPECT_TRUE(each.to_string() == "127.0.0.1:82" || each.to_string() == "[::1]:82") << each.to_string();
  EXPECT_GE(stats().blocking_threads, 1U);
}

TEST(address, look_up_gives_up_at_its_deadline_or_on_cancellation) {
  run({.blocking_threads = 1}, [] {
    latch occupied{1};
    latch over{1};
    thread<> occupier = start([&] { blocking([&] { occupied.count_down(), over.wait(); }); });
    occupied.wait();
    EXPECT_FAILS(address::resolve(std::string{"localhost:83"}, moment), errc::timed_out);
    while_cancelled([] { EXPECT_FAILS(address::resolve("localhost:83"), errc::cancelled); });
    over.count_down();
    occupier.join();
    EXPECT_OK(address::resolve("localhost:83"));
  });
}

THREAD_TEST(address, says_what_is_wrong_with_a_text) {
  using namespace std::string_literals;
  const std::pair<std::string, address_errc> refusals[] = {
      {"", address_errc::malformed},
      {"127.0.0.1", address_errc::malformed},
      {"localhost", address_errc::malformed},
      {"[::1]", address_errc::malformed},
      {"[::1:80", address_errc::malformed},
      {"[::1]80", address_errc::malformed},
      {"::1:80", address_errc::malformed},
      {"unix:", address_errc::malformed},
      {"127.0.0.1\0:80"s, address_errc::malformed},
      {"unix:a\0b"s, address_errc::malformed},
      {"127.0.0.1:", address_errc::bad_port},
      {"127.0.0.1:65536", address_errc::bad_port},
      {"127.0.0.1:4294967376", address_errc::bad_port},
      {"127.0.0.1:-1", address_errc::bad_port},
      {"127.0.0.1:80x", address_errc::bad_port},
      {"[::1]:http", address_errc::bad_port},
      {"unix:" + std::string(200, 'p'), address_errc::path_too_long},
      {"unix:@" + std::string(200, 'p'), address_errc::path_too_long},
  };
  for (const auto& [text, reason] : refusals) {
    ASSERT_FAILS(address::resolve(text), reason) << text;
    EXPECT_FAILS(net::listener::bind(text), reason) << text;
    EXPECT_FAILS(net::stream::connect(text), reason) << text;
    EXPECT_FAILS(net::udp_socket::bind(text), reason) << text;
    EXPECT_FAILS(net::udp_socket::connect(text), reason) << text;
  }
}

TEST(address, errors_have_words_of_their_own) {
  std::string all;
  for (const address_errc code : {address_errc::malformed, address_errc::bad_port, address_errc::path_too_long,
                                  address_errc::unknown_host, address_errc::resolver_failed}) {
    EXPECT_EQ(all.find(make_error_code(code).message()), std::string::npos);
    all += make_error_code(code).message();
  }
}

TEST(address, is_empty_by_default) {
  EXPECT_EQ(address{}.family(), AF_UNSPEC);
  EXPECT_EQ(address{}.port(), 0);
  EXPECT_TRUE(address{} == address{});
}

}  // namespace
}  // namespace ldb::test
