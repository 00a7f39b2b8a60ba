// Choosing the I/O back end. A seccomp filter makes io_uring fail as it does in a container or on an old kernel.
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>
#include <vector>

#include "tests/runtime/sockets.hpp"

namespace ldb::test {
namespace {

template <std::size_t Length>
void install(sock_filter (&steps)[Length]) {
  const sock_fprog program{Length, steps};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

// From now on the system call fails in this thread, and in those that it starts.
void refuse(unsigned call, unsigned error) {
  sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  install(steps);
}

void use_sockets_and_timers() {
  in_parallel(4, [](int) {
    connection link = connected_pair();
    const deadline until{1500us};
    EXPECT_FAILS(link.far.receive(until), errc::timed_out);
    EXPECT_TRUE(until.expired());
    thread<> reader = start([&] {
      EXPECT_EQ(read_exactly(link.far, 2), "hi");
      EXPECT_OK(link.far.write_all("ho"));
      EXPECT_FAILS(link.far.receive(), errc::closed);
    });
    let_others_park();
    EXPECT_OK(link.near.write_all("hi"));
    EXPECT_EQ(read_exactly(link.near, 2), "ho");
    let_others_park();
    link.far.close();
    reader.join();
    EXPECT_EQ(read_to_end(link.near), "");
  });
}

statistics serve_on(io_backend wanted) {
  const scoped_variable unforced{"LDB_IO", nullptr};
  const int descriptors = open_descriptors();
  statistics seen = run({.io = wanted}, [] { return use_sockets_and_timers(), stats(); });
  EXPECT_EQ(open_descriptors(), descriptors);
  EXPECT_NE(seen.io_backend_reason, "");
  return seen;
}

void expect_epoll_without(unsigned call, int error) {
  refuse(call, error);
  for (const io_backend wanted : {io_backend::automatic, io_backend::uring}) {
    const statistics seen = serve_on(wanted);
    EXPECT_EQ(seen.io_backend, "epoll");
    EXPECT_CONTAINS(seen.io_backend_reason, "io_uring");
    EXPECT_CONTAINS(seen.io_backend_reason, std::generic_category().message(error));
  }
}

TEST(backend, is_uring_where_the_kernel_offers_it) {
  if (!kernel_offers_uring()) GTEST_SKIP() << "this kernel refuses io_uring";
  EXPECT_EQ(serve_on(io_backend::uring).io_backend, "uring");
  EXPECT_EQ(serve_on(io_backend::automatic).io_backend, "uring");
}

TEST(backend, is_epoll_on_request) { EXPECT_EQ(serve_on(io_backend::epoll).io_backend, "epoll"); }

THREAD_TEST(backend, is_the_one_that_this_run_of_the_suite_asked_for) {
  const char* const wanted = std::getenv("LDB_IO");
  if (wanted == nullptr) GTEST_SKIP() << "LDB_IO is not set";
  EXPECT_EQ(stats().io_backend, wanted) << stats().io_backend_reason;
}

PROCESS_TEST(backend, falls_back_where_io_uring_is_forbidden) { expect_epoll_without(SYS_io_uring_setup, EPERM); }

PROCESS_TEST(backend, falls_back_where_io_uring_is_missing) { expect_epoll_without(SYS_io_uring_setup, ENOSYS); }

PROCESS_TEST(backend, falls_back_where_a_setup_flag_is_unknown) { expect_epoll_without(SYS_io_uring_setup, EINVAL); }

PROCESS_TEST(backend, falls_back_where_a_registration_is_unknown) {
  if (!kernel_offers_uring()) GTEST_SKIP() << "this kernel refuses io_uring";
  expect_epoll_without(SYS_io_uring_register, EINVAL);
}

PROCESS_TEST(backend, falls_back_where_a_ring_cannot_be_entered) {
  if (!kernel_offers_uring()) GTEST_SKIP() << "this kernel refuses io_uring";
  expect_epoll_without(SYS_io_uring_enter, EPERM);
}

PROCESS_TEST(backend, keeps_time_on_a_kernel_without_epoll_pwait2) {
  refuse(SYS_epoll_pwait2, ENOSYS);
  EXPECT_EQ(serve_on(io_backend::epoll).io_backend, "epoll");
  EXPECT_NE(serve_on(io_backend::automatic).io_backend, "");
}

PROCESS_TEST(backend, keeps_a_busy_connection_on_the_ring_if_epoll_has_no_room) {
  if (!kernel_offers_uring()) GTEST_SKIP() << "this kernel refuses io_uring";
  run({.workers = 1, .io = io_backend::uring}, [] {
    refuse(SYS_epoll_ctl, ENOSPC);
    connection link = connected_pair();
    for (int round = 0; round < 3; ++round) make_busy(link);
  });
}

PROCESS_TEST(backend, loses_no_wake_up_on_a_kernel_without_membarrier) {
  refuse(SYS_membarrier, ENOSYS);
  EXPECT_NE(serve_on(io_backend::automatic).io_backend, "");
}

void refuse_guard_regions() {
  constexpr unsigned install_guard_advice = 102;
  sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, install_guard_advice, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  install(steps);
}

PROCESS_TEST(stack, is_guarded_by_mprotect_on_a_kernel_without_guard_regions) {
  refuse_guard_regions();
  run([] {
    constexpr int count = 200;
    EXPECT_EQ(stats().stack_guards, "mprotect");
    static barrier all_parked{count, [] { EXPECT_GE(occurrences(read_file("/proc/self/maps"), "---p"), int{count}); }};
    in_parallel(count, [](int) {
      int pair[2]{};  // a linked stack has a guard only while it is inside a library
      std::qsort(pair, 2, sizeof pair[0], [](const void*, const void*) { return all_parked.arrive_and_wait(), 0; });
    });
  });
}

// Every other page gets another protection, so that the kernel cannot merge them.
void use_up_mappings(std::size_t count) {
  const auto page_bytes = static_cast<std::size_t>(getpagesize());
  void* const pages = mmap(nullptr, count * page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(pages, MAP_FAILED);
  for (std::size_t page = 0; page < count; page += 2)
    ASSERT_EQ(mprotect(static_cast<char*>(pages) + page * page_bytes, page_bytes, PROT_READ), 0);
}

PROCESS_TEST(stack, spawn_names_the_mapping_limit_and_the_other_threads_go_on) {
  const std::size_t limit = std::stoul(read_file("/proc/sys/vm/max_map_count"));
  if (limit > 300'000 || sanitized()) GTEST_SKIP() << "the limit is out of reach here";
  refuse_guard_regions();
  run_checked({}, [&] {
    if (stats().stack_kind == "linked") GTEST_SKIP() << "a parked thread has no guard";
    constexpr std::size_t spare_mappings = 2'000;
    std::vector<thread<>> threads;
    threads.reserve(spare_mappings);
    latch go{1};
    std::atomic<std::size_t> finished{0};
    in_parallel(64, [](int) { let_others_park(); });  // the C library maps an arena for each worker
    use_up_mappings(limit - occurrences(read_file("/proc/self/maps"), "\n") - spare_mappings);

    try {
      while (threads.size() < spare_mappings) threads.push_back(start([&] { go.wait(), ++finished; }));
      ADD_FAILURE() << "spawn never failed";
    } catch (const std::system_error& error) {
      EXPECT_CONTAINS(error.what(), "vm.max_map_count (" + std::to_string(limit));
    }
    let_others_park();
    go.count_down();
    for (thread<>& each : threads) each.join();
    EXPECT_GT(finished, 100U);
    EXPECT_EQ(finished, threads.size());
    start(yield).join();
  });
}

}  // namespace
}  // namespace ldb::test
