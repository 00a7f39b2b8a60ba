// model_checks SOURCE_ROOT CHECK: runs one check. LDB_TEST_SCALE deepens its search.
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "tests/model/checks.hpp"
#include "tests/model/threads.hpp"

int main(int count, char** arguments) {
  using namespace ldb::model;
  const std::array all{checker_check(), event_ring_check(), idle_check(),
                       mutex_check(),   run_queue_check(),  wait_slot_check()};
  const auto chosen = count == 3 ? std::ranges::find(all, arguments[2], &check::name) : all.end();
  if (chosen == all.end()) {
    std::fputs("Usage: model_checks SOURCE_ROOT CHECK, where CHECK is one of:", stderr);
    for (const check& each : all) std::fprintf(stderr, " %.*s", static_cast<int>(each.name.size()), each.name.data());
    std::fputs("\n", stderr);
    return 2;
  }

  register_thread_locals();
  const char* const scale = std::getenv("LDB_TEST_SCALE");
  return passes(*chosen, all, arguments[1], scale != nullptr ? std::max(1, std::atoi(scale)) : 1) ? 0 : 1;
}
