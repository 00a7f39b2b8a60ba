// What the runtime's black-box tests share.
//
// One program holds them all, and meson.build runs it under each mix of LDB_WORKERS, LDB_IO and LDB_SHUFFLE.
//
// 1. No test asserts that something is quick. It waits for what must happen, and a hang ends in an alarm that names
//    the test. The alarm is the kernel's, so it cannot wake a worker in time to hide a lost wake-up.
// 2. Suites whose names end in "stress" also run under the profiler. LDB_TEST_SCALE multiplies their rounds.
// 3. Threads migrate, so nothing here may keep GoogleTest's thread-local state across a wait: no SCOPED_TRACE.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <ldb/ldb.hpp>
#include <mutex>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

namespace ldb::test {

using namespace std::chrono_literals;
using steady = std::chrono::steady_clock;

// How long a test waits for what should take no time at all.
inline constexpr std::chrono::seconds patience{20};

// A time-out that the test expects to run out.
inline constexpr std::chrono::milliseconds moment{2};

struct setup {
  int workers = 0;        // zero leaves it to LDB_WORKERS
  int least_workers = 1;  // raises LDB_WORKERS
  bool may_shuffle = true;
};

inline constexpr setup one_worker{.workers = 1};
inline constexpr setup several_workers{.least_workers = 2};
inline constexpr setup in_order{.workers = 1, .may_shuffle = false};

// Runs `body` as a runtime's main thread, and checks that it leaves no thread, timer or descriptor behind.
void run_checked(const setup& wanted, const std::function<void()>& body);

// For the statement of a death test: runs `body`, prints its failed expectations, and exits with 0 if there are none.
[[noreturn]] void exit_after(void (*body)());

// Makes a hang in this process fail the present test. The child of a death test has to ask for that itself.
void set_alarm();

int scaled(int rounds);
bool profiled();
bool sanitized();
bool kernel_offers_uring();

// Waits until `holds()`, letting other threads run. False if patience runs out.
[[nodiscard]] bool eventually(const std::function<bool()>& holds);

// The same, but keeps the worker all the while.
[[nodiscard]] bool spin_until(const std::function<bool()>& holds);
void spin_for(std::chrono::nanoseconds duration);

// Gives other threads the time to reach their waits. A test must hold even if they have not.
void let_others_park();

int random_below(int limit);

// From nothing up to about `longest`, with every order of magnitude as likely as the next.
std::chrono::nanoseconds random_delay(std::chrono::nanoseconds longest);

// Runs body(0) to body(count - 1) as threads that start on different workers, and joins them.
void in_parallel(int count, const std::function<void(int)>& body);

// The same, but every third is a plain kernel thread.
void in_mixed_parallel(int count, const std::function<void(int)>& body);

// Runs `body` in a new thread that has been cancelled, and joins it.
void while_cancelled(const std::function<void()>& body);

// ldb::spawn for tests that are not about it. One instance for all their lambdas keeps the build short.
thread<> start(std::function<void()> body);
thread<> start(const spawn_options& options, std::function<void()> body);

template <typename Mutex, typename Function>
auto with_lock(Mutex& guard, Function body) {
  const std::lock_guard lock{guard};
  return body();
}

// The order in which threads did things. To note one never parks.
class journal {
 public:
  void note(char letter) {
    with_lock(mutex_, [&] { text_ += letter; });
  }
  std::string text() {
    return with_lock(mutex_, [&] { return text_; });
  }

 private:
  std::mutex mutex_;
  std::string text_;
};

// A std::thread that an ldb thread can join without holding up its worker.
class kernel_thread {
 public:
  explicit kernel_thread(std::function<void()> body);
  kernel_thread(kernel_thread&&) = default;
  ~kernel_thread() { join(); }

  void join();

 private:
  std::thread thread_;
};

// Sets a variable of the environment, or removes it if `value` is null, and puts the old one back.
class scoped_variable {
 public:
  scoped_variable(const char* name, const char* value);
  scoped_variable(const scoped_variable&) = delete;
  ~scoped_variable();

 private:
  const char* name_;
  std::optional<std::string> before_;
};

class owned_descriptor {
 public:
  explicit owned_descriptor(int number) noexcept : number_{number} {}
  owned_descriptor(owned_descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
  ~owned_descriptor() { close(); }

  int get() const noexcept { return number_; }
  void close() noexcept;

 private:
  int number_;
};

class captured_stderr {
 public:
  captured_stderr();
  ~captured_stderr();

  std::string text() const;

 private:
  owned_descriptor file_;
  owned_descriptor original_;
};

// Counts the live copies of itself.
class counted {
 public:
  explicit counted(std::atomic<int>& alive) noexcept : alive_{&alive} { ++*alive_; }
  counted(const counted& other) noexcept : counted{*other.alive_} {}
  counted(counted&& other) noexcept : counted{*other.alive_} {}
  counted& operator=(const counted&) = delete;
  ~counted() { --*alive_; }

 private:
  std::atomic<int>* alive_;
};

// Room for a T that is overwritten when the T is destroyed. Even without a sanitizer, a late write then shows in the
// bytes, and a late attempt to take a lock in them hangs.
template <typename T>
class grave {
 public:
  template <typename... Arguments>
  T& construct(Arguments... arguments) {
    return *new (bytes_) T(arguments...);
  }

  T& get() { return *std::launder(reinterpret_cast<T*>(bytes_)); }

  void destroy() {
    get().~T();
    std::fill_n(bytes_, sizeof(T), poison);
  }

  bool is_undisturbed() const { return std::count(bytes_, bytes_ + sizeof(T), poison) == sizeof(T); }

 private:
  static constexpr unsigned char poison = 0xff;

  alignas(T) unsigned char bytes_[sizeof(T)];
};

int open_descriptors();
int kernel_threads();
std::string read_file(const std::string& path);
int occurrences(std::string_view text, std::string_view part);

// What the exception that leaves `body` says, or "no exception".
std::string thrown_by(const std::function<void()>& body);

testing::AssertionResult is_error(const char* call, const char*, std::error_code seen, std::error_code expected);
testing::AssertionResult has_part(const char*, const char*, std::string_view text, std::string_view part);

}  // namespace ldb::test

#define EXPECT_OK(...) EXPECT_PRED_FORMAT2(::ldb::test::is_error, (__VA_ARGS__).error(), std::error_code{})
#define ASSERT_OK(...) ASSERT_PRED_FORMAT2(::ldb::test::is_error, (__VA_ARGS__).error(), std::error_code{})
#define EXPECT_FAILS(call, code) EXPECT_PRED_FORMAT2(::ldb::test::is_error, (call).error(), make_error_code(code))
#define ASSERT_FAILS(call, code) ASSERT_PRED_FORMAT2(::ldb::test::is_error, (call).error(), make_error_code(code))
#define EXPECT_CONTAINS(text, part) EXPECT_PRED_FORMAT2(::ldb::test::has_part, text, part)

// A test whose body is an ldb thread.
#define THREAD_TEST_ON(wanted, suite, name)                               \
  void suite##_##name();                                                  \
  TEST(suite, name) { ::ldb::test::run_checked(wanted, suite##_##name); } \
  void suite##_##name()

#define THREAD_TEST(suite, name) THREAD_TEST_ON(::ldb::test::setup{}, suite, name)

// A test that changes its process for good, so it gets a new one. It starts its own runtimes.
#define PROCESS_TEST(suite, name)                                                                             \
  void suite##_##name();                                                                                      \
  TEST(suite, name) { EXPECT_EXIT(::ldb::test::exit_after(suite##_##name), testing::ExitedWithCode(0), ""); } \
  void suite##_##name()
