// Compilers assume that a function stays on one kernel thread, and keep the addresses of errno and of thread_local
// variables across calls. This program is built with all the optimisation there is, and checks that what ldb promises
// a thread is still right in a loop that migrates all the time.
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <ldb/ldb.hpp>

namespace {

constexpr int threads = 16;
constexpr int least_rounds = 5'000;
constexpr long least_migrations = 20'000;
constexpr unsigned time_limit_seconds = 60;

ldb::local<long> turns;
std::atomic<long> migrations{0};
std::atomic<long> wrong_ids{0};
std::atomic<long> wrong_locals{0};
std::atomic<long> wrong_errnos{0};

[[gnu::flatten]] void migrate_and_check(int index, const ldb::thread_id* id_from_handle, const ldb::latch* ids_known) {
  ids_known->wait();
  *turns = index;
  for (long round = 0; round < least_rounds || migrations < least_migrations; ++round) {
    const int mark = 1000 + index;
    const pid_t before = gettid();
    errno = mark;
    ldb::yield();
    if (errno != mark) ++wrong_errnos;
    if (ldb::this_thread::id() != *id_from_handle) ++wrong_ids;
    if ((*turns)++ != index + round) ++wrong_locals;
    // The C library sets the errno of the present worker, which has to be the one that we read.
    if (close(-1) != -1 || errno != EBADF) ++wrong_errnos;
    if (gettid() != before) ++migrations;
  }
}

}  // namespace

int main() {
  alarm(time_limit_seconds);  // also ends a run in which threads do not migrate
  ldb::run({.workers = 3, .shuffle_seed = 1}, [] {
    ldb::latch ids_known{1};
    ldb::thread_id ids[threads];
    ldb::thread<> handles[threads];
    for (int index = 0; index < threads; ++index) {
      handles[index] = ldb::spawn(migrate_and_check, index, &ids[index], &ids_known);
      ids[index] = handles[index].id();
    }
    ids_known.count_down();
    for (ldb::thread<>& handle : handles) handle.join();
  });
  std::printf("%ld migrations; wrong: %ld ids, %ld locals, %ld errno values\n", migrations.load(), wrong_ids.load(),
              wrong_locals.load(), wrong_errnos.load());
  return wrong_ids + wrong_locals + wrong_errnos == 0 ? 0 : 1;
}
