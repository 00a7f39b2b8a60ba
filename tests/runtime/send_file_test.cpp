#include <unistd.h>

#include <csignal>

#include "tests/runtime/files.hpp"

namespace ldb::test {
namespace {

constexpr std::size_t large_file_bytes = 2'500'000;

std::string sent_through(connection link, const fs::file& source, std::uint64_t offset, std::size_t count) {
  shrink_buffers(link);
  std::string received;
  thread<> reader = start([&] { received = read_to_end(link.far); });
  const result<std::size_t> sent = link.near.send_file(source, offset, count);
  link.near.close();
  reader.join();
  EXPECT_EQ(sent, received.size()) << sent.error().message();
  return received;
}

THREAD_TEST(send_file, sends_the_range_and_leaves_the_position) {
  const scratch_folder folder;
  fs::file source = fs::file::open(folder.put("a", "0123456789")).value();
  EXPECT_EQ(sent_through(connected_pair(), source, 2, 5), "23456");
  EXPECT_EQ(sent_through(connected_pair(abstract_address()), source, 7, 100), "789");
  EXPECT_EQ(sent_through(connected_pair(), source, 50, 1), "");
  EXPECT_EQ(sent_through(connected_pair(), source, 0, 0), "");
  char first = 0;
  EXPECT_EQ(source.read({&first, 1}), 1U);
  EXPECT_EQ(first, '0');

  connection link = connected_pair();
  EXPECT_EQ(link.near.send_file(source, ~std::uint64_t{0}, 1).error(), std::errc::invalid_argument);
  EXPECT_EQ(link.near.send_file(fs::file::open(folder / "a", O_WRONLY).value(), 0, 1).error(),
            std::errc::bad_file_descriptor);
  EXPECT_FAILS(link.near.send_file(fs::file{}, 0, 1), errc::closed);
}

THREAD_TEST(send_file, sends_large_files_warm_cold_and_from_memory) {
  const std::string expected = pattern(large_file_bytes);
  for (const std::string& parent : {testing::TempDir(), std::string{"/dev/shm"}}) {
    const scratch_folder folder{parent};
    const fs::file source = fs::file::open(folder.put("large", expected)).value();
    EXPECT_TRUE(sent_through(connected_pair(), source, 0, expected.size()) == expected);
    if (evict(source)) {
      EXPECT_TRUE(sent_through(connected_pair(), source, 1, expected.size()) == expected.substr(1));
    }
  }
}

THREAD_TEST(send_file, works_from_a_kernel_thread) {
  const scratch_folder folder;
  const std::string expected = pattern(1'000'000);
  const fs::file source = fs::file::open(folder.put("a", expected)).value();
  connection link = connected_pair();
  shrink_buffers(link);
  kernel_thread sender{[&] { EXPECT_EQ(link.near.send_file(source, 0, expected.size()), expected.size()); }};
  EXPECT_TRUE(read_exactly(link.far, expected.size()) == expected);
}

THREAD_TEST(send_file, parks_for_a_cold_file_and_not_for_a_cached_one) {
  const scratch_folder folder;
  const fs::file source = fs::file::open(folder.put("a", pattern(8000))).value();
  connection link = connected_pair();
  const auto switches = [&] {
    const std::uint64_t count = switches_in([&] { EXPECT_EQ(link.near.send_file(source, 0, 8000), 8000U); });
    EXPECT_EQ(read_exactly(link.far, 8000), pattern(8000));
    return count;
  };
  if (can_tell_cached(source)) {
    EXPECT_EQ(switches(), 0U);
  }
  if (evict(source)) {
    EXPECT_TRUE(eventually([&] { return evict(source) && switches() > 0; }));
  }
}

THREAD_TEST(send_file, a_wait_for_the_peer_can_be_ended) {
  const scratch_folder folder;
  fs::file source = fs::file::open(folder.put("large", pattern(large_file_bytes))).value();
  connection link = connected_pair();
  shrink_buffers(link);
  const auto send = [&](deadline until) { return link.near.send_file(source, 0, large_file_bytes, until); };
  EXPECT_FAILS(send(moment), errc::timed_out);

  thread<> cancelled = start([&] { EXPECT_FAILS(send(forever), errc::cancelled); });
  let_others_park();
  cancelled.cancel();
  cancelled.join();

  // The file's close() does not wait for the peer.
  thread<> closed = start([&] { EXPECT_FAILS(send(forever), errc::closed); });
  let_others_park();
  source.close();
  link.near.close();
  closed.join();
}

// The kernel does not tell a stranger what is cached, and mincore() then claims that all of it is.
PROCESS_TEST(send_file, copies_a_file_that_belongs_to_another_user) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  constexpr uid_t nobody = 65534;
  const std::string expected = pattern(large_file_bytes);
  const fs::file source = fs::file::open(scratch_folder{}.put("large", expected)).value();
  const bool is_cold = evict(source);
  if (seteuid(nobody) != 0) GTEST_SKIP() << "there is no other user";
  run([&] {
    connection link = connected_pair();
    if (is_cold) {
      EXPECT_TRUE(eventually([&] {
        evict(source);
        return switches_in([&] { EXPECT_EQ(link.near.send_file(source, 0, 1), 1U); }) > 0;
      }));
    }
    EXPECT_TRUE(sent_through(connected_pair(), source, 0, expected.size()) == expected);
  });
  EXPECT_EQ(seteuid(0), 0);
}

PROCESS_TEST(send_file, raises_no_sigpipe) {
  std::signal(SIGPIPE, SIG_DFL);
  run([] {
    const scratch_folder folder;
    const fs::file source = fs::file::open(folder.put("large", pattern(large_file_bytes))).value();
    for (int round = 0; round < 6; ++round) {
      connection link = round % 2 == 0 ? connected_pair() : connected_pair(abstract_address());
      shrink_buffers(link);
      thread<> leaver = start([&] {
        read_exactly(link.far, static_cast<std::size_t>(random_below(200'000)));
        link.far.close();
      });
      EXPECT_FALSE(link.near.send_file(source, 0, large_file_bytes));
      leaver.join();
      EXPECT_EQ(link.near.send_file(source, 0, large_file_bytes).error(), std::errc::broken_pipe);
    }
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    EXPECT_EQ(sigismember(&blocked, SIGPIPE), 0);
  });
}

}  // namespace
}  // namespace ldb::test
