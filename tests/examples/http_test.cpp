// knot's parser alone. knot_protocol_test.py has the refusals, as a client sees them.
#include "examples/knot/http.hpp"

#include <gtest/gtest.h>

#include <random>

namespace {

using http::state;

const std::string sample = "GET /a/b?c=d HTTP/1.1\r\nHost: x:80\r\nConnection: TE, Close\r\nContent-Length: 00\r\n\r\n";

TEST(http, reads_one_head_and_leaves_the_rest) {
  const std::string bytes = sample + "GET";
  const http::parsed head = http::parse_request(bytes);
  ASSERT_EQ(head.state, state::complete);
  EXPECT_EQ(head.size, sample.size());
  EXPECT_EQ(head.request.path, "/a/b");
  EXPECT_EQ(head.request.query, "?c=d");
  EXPECT_FALSE(head.request.keep_alive);
  EXPECT_FALSE(head.request.has_body);
}

TEST(http, the_limit_on_a_head_is_exact) {
  const std::string start = "GET / HTTP/1.0\r\nA: ";
  const std::string longest = start + std::string(http::max_head_bytes - start.size() - 4, 'a');
  EXPECT_EQ(http::parse_request(longest + "\r\n\r\n").state, state::complete);
  EXPECT_EQ(http::parse_request(longest + "a\r\n\r\n").refusal, http::status::header_fields_too_large);
}

// However the bytes are split into reads, the server decides the same.
TEST(http, a_verdict_on_a_prefix_stands) {
  std::mt19937 random{1};
  const std::string_view alphabet{
      "\r\n :/?%\t\0\xff"
      "a0",
      12};
  for (int round = 0; round < 3000; ++round) {
    std::string bytes = sample;
    for (int edits = round % 4; edits > 0; --edits)
      bytes.replace(random() % bytes.size(), random() % 3, 1, alphabet[random() % alphabet.size()]);
    const http::parsed whole = http::parse_request(bytes);
    for (std::size_t size = 0; size < bytes.size(); ++size) {
      const http::parsed part = http::parse_request(std::string_view{bytes}.substr(0, size));
      if (part.state == state::incomplete) continue;
      ASSERT_EQ(std::tie(part.state, part.refusal, part.size), std::tie(whole.state, whole.refusal, whole.size));
      EXPECT_EQ(bytes[size - 1], '\n');
      break;
    }
  }
}

TEST(http, normalizes_paths) {
  EXPECT_EQ(http::normalize_path("/"), "/");
  EXPECT_EQ(http::normalize_path("//a/./b//"), "/a/b/");
  EXPECT_EQ(http::normalize_path("/a/b/.."), "/a/");
  EXPECT_EQ(http::normalize_path("/a/%2e%2E/%252e%20..."), "/%2e ...");
  for (const char* const bad : {"", "a", "/..", "/a/../../a", "/%2e%2e%2fa", "/a%00", "/%", "/%4", "/%zz"})
    EXPECT_EQ(http::normalize_path(bad), std::nullopt) << bad;
  EXPECT_EQ(http::encode_path("/a b\\\r\n\xff"), "/a%20b%5C%0D%0A%FF");
}

}  // namespace
