// What the plain servers say: one fixed answer to each HTTP request, or an echo. Each takes --serve=http or
// --serve=echo, listens on a free port of 127.0.0.1, and prints that.
#pragma once

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

namespace bench {

// Whether to echo.
inline bool read_protocol(int count, char** arguments) {
  const std::string_view flag = count == 2 ? arguments[1] : "";
  if (flag == "--serve=http" || flag == "--serve=echo") return flag == "--serve=echo";
  std::fprintf(stderr, "usage: %s --serve=http|echo\n", arguments[0]);
  std::exit(2);
}

inline void announce_port(int port) {
  std::printf("listening on 127.0.0.1:%d\n", port);
  std::fflush(stdout);
}

// One connection's requests, which may come in pieces of any size, and have no bodies.
class http_requests {
 public:
  void append_answers(std::string& answers, std::string_view bytes) {
    constexpr std::string_view end = "\r\n\r\n";
    for (const char each : bytes) {
      matched_ = each == end[matched_] ? matched_ + 1 : each == '\r' ? 1 : 0;
      if (matched_ < end.size()) continue;
      matched_ = 0;
      answers += "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\nHello, world!";
    }
  }

 private:
  std::size_t matched_ = 0;
};

}  // namespace bench
