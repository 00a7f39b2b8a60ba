// An open-loop client for kvstore: it sends SETs on a schedule, whether or not the earlier ones have been answered.
//
// A client that waits for each answer sends nothing during a stall, and so hides most of the requests that the stall
// would have delayed. This one measures each request from the moment that it was due.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <deque>
#include <random>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

namespace {

using steady = std::chrono::steady_clock;

constexpr std::chrono::seconds patience{30};
constexpr const char* usage = "usage: open_loop PORT [REQUESTS_A_SECOND [SECONDS [CONNECTIONS]]], by default 2000 5 50";

struct connection {
  int socket = -1;
  std::deque<steady::time_point> due;  // of the requests that have no answer yet
};

int checked(long result, const char* what) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), what};
  return static_cast<int>(result);
}

unsigned number_in(std::string_view text, unsigned most) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc{} && end == text.end() && number >= 1 && number <= most) return number;
  throw std::invalid_argument{'"' + std::string{text} + "\" is not a number from 1 to " + std::to_string(most)};
}

class client {
 public:
  client(std::uint16_t port, unsigned count) : connections_(count) {
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    for (connection& each : connections_) {
      each.socket = checked(socket(AF_INET, SOCK_STREAM, 0), "cannot make a socket");
      const int on = 1;
      setsockopt(each.socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
      checked(connect(each.socket, reinterpret_cast<const sockaddr*>(&address), sizeof address),
              "cannot connect to that port on 127.0.0.1");
      epoll_event wanted{EPOLLIN, {&each}};
      checked(epoll_ctl(poller_, EPOLL_CTL_ADD, each.socket, &wanted), "cannot watch a socket");
    }
  }

  // Poisson arrivals. Gives the latencies in order.
  std::vector<steady::duration> run(unsigned rate, std::size_t total) {
    std::mt19937 random{1};
    std::exponential_distribution<> gap{static_cast<double>(rate)};
    steady::time_point due = steady::now();
    for (std::size_t sent = 0; sent < total; ++sent) {
      due += std::chrono::duration_cast<steady::duration>(std::chrono::duration<double>{gap(random)});
      do read_answers(due);
      while (steady::now() < due);
      connection& next = connections_[sent % connections_.size()];
      const std::string command = "SET key" + std::to_string(random() % 1000) + " value\r\n";
      next.due.push_back(due);
      checked(send(next.socket, command.data(), command.size(), MSG_NOSIGNAL), "cannot send");
    }
    for (const auto give_up = steady::now() + patience; latencies_.size() < total; read_answers(give_up))
      if (steady::now() >= give_up) throw std::runtime_error{"the server did not answer every request"};
    std::ranges::sort(latencies_);
    return latencies_;
  }

 private:
  void read_answers(steady::time_point until) {
    const std::int64_t left_ns = std::max(until - steady::now(), steady::duration{}).count();
    const timespec left{left_ns / 1'000'000'000, left_ns % 1'000'000'000};
    std::array<epoll_event, 64> ready{};
    const int count = epoll_pwait2(poller_, ready.data(), ready.size(), &left, nullptr);
    if (count < 0 && errno != EINTR) checked(count, "cannot wait for answers");
    for (int index = 0; index < count; ++index) {
      connection& from = *static_cast<connection*>(ready[index].data.ptr);
      std::array<char, 4096> bytes{};
      const int size = checked(read(from.socket, bytes.data(), bytes.size()), "cannot read");
      if (size == 0) throw std::runtime_error{"the server closed a connection"};
      for (auto lines = std::count(bytes.data(), bytes.data() + size, '\n'); lines > 0 && !from.due.empty(); --lines) {
        latencies_.push_back(steady::now() - from.due.front());
        from.due.pop_front();
      }
    }
  }

  int poller_ = checked(epoll_create1(0), "cannot make an epoll instance");
  std::vector<connection> connections_;
  std::vector<steady::duration> latencies_;
};

}  // namespace

int main(int count, char** words) try {
  if (count == 2 && (words[1] == std::string_view{"--help"} || words[1] == std::string_view{"-h"})) {
    std::puts(usage);
    return 0;
  }
  if (count < 2 || count > 5 || words[1][0] == '-') throw std::invalid_argument{"it takes one to four numbers"};
  const auto port = static_cast<std::uint16_t>(number_in(words[1], 65'535));
  const unsigned rate = count > 2 ? number_in(words[2], 100'000) : 2000;
  const unsigned seconds = count > 3 ? number_in(words[3], 600) : 5;
  const unsigned connections = count > 4 ? number_in(words[4], 1000) : 50;

  prctl(PR_SET_TIMERSLACK, 1UL);
  const std::vector<steady::duration> latencies = client{port, connections}.run(rate, std::size_t{rate} * seconds);
  const auto at = [&](std::size_t per_mille) {
    return std::chrono::duration<double, std::milli>{latencies[(latencies.size() * per_mille + 999) / 1000 - 1]}
        .count();
  };
  std::printf("%zu requests   p50 %.3f ms   p99 %.3f ms   p99.9 %.3f ms   max %.3f ms\n", latencies.size(), at(500),
              at(990), at(999), at(1000));
  return 0;
} catch (const std::invalid_argument& error) {
  std::fprintf(stderr, "open_loop: %s\n%s\n", error.what(), usage);
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "open_loop: %s\n", error.what());
  return 1;
}
