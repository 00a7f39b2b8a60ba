// Loads for the recordings that stay on. compare/always_on.py runs them.
//
//   bench_always_on zone|call|lock|itself SECONDS   one hot function, and a slowdown that starts midway
//   bench_always_on churn SECONDS                   ten million threads come and go; prints the resident memory
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <ldb/ldb.hpp>
#include <mutex>
#include <string>
#include <string_view>

namespace {

using namespace std::chrono_literals;
using clock_type = std::chrono::steady_clock;

constexpr int clients = 2;
constexpr long churned_threads = 10'000'000;
constexpr int threads_at_once = 250;
constexpr int memory_readings = 20;

ldb::mutex counters{"counters"};

// A round takes about a nanosecond. Nothing here reads a clock, so that the work is the function's own.
[[gnu::always_inline]] inline void work(int rounds) {
  for (std::uint64_t value = 1; rounds > 0; --rounds) {
    value = value * 6364136223846793005U + 1;
    asm volatile("" : "+r"(value));
  }
}

long resident_kib() {
  std::ifstream status{"/proc/self/status"};
  for (std::string word; status >> word;)
    if (long size = 0; word == "VmRSS:" && status >> size) return size;
  return 0;
}

}  // namespace

[[gnu::noinline]] void hash_in_zone(int rounds) {
  LDB_ZONE_FUNCTION;
  work(rounds);
}

[[gnu::noinline]] void decode_record() { work(20'000); }

[[gnu::noinline]] void count_under_lock() {
  const std::lock_guard lock{counters};
  work(2'000);
}

[[gnu::noinline]] void scan_index(int rounds) {
  LDB_ZONE_DETAIL("rows");
  work(rounds);
}

// The hot function takes about 0.4 ms of a request, and the slowdown adds 2 ms.
[[gnu::noinline]] void handle(std::string_view hot, bool is_slow) {
  const ldb::request request{"query"};
  if (hot == "zone" || hot == "itself")
    for (int count = 0; count < 1000; ++count) hash_in_zone(hot == "itself" && is_slow ? 2'400 : 400);
  for (int count = 0; hot == "call" && count < 20; ++count) decode_record();
  for (int count = 0; hot == "lock" && count < 200; ++count) count_under_lock();
  scan_index(hot != "itself" && is_slow ? 2'050'000 : 50'000);
}

namespace {

void slow_down_midway(std::string_view hot, clock_type::duration length) {
  const auto start = clock_type::now();
  ldb::scope threads;
  for (int index = 0; index < clients; ++index)
    threads.spawn([&] {
      for (auto now = start; now < start + length; now = clock_type::now()) {
        handle(hot, now >= start + length / 2);
        ldb::sleep_for(500us);
      }
    });
}

void churn(clock_type::duration length) {
  const auto start = clock_type::now();
  for (long done = 0; done < churned_threads;) {
    ldb::scope threads;
    for (int index = 0; index < threads_at_once; ++index, ++done)
      threads.spawn([] {
        const ldb::request request{"visit"};
        LDB_ZONE("visit");
        ldb::yield();
        const std::lock_guard lock{counters};
      });
    threads.join();
    ldb::sleep_until(start + length / churned_threads * done);
    if (done % (churned_threads / memory_readings) == 0) std::printf("%ld threads, %ld KiB\n", done, resident_kib());
  }
}

}  // namespace

int main(int count, char** words) {
  const std::string_view load = count == 3 ? words[1] : "";
  const std::chrono::seconds length{count == 3 ? std::strtol(words[2], nullptr, 10) : 0};
  if ((load != "zone" && load != "call" && load != "lock" && load != "itself" && load != "churn") || length <= 0s) {
    std::fputs("Usage: bench_always_on zone|call|lock|itself|churn SECONDS\n", stderr);
    return 2;
  }
  ldb::run([&] { load == "churn" ? churn(length) : slow_down_midway(load, length); });
}
