// Sends one request over and over to a server on loopback, whose answers all have one size, and prints the latencies as
// JSON. It does not use ldb, and it never sleeps, so it needs a CPU of its own.
//
// At a rate, the load is open: requests come at Poisson arrivals whether or not the earlier ones have been answered,
// and each is timed from when it was due. At the rate zero, each connection asks again as soon as it has its answer.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <random>
#include <string_view>
#include <vector>

namespace {

using steady = std::chrono::steady_clock;
using seconds = std::chrono::duration<double>;

constexpr seconds patience{20};

int checked(long result, const char* what) {
  if (result >= 0) return static_cast<int>(result);
  std::perror(what);
  std::exit(1);
}

void require(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "expected that %s\n", claim);
  std::exit(1);
}

class client {
 public:
  client(int port, std::size_t count, std::string_view request) : request_{request}, connections_(count) {
    const sockaddr_in address{AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
    for (connection& each : connections_) {
      each.socket = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
      const int on = 1;
      checked(setsockopt(each.socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
      checked(connect(each.socket, reinterpret_cast<const sockaddr*>(&address), sizeof address), "connect");
      epoll_event wanted{EPOLLIN, {&each}};
      checked(epoll_ctl(poller_, EPOLL_CTL_ADD, each.socket, &wanted), "epoll_ctl");
      // A small answer comes in one piece. This also warms the connection.
      checked(send(each.socket, request_.data(), request_.size(), MSG_NOSIGNAL), "send");
      const auto size = static_cast<std::size_t>(checked(recv(each.socket, room_.data(), room_.size(), 0), "recv"));
      require(size > 0 && (answer_bytes_ == 0 || size == answer_bytes_), "all answers have one size");
      answer_bytes_ = size;
    }
  }

  void run(double rate, seconds length) {
    began_ = steady::now();
    latencies_.reserve(static_cast<std::size_t>(length.count() * std::max(2 * rate, 1e6)));
    asks_again_ = rate == 0;
    if (asks_again_)
      for (connection& each : connections_) ask(each, now());

    std::mt19937 random;  // the same arrivals for every server
    std::exponential_distribution<double> gap{asks_again_ ? 1 : rate};
    seconds due = asks_again_ ? length : seconds{gap(random)};
    while (now() < length || due < length) {
      read_answers();
      for (int burst = 0; burst < longest_burst && due <= std::min(now(), length) && due < length; ++burst) {
        ask(connections_[sent_ % connections_.size()], due);
        due += seconds{gap(random)};
      }
    }
    asks_again_ = false;
    while (latencies_.size() < sent_ && now() < length + patience) read_answers();
    require(latencies_.size() == sent_ && sent_ > 0, "every request is answered");
  }

  void print() {
    const double rate = static_cast<double>(sent_) / now().count();
    std::ranges::sort(latencies_);
    const auto at = [&](std::size_t per_mille) {
      return 1e9 * latencies_[latencies_.size() * per_mille / 1000].count();
    };
    std::printf(R"({"requests_per_second": %.0f, "p50_ns": %.0f, "p99_ns": %.0f, "p999_ns": %.0f})"
                "\n",
                rate, at(500), at(990), at(999));
  }

 private:
  // When it is behind, it still reads now and then.
  static constexpr int longest_burst = 16;

  struct connection {
    int socket = -1;
    std::size_t partial_bytes = 0;
    std::deque<seconds> due;  // of the requests that have no answer yet
  };

  seconds now() const { return steady::now() - began_; }

  void ask(connection& on, seconds due) {
    on.due.push_back(due);
    checked(send(on.socket, request_.data(), request_.size(), MSG_NOSIGNAL), "send");
    ++sent_;
  }

  void read_answers() {
    std::array<epoll_event, longest_burst> ready{};
    const int count = epoll_wait(poller_, ready.data(), ready.size(), 0);
    for (int index = 0; index < count; ++index) {
      connection& from = *static_cast<connection*>(ready[static_cast<std::size_t>(index)].data.ptr);
      const int size = checked(recv(from.socket, room_.data(), room_.size(), 0), "recv");
      require(size > 0, "the server keeps its connections");
      for (from.partial_bytes += static_cast<std::size_t>(size); from.partial_bytes >= answer_bytes_;) {
        require(!from.due.empty(), "there is one answer to a request");
        from.partial_bytes -= answer_bytes_;
        latencies_.push_back(now() - from.due.front());
        from.due.pop_front();
        if (asks_again_) ask(from, now());
      }
    }
  }

  const std::string_view request_;
  const int poller_ = checked(epoll_create1(0), "epoll_create1");
  std::vector<connection> connections_;
  std::array<char, 1 << 16> room_{};
  std::size_t answer_bytes_ = 0;
  steady::time_point began_;
  bool asks_again_ = false;
  std::size_t sent_ = 0;
  std::vector<seconds> latencies_;
};

}  // namespace

int main(int count, char** arguments) {
  const auto number = [&](int index) { return std::strtod(arguments[index], nullptr); };
  if (count != 6 || !(number(2) >= 1 && number(3) >= 0 && number(4) > 0)) {
    std::fputs("usage: bench_latency_client PORT CONNECTIONS REQUESTS_A_SECOND SECONDS REQUEST\n", stderr);
    return 2;
  }
  client load{static_cast<int>(number(1)), static_cast<std::size_t>(number(2)), arguments[5]};
  load.run(number(3), seconds{number(4)});
  load.print();
}
