// Servers in trouble, for the reports on stderr and for gdb. The argument names one. Each prints "ready", and ends when
// its input does.
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ldb/ldb.hpp>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>

using namespace std::chrono_literals;
using clock_type = std::chrono::steady_clock;

[[gnu::always_inline]] inline void spin(std::chrono::nanoseconds length) {
  for (const auto end = clock_type::now() + length; clock_type::now() < end;) continue;
}

[[gnu::noinline]] void parks_with(std::mutex& plain) {
  const std::lock_guard lock{plain};
  ldb::sleep_for(1h);
}

[[gnu::noinline]] void wants_it_too(std::mutex& plain) {
  const std::lock_guard lock{plain};  // B's site
  std::puts("never");
}

[[gnu::noinline]] void crunch(std::chrono::milliseconds length) { spin(length); }

[[gnu::noinline]] void deposit(ldb::mutex& accounts, ldb::shared_mutex& audit, ldb::latch& both) {
  const std::lock_guard first{accounts};
  both.arrive_and_wait();
  const std::shared_lock second{audit};  // deposit's site
}

[[gnu::noinline]] void review(ldb::mutex& accounts, ldb::shared_mutex& audit, ldb::latch& both) {
  const std::lock_guard first{audit};
  both.arrive_and_wait();
  const std::lock_guard second{accounts};  // review's site
}

// On linked stacks, the calls cross several chunks.
[[gnu::noinline]] int descend(int depth, ldb::channel<int>& jobs) {
  const volatile int marker = 4200 + depth;
  std::array<volatile char, 700> room{};
  const int below = depth > 0 ? descend(depth - 1, jobs) : jobs.receive().value_or(0);
  return below + marker + room[depth];
}

namespace {

void say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

void plain_mutex() {
  static std::mutex plain;
  ldb::spawn(ldb::spawn_options{.name = "A"}, [] { parks_with(plain); });
  ldb::sleep_for(800ms);  // the watchdog has gone to sleep by then
  ldb::spawn(ldb::spawn_options{.name = "B"}, [] { wants_it_too(plain); });
}

void many_stalls() {
  for (int round = 0; round < 8; ++round) {
    crunch(250ms);
    ldb::yield();
  }
  say("done");
}

// Echoes on a port that it prints. The first line from a client starts the deadlock.
void deadlock() {
  static ldb::mutex accounts{"accounts"};
  static ldb::shared_mutex audit{"audit\n\x1b[31m"};
  static ldb::latch both{2};
  auto listener = ldb::net::listener::bind("127.0.0.1:0").value();
  say(std::to_string(listener.port()));
  while (auto accepted = listener.accept())
    ldb::spawn([client = std::move(*accepted)]() mutable {
      while (const auto bytes = client.receive()) {
        if (*bytes == "jam") {
          ldb::spawn(ldb::spawn_options{.name = "teller"}, [] { deposit(accounts, audit, both); });
          ldb::spawn(ldb::spawn_options{.name = "auditor"}, [] { review(accounts, audit, both); });
        }
        if (*bytes == "queue") ldb::spawn([] { const std::lock_guard behind{accounts}; });
        client.write_all(*bytes);
      }
    });
}

void joins_its_waiter() {
  static ldb::mutex state{"state"};
  const std::lock_guard lock{state};
  auto child = ldb::spawn(ldb::spawn_options{.name = "child"}, [] { const std::lock_guard again{state}; });
  ldb::sleep_for(700ms);  // the child's wait has been examined by then
  child.join();
}

// One thread waits long for a lock, whose holder keeps trying for the first one's and backing off. Then a lone thread
// computes, and yields ever more seldom.
void healthy() {
  static ldb::mutex left;
  static ldb::mutex right;
  std::unique_lock held{left};
  auto patient = ldb::spawn([] {
    const std::lock_guard first{right};
    const std::lock_guard second{left};
  });
  for (const auto end = clock_type::now() + 2s; clock_type::now() < end; ldb::yield())
    if (right.try_lock_for(10ms)) right.unlock();
  held.unlock();
  patient.join();
  for (int round = 0; round < 100'000; ++round) ldb::yield();
  for (int round = 0; round < 150; ++round, ldb::yield()) spin(10ms);
  say("done");
}

// The second begins and ends while the first is being reported.
void two_deadlocks() {
  static std::array<ldb::mutex, 2> locks;
  for (ldb::mutex& each : locks) {
    ldb::spawn([&each] { each.lock(), each.lock(); });
    if (&each == locks.data()) ldb::sleep_for(900ms);
  }
}

void parked() {
  static ldb::channel<int> jobs{1, "jobs"};
  ldb::spawn(ldb::spawn_options{.name = "deep\n\x1b[31m"}, [] { descend(20, jobs); });
  for (int count = 0; count < 3; ++count) ldb::spawn([] { ldb::sleep_for(1h); });
  ldb::sleep_for(200ms);
  ldb::spawn(ldb::spawn_options{.name = "busy"}, [] {
    ldb::spawn(ldb::spawn_options{.name = "late", .pinned = true}, [] {});
    say("parked");
    crunch(1h);
  });
}

// The same two threads are in a cycle twice, and each time a deadline ends it.
void cycle_comes_back() {
  static std::array<ldb::mutex, 2> locks;
  static ldb::barrier<> both{2};
  for (const int own : {0, 1}) {
    ldb::spawn([own] {
      for (int round = 0; round < 2; ++round, ldb::sleep_for(1s)) {
        const std::lock_guard first{locks[own]};
        both.arrive_and_wait();
        if (locks[1 - own].lock(2s)) locks[1 - own].unlock();
      }
    });
  }
}

}  // namespace

int main(int, char** words) {
  const std::map<std::string, void (*)()> programs{{"plain_mutex", plain_mutex},
                                                   {"many_stalls", many_stalls},
                                                   {"deadlock", deadlock},
                                                   {"joins_its_waiter", joins_its_waiter},
                                                   {"healthy", healthy},
                                                   {"parked", parked},
                                                   {"idle", [] {}},
                                                   {"cycle_comes_back", cycle_comes_back},
                                                   {"two_deadlocks", two_deadlocks},
                                                   {"ends", [] { crunch(600ms); }}};
  std::thread{[] {
    for (char letter = 0; read(STDIN_FILENO, &letter, 1) > 0;) continue;
    std::quick_exit(0);
  }}.detach();
  ldb::run([&] {
    say("ready");
    programs.at(words[1])();
    if (words[1] != std::string{"ends"}) ldb::sleep_for(1h);
  });
}
