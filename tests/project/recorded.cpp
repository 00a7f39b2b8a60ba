// Small programs for the tests of recording. The first argument picks one.
#include <arpa/inet.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <ldb/ldb.hpp>
#include <map>
#include <string>
#include <thread>
#include <vector>

using namespace std::chrono_literals;

namespace {

ldb::mutex table_mutex{"table"};

void spin_for(std::chrono::microseconds duration) {
  for (const ldb::deadline end{duration}; !end.expired();) continue;
}

[[gnu::noinline]] void hold_for_long() {
  const std::lock_guard lock{table_mutex};
  ldb::sleep_for(40ms);
}

[[gnu::noinline]] void handle_request() {
  const ldb::request request{"lookup"};
  const std::lock_guard lock{table_mutex};
}

void lock_scenario() {
  ldb::scope threads;
  for (int client = 0; client < 4; ++client)
    threads.spawn([] {
      while (ldb::sleep_for(200us)) handle_request();
    });
  for (int round = 0; round < 5; ++round) {
    ldb::sleep_for(30ms);
    hold_for_long();
  }
  threads.cancel();
}

// Short holds only, and as many events as it can make.
void churn(int rounds) {
  ldb::scope threads;
  for (int client = 0; client < 8; ++client)
    threads.spawn([rounds] {
      for (int round = 0; round < rounds; ++round) {
        handle_request();
        ldb::yield();
      }
    });
}

// After the events of a hold's end are lost, the holder lives on, and others take the lock.
void lossy_scenario() {
  for (int round = 0; round < 20; ++round) {
    {
      const std::lock_guard lock{table_mutex};
      for (int filler = 0; filler < 500; ++filler) ldb::yield();
    }
    ldb::sleep_for(12ms);
    const auto slow_on_its_own = [] {
      const ldb::request request{"slow"};
      handle_request();
      spin_for(2ms);
    };
    ldb::spawn(slow_on_its_own).join();
  }
}

void full_disk_scenario() {
  const rlimit limit{200'000, 200'000};
  setrlimit(RLIMIT_FSIZE, &limit);
  for (int round = 0; round < 20; ++round) {
    churn(1000);
    ldb::sleep_for(5ms);
  }
}

void endless_scenario() {
  std::puts("running");
  std::fflush(stdout);
  for (int round = 0; round < 20'000; ++round) {
    churn(10);
    ldb::sleep_for(1ms);
  }
}

void run_child(const std::function<void()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    body();
    _exit(127);
  }
  int status = 0;
  ldb::blocking([&] { waitpid(child, &status, 0); });
  if (status != 0) std::abort();
}

// With every kind of descriptor open that ldb has.
void fork_scenario() {
  auto listener = ldb::net::listener::bind("127.0.0.1:0").value();
  auto client = ldb::net::stream::connect("127.0.0.1:" + std::to_string(listener.port())).value();
  auto served = listener.accept().value();
  const auto datagrams = ldb::net::udp_socket::bind("127.0.0.1:0").value();
  ldb::scope threads;
  threads.spawn([] { ldb::wait_signal({SIGUSR1}); });
  threads.spawn([&] { static_cast<void>(served.receive()); });
  ldb::sleep_for(10ms);

  churn(100);
  run_child([] { execlp("ls", "ls", "-l", "/proc/self/fd/", nullptr); });
  run_child([] { std::exit(0); });
  run_child([] { execl("/proc/self/exe", "recorded", "brief", nullptr); });
  churn(100);
  threads.cancel();
}

void exit_scenario() {
  for (int busy = 0; busy < 4; ++busy) ldb::spawn([] { churn(100'000'000); });
  ldb::sleep_for(5ms);
  ldb::spawn([] { std::exit(7); }).join();
}

// A client on a kernel thread, and a hog that holds no lock.
void hog_scenario(const std::string& address) {
  auto listener = ldb::net::listener::bind(address).value();
  std::thread client{[peer = listener.local_address()->to_string()] {
    auto server = ldb::net::stream::connect(peer).value();
    for (int sent = 0; sent < 400; ++sent) {
      server.write_all("x").value();
      server.receive().value();  // TCP may merge bytes that queue up, and keep only the newest stamp
      std::this_thread::sleep_for(1ms);
    }
  }};
  auto hog = ldb::spawn({.name = "compactor"}, [] {
    while (ldb::sleep_for(60ms)) spin_for(40ms);
  });
  auto connection = listener.accept().value();
  while (const auto bytes = connection.receive()) {
    const ldb::request request{"ping"};
    connection.write_all(*bytes).value();
  }
  hog.cancel();
  hog.join();
  ldb::blocking([&] { client.join(); });
}

// The client waits for no answer, and sends the time. This prints the p99 of the time since then, in nanoseconds.
void open_loop_scenario() {
  using clock = std::chrono::steady_clock;
  constexpr std::size_t requests = 200;  // on a connection each, so that TCP merges none
  auto listener = ldb::net::listener::bind("127.0.0.1:0").value();
  std::vector<ldb::net::stream> clients;
  std::vector<clock::duration> latencies(requests);
  ldb::scope handlers;
  for (clock::duration& latency : latencies) {
    clients.push_back(ldb::net::stream::connect("127.0.0.1:" + std::to_string(listener.port())).value());
    handlers.spawn([&latency, served = listener.accept().value()]() mutable {
      const clock::duration sent{std::stol(std::string{served.receive().value()})};
      const ldb::request request{"timed"};
      latency = clock::now().time_since_epoch() - sent;
    });
  }
  ldb::sleep_for(50ms);  // the kernel takes a moment to turn its stamps on
  auto hog = ldb::spawn({.name = "compactor"}, [] {
    while (ldb::sleep_for(30ms)) spin_for(20ms);
  });
  ldb::blocking([&] {
    for (ldb::net::stream& client : clients) {
      client.write_all(std::to_string(clock::now().time_since_epoch().count())).value();
      std::this_thread::sleep_for(2ms);
    }
  });
  handlers.join();
  hog.cancel();
  hog.join();
  std::ranges::sort(latencies);
  std::printf("%ld\n", latencies[requests * 99 / 100 - 1].count());
}

// Requests wait for their upstream, on more connections than one poll takes. The last replies come as a hog begins.
void upstream_scenario() {
  constexpr int rounds = 20;
  auto listener = ldb::net::listener::bind("127.0.0.1:0").value();
  std::vector<ldb::net::stream> upstreams(400);
  ldb::barrier all_served{static_cast<std::ptrdiff_t>(upstreams.size() + 1)};
  ldb::scope handlers;
  for (ldb::net::stream& upstream : upstreams) {
    upstream = ldb::net::stream::connect("127.0.0.1:" + std::to_string(listener.port())).value();
    handlers.spawn([&, link = listener.accept().value()]() mutable {
      for (int round = 0; round < rounds; ++round) {
        all_served.arrive_and_wait();
        const ldb::request request{"proxied"};
        link.receive().value();
      }
    });
  }
  handlers.spawn({.name = "compactor"}, [&] {
    for (int round = 1; round <= rounds; ++round) {
      all_served.arrive_and_wait();
      ldb::sleep_for(1ms);
      for (const ldb::net::stream& upstream : upstreams) send(upstream.native_handle(), "x", 1, 0);
      if (round == rounds) spin_for(200ms);
    }
  });
}

// A pinned hog on this worker leaves another one to take the thread over.
void migrate() {
  for (const int before = ldb::this_thread::worker(); ldb::this_thread::worker() == before;) {
    std::atomic<bool> has_moved{false};
    auto hog = ldb::spawn({.pinned = true, .worker = before}, [&] {
      for (const ldb::deadline end{5ms}; !has_moved && !end.expired();) std::this_thread::yield();
    });
    ldb::yield();
    has_moved = true;
    while (!hog.join(0ms)) std::this_thread::yield(), ldb::sleep_for(10us);
  }
}

[[gnu::noinline]] void hold_on_two_workers(ldb::scope& waiters) {
  LDB_ZONE("carried");
  const std::lock_guard lock{table_mutex};
  waiters.spawn(handle_request);
  ldb::sleep_for(100ms);
  migrate();
  ldb::sleep_for(100ms);
}

void migrating_holder_scenario() {
  for (int round = 0; round < 100; ++round) handle_request();
  ldb::scope waiters;
  hold_on_two_workers(waiters);
}

// A request that comes long after the last read has nothing to do with it.
void stale_read_scenario() {
  auto listener = ldb::net::listener::bind("127.0.0.1:0").value();
  auto client = ldb::net::stream::connect("127.0.0.1:" + std::to_string(listener.port())).value();
  auto served = listener.accept().value();
  ldb::sleep_for(50ms);  // the kernel takes a moment to turn its stamps on
  client.write_all("more bytes than requests").value();
  ldb::sleep_for(300ms);
  served.receive().value();
  {
    const ldb::request request{"waited in the socket"};
  }
  {
    const ldb::request request{"unrelated", ldb::starts_now};
  }
  ldb::sleep_for(300ms);
  const ldb::request request{"unrelated"};
}

[[gnu::noinline]] void nap_in_libc() {
  const ldb::deadline due{200ms};
  if (usleep(200'000) != 0 || !due.expired()) std::abort();
}

// Each request's bytes come while another thread naps.
void nap_scenario(void (*nap)()) {
  auto listener = ldb::net::listener::bind("127.0.0.1:0").value();
  auto client = ldb::net::stream::connect("127.0.0.1:" + std::to_string(listener.port())).value();
  auto served = listener.accept().value();
  ldb::sleep_for(50ms);
  for (int round = 0; round < 3; ++round) {
    auto napper = ldb::spawn([&] {
      client.write_all("x").value();
      nap();
    });
    served.receive().value();
    {
      const ldb::request request{"during a nap"};
    }
    napper.join();
  }
}

// Reads complete, and so wake the worker, while it is in poll().
void woken_poll_scenario() {
  constexpr int rounds = 40;
  constexpr std::size_t sockets = 20;
  auto listener = ldb::net::listener::bind("127.0.0.1:0").value();
  std::vector<ldb::net::stream> clients;
  for (std::size_t count = 0; count < sockets; ++count) {
    clients.push_back(ldb::net::stream::connect("127.0.0.1:" + std::to_string(listener.port())).value());
    ldb::spawn([served = listener.accept().value()]() mutable {
      while (served.receive()) continue;
    });
  }
  std::jthread sender{[&](const std::stop_token& stop) {
    for (std::size_t next = 0; !stop.stop_requested(); std::this_thread::sleep_for(200us))
      clients[next++ % sockets].write_all("x").value();
  }};
  for (int round = 0; round < rounds; ++round) {
    ldb::sleep_for(1ms);
    spin_for(300us);
    if (poll(nullptr, 0, 6) != 0) std::abort();
  }
}

void burst_scenario() {
  ldb::scope threads;
  for (int count = 0; count < 600; ++count)
    threads.spawn([] {
      const ldb::request request{"upload"};
      ldb::yield();
      const std::string body(256 << 10, 'x');
      ldb::sleep_for(std::chrono::milliseconds{std::ranges::count(body.substr(0, 10), 'x')});
    });
}

[[gnu::noinline]] void shared_helper() { ldb::yield(); }

[[gnu::noinline]] void first_caller() {
  for (int round = 0; round < 7001; ++round) shared_helper();
}

[[gnu::noinline]] void second_caller() {
  for (int round = 0; round < 301; ++round) shared_helper();
}

}  // namespace

int main(int count, char** arguments) {
  const std::map<std::string, std::function<void()>> scenarios{
      {"brief", [] { churn(5); }},
      {"burst", burst_scenario},
      {"callers", [] { first_caller(), second_caller(); }},
      {"endless", endless_scenario},
      {"exit", exit_scenario},
      {"fork", fork_scenario},
      {"full-disk", full_disk_scenario},
      {"hog", [] { hog_scenario("127.0.0.1:0"); }},
      {"lock", lock_scenario},
      {"lossy", lossy_scenario},
      {"migrating-holder", migrating_holder_scenario},
      {"nap", [] { nap_scenario(nap_in_libc); }},
      {"offloaded-nap", [] { nap_scenario([] { ldb::blocking(nap_in_libc); }); }},
      {"open-loop", open_loop_scenario},
      {"stale-read", stale_read_scenario},
      {"upstream", upstream_scenario},
      {"woken-poll", woken_poll_scenario},
  };
  for (int index = 1; index < count; ++index) ldb::run(scenarios.at(arguments[index]));
  std::puts("done");
}
