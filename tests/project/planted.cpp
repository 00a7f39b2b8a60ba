// A program of a user's, for the tests of an installed ldb. Its requests are slow because of rebuild_index().
#include <chrono>
#include <ldb/mutex.hpp>
#include <ldb/request.hpp>
#include <ldb/run.hpp>
#include <ldb/scope.hpp>
#include <ldb/this_thread.hpp>
#include <ldb/tls.hpp>
#include <mutex>

using namespace std::chrono_literals;

namespace {

ldb::mutex index_mutex{"index"};

[[gnu::noinline]] void rebuild_index() {
  const std::lock_guard lock{index_mutex};
  ldb::sleep_for(100ms);
}

void look_up_until_cancelled() {
  while (ldb::sleep_for(1ms)) {
    const ldb::request request{"lookup"};
    const std::lock_guard lock{index_mutex};
  }
}

}  // namespace

int main() {
  if (!ldb::tls::context::client({.trusts_anyone = true})) return 1;
  ldb::run([] {
    ldb::scope threads;
    for (int client = 0; client < 4; ++client) threads.spawn(look_up_until_cancelled);
    for (int round = 0; round < 5; ++round) {
      ldb::sleep_for(50ms);
      rebuild_index();
    }
    threads.cancel();
  });
}
