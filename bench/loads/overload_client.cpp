// Open-loop load for overload_server.cpp, on loopback: a connection for each request, at Poisson arrivals, whether or
// not the earlier ones have been answered. It prints its counts as JSON. It does not use ldb.
//
// A request that the listener's queue has no room for is given up just before the kernel would try again, since a retry
// would add to the offered load. One that is connected waits for its answer until the run ends.
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <random>
#include <vector>

namespace {

constexpr double connect_patience_seconds = 0.9;
constexpr double late_seconds = 0.05;  // a request that starts this far behind its time shows a slow client
constexpr int tick_milliseconds = 1;

double seconds_on(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

int checked(int result, const char* what) {
  if (result >= 0) return result;
  std::perror(what);
  std::exit(1);
}

class load {
 public:
  load(int port, double rate, double warm_up_seconds, double measured_seconds)
      : warm_up_seconds_{warm_up_seconds}, end_seconds_{warm_up_seconds + measured_seconds} {
    server_.sin_family = AF_INET;
    server_.sin_port = htons(port);
    server_.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    std::mt19937 random;  // the same arrivals for every server
    std::exponential_distribution<double> gap{rate};
    for (double due = gap(random); due < end_seconds_;) {
      requests_.push_back({.due_seconds = due});
      due += gap(random);
    }
  }

  // Ends early if the server is gone, since its port may then become another's.
  void run() {
    began_seconds_ = seconds_on(CLOCK_MONOTONIC);
    std::array<epoll_event, 256> events{};
    std::size_t started = 0, aged = 0;
    while (!server_is_gone_ && now() < end_seconds_) {
      for (const double until = now(); started < requests_.size() && requests_[started].due_seconds <= until;)
        start(started++);
      const int count = epoll_wait(poller_, events.data(), events.size(), tick_milliseconds);
      for (int index = 0; index < count; ++index) advance(requests_[events[index].data.u64]);
      for (; aged < started && requests_[aged].due_seconds + connect_patience_seconds < now(); ++aged)
        if (requests_[aged].socket >= 0 && !requests_[aged].is_sent) end(requests_[aged], turned_away_);
    }
    offered_ = started;
  }

  // "completed" and the wait are of the measured time. The others include the warm-up.
  void print() {
    std::ranges::sort(waits_);
    std::printf(R"({"offered": %zu, "late": %zu, "completed": %zu, "failed": %zu, "turned_away": %zu, )"
                R"("median_wait_ns": %.0f, "cpu_percent": %.1f})"
                "\n",
                offered_, late_, waits_.size(), failed_, turned_away_,
                waits_.empty() ? 0 : 1e9 * waits_[waits_.size() / 2],
                100 * seconds_on(CLOCK_PROCESS_CPUTIME_ID) / now());
  }

 private:
  struct request {
    double due_seconds = 0;
    int socket = -1;
    bool is_sent = false;
  };

  double now() const { return seconds_on(CLOCK_MONOTONIC) - began_seconds_; }

  void start(std::size_t index) {
    request& its = requests_[index];
    if (now() - its.due_seconds > late_seconds) ++late_;
    its.socket = checked(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "socket");
    const linger reset{1, 0};  // leaves no port in TIME_WAIT
    checked(setsockopt(its.socket, SOL_SOCKET, SO_LINGER, &reset, sizeof reset), "setsockopt");
    const int result = connect(its.socket, reinterpret_cast<const sockaddr*>(&server_), sizeof server_);
    if (errno != EINPROGRESS && errno != ECONNREFUSED) checked(result, "connect");
    epoll_event wanted{.events = EPOLLIN | EPOLLOUT | EPOLLET, .data = {.u64 = index}};
    checked(epoll_ctl(poller_, EPOLL_CTL_ADD, its.socket, &wanted), "epoll_ctl");
  }

  void advance(request& its) {
    char byte = '?';
    const ssize_t count = its.is_sent ? recv(its.socket, &byte, 1, 0) : send(its.socket, &byte, 1, MSG_NOSIGNAL);
    if (count < 0 && errno == EAGAIN) return;
    if (count < 0 && errno == ECONNREFUSED) server_is_gone_ = true;
    if (count == 1 && !its.is_sent) {
      its.is_sent = true;
    } else if (byte == '+') {
      if (const double at = now(); at >= warm_up_seconds_ && at < end_seconds_) waits_.push_back(at - its.due_seconds);
      end(its, answered_);
    } else {
      end(its, failed_);
    }
  }

  static void end(request& its, std::size_t& outcome) {
    close(its.socket);
    its.socket = -1;
    ++outcome;
  }

  const double warm_up_seconds_, end_seconds_;
  const int poller_ = checked(epoll_create1(0), "epoll_create1");
  sockaddr_in server_{};
  double began_seconds_ = 0;
  bool server_is_gone_ = false;
  std::vector<request> requests_;  // in the order that they are due
  std::vector<double> waits_;      // in seconds
  std::size_t offered_ = 0, late_ = 0, answered_ = 0, failed_ = 0, turned_away_ = 0;
};

}  // namespace

int main(int count, char** arguments) {
  if (count != 5 || !(std::atof(arguments[2]) > 0)) {
    std::fputs("usage: bench_overload_client PORT REQUESTS_A_SECOND WARM_UP_SECONDS MEASURED_SECONDS\n", stderr);
    return 2;
  }
  load offered{std::atoi(arguments[1]), std::atof(arguments[2]), std::atof(arguments[3]), std::atof(arguments[4])};
  offered.run();
  offered.print();
}
