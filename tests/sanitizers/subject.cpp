// subject FAULT: makes one mistake in ldb threads, for a sanitizer to find. The tests look for the comments.
#include <climits>
#include <cstdlib>
#include <ldb/ldb.hpp>
#include <map>
#include <shared_mutex>
#include <string>

namespace {

using namespace std::chrono_literals;

int balance = 0;

[[gnu::noinline]] void deposit() { ++balance; }   // deposits
[[gnu::noinline]] void withdraw() { --balance; }  // withdraws

// The two never overlap, and share a worker, a timer heap and the profiler. None of that orders them.
void race() {
  auto first = ldb::spawn({.name = "teller"}, [] {
    deposit();
    ldb::sleep_for(1ms);
  });
  auto second = ldb::spawn({.name = "customer"}, [] {
    ldb::sleep_for(20ms);
    withdraw();
  });
  second.join();
  first.join();
}

void race_of_readers() {
  ldb::shared_mutex guard;
  ldb::scope readers;
  for (void (*change)() : {deposit, withdraw})
    readers.spawn([&guard, change] {
      const std::shared_lock lock{guard};
      change();
    });
}

// One client has its answer before the other asks.
void race_of_connections() {
  auto door = *ldb::net::listener::bind("127.0.0.1:0");
  ldb::scope all;
  for (void (*change)() : {deposit, withdraw}) {
    all.spawn([client = *ldb::net::stream::connect(door.local_address()->to_string()), change]() mutable {
      ldb::sleep_for(change == deposit ? 10ms : 50ms);
      if (client.write_all("?")) static_cast<void>(client.receive());
    });
    all.spawn([server = *door.accept(), change]() mutable {
      if (!server.receive()) return;
      change();
      static_cast<void>(server.write_all("!"));
    });
  }
}

[[gnu::noinline]] int* open_account() { return new int{1}; }                  // allocates
[[gnu::noinline]] void close_account(const int* account) { delete account; }  // frees
[[gnu::noinline]] int audit(const int* account) { return *account; }          // uses

void use_after_free() {
  const int* const account = open_account();
  ldb::latch closed{1};
  auto auditor = ldb::spawn([&] {
    closed.wait();
    balance = audit(account);  // NOLINT(clang-analyzer-cplusplus.NewDelete) audits
  });
  ldb::spawn([&] { close_account(account); }).join();
  closed.count_down();
  auditor.join();
}

void overflow() {
  ldb::spawn([] {
    balance = INT_MAX;
    ldb::yield();
    deposit();
  }).join();
}

// No mistake: a parked thread holds memory while the program exits, and others throw and use errno.
void exit_with_parked_threads() {
  ldb::latch parked{4};
  for (int count = 0; count < 4; ++count)
    ldb::spawn([&parked] {
      const int* const account = open_account();
      try {
        throw errno = 1;
      } catch (int) {
        parked.count_down();
        ldb::sleep_for(1h);
      }
      close_account(account);
    }).detach();
  parked.wait();
  std::exit(0);
}

// No mistake either: one primitive at a time orders two threads' turns at the balance.
void take_turns() {
  const auto ordered_by = [](const auto& hand_over, const auto& take_over) {
    auto second = ldb::spawn([&] { take_over(), withdraw(); });
    ldb::yield();
    deposit();
    hand_over();
    second.join();
  };
  ldb::semaphore permit{0};
  ordered_by([&] { permit.release(); }, [&] { permit.acquire(); });
  ldb::latch gate{1};
  ordered_by([&] { gate.count_down(); }, [&] { gate.wait(); });
  ldb::channel<int> items{1};
  ordered_by([&] { static_cast<void>(items.send(1)); }, [&] { static_cast<void>(items.receive()); });

  ldb::mutex guard;
  ldb::condition_variable changed;
  std::unique_lock lock{guard};
  auto other = ldb::spawn([&] {
    const std::lock_guard held{guard};
    withdraw();
    changed.notify_one();
  });
  deposit();
  changed.wait(lock);
  deposit();
  lock.unlock();
  other.join();
}

}  // namespace

int main(int count, char** arguments) {
  const std::map<std::string, void (*)()> faults{{"race", race},
                                                 {"race_of_readers", race_of_readers},
                                                 {"race_of_connections", race_of_connections},
                                                 {"use_after_free", use_after_free},
                                                 {"overflow", overflow},
                                                 {"take_turns", take_turns},
                                                 {"exit_with_parked_threads", exit_with_parked_threads}};
  if (count != 2 || !faults.contains(arguments[1])) return 2;
  ldb::run(faults.at(arguments[1]));
}
