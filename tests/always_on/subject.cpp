// Programs for the tests of flight recording, adaptive tracing and attaching. The first argument names one. Those that
// are looked at from outside print "ready", and end when their input does.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <ldb/ldb.hpp>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>
#include <vector>

using namespace std::chrono_literals;
using clock_type = std::chrono::steady_clock;

namespace {

std::vector<std::string> arguments;
std::atomic<bool> is_over{false};
ldb::mutex table{"table"};

std::chrono::milliseconds time_argument(std::size_t index) {
  return std::chrono::milliseconds{std::stol(arguments.at(index))};
}
bool has_argument(std::string_view word) { return std::ranges::count(arguments, word) != 0; }

[[gnu::always_inline]] inline void spin(std::chrono::nanoseconds length) {
  for (const auto end = clock_type::now() + length; clock_type::now() < end;) continue;
}

void say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

void await_end_of_input() {
  for (char letter = 0; read(STDIN_FILENO, &letter, 1) > 0;) continue;
}

long resident_kib() {
  std::ifstream status{"/proc/self/status"};
  for (std::string word; status >> word;)
    if (long size = 0; word == "VmRSS:" && status >> size) return size;
  return 0;
}

}  // namespace

[[gnu::noinline]] void look_up() {
  const ldb::request request{"look up"};
  const std::lock_guard lock{table};
  spin(20us);
}

[[gnu::noinline]] void rebuild_table(std::chrono::milliseconds length, bool computes) {
  const std::lock_guard lock{table};
  if (computes) {
    spin(length);
  } else if (has_argument("in_steps")) {
    for (const auto end = clock_type::now() + length; clock_type::now() < end;) ldb::sleep_for(5ms);
  } else {
    ldb::sleep_for(length);
  }
}

[[gnu::noinline]] void hold_table_until(const std::atomic<bool>& flag) {
  const std::lock_guard lock{table};
  while (!flag) continue;
  spin(60ms);
}

[[gnu::noinline]] void short_step() {
  for (std::uint64_t value = 1, round = 0; round < 1500; ++round) {
    value = value * 6364136223846793005U + 1;
    asm volatile("" : "+r"(value));
  }
}

[[gnu::noinline]] void take_steps(int count) {
  const ldb::request request{"walk"};
  while (count-- > 0) short_step();
}

[[gnu::noinline]] void work_of_alice() { spin(1130us); }
[[gnu::noinline]] void work_of_bob() { spin(290us); }

namespace {

void spawn_clients(ldb::scope& threads) {
  for (int index = 0; index < 4; ++index)
    threads.spawn([] {
      while (!is_over) {
        look_up();
        ldb::sleep_for(200us);
      }
    });
}

// Events that have nothing to do with the table, and fill a buffer soon.
void spawn_chatter(ldb::scope& threads, std::chrono::microseconds pause = 100us) {
  for (int index = 0; index < 16; ++index)
    threads.spawn([pause] {
      while (!is_over) {
        const ldb::request request{"chat"};
        ldb::yield();
        if (!ldb::sleep_for(pause)) return;
      }
    });
}

// LENGTH, and when in it the table is rebuilt, and for how long.
void stall() {
  ldb::scope threads;
  spawn_clients(threads);
  ldb::sleep_for(time_argument(1));
  ldb::spawn(ldb::spawn_options{.name = "janitor"}, rebuild_table, time_argument(2), true).join();
  ldb::sleep_for(time_argument(0) - time_argument(1));
  is_over = true;
}

// The lock is taken long before the stall ends, and one request comes after DELAY.
void old_hold() {
  ldb::scope threads;
  spawn_chatter(threads, 1ms);  // slow enough for the rings to outlast a pause of the drain
  auto janitor = ldb::spawn(ldb::spawn_options{.name = "janitor", .pinned = true, .worker = 1}, rebuild_table, 1500ms,
                            has_argument("computes"));
  ldb::sleep_for(time_argument(0));
  look_up();
  janitor.join();
  ldb::sleep_for(20ms);
  is_over = true;
}

void all_slow() {
  for (const auto end = clock_type::now() + time_argument(0); clock_type::now() < end;) {
    const ldb::request request{"slow"};
    for (int round = 0; round < 500; ++round) ldb::yield();
    ldb::sleep_for(3ms);
  }
}

// Prints the resident memory after each tenth of COUNT threads.
void churn() {
  const long count = std::stol(arguments.at(0));
  for (long done = 0; done < count;) {
    ldb::scope threads;
    for (int index = 0; index < 100; ++index, ++done)
      threads.spawn([] {
        const ldb::request request{"short"};
        const std::lock_guard lock{table};
        LDB_ZONE("inside");
      });
    threads.join();
    if (done % 2000 == 0) ldb::sleep_for(500us);
    if (done % (count / 10) == 0) say(std::to_string(resident_kib()));
  }
}

void serve() {
  ldb::scope threads;
  spawn_clients(threads);
  threads.spawn(ldb::spawn_options{.name = "janitor"}, [] {
    while (!is_over && !has_argument("calmly") && ldb::sleep_for(150ms)) rebuild_table(30ms, true);
  });
  say("ready");
  ldb::blocking(await_end_of_input);
  is_over = true;
}

// The table is taken before anyone attaches, and is let go a moment after a request is first recorded.
void hold_until_recorded() {
  std::atomic<bool> is_recorded{false};
  ldb::scope threads;
  threads.spawn(ldb::spawn_options{.name = "janitor", .pinned = true, .worker = 1},
                [&] { hold_table_until(is_recorded); });
  ldb::sleep_for(100ms);
  say("ready");
  while (ldb::request{"probe"}.id() == 0) ldb::sleep_for(1ms);
  ldb::sleep_for(50ms);
  is_recorded = true;
  look_up();
  ldb::blocking(await_end_of_input);
}

void idle() {
  say("ready");
  if (has_argument("without_descriptors"))
    while (open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0) continue;
  if (has_argument("forks") && fork() == 0) {
    await_end_of_input();
    _exit(0);
  }
  say("settled");
  ldb::blocking(await_end_of_input);
}

}  // namespace

[[gnu::noinline]] void spins_for_ever() {
  const std::lock_guard lock{table};
  while (!is_over) continue;
}

[[gnu::noinline]] void blocks_for_ever() {
  if (poll(nullptr, 0, 1'000'000) != 0) std::abort();  // nothing may end it early
}

[[gnu::noinline]] void takes_both(ldb::mutex& first, ldb::mutex& second, ldb::latch& both_have_one) {
  const std::lock_guard one{first};
  both_have_one.arrive_and_wait();
  const std::lock_guard other{second};
}

[[gnu::noinline]] void awaits_job(ldb::channel<int>& jobs) {
  if (jobs.receive()) std::abort();
}

[[gnu::noinline]] int descend(int depth, ldb::channel<int>& jobs) {
  volatile char frame[600] = {};
  if (depth == 0) awaits_job(jobs);
  return depth == 0 ? 0 : descend(depth - 1, jobs) + frame[0];
}

[[gnu::noinline]] void awaits_job_deep_down(ldb::channel<int>& jobs) {
  if (descend(8, jobs) != 0) std::abort();
}

[[gnu::noinline]] void reads_for_long(ldb::shared_mutex& index) {
  const std::shared_lock lock{index};
  ldb::sleep_for(1h);
}

namespace {

// Both workers end up stuck.
void stuck() {
  static ldb::mutex left{"left"};
  static ldb::mutex right{"right\n\x1b[31m<b>\xff"};
  static ldb::shared_mutex index{"index"};
  static ldb::latch both_have_one{2};
  static ldb::channel<int> jobs{1, "jobs"};
  const auto on = [](int worker, const char* name) {
    return ldb::spawn_options{.name = name, .pinned = true, .worker = worker};
  };

  for (int count = 0; count < 100; ++count) ldb::spawn([] { awaits_job(jobs); });
  ldb::spawn(on(0, "deep"), [] { awaits_job_deep_down(jobs); });
  ldb::spawn(on(0, "one"), [] { takes_both(left, right, both_have_one); });
  ldb::spawn(on(0, "two"), [] { takes_both(right, left, both_have_one); });
  ldb::spawn(on(0, "reader"), [] { reads_for_long(index); });
  ldb::sleep_for(100ms);
  ldb::spawn(on(0, "writer"), [] { const std::lock_guard lock{index}; });
  auto spinner = ldb::spawn(on(1, "spinner"), spins_for_ever);
  while (table.try_lock()) {
    table.unlock();
    ldb::sleep_for(5ms);
  }
  for (int count = 0; count < 7; ++count) ldb::spawn(on(0, ""), look_up);
  ldb::sleep_for(100ms);
  ldb::spawn(on(0, "sleeper"), [] {
    ldb::spawn(ldb::spawn_options{.name = "late", .pinned = true}, [] {});
    std::thread{[] {
      std::this_thread::sleep_for(300ms);
      say("ready");
      await_end_of_input();
      std::quick_exit(0);
    }}.detach();
    blocks_for_ever();
  });
  spinner.join();
}

template <typename Value>
void tell(const char* step, const ldb::result<Value>& outcome) {
  std::string text = outcome ? "ok" : outcome.error().message();
  if constexpr (!std::is_void_v<Value>) text = outcome ? *outcome : text;
  say(step + (": " + text));
}

// Each argument is a call.
void calls() {
  for (const std::string& step : arguments) {
    const std::string path = step.substr(std::min(step.find('='), step.size() - 1) + 1);
    if (step.starts_with("start")) tell("start", path.empty() ? ldb::profiler::start() : ldb::profiler::start(path));
    if (step == "stop") tell("stop", ldb::profiler::stop());
    if (step.starts_with("dump")) tell("dump", path.empty() ? ldb::profiler::dump() : ldb::profiler::dump(path));
    for (int count = step.starts_with("work") ? std::stoi(path) : 0; count > 0; --count) {
      LDB_ZONE("work");
      LDB_ZONE_DETAIL("detail");
      look_up();
    }
  }
}

// Recordings begin and end while every kind of thing goes on. Prints how many descriptors are open after each.
void toggle() {
  ldb::scope threads;
  spawn_clients(threads);
  spawn_chatter(threads);
  ldb::channel<int> items{2};
  auto listener = ldb::net::listener::bind("127.0.0.1:0").value();
  threads.spawn([&] {
    auto peer = listener.accept().value();
    while (const auto bytes = peer.receive()) {
      const ldb::request request{"echo"};
      if (!peer.write_all(*bytes)) return;
    }
  });
  threads.spawn([&] {
    auto peer = ldb::net::stream::connect("127.0.0.1:" + std::to_string(listener.port())).value();
    while (!is_over && peer.write_all("x") && peer.receive()) ldb::sleep_for(300us);
  });
  threads.spawn([&] {
    while (items.receive()) {
      LDB_ZONE("consume");
      ldb::spawn([] { ldb::blocking([] { look_up(); }); }).join();
    }
  });
  std::thread outsider{[&] {
    while (!is_over && items.send(1)) std::this_thread::sleep_for(200us);
    items.close();
  }};
  for (int round = 0; round < std::stoi(arguments.at(0)); ++round) {
    ldb::profiler::start("round." + std::to_string(round) + ".ldb").value();
    ldb::sleep_for(round % 2 == 0 ? 1ms : 15ms);
    ldb::profiler::stop().value();
    say(std::to_string(ldb::stats().descriptors));
    if (round == 3) ldb::sleep_for(500ms);
  }
  is_over = true;
  ldb::blocking([&] { outsider.join(); });
  threads.join();  // before the channel and the listener go
}

}  // namespace

// The adaptive tests' server. Its hot function takes a fraction of a microsecond.

[[gnu::noinline]] unsigned hash_key(unsigned key) {
  LDB_ZONE("hash");
  for (int round = 0; round < 100; ++round) asm volatile("" : "+r"(key += key >> 3));
  return key;
}

[[gnu::noinline]] void parse_query() {
  LDB_ZONE("parse");
  LDB_ZONE_DETAIL("tokens");
  spin(100us);
}

[[gnu::noinline]] void scan_rows(std::chrono::microseconds length) {
  LDB_ZONE_DETAIL("rows");
  spin(length);
}

[[gnu::noinline]] void run_query(bool is_slow) {
  const auto length = !is_slow ? 100us : has_argument("long_enough_to_sample") ? 8000us : 1500us;
  if (has_argument("without_zone")) return scan_rows(length);
  LDB_ZONE("query");
  scan_rows(length);
}

namespace {

// LENGTH, and the times in it between which queries are slow. Prints how many requests and hashes there were.
void slowdown() {
  const auto start = clock_type::now();
  long requests = 0;
  long hashes = 0;
  for (auto now = start; now < start + time_argument(0); now = clock_type::now(), ++requests) {
    {
      const ldb::request request{"query"};
      parse_query();
      for (unsigned key = 0; key < 200; ++key, ++hashes) hash_key(key);
      run_query(now > start + time_argument(1) && now < start + time_argument(2));
    }
    if (has_argument("with_pings")) {
      const ldb::request request{"ping"};
      LDB_ZONE_DETAIL("pong");
    }
    ldb::sleep_for(700us);
  }
  say(std::to_string(requests) + " " + std::to_string(hashes));
}

// Its events are nearly all switches, locks and requests. The table is rebuilt three times.
void busy() {
  std::atomic<long> requests{0};
  ldb::scope threads;
  for (int index = 0; index < 16; ++index)
    threads.spawn([&] {
      for (; !is_over; ++requests) {
        look_up();
        ldb::sleep_for(500us);
      }
    });
  for (int round = 0; round < 3; ++round) {
    ldb::sleep_for(time_argument(0) / 4);
    ldb::spawn(ldb::spawn_options{.name = "janitor"}, rebuild_table, 40ms, true).join();
  }
  ldb::sleep_for(time_argument(0) / 4);
  is_over = true;
  threads.join();
  say(std::to_string(requests));
}

// The slow requests spend their time in calls that are far too short to be logged.
void short_calls() {
  for (int round = 0; round < 400; ++round) {
    take_steps(round % 5 == 0 ? 3000 : 10);
    ldb::sleep_for(200us);
  }
}

void take_turns() {
  ldb::scope threads;
  for (const auto& [name, work] : {std::pair{"alice", &work_of_alice}, {"bob", &work_of_bob}})
    threads.spawn(ldb::spawn_options{.name = name}, [each_turn = work] {
      for (; !is_over; ldb::yield()) each_turn();
    });
  say("ready");
  ldb::blocking(await_end_of_input);
  is_over = true;
}

// As systemd's SystemCallFilter=@system-service does.
void die_at_perf_event_open() {
  std::array<sock_filter, 4> rules{
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{rules.size(), rules.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
    std::abort();
}

}  // namespace

int main(int count, char** words) {
  const std::map<std::string, void (*)()> programs{{"stall", stall},
                                                   {"old_hold", old_hold},
                                                   {"all_slow", all_slow},
                                                   {"churn", churn},
                                                   {"serve", serve},
                                                   {"hold_until_recorded", hold_until_recorded},
                                                   {"idle", idle},
                                                   {"stuck", stuck},
                                                   {"calls", calls},
                                                   {"toggle", toggle},
                                                   {"slowdown", slowdown},
                                                   {"busy", busy},
                                                   {"short_calls", short_calls},
                                                   {"take_turns", take_turns}};
  arguments.assign(words + 2, words + count);
  if (has_argument("blocking_signals")) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
  }
  if (has_argument("under_seccomp")) die_at_perf_event_open();
  if (has_argument("without_runtime")) return calls(), 0;
  ldb::run(programs.at(words[1]));
}
