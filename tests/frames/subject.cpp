// A program to profile. Each argument names a scenario, which frames_test.py knows by the same name.
#include <dlfcn.h>
#include <poll.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <coroutine>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <ldb/ldb.hpp>
#include <map>
#include <string>
#include <thread>

using namespace std::chrono_literals;
using std::chrono::steady_clock;

// Not static, so that no compiler drops or merges them.
#define SUBJECT [[gnu::noinline, gnu::used]]

namespace {

[[gnu::always_inline]] inline void spin_for(std::chrono::nanoseconds length) {
  for (const auto end = steady_clock::now() + length; steady_clock::now() < end;) continue;
}

// A call that the compiler must make.
[[gnu::always_inline]] inline void touch() { static_cast<void>(steady_clock::now()); }

void require(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "it is not so that %s\n", claim);
  std::_Exit(1);
}

// A pinned hog on this worker leaves the other one to take the thread over.
void migrate() {
  const int before = ldb::this_thread::worker();
  while (ldb::this_thread::worker() == before) {
    std::atomic<bool> has_moved{false};
    auto hog = ldb::spawn({.pinned = true}, [&] {
      while (!has_moved) sched_yield();
    });
    ldb::sleep_for(100us);
    has_moved = true;
    while (hog.join(0ms).error() == ldb::errc::timed_out) sched_yield(), ldb::sleep_for(10us);
  }
}

struct resumable {
  struct promise_type {
    resumable get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    static std::suspend_always initial_suspend() { return {}; }
    static std::suspend_always final_suspend() noexcept { return {}; }
    static void return_void() {}
    static void unhandled_exception() { std::abort(); }
  };
  std::coroutine_handle<promise_type> handle;
};

std::jmp_buf landing;

}  // namespace

// For counting, under LDB_TICK=0.

SUBJECT int counted(int exit) {
  touch();
  if (exit == 1) return touch(), 1;
  return 0;
}
SUBJECT int tail_caller(int exit) { return counted(exit); }
SUBJECT LDB_UNTIMED void opted_out() { touch(), touch(), touch(); }
SUBJECT void thrower() {
  const std::string cleaned_up(100, 'x');
  throw std::runtime_error{cleaned_up};
}
SUBJECT void catcher() try { thrower(); } catch (const std::runtime_error&) {
  touch();
}
SUBJECT void jumper() { touch(), std::longjmp(landing, 1); }
SUBJECT void jumped_to() {
  if (setjmp(landing) == 0) jumper();
}
SUBJECT resumable coroutine() {
  for (int step = 0; step < 3; ++step) {
    counted(0);
    co_await std::suspend_always{};
  }
}
SUBJECT int deep(int levels) {
  volatile char frame[600];
  frame[0] = 1;
  return levels == 0 ? 0 : deep(levels - 1) + frame[0];
}

void count_scenario() {
  for (int round = 0; round < 10; ++round) counted(round % 2);
  for (int round = 0; round < 7; ++round) tail_caller(round % 2);
  for (int round = 0; round < 5; ++round) opted_out(), catcher(), jumped_to();
  const resumable stepped = coroutine();
  while (!stepped.handle.done()) stepped.handle.resume();
  stepped.handle.destroy();
  deep(99);
  ldb::blocking([] { tail_caller(0); });

  void* const library = dlopen(std::getenv("SUBJECT_LIBRARY"), RTLD_NOW);
  require(library != nullptr, "the library loads");
  for (int round = 0; round < 4; ++round) reinterpret_cast<void (*)()>(dlsym(library, "in_the_library"))();
}

// For timing.

SUBJECT void computes() { spin_for(20ms); }
SUBJECT void is_quick() { touch(), touch(); }
SUBJECT void sleeps_and_migrates() {
  spin_for(10ms);
  ldb::sleep_for(60ms);
  migrate();
}
SUBJECT void first_caller() { computes(), touch(); }
SUBJECT void second_caller() { touch(), computes(), touch(); }

void time_scenario() {
  for (int round = 0; round < 5; ++round) first_caller(), sleeps_and_migrates();
  for (int round = 0; round < 3; ++round) second_caller();
  for (int round = 0; round < 100'000; ++round) is_quick();
}

SUBJECT void never_returns() {
  spin_for(400ms);
  std::exit(0);
}

void unreturned_scenario() { catcher(), jumped_to(), never_returns(); }

// The library comes after the recording began, and is gone before it ends.
void plugin_scenario() {
  void* const library = dlopen(std::getenv("SUBJECT_LIBRARY"), RTLD_NOW);
  require(library != nullptr, "the library loads");
  const auto stall = reinterpret_cast<void (*)()>(dlsym(library, "stalls_in_the_library"));
  for (int round = 1; round <= 300; ++round) {
    ldb::yield();
    const ldb::request request{"extended"};
    if (round % 100 == 0) stall();
  }
  require(dlclose(library) == 0, "the library unloads");
}

// For samples.

SUBJECT void writes_lines() {
  std::ofstream file{"/dev/null"};
  for (const auto end = steady_clock::now() + 300ms; steady_clock::now() < end;)
    for (int line = 0; line < 100; ++line) file << line << std::endl;  // NOLINT(performance-avoid-endl)
}

SUBJECT void blocks_in_libc() {
  const auto began = steady_clock::now();
  require(poll(nullptr, 0, 200) == 0 && steady_clock::now() - began >= 200ms, "poll() takes its time");
}

void hog_scenario() { writes_lines(), ldb::yield(), blocks_in_libc(); }

// Turns of all lengths, with a call that a signal would end wherever a sample might be asked for.
void storm_scenario() {
  ldb::scope threads;
  for (int index = 0; index < 8; ++index) {
    threads.spawn([index] {
      std::map<int, std::string> texts;
      for (const auto end = steady_clock::now() + 1s; steady_clock::now() < end; ldb::yield()) {
        for (int step = 0; step < 20 * index; ++step) texts[step] = std::string(50 + step, 'x'), catcher(), deep(8);
        texts.clear();
        spin_for(50us * index);
        const timespec moment{0, 20'000};
        require(nanosleep(&moment, nullptr) == 0, "nanosleep() is not interrupted");
      }
    });
  }
}

// It prints the CPU time that the process used while it had nothing to do, in milliseconds.
void idle_scenario() {
  computes();
  ldb::sleep_for(300ms);
  const std::clock_t before = std::clock();
  ldb::sleep_for(1s);
  std::printf("%ld\n", (std::clock() - before) * 1000 / CLOCKS_PER_SEC);
}

// A kernel thread wants the worker's CPU; and then the worker is moved to another.
SUBJECT void is_crowded_out() { spin_for(300ms); }

void crowded_scenario() {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  const auto stay_on = [](int cpu) {
    cpu_set_t one{};
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
  };
  stay_on(sched_getcpu());
  std::thread rival{[] { spin_for(300ms); }};
  ldb::yield();
  is_crowded_out();
  ldb::yield();
  rival.join();
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu)
    if (CPU_ISSET(cpu, &allowed)) stay_on(cpu), spin_for(2ms), ldb::yield();
}

// For zones.

SUBJECT void zoned_function() { LDB_ZONE_FUNCTION; }

void zone_scenario() {
  static ldb::mutex lock{"carried"};
  {
    LDB_ZONE("carried");
    const std::lock_guard held{lock};
    ldb::sleep_for(20ms);
    migrate();
  }
  {
    LDB_ZONE("outer");
    spin_for(20ms);
    for (int round = 0; round < 1000; ++round) zoned_function();
    LDB_ZONE("inner \"<b>\"\n\x1b[2J\xff");
    spin_for(30ms);
  }
  for (int round = 0; round < 2000; ++round)
    ldb::blocking([] { std::thread{[] { LDB_ZONE("brief kernel thread"); }}.join(); });
}

void flood_scenario() {
  LDB_ZONE("flooded");
  for (int round = 0; round < 3'000'000; ++round) zoned_function();
}

// The recorder itself allocates, also while it starts.
SUBJECT void* operator new(std::size_t bytes) {
  if (std::getenv("LDB_TEST_ZONE_IN_NEW") == nullptr) return std::malloc(bytes);
  LDB_ZONE("operator new");
  return std::malloc(bytes);
}
SUBJECT void operator delete(void* block) noexcept { std::free(block); }
SUBJECT void operator delete(void* block, std::size_t) noexcept { std::free(block); }

int main(int count, char** arguments) {
  const std::map<std::string, void (*)()> scenarios{
      {"count", count_scenario},  {"time", time_scenario},       {"unreturned", unreturned_scenario},
      {"hog", hog_scenario},      {"storm", storm_scenario},     {"idle", idle_scenario},
      {"zone", zone_scenario},    {"crowded", crowded_scenario}, {"flood", flood_scenario},
      {"plugin", plugin_scenario}};
  {
    LDB_ZONE("before any runtime");
  }
  for (int index = 1; index < count; ++index) ldb::run([&] { scenarios.at(arguments[index])(); });
}
