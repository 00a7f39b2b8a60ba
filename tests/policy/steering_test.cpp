// The policy on the real runtime. No test depends on how long anything takes.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <malloc.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <ldb/ldb.hpp>
#include <memory>

#include <sstream>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;

constexpr std::size_t block_bytes = 256 << 10;
constexpr std::size_t limit_bytes = 64 << 20;
constexpr int blocks_in_limit = limit_bytes / block_bytes;
constexpr int burst = 10 * blocks_in_limit;
const ldb::config limited{.memory_limit = limit_bytes};

void keep(const void* memory) { asm volatile("" : : "r"(memory) : "memory"); }

class census {
 public:
  void enter() {
    for (int seen = ++live_, most = most_; seen > most && !most_.compare_exchange_weak(most, seen);) continue;
  }
  void leave() { --live_; }
  int most() const { return most_; }
  int live() const { return live_; }

 private:
  std::atomic<int> live_{0};
  std::atomic<int> most_{0};
};

class block {
 public:
  explicit block(census& all) : all_{all} {
    keep(memory_.get());
    all_.enter();
  }
  block(const block&) = delete;
  ~block() { all_.leave(); }

 private:
  census& all_;
  const std::unique_ptr<char[]> memory_{new char[block_bytes]};
};

[[gnu::noinline]] void use_a_block(census& all) {
  const block mine{all};
  for (int round = 0; round < 3; ++round) ldb::sleep_for(2ms);
}

// Long enough for the graph to be only sampled.
void warm_up() {
  for (int round = 0; round < 20'000; ++round) ldb::yield();
}

template <typename Body>
void run_many(int count, Body body) {
  ldb::scope threads;
  while (count-- > 0) threads.spawn(body);
}

TEST(heap, is_counted_through_every_function_of_the_allocator) {
  ldb::run([] {
    constexpr std::size_t bytes = 4 << 20;
    const auto before = static_cast<double>(ldb::stats().heap_bytes);
    void* aligned = nullptr;
    ASSERT_EQ(posix_memalign(&aligned, 4096, bytes), 0);
    const std::vector<void*> blocks{malloc(bytes),
                                    calloc(4, bytes / 4),
                                    realloc(malloc(10), bytes),
                                    memalign(64, bytes),
                                    aligned_alloc(64, bytes),
                                    aligned,
                                    strdup(std::string(bytes - 1, 'x').c_str())};
    for (const void* each : blocks) keep(each);
    EXPECT_NEAR(static_cast<double>(ldb::stats().heap_bytes) - before, 7.5 * bytes, 0.75 * bytes);
    for (void* each : blocks) free(each);
    EXPECT_NEAR(static_cast<double>(ldb::stats().heap_bytes), before, 512 << 10);
    EXPECT_THROW(keep(new char[std::size_t{1} << 60]), std::bad_alloc);
  });
}

TEST(heap, does_not_drift_as_kernel_threads_come_and_go) {
  ldb::run([] {
    const auto before = static_cast<double>(ldb::stats().heap_bytes);
    for (int round = 0; round < 200; ++round) {
      std::vector<char> made;
      ldb::blocking([&] { std::thread{[&] { made.resize(30'000); }}.join(); });
    }
    EXPECT_NEAR(static_cast<double>(ldb::stats().heap_bytes), before, 512 << 10);
  });
}

TEST(stats, show_the_policy_its_limits_and_every_descriptor) {
  ldb::run(limited, [] {
    const ldb::statistics before = ldb::stats();
    EXPECT_EQ(before.scheduler, "graph");
    EXPECT_EQ(before.memory_limit, limit_bytes);
    EXPECT_EQ(before.memory_bytes, before.heap_bytes + before.stack_bytes);
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    EXPECT_EQ(before.descriptor_limit, limit.rlim_cur);
    {
      const auto file = ldb::fs::file::open("/dev/null").value();
      const auto listener = ldb::net::listener::bind("127.0.0.1:0").value();
      EXPECT_EQ(ldb::stats().descriptors, before.descriptors + 2);
    }
    EXPECT_EQ(ldb::stats().descriptors, before.descriptors);
  });
  ldb::run({.scheduler = ldb::scheduling::fifo, .memory_limit = 0}, [] {
    EXPECT_EQ(ldb::stats().scheduler, "fifo");
    EXPECT_EQ(ldb::stats().memory_limit, 0U);
  });
}

TEST(memory, stays_near_the_limit_in_a_burst_of_new_threads) {
  for (const bool is_warm : {false, true})
    ldb::run(limited, [&] {
      if (is_warm) warm_up();
      census all;
      run_many(burst, [&] { use_a_block(all); });
      EXPECT_LE(all.most(), blocks_in_limit * 5 / 4);
      EXPECT_GT(ldb::stats().holds, 0U);
      EXPECT_GT(ldb::stats().held_back_ns, 0U);
      EXPECT_EQ(ldb::stats().held_back, 0U);
    });
}

TEST(memory, stays_near_the_limit_when_long_parked_threads_all_wake) {
  ldb::run(limited, [] {
    warm_up();
    census all;
    ldb::latch parked{burst + 1};
    ldb::scope threads;
    for (int count = 0; count < burst; ++count)
      threads.spawn([&] {
        parked.arrive_and_wait();
        use_a_block(all);
      });
    parked.arrive_and_wait();
    threads.join();
    EXPECT_LE(all.most(), blocks_in_limit * 5 / 4);
  });
}

TEST(memory, of_linked_stacks_counts_too) {
  ldb::run(limited, [] {
    if (ldb::stats().stack_kind != "linked") return;
    census all;
    run_many(burst, [&] {
      ldb::yield();
      [&]() __attribute__((noinline)) {
        char buffer[200 << 10];
        keep(buffer);
        all.enter();
        ldb::sleep_for(5ms);
        all.leave();
      }();
    });
    EXPECT_LE(all.most(), blocks_in_limit * 5 / 4);
  });
}

void descend(census& all, int depth) {
  const block mine{all};
  if (depth == 0) return;
  auto left = ldb::spawn(descend, std::ref(all), depth - 1);
  auto right = ldb::spawn(descend, std::ref(all), depth - 1);
  right.join();
  left.join();
}

TEST(memory, of_fork_and_join_stays_that_of_a_depth_first_walk) {
  if (const char* const seed = std::getenv("LDB_SHUFFLE"); seed != nullptr && *seed != '\0')
    GTEST_SKIP() << "shuffling makes the walk breadth-first";
  ldb::run(limited, [] {
    const std::unique_ptr<char[]> filler{new char[limit_bytes * 4 / 5]};
    keep(filler.get());
    census all;
    descend(all, 11);
    EXPECT_LE(all.most(), blocks_in_limit);
  });
}

TEST(memory, that_an_offloaded_call_allocates_counts_for_its_thread) {
  ldb::run(limited, [] {
    census all;
    const auto load = [&] {
      const auto loaded = ldb::blocking([&] { return std::make_unique<block>(all); });
      ldb::sleep_for(50ms);
    };
    for (const int count : {1, 20, 20, 4 * blocks_in_limit}) run_many(count, load);
    EXPECT_LE(all.most(), 2 * blocks_in_limit);
  });
}

TEST(memory, is_no_concern_of_fifo) {
  ldb::run({.scheduler = ldb::scheduling::fifo, .memory_limit = 8 << 20}, [] {
    census all;
    ldb::latch everyone{200};
    run_many(200, [&] {
      const block mine{all};
      everyone.arrive_and_wait();
    });
    EXPECT_EQ(ldb::stats().holds, 0U);
  });
}

TEST(progress, is_made_when_all_must_acquire_before_any_releases) {
  ldb::run(limited, [] {
    census all;
    constexpr int count = blocks_in_limit * 5 / 4;
    ldb::barrier everyone{count};
    run_many(count, [&] {
      const block mine{all};
      everyone.arrive_and_wait();
    });
    EXPECT_EQ(all.most(), count);
    EXPECT_GT(ldb::stats().holds, 0U);
  });
}

// Memory stays full, and the policy has learnt that the node acquires. Only the lock can be why it never holds there.
template <typename Lock>
void expect_no_hold_under(Lock take) {
  ldb::run(limited, [&] {
    census all;
    const std::unique_ptr<char[]> filler{new char[limit_bytes]};
    keep(filler.get());
    take([&] {
      std::vector<std::unique_ptr<block>> blocks;
      for (int round = 0; round < 50; ++round) {
        ldb::sleep_for(10us);
        blocks.push_back(std::make_unique<block>(all));
      }
      EXPECT_EQ(ldb::stats().holds, 0U);
    });
  });
}

TEST(locks, keep_their_holder_from_being_held_back) {
  expect_no_hold_under([](auto body) {
    ldb::mutex lock;
    const std::lock_guard held{lock};
    body();
  });
  expect_no_hold_under([](auto body) {
    ldb::shared_mutex lock;
    const std::shared_lock held{lock};
    body();
  });
  expect_no_hold_under([](auto body) {
    ldb::once_flag flag;
    ldb::call_once(flag, body);
  });
}

TEST(locks, that_were_released_exempt_no_one) {
  ldb::run(limited, [] {
    census all;
    ldb::mutex lock;
    ldb::latch parked{burst};
    run_many(burst, [&] {
      {
        const std::lock_guard held{lock};
        ldb::yield();
      }
      parked.arrive_and_wait();
      use_a_block(all);
    });
    EXPECT_LE(all.most(), blocks_in_limit * 5 / 4);
  });
}

TEST(cancellation, releases_a_thread_that_is_held) {
  census all;  // the threads outlive the main one
  ldb::run(limited, [&] {
    std::vector<ldb::thread<void>> threads;
    threads.reserve(burst);
    for (int count = 0; count < burst; ++count)
      threads.push_back(ldb::spawn([&] {
        const block mine{all};
        ldb::sleep_for(1h);
      }));
    while (ldb::stats().held_back < burst / 2) ldb::sleep_for(1ms);
    threads.back().cancel();
    threads.back().join();
    EXPECT_GT(ldb::stats().held_back, burst / 4);
  });
}

TEST(the_end_of_a_runtime, releases_the_threads_that_are_held) {
  census all;
  std::atomic<int> ended{0};
  ldb::run(limited, [&] {
    for (int count = 0; count < burst; ++count)
      ldb::spawn([&] {
        const block mine{all};
        ldb::sleep_for(1h);
        ++ended;
      });
    while (ldb::stats().held_back == 0) ldb::sleep_for(1ms);
  });
  EXPECT_EQ(ended, burst);
}

TEST(the_graph, shows_what_each_edge_acquires_and_where_threads_were_held) {
  ldb::run(limited, [] {
    census all;
    run_many(burst, [&] { use_a_block(all); });
    std::ostringstream dot;
    ldb::write_blocking_graph(dot);
    for (const char* part : {"  memory +2", "  memory -2", "held back", "of 64 MiB", "use_a_block"})
      EXPECT_NE(dot.str().find(part), std::string::npos) << part << '\n' << dot.str();
  });
}

// In a child process, whose descriptors are its own.
class clients {
 public:
  clients(std::uint16_t port, int count) : child_{fork()} {
    if (child_ != 0) return;
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    for (; count > 0; --count) {
      const int socket = ::socket(AF_INET, SOCK_STREAM, 0);
      if (connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) _exit(1);
      close(socket);
    }
    _exit(0);
  }
  clients(const clients&) = delete;
  ~clients() { waitpid(child_, nullptr, 0); }

 private:
  const pid_t child_;
};

class descriptors : public testing::Test {
 protected:
  descriptors() {
    getrlimit(RLIMIT_NOFILE, &before_);
    const rlimit lowered{200, before_.rlim_max};
    setrlimit(RLIMIT_NOFILE, &lowered);
  }
  ~descriptors() override { setrlimit(RLIMIT_NOFILE, &before_); }

  // Gives how many handlers failed.
  static int serve(bool (*handle)()) {
    constexpr int connections = 1000;
    std::atomic<int> failures{0};
    ldb::run([&] {
      auto listener = ldb::net::listener::bind("127.0.0.1:0").value();
      ldb::blocking([&] { const clients all_queued{listener.port(), connections}; });
      ldb::scope handlers;
      for (int count = 0; count < connections; ++count)
        handlers.spawn([&, client = listener.accept().value()] {
          ldb::sleep_for(2ms);
          failures += handle() ? 0 : 1;
        });
    });
    return failures;
  }

 private:
  rlimit before_{};
};

TEST_F(descriptors, are_left_for_handlers_that_open_files) {
  EXPECT_EQ(serve([] {
              const auto file = ldb::fs::file::open("/dev/null");
              ldb::sleep_for(5ms);
              return file.has_value();
            }),
            0);
}

TEST_F(descriptors, are_left_for_handlers_whose_opens_have_to_wait) {
  EXPECT_EQ(serve([] {
              const auto file = ldb::fs::file::open("/dev/null", O_RDWR);
              ldb::sleep_for(5ms);
              return file.has_value();
            }),
            0);
}

TEST_F(descriptors, are_left_for_handlers_that_open_them_without_ldb) {
  if (struct stat folder{}; stat("/proc/self/fd", &folder) != 0 || folder.st_size == 0)
    GTEST_SKIP() << "this kernel does not count a process's descriptors";
  EXPECT_EQ(serve([] {
              const int file = open("/dev/null", O_RDONLY | O_CLOEXEC);
              ldb::sleep_for(5ms);
              return close(file) == 0;
            }),
            0);
}

}  // namespace
