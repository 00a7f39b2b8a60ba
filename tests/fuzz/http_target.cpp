// knot's parser frames a request the same way however its bytes arrive, and no path leaves the site's folder.
#include <algorithm>
#include <tuple>

#include "examples/knot/http.hpp"
#include "tests/fuzz/target.hpp"

namespace ldb::fuzz {
namespace {

constexpr int cuts_per_input = 4;

bool is_same_outcome(const http::parsed& left, const http::parsed& right) {
  const auto verdict = [](const http::parsed& each) { return std::tie(each.state, each.refusal, each.size); };
  const auto fields = [](const http::request& each) {
    return std::tie(each.method, each.path, each.query, each.if_modified_since, each.keep_alive, each.has_body);
  };
  return verdict(left) == verdict(right) &&
         (left.state != http::state::complete || fields(left.request) == fields(right.request));
}

// The first bytes have memory of their own, so that the sanitizer sees a read past them.
void require_agreement_at(std::size_t cut, std::string_view input, const http::parsed& whole) {
  const std::vector<char> first{input.begin(), input.begin() + cut};
  const http::parsed early = http::parse_request({first.data(), first.size()});
  if (early.state != http::state::incomplete)
    return require(is_same_outcome(early, whole), "more bytes change only an incomplete result");
  require(whole.state != http::state::complete || cut < whole.size, "a head is complete with its last byte");
  if (input.size() < http::max_head_bytes && input.find('\n', cut) == std::string_view::npos)
    require(whole.state == http::state::incomplete, "only the end of a line, or the limit, brings a verdict");
}

void require_confined(std::string_view encoded) {
  const std::optional<std::string> path = http::normalize_path(encoded);
  if (!path) return;
  require(path->starts_with('/') && path->find('\0') == std::string::npos, "a path is absolute, and has no NUL");
  require(path->find("//") == std::string::npos, "a path has no empty segment");
  for (const char* const segment : {"/./", "/../"})
    require((*path + '/').find(segment) == std::string::npos, "a path has no dot segment");

  const std::string location = http::encode_path(*path);
  require(std::ranges::all_of(location, [](char byte) { return byte > ' ' && byte <= '~'; }),
          "a Location cannot end its line");
  require(http::normalize_path(location) == path, "a Location leads to the same path");
}

bool run_http(std::string_view input) {
  const http::parsed whole = http::parse_request(input);
  require((whole.state == http::state::refused) == (whole.refusal != http::status::ok), "a refusal has a status");
  require(whole.state != http::state::incomplete || input.size() < http::max_head_bytes, "a head has a limit");
  detail::fast_random random = random_from(input);
  for (int count = 0; count < cuts_per_input; ++count)
    require_agreement_at(pick(random, input.size() + 1), input, whole);
  require_confined(input.substr(0, input.find('\n')));
  if (whole.state != http::state::complete) return false;

  require(whole.size <= http::max_head_bytes && whole.size == input.find("\r\n\r\n") + 4,
          "a head ends at its first empty line");
  require_agreement_at(whole.size - 1, input, whole);
  require_agreement_at(whole.size, input, whole);
  if (whole.request.method == http::method::get || whole.request.method == http::method::head)
    require(whole.request.path.starts_with('/'), "the path of a GET or a HEAD is absolute");
  require_confined(whole.request.path);
  return true;
}

std::vector<std::string> http_seeds() {
  // As near to each limit as a head may come.
  std::string most_fields = "GET / HTTP/1.0\r\n";
  for (int count = 0; count < http::max_fields; ++count) most_fields += "A:\r\n";
  std::string longest = "GET /" + std::string(http::max_request_line_bytes - 14, 'a') + " HTTP/1.0\r\nA: ";
  longest.resize(http::max_head_bytes - 4, 'b');

  return {"GET /a/./b/../%63%2f?q=1 HTTP/1.1\r\nHost: example.test:80\r\nConnection: keep-alive, close\r\n\r\nGET",
          "\r\nHEAD https://[::1]?q HTTP/1.0\r\nIf-Modified-Since: Sun, 06 Nov 1994\r\nIf-None-Match: *\r\n\r\n",
          "POST /form HTTP/1.1\r\nhost:a\r\nContent-Length: 2\r\n\r\nhi",
          "PUT * HTTP/1.1\r\nHost:\r\nTransfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
          most_fields + "\r\n",
          longest + "\r\n\r\n"};
}

}  // namespace

const target http_target{"http", run_http, http_seeds};

}  // namespace ldb::fuzz
