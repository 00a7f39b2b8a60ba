// A library that ldb-c++ builds, and that the cases load with dlopen. It must find the program's runtime.
#include <ldb/stats.hpp>
#include <ldb/thread.hpp>

namespace {

thread_local long calls = 0;

[[gnu::noinline]] long park_below(int frames) {
  volatile char local[1000];
  local[0] = 1;
  if (frames == 0) return ldb::sleep_for(std::chrono::microseconds{20}) ? 0 : -1;
  return park_below(frames - 1) + local[0];
}

}  // namespace

// Gives twice `frames`.
extern "C" long park_in_plugin(int frames, void (*call_back)()) {
  if (++calls == 0 || ldb::this_thread::worker() < 0 || ldb::stats().stack_kind != "linked") return -1;
  ldb::thread<long> other = ldb::spawn(park_below, frames);
  call_back();
  return park_below(frames) + other.join();
}
