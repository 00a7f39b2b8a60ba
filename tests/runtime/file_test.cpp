// What fs::file reads and writes, and when it leaves its worker to do so.
#include <unistd.h>

#include <array>
#include <filesystem>

#include "tests/runtime/files.hpp"

namespace ldb::test {
namespace {

void write_and_read_back(const scratch_folder& folder) {
  fs::file made = fs::file::open(folder / "made", O_RDWR | O_CREAT | O_EXCL, 0600).value();
  EXPECT_OK(made.write_all("hello, "));
  EXPECT_EQ(made.write("world"), 5U);
  EXPECT_EQ(made.write_at("J", 0), 1U);
  EXPECT_EQ(made.write("!"), 1U);
  EXPECT_EQ(made.write(""), 0U);
  EXPECT_OK(made.sync());
  EXPECT_EQ(made.size(), 13U);
  EXPECT_EQ(made.stat().value().st_mode, S_IFREG | 0600U);

  fs::file again = fs::file::open(std::filesystem::path{folder / "made"}).value();
  std::array<char, 8> bytes{};
  EXPECT_EQ(again.read(bytes), 8U);
  EXPECT_EQ(std::string_view(bytes.data(), 8), "Jello, w");
  EXPECT_EQ(again.read_at(bytes, 11), 2U);
  EXPECT_EQ(again.read(bytes), 5U);
  EXPECT_EQ(std::string_view(bytes.data(), 5), "orld!");
  EXPECT_EQ(again.read(bytes), 0U);
  EXPECT_EQ(again.read_at(bytes, 1000), 0U);
  EXPECT_EQ(again.read({}), 0U);
}

THREAD_TEST(file, writes_and_reads_back) { write_and_read_back(scratch_folder{}); }
THREAD_TEST(file, writes_and_reads_back_in_memory) { write_and_read_back(scratch_folder{"/dev/shm"}); }
TEST(file, works_without_a_runtime) { write_and_read_back(scratch_folder{}); }

THREAD_TEST(file, names_its_errors) {
  const scratch_folder folder;
  const std::string path = folder.put("there", "abc");
  EXPECT_EQ(fs::file::open(folder / "missing").error(), std::errc::no_such_file_or_directory);
  EXPECT_EQ(fs::file::open(path, O_WRONLY | O_CREAT | O_EXCL).error(), std::errc::file_exists);
  EXPECT_EQ(fs::file::open(path + '\0' + ".txt").error(), std::errc::invalid_argument);

  std::array<char, 4> bytes{};
  fs::file source = fs::file::open(path).value();
  EXPECT_EQ(source.write("x").error(), std::errc::bad_file_descriptor);
  EXPECT_EQ(source.read_at(bytes, ~std::uint64_t{0}).error(), std::errc::invalid_argument);
  EXPECT_EQ(fs::file::open(path, O_WRONLY)->read(bytes).error(), std::errc::bad_file_descriptor);
  EXPECT_EQ(fs::file::open(folder / ".")->read(bytes).error(), std::errc::is_a_directory);
  EXPECT_EQ(fs::file::open("/dev/full", O_WRONLY)->write_all("x").error(), std::errc::no_space_on_device);
}

THREAD_TEST(file, has_the_flags_asked_for_and_closes_on_exec) {
  const scratch_folder folder;
  const std::string path = folder.put("log", "a");
  for (const int flags : {O_RDONLY, O_WRONLY | O_APPEND, O_PATH}) {
    const fs::file opened = fs::file::open(path, flags).value();
    EXPECT_EQ(fcntl(opened.native_handle(), F_GETFD), FD_CLOEXEC);
    EXPECT_EQ(fcntl(opened.native_handle(), F_GETFL) & (O_ACCMODE | O_APPEND | O_NONBLOCK | O_PATH), flags);
  }
  EXPECT_OK(fs::file::open(path, O_WRONLY | O_APPEND)->write_all("b"));
  EXPECT_EQ(read_file(path), "ab");
}

THREAD_TEST(file, closed_and_empty_files_say_so) {
  const scratch_folder folder;
  fs::file closed = fs::file::open(folder.put("a", "abc"), O_RDWR).value();
  closed.close();
  closed.close();
  fs::file empty;
  std::array<char, 4> bytes{};
  for (fs::file* const each : {&closed, &empty}) {
    EXPECT_EQ(each->native_handle(), -1);
    EXPECT_FAILS(each->read(bytes), errc::closed);
    EXPECT_FAILS(each->write_at("x", 0), errc::closed);
    EXPECT_FAILS(each->sync(), errc::closed);
    EXPECT_FAILS(each->size(), errc::closed);
    EXPECT_FAILS(fs::file::open_beneath(*each, "a"), errc::closed);
  }
}

THREAD_TEST(file, open_beneath_stays_beneath) {
  const scratch_folder folder;
  const std::string secret = folder.put("secret", "no");
  std::filesystem::create_directories(folder / "root/inner");
  folder.put("root/page", "yes");
  std::filesystem::create_symlink("../page", folder / "root/inner/inside");
  std::filesystem::create_symlink("../secret", folder / "root/outside");
  std::filesystem::create_symlink(secret, folder / "root/absolute");

  const fs::file root = fs::file::open(folder / "root", O_RDONLY | O_DIRECTORY).value();
  EXPECT_EQ(read_whole(fs::file::open_beneath(root, "inner/inside").value()), "yes");
  EXPECT_OK(fs::file::open_beneath(root, "new", O_WRONLY | O_CREAT));
  for (const char* const path : {"../secret", "outside", "absolute", secret.c_str()})
    for (const int flags : {O_RDONLY, O_RDWR})
      EXPECT_EQ(fs::file::open_beneath(root, path, flags).error(), std::errc::cross_device_link) << path;
}

void expect_no_switch_when_cached(const scratch_folder& folder) {
  const std::string expected = pattern(100'000);
  const std::string path = folder.put("warm", expected);
  if (!can_tell_cached(fs::file::open(path).value())) GTEST_SKIP() << "this file system cannot tell what is cached";

  std::string bytes(expected.size() + 1, '\0');
  const auto open_and_read = [&] {
    fs::file warm = fs::file::open(path).value();
    EXPECT_EQ(warm.size(), expected.size());
    for (std::uint64_t offset = 0; offset < 20; ++offset)
      EXPECT_EQ(warm.read_at(bytes, offset), expected.size() - offset);
    EXPECT_EQ(warm.read(bytes), expected.size());
    EXPECT_EQ(warm.read(bytes), 0U);
  };
  // A cached open fails if any process mounts or renames just then.
  EXPECT_TRUE(eventually([&] { return switches_in(open_and_read) == 0; }));
  EXPECT_TRUE(bytes.starts_with(expected));
}

THREAD_TEST(file, a_cached_open_and_read_make_no_switch) { expect_no_switch_when_cached(scratch_folder{}); }
THREAD_TEST(file, nor_do_they_in_memory) { expect_no_switch_when_cached(scratch_folder{"/dev/shm"}); }

THREAD_TEST(file, a_cold_read_parks_and_fills_the_buffer) {
  const scratch_folder folder;
  const std::string expected = pattern(1'500'000);
  fs::file cold = fs::file::open(folder.put("cold", expected)).value();
  if (!evict(cold)) GTEST_SKIP() << "this file system keeps its files in memory";

  // The attempt that fails starts the disk, which may win the race now and then.
  EXPECT_TRUE(eventually([&] {
    evict(cold);
    return switches_in([&] { EXPECT_TRUE(read_whole(cold) == expected); }) > 0;
  }));

  // Only its head is cached.
  evict(cold);
  std::string bytes(expected.size(), '\0');
  EXPECT_EQ(cold.read(std::span{bytes}.first(10)), 10U);
  EXPECT_EQ(cold.read(std::span{bytes}.subspan(10)), expected.size() - 10);
  EXPECT_TRUE(bytes == expected);
}

THREAD_TEST(file, the_ring_does_the_slow_calls_and_else_the_pool) {
  const scratch_folder folder;
  fs::file made = fs::file::open(folder / "made", O_WRONLY | O_CREAT).value();
  EXPECT_GT(switches_in([&] { EXPECT_OK(made.sync()); }), 0U);
  const bool has_device = made.stat().value().st_dev >> 8 != 0;  // else the pool may have looked at its file system
  if (stats().io_backend == "epoll" || has_device) {
    EXPECT_EQ(stats().blocking_threads > 0, stats().io_backend == "epoll");
  }
}

THREAD_TEST(file, reads_directly_from_the_disk) {
  const scratch_folder folder;
  const std::string expected = pattern(5000);
  result<fs::file> direct = fs::file::open(folder.put("direct", expected), O_RDONLY | O_DIRECT);
  if (!direct) GTEST_SKIP() << "this file system refuses O_DIRECT";
  struct alignas(4096) blocks {
    char bytes[8192];
  };
  const auto into = std::make_unique<blocks>();
  EXPECT_GT(switches_in([&] { EXPECT_EQ(direct->read(into->bytes), expected.size()); }), 0U);
  EXPECT_EQ(std::string_view(into->bytes, expected.size()), expected);
}

THREAD_TEST(file, reads_files_that_have_no_size) {
  std::string bytes(64, 'x');
  EXPECT_EQ(fs::file::open("/proc/self/status")->read(bytes), bytes.size());
  EXPECT_TRUE(bytes.starts_with("Name:"));
  EXPECT_EQ(fs::file::open("/dev/null")->read(bytes), 0U);
  EXPECT_EQ(fs::file::open("/dev/zero")->read(bytes), bytes.size());
}

THREAD_TEST(file_stress, writers_that_share_a_position_lose_nothing) {
  const scratch_folder folder;
  fs::file shared = fs::file::open(folder / "shared", O_RDWR | O_CREAT).value();
  const int rounds = scaled(20);
  in_mixed_parallel(6, [&](int index) {
    const std::string line = "line " + std::to_string(index) + '\n';
    for (int round = 0; round < rounds; ++round) EXPECT_OK(shared.write_all(line));
  });
  const std::string written = read_whole(shared);
  for (int index = 0; index < 6; ++index)
    EXPECT_EQ(occurrences(written, "line " + std::to_string(index) + '\n'), rounds);
}

}  // namespace
}  // namespace ldb::test
