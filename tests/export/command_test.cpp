#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <iterator>

#include "tests/export/stories.hpp"
#include "tests/profiler/process.hpp"

namespace ldb::test {
namespace {

class export_command : public testing::Test {
 protected:
  export_command() {
    tell_of_long_hold(story);
    folder.write("run.ldb", story.bytes());
  }

  process_result run(std::vector<std::string> words) const {
    words.insert(words.begin(), {LDBPROF_PATH, "export", input});
    return run_process(words);
  }

  void expect_refusal(const std::vector<std::string>& words, const std::string& text) const {
    const process_result result = run(words);
    EXPECT_EQ(result.status, 2) << text;
    EXPECT_EQ(result.output, "");
    EXPECT_NE(result.errors.find(text), std::string::npos) << text << '\n' << result.errors;
  }

  script story{2, 1 * ms};
  scratch_folder folder;
  const std::string input = folder.path("run.ldb");
  const std::string timeline = folder.path("out.pftrace");
};

TEST_F(export_command, takes_the_format_from_the_files_ending) {
  for (const auto& [name, format] :
       {std::pair{"a.pftrace", "perfetto"}, {"a.PB.gz", "pprof"}, {"a.folded", "folded"}}) {
    EXPECT_EQ(run({"-o", folder.path(name)}).status, 0);
    EXPECT_NE(read_file(folder.path(name)), "");
    EXPECT_EQ(read_file(folder.path(name)), run({"--format", format}).output) << format;
  }
}

TEST_F(export_command, refuses_what_cannot_be_done) {
  expect_refusal({}, "name a format");
  expect_refusal({"--format", "json"}, "is not a format");
  expect_refusal({"--format", "pprof", "--to", "1ms"}, "apply only to --format perfetto");
  expect_refusal({"-o", timeline, "--slow", "1ms"}, "--slow does not apply");
  expect_refusal({"-o", timeline, "--from", "5"}, "is not a duration");
  expect_refusal({"-o", timeline, "--from", "2ms", "--to", "1ms"}, "is empty");
  expect_refusal({"-o", timeline, "--from", "1s"}, "ends after 6 ms");
  expect_refusal({"-o", timeline, "--request", "9"}, "Its slowest is 1");
  expect_refusal({"-o", folder.path("absent/out.pftrace")}, "No such file or directory");
  expect_refusal({"--format", "folded", "-o", folder.path()}, "Is a directory");
  expect_refusal({"--format", "perfetto", "-o", input}, "is the trace itself");
  EXPECT_EQ(read_file(input), story.bytes());
  EXPECT_FALSE(std::filesystem::exists(timeline));
}

TEST_F(export_command, writes_no_binary_to_a_terminal) {
  const int terminal = ::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  if (terminal < 0 || ::unlockpt(terminal) != 0) GTEST_SKIP() << "this machine has no pseudo-terminals";
  expect_refusal({"--format", "pprof", "-o", ::ptsname(terminal)}, "the output is a terminal");
  EXPECT_EQ(run({"--format", "folded", "-o", ::ptsname(terminal)}).status, 0);
  ::close(terminal);
}

TEST_F(export_command, keeps_an_earlier_output_if_the_trace_is_damaged) {
  std::string damaged = story.bytes();
  damaged.back() ^= 1;
  folder.write("run.ldb", damaged);
  folder.write("out.pftrace", "earlier");
  for (const char* format : {"perfetto", "pprof", "folded"})
    expect_refusal({"--format", format, "-o", timeline}, "is damaged");
  EXPECT_EQ(read_file(timeline), "earlier");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator{folder.path()}, {}), 2);
}

TEST_F(export_command, replaces_the_file_behind_a_link_and_keeps_its_permissions) {
  const std::string file = folder.write("private", "earlier");
  constexpr auto owner_only = std::filesystem::perms::owner_read | std::filesystem::perms::owner_write;
  std::filesystem::permissions(file, owner_only);
  std::filesystem::create_symlink(file, timeline);
  EXPECT_EQ(run({"-o", timeline}).status, 0);
  EXPECT_NE(read_file(file), "earlier");
  EXPECT_EQ(std::filesystem::status(file).permissions(), owner_only);
}

TEST_F(export_command, says_that_a_trace_was_cut_short) {
  folder.write("run.ldb", story.bytes().substr(0, story.bytes().size() - 1));
  const process_result result = run({"-o", timeline});
  EXPECT_EQ(result.status, 0);
  EXPECT_NE(result.errors.find("cut short"), std::string::npos) << result.errors;
}

TEST_F(export_command, exports_the_waits_if_no_request_was_slow) {
  const process_result result = run({"--format", "folded", "--slow", "1s"});
  EXPECT_NE(result.output.find(";[lock] 4900000\n"), std::string::npos) << result.output;
  EXPECT_NE(result.errors.find("no request was delayed"), std::string::npos) << result.errors;
}

}  // namespace
}  // namespace ldb::test
