// What deadlines, cancellation and close() do to an operation on a file.
#include <unistd.h>

#include <array>

#include "tests/runtime/files.hpp"

namespace ldb::test {
namespace {

THREAD_TEST(file_wait, a_cancelled_thread_does_nothing) {
  const scratch_folder folder;
  fs::file opened = fs::file::open(folder.put("a", "abc"), O_RDWR).value();
  while_cancelled([&] {
    std::array<char, 4> bytes{};
    EXPECT_FAILS(opened.read(bytes), errc::cancelled);
    EXPECT_FAILS(opened.write("x"), errc::cancelled);
    EXPECT_FAILS(opened.sync(), errc::cancelled);
    EXPECT_FAILS(opened.stat(), errc::cancelled);
    EXPECT_FAILS(fs::file::open(folder / "b", O_WRONLY | O_CREAT), errc::cancelled);
  });
  EXPECT_EQ(read_whole(opened), "abc");
  EXPECT_NE(access((folder / "b").c_str(), F_OK), 0);
}

THREAD_TEST(file_wait, an_expired_deadline_still_tries_once) {
  const scratch_folder folder;
  fs::file made = fs::file::open(folder / "made", O_RDWR | O_CREAT, 0600, 0s).value();
  EXPECT_OK(made.write_all("abc", 0s));
  EXPECT_OK(made.sync(0s));
  evict(made);
  std::array<char, 3> bytes{};
  EXPECT_EQ(made.read_at(bytes, 0, 0s), 3U);
}

// Ends a wait in each of the three ways, in turn.
void expect_interruptible(fs::file& target, const std::function<std::error_code(deadline)>& wait) {
  EXPECT_EQ(wait(20ms), errc::timed_out);

  thread<> cancelled = start([&] { EXPECT_EQ(wait(forever), errc::cancelled); });
  let_others_park();
  cancelled.cancel();
  cancelled.join();

  thread<> closed = start([&] { EXPECT_EQ(wait(forever), errc::closed); });
  let_others_park();
  target.close();
  closed.join();
}

TEST(file_wait, a_call_that_is_queued_for_the_pool_is_withdrawn) {
  const scratch_folder folder;
  const std::string path = folder.put("a", "");
  run({.io = io_backend::epoll, .blocking_threads = 1}, [&] {
    fs::file target = fs::file::open(path, O_WRONLY).value();
    latch occupied{1}, released{1};
    thread<> occupier = start([&] {
      blocking([&] {
        occupied.count_down();
        released.wait();
      });
    });
    occupied.wait();
    const std::string bytes(1 << 20, 'x');  // too much to write on the spot, even in memory
    expect_interruptible(target, [&](deadline until) {
      // A deadline that has run out by the time of the call would wait for its one try.
      return target.write(bytes, until.is_forever() ? until : deadline{100ms}).error();
    });
    released.count_down();
    occupier.join();
  });
  EXPECT_EQ(read_file(path), "");
}

THREAD_TEST(file_wait, a_fifo_waits_as_a_socket_does) {
  const scratch_folder folder;
  const std::string path = folder / "fifo";
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  EXPECT_EQ(fs::file::open(path, O_WRONLY).error(), std::errc::no_such_device_or_address);

  std::array<char, 8> bytes{};
  fs::file lonely = fs::file::open(path).value();
  expect_interruptible(lonely, [&](deadline until) { return lonely.read(bytes, until).error(); });

  fs::file reader = fs::file::open(path).value();
  const std::string sent = pattern(300'000);
  thread<> writer = start([&] { EXPECT_OK(fs::file::open(path, O_WRONLY)->write_all(sent)); });
  std::string received, piece(50'000, '\0');
  while (const std::size_t count = reader.read(piece).value()) received.append(piece, 0, count);
  writer.join();
  EXPECT_TRUE(received == sent);

  fs::file orphan = fs::file::open(path, O_WRONLY).value();
  reader.close();
  EXPECT_EQ(orphan.write("x").error(), std::errc::broken_pipe);
}

// Runs `operation` while a deadline, a cancellation or a close() races with it.
void interrupt_at_random(int round, fs::file& target, const std::function<void(deadline)>& operation) {
  const std::chrono::nanoseconds delay = random_delay(500us);
  if (round % 3 == 0) return operation(delay);
  thread<> victim = start([&] { operation(forever); });
  sleep_for(delay);
  round % 3 == 1 ? victim.cancel() : target.close();
  victim.join();
}

bool is_interruption(std::error_code error) { return error.category() == error_category(); }

THREAD_TEST(file_wait_stress, an_interrupted_read_never_touches_its_buffer_later) {
  const scratch_folder folder;
  const std::string expected = pattern(64 << 10);
  const std::string path = folder.put("cold", expected);
  std::vector<std::string> buffers(static_cast<std::size_t>(scaled(45)), std::string(expected.size(), '-'));
  int round = 0;
  for (std::string& bytes : buffers) {
    fs::file cold = fs::file::open(path).value();
    evict(cold);
    interrupt_at_random(round++, cold, [&](deadline until) {
      const result<std::size_t> count = cold.read(bytes, until);
      EXPECT_TRUE(count || is_interruption(count.error())) << count.error().message();
      EXPECT_TRUE(expected.starts_with(std::string_view{bytes}.substr(0, count.value_or(0))));
      EXPECT_EQ(bytes.find_first_not_of('-', count.value_or(0)), std::string::npos);
      std::ranges::fill(bytes, '-');
    });
  }
  let_others_park();
  for (const std::string& bytes : buffers) EXPECT_EQ(bytes.find_first_not_of('-'), std::string::npos);
}

THREAD_TEST(file_wait_stress, an_interrupted_write_tells_the_truth) {
  const scratch_folder folder;
  const std::string path = folder.put("log", "");
  std::size_t reported = 0;
  for (int round = 0; round < scaled(60); ++round) {
    fs::file log = fs::file::open(path, O_WRONLY | O_APPEND).value();
    interrupt_at_random(round, log, [&](deadline until) {
      const result<std::size_t> count = log.write("0123456789", until);
      EXPECT_TRUE(count || is_interruption(count.error())) << count.error().message();
      reported += count.value_or(0);
    });
  }
  EXPECT_EQ(read_file(path).size(), reported);
}

// The harness counts the descriptors.
THREAD_TEST(file_wait_stress, an_interrupted_open_leaks_nothing) {
  const scratch_folder folder;
  for (int round = 0; round < scaled(45); ++round) {
    fs::file parent = fs::file::open(folder / ".").value();
    interrupt_at_random(round, parent, [&](deadline until) {
      const std::string name = std::to_string(round);
      const result<fs::file> made = fs::file::open_beneath(parent, name, O_WRONLY | O_CREAT, 0600, until);
      EXPECT_TRUE(made || is_interruption(made.error())) << made.error().message();
      EXPECT_EQ(access((folder / name).c_str(), F_OK) == 0, made.has_value());
    });
  }
}

}  // namespace
}  // namespace ldb::test
