#include "tests/runtime/harness.hpp"

#include <dirent.h>
#include <linux/io_uring.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>
#include <vector>

// Every sanitizer's library defines it.
extern "C" [[gnu::weak]] void __sanitizer_print_stack_trace();  // NOLINT(bugprone-reserved-identifier)

namespace ldb::test {
namespace {

char alarm_message[256];

// It writes to both streams, because a test may have captured stderr, and a death test shows nothing else.
void on_alarm(int) {
  const std::string_view message{alarm_message};
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    if (write(stream, message.data(), message.size()) < 0) continue;
  std::abort();
}

std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

int number_in(const char* name, int otherwise) {
  return variable(name).empty() ? otherwise : std::stoi(std::string{variable(name)});
}

int entries_of(const char* path) {
  DIR* const directory = opendir(path);
  if (directory == nullptr) throw std::system_error{errno, std::generic_category(), path};
  int count = 0;
  while (const dirent* entry = readdir(directory)) count += entry->d_name[0] == '.' ? 0 : 1;
  closedir(directory);
  return count;
}

void expect_nothing_left() {
  EXPECT_TRUE(eventually([] { return stats().threads == 1; })) << stats().threads - 1 << " threads leaked";
  EXPECT_TRUE(eventually([] { return stats().timers == 0; })) << stats().timers << " timers leaked";
  EXPECT_TRUE(eventually([] { return stats().chunks <= 6; })) << stats().chunks << " chunks, for this thread alone";
  EXPECT_EQ(stats().lost_events, 0U) << "raise LDB_BUFFER";
}

class alarm_for_each_test : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo&) override { set_alarm(); }
  void OnTestEnd(const testing::TestInfo&) override { alarm(0); }
};

}  // namespace

void set_alarm() {
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  const auto seconds = static_cast<unsigned>(scaled(3 * patience.count()));
  std::snprintf(alarm_message, sizeof alarm_message, "[   HUNG   ] %s.%s did not end in %u s\n", test.test_suite_name(),
                test.name(), seconds);
  struct sigaction action{};
  action.sa_handler = on_alarm;
  action.sa_flags = SA_ONSTACK;
  sigaction(SIGALRM, &action, nullptr);
  alarm(seconds);
}

void run_checked(const setup& wanted, const std::function<void()>& body) {
  config settings{.workers = wanted.workers};
  if (wanted.least_workers > number_in("LDB_WORKERS", 1)) settings.workers = wanted.least_workers;
  std::optional<scoped_variable> no_shuffle;
  if (!wanted.may_shuffle) no_shuffle.emplace("LDB_SHUFFLE", nullptr);

  const int descriptors = open_descriptors();
  run(settings, [&] {
    body();
    expect_nothing_left();
  });
  // A recording keeps its file open until the process ends.
  if (!profiled()) {
    EXPECT_EQ(open_descriptors(), descriptors) << "descriptors leaked";
  }
}

void exit_after(void (*body)()) {
  set_alarm();
  EXPECT_EQ(thrown_by(body), "no exception");
  const testing::TestResult& outcome = *testing::UnitTest::GetInstance()->current_test_info()->result();
  for (int index = 0; index < outcome.total_part_count(); ++index) {
    const testing::TestPartResult& part = outcome.GetTestPartResult(index);
    std::fprintf(stderr, "%s:%d: %s\n", part.file_name(), part.line_number(), part.message());
    if (part.skipped()) std::printf("Skipped in its own process: %s\n", part.message());
  }
  std::exit(outcome.Failed() ? EXIT_FAILURE : EXIT_SUCCESS);
}

int scaled(int rounds) {
  static const int scale = std::max(1, number_in("LDB_TEST_SCALE", 1));
  return rounds * scale;
}

bool profiled() { return !variable("LDB_PROFILE").empty() && variable("LDB_PROFILE") != "0"; }

bool sanitized() { return __sanitizer_print_stack_trace != nullptr; }

bool kernel_offers_uring() {
  io_uring_params parameters{};
  return owned_descriptor{static_cast<int>(syscall(SYS_io_uring_setup, 1, &parameters))}.get() >= 0;
}

bool eventually(const std::function<bool()>& holds) {
  for (const deadline limit{patience}; !holds(); sleep_for(100us))
    if (limit.expired()) return holds();
  return true;
}

bool spin_until(const std::function<bool()>& holds) {
  // With more workers than CPUs, the one that we wait for may need ours. Giving it up at every turn would cost a time
  // slice on a busy machine, and miss the moment that the caller aims at.
  const deadline share_the_cpu{200us};
  for (const deadline limit{patience}; !holds();) {
    if (limit.expired()) return holds();
    if (share_the_cpu.expired()) std::this_thread::sleep_for(20us);
  }
  return true;
}

void spin_for(std::chrono::nanoseconds duration) {
  for (const deadline end{duration}; !end.expired();) continue;
}

void let_others_park() { sleep_for(moment); }

// Never inlined, so that no caller keeps the address of the thread_local across a wait.
[[gnu::noinline]] int random_below(int limit) {
  static std::atomic<unsigned> seeds{1};
  thread_local std::mt19937 engine{seeds++};
  return std::uniform_int_distribution{0, limit - 1}(engine);
}

std::chrono::nanoseconds random_delay(std::chrono::nanoseconds longest) {
  constexpr double shortest_ns = 50;
  constexpr int steps = 1000;
  const double exponent = static_cast<double>(random_below(steps)) / steps;
  const double factor = std::pow(static_cast<double>(longest.count()) / shortest_ns, exponent);
  return std::chrono::nanoseconds{std::llround(shortest_ns * (factor - 1))};
}

void in_parallel(int count, const std::function<void(int)>& body) {
  std::vector<thread<>> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) threads.push_back(spawn({.worker = index}, std::cref(body), index));
  for (thread<>& each : threads) each.join();
}

void in_mixed_parallel(int count, const std::function<void(int)>& body) {
  in_parallel(count, [&](int index) {
    if (index % 3 == 2) {
      kernel_thread{[&] { body(index); }}.join();
    } else {
      body(index);
    }
  });
}

void while_cancelled(const std::function<void()>& body) {
  latch cancelled{1};
  thread<> victim = start([&] {
    cancelled.wait();
    body();
  });
  victim.cancel();
  cancelled.count_down();
  victim.join();
}

thread<> start(std::function<void()> body) { return spawn(std::move(body)); }

thread<> start(const spawn_options& options, std::function<void()> body) { return spawn(options, std::move(body)); }

kernel_thread::kernel_thread(std::function<void()> body) : thread_{std::move(body)} {}

void kernel_thread::join() {
  if (thread_.joinable()) blocking([this] { thread_.join(); });
}

scoped_variable::scoped_variable(const char* name, const char* value) : name_{name} {
  if (const char* const before = std::getenv(name)) before_ = before;
  value == nullptr ? unsetenv(name) : setenv(name, value, 1);
}

scoped_variable::~scoped_variable() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

void owned_descriptor::close() noexcept {
  if (number_ >= 0) ::close(std::exchange(number_, -1));
}

captured_stderr::captured_stderr() : file_{memfd_create("stderr", MFD_CLOEXEC)}, original_{dup(STDERR_FILENO)} {
  dup2(file_.get(), STDERR_FILENO);
}

captured_stderr::~captured_stderr() { dup2(original_.get(), STDERR_FILENO); }

// It opens nothing, so it works in a process that is out of descriptors.
std::string captured_stderr::text() const {
  std::string all;
  char part[4096];
  for (ssize_t size = 0; (size = pread(file_.get(), part, sizeof part, std::ssize(all))) > 0;) all.append(part, size);
  return all;
}

int open_descriptors() { return entries_of("/proc/self/fd"); }

int kernel_threads() { return entries_of("/proc/self/task"); }

std::string read_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream{path}.rdbuf();
  return text.str();
}

int occurrences(std::string_view text, std::string_view part) {
  int count = 0;
  for (std::size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + part.size())) ++count;
  return count;
}

std::string thrown_by(const std::function<void()>& body) {
  try {
    body();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "no exception";
}

testing::AssertionResult is_error(const char* call, const char*, std::error_code seen, std::error_code expected) {
  const bool is_errno = expected.category() == std::generic_category();
  if (is_errno && expected ? seen == expected.default_error_condition() : seen == expected)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << call << " is \"" << seen.message() << "\", not \"" << expected.message() << '"';
}

testing::AssertionResult has_part(const char*, const char*, std::string_view text, std::string_view part) {
  if (text.find(part) != std::string_view::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "\"" << part << "\" is not in:\n" << text;
}

}  // namespace ldb::test

int main(int count, char** arguments) {
  testing::InitGoogleTest(&count, arguments);
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  if (ldb::test::variable("LDB_IO") == "uring" && !ldb::test::kernel_offers_uring()) {
    constexpr int skipped_exit_code = 77;
    std::puts("Skipped: LDB_IO asks for io_uring, which this kernel refuses.");
    return skipped_exit_code;
  }
  // Whoever started us may have ignored SIGPIPE, which would hide one.
  std::signal(SIGPIPE, SIG_DFL);
  testing::UnitTest::GetInstance()->listeners().Append(new ldb::test::alarm_for_each_test);
  return RUN_ALL_TESTS();
}
