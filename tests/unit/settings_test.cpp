#include "runtime/settings.hpp"

#include <gtest/gtest.h>

#include <map>

#include "base/check.hpp"

namespace ldb::detail {
namespace {

using namespace std::chrono_literals;

environment with(const std::string& variable, const char* value) {
  return parse_environment([&](const char* name) { return name == variable ? value : nullptr; });
}

TEST(settings, take_the_usual_words_for_on_and_off) {
  for (const char* on : {"1", "true", "TRUE", "ON", "on", "Yes", " 1 ", "\"1\"", "1\r"})
    EXPECT_EQ(with("LDB_PROFILE", on).profile, profile_mode::whole) << on;
  for (const char* off : {"", " ", "0", "false", "OFF", "no"}) {
    EXPECT_EQ(with("LDB_PROFILE", off).profile, profile_mode::off) << off;
    EXPECT_TRUE(with("LDB_PROFILE", off).complaints.empty()) << off;
  }
}

TEST(settings, take_the_ways_to_stay_on) {
  EXPECT_EQ(with("LDB_PROFILE", " Flight").profile, profile_mode::flight);
  EXPECT_EQ(with("LDB_PROFILE", "'ADAPTIVE'").profile, profile_mode::adaptive);
  EXPECT_EQ(with("LDB_DUMP_INTERVAL", "2 min").dump_interval, 2min);
  EXPECT_EQ(with("LDB_DUMP_INTERVAL", "0").complaints.size(), 1U);
  EXPECT_EQ(with("LDB_DUMP_LIMIT", "1 GiB").dump_limit, 1U << 30);
  for (const char* on : {"", "1", "ON"}) EXPECT_TRUE(with("LDB_CONTROL", on).control) << on;
  for (const char* off : {"0", "No", "disabled?"}) EXPECT_FALSE(with("LDB_CONTROL", off).control) << off;
}

TEST(settings, take_durations_as_people_type_them) {
  const std::map<std::string, std::chrono::nanoseconds> cases{
      {"10ms", 10ms}, {"10 ms", 10ms},  {"10MS", 10ms}, {"0.5s", 500ms},     {".5 s", 500ms}, {"10\u00b5s", 10us},
      {"10us", 10us}, {"250ns", 250ns}, {"2min", 2min}, {"10\u03bcs", 10us}, {"1e3 us", 1ms}, {"2 seconds", 2s}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(with("LDB_SLOW", text.c_str()).slow, expected) << text;
}

TEST(settings, take_sizes_as_people_type_them) {
  for (const char* text : {"32MiB", "32m", "32M", "32 MB", "32Mi", "32768k", "33554432", "0.03125G"})
    EXPECT_EQ(with("LDB_BUFFER", text).buffer_bytes, 32U << 20) << text;
}

TEST(settings, take_counts_and_back_ends) {
  EXPECT_EQ(with("LDB_WORKERS", " 8").workers, 8);
  EXPECT_EQ(with("LDB_IO", "EPOLL").io, io_backend::epoll);
  EXPECT_EQ(with("LDB_IO", "io_uring").io, io_backend::uring);
  EXPECT_EQ(with("LDB_SHUFFLE", "0").shuffle_seed, 0U);
}

TEST(settings, take_a_policy_and_a_memory_limit) {
  EXPECT_EQ(with("LDB_SCHED", "FIFO ").scheduler, scheduling::fifo);
  EXPECT_EQ(with("LDB_SCHED", "").scheduler, scheduling::graph);
  for (const char* text : {"256M", "256 MiB", "256mb", "0.25G", "268435456"})
    EXPECT_EQ(with("LDB_MEMORY_LIMIT", text).memory_limit, 256U << 20) << text;
  for (const char* text : {"0", "none", "off", "max"})
    EXPECT_EQ(with("LDB_MEMORY_LIMIT", text).memory_limit, 0U) << text;
  EXPECT_EQ(with("LDB_MEMORY_LIMIT", "").memory_limit, std::nullopt);
}

TEST(settings, take_the_profilers_periods_and_sources) {
  EXPECT_EQ(with("LDB_TICK", "10 \u00b5s").tick, 10us);
  EXPECT_EQ(with("LDB_TICK", "0").tick, 0us);
  EXPECT_EQ(with("LDB_TICK", "").tick, std::nullopt);
  EXPECT_EQ(with("LDB_SAMPLE", "0.1ms").sample_period, 100us);
  EXPECT_EQ(with("LDB_SAMPLE", "OFF").sample_period, 0us);
  EXPECT_EQ(with("LDB_CLOCK", "Precise").clock, clock_choice::precise);
  EXPECT_EQ(with("LDB_KERNEL_EVENTS", "0").kernel_events, kernel_source::none);
  EXPECT_EQ(with("LDB_KERNEL_EVENTS", "getrusage").kernel_events, kernel_source::rusage);
}

TEST(settings, answer_a_wrong_value_with_its_name_and_the_accepted_forms) {
  const std::vector<std::array<const char*, 3>> cases{{"LDB_WORKERS", "abc", "1 to 1024"},
                                                      {"LDB_WORKERS", "-1", "1 to 1024"},
                                                      {"LDB_SCHED", "lifo", "graph or fifo"},
                                                      {"LDB_MEMORY_LIMIT", "256", "from 1M"},
                                                      {"LDB_WORKERS", "2.5", "1 to 1024"},
                                                      {"LDB_WORKERS", "99999", "1 to 1024"},
                                                      {"LDB_PROFILE", "maybe", "true"},
                                                      {"LDB_IO", "kqueue", "epoll"},
                                                      {"LDB_SLOW", "10", "10ms"},
                                                      {"LDB_SLOW", "-1ms", "10ms"},
                                                      {"LDB_SLOW", "0,5s", "0.5s"},
                                                      {"LDB_SLOW", "nan ms", "10ms"},
                                                      {"LDB_SLOW", "1e99s", "10ms"},
                                                      {"LDB_BUFFER", "16", "16M"},
                                                      {"LDB_BUFFER", "16 furlongs", "16M"},
                                                      {"LDB_STACK", "1K", "32K"},
                                                      {"LDB_MAX_STACK", "unlimited", "512G"},
                                                      {"LDB_GUARD_CHUNKS", "all", "true"},
                                                      {"LDB_TICK", "5", "1us"},
                                                      {"LDB_TICK", "10ns", "1us"},
                                                      {"LDB_SAMPLE", "10us", "100us"},
                                                      {"LDB_CLOCK", "hpet", "monotonic"},
                                                      {"LDB_KERNEL_EVENTS", "bpf", "schedstat"}};
  for (const auto& [name, value, hint] : cases) {
    const environment parsed = with(name, value);
    ASSERT_EQ(parsed.complaints.size(), 1U) << name << '=' << value;
    EXPECT_TRUE(parsed.complaints[0].starts_with(std::string{name} + "=\"" + value + '"')) << parsed.complaints[0];
    EXPECT_NE(parsed.complaints[0].find(hint), std::string::npos) << parsed.complaints[0];
    EXPECT_EQ(parsed.workers, 0);
    EXPECT_EQ(parsed.buffer_bytes, environment{}.buffer_bytes);
  }
}

TEST(settings, override_defaults_but_not_explicit_values) {
  EXPECT_EQ(resolved({}, with("LDB_WORKERS", "3")).workers, 3);
  EXPECT_EQ(resolved({.workers = 2}, with("LDB_WORKERS", "3")).workers, 2);
  EXPECT_EQ(resolved({.io = io_backend::uring}, with("LDB_IO", "epoll")).io, io_backend::uring);
  EXPECT_THROW(resolved({.workers = -1}, {}), std::invalid_argument);
}

TEST(messages, keep_users_text_as_text) {
  EXPECT_EQ(in_quotes("a\"b\\\n\x1b[2J\xff\xc2\x9b \u00b5"), "\"a\\\"b\\\\\\x0a\\x1b[2J\\xff\\xc2\\x9b \u00b5\"");
}

TEST(messages, spell_out_what_only_looks_like_utf8) {
  EXPECT_EQ(in_quotes("\xe0\x80\x9b"), R"("\xe0\x80\x9b")");
  EXPECT_EQ(in_quotes("\xf0\x8f\xbf\xbf"), R"("\xf0\x8f\xbf\xbf")");
  EXPECT_EQ(in_quotes("\xed\xa0\x80"), R"("\xed\xa0\x80")");
  EXPECT_EQ(in_quotes("\xf4\x90\x80\x80"), R"("\xf4\x90\x80\x80")");
  EXPECT_EQ(in_quotes("\u0800\ud7ff\U00010000\U0010ffff"), "\"\u0800\ud7ff\U00010000\U0010ffff\"");
}

}  // namespace
}  // namespace ldb::detail
