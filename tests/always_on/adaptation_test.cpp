// The decisions of adaptive tracing and the figures that it leaves, on made-up events and a made-up clock.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <sstream>

#include "profiler/analysis/check.hpp"
#include "profiler/recorder/adaptive/adaptive_output.hpp"
#include "tests/profiler/script.hpp"

namespace ldb::test {
namespace {

using trace::action;
using trace::event_kind;
using trace::ground;

class deviations : public testing::Test {
 protected:
  // Each window has its own speed, which varies by 5%, and each occurrence varies by 20% around that.
  void run(double seconds, double slowdown = 1, int requests = 40, int calls_in_each = 1) {
    for (const auto end = now_ + static_cast<std::uint64_t>(seconds * 1e9); now_ < end;) {
      for (const detail::path_index path : paths_of_zones_) {
        const double usual_ns = 50'000 * std::exp(0.05 * normal_(random_)) * (path == watched_ ? slowdown : 1);
        for (int count = 0; count < requests * (path == watched_ ? calls_in_each : 1); ++count)
          finder_.add(path, static_cast<std::uint64_t>(usual_ns * std::exp(0.2 * normal_(random_))));
      }
      for (int count = 0; count < requests; ++count) finder_.count_request(1 * ms);
      const auto found = finder_.close_window(now_ += detail::deviation_finder::window_ns);
      began_.insert(began_.end(), found.began.begin(), found.began.end());
      settled_.insert(settled_.end(), found.settled.begin(), found.settled.end());
    }
  }

  std::vector<detail::path_index> make_zones() {
    std::vector<detail::path_index> all;
    for (trace::name_id name = 1; name <= 20; ++name) all.push_back(paths_.zone_under(detail::no_path, name));
    return all;
  }

  std::mt19937 random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::normal_distribution<double> normal_;
  std::uint64_t now_ = 0;
  detail::path_table paths_;
  const std::vector<detail::path_index> paths_of_zones_ = make_zones();
  const detail::path_index watched_ = paths_of_zones_[7];
  detail::deviation_finder finder_{paths_};
  std::vector<detail::finding> began_;
  std::vector<detail::finding> settled_;
};

TEST_F(deviations, noise_a_change_of_load_and_a_speed_up_raise_no_alarm) {
  run(60);
  run(5, 1, 160);
  run(5, 1, 10);
  run(5, 0.5);
  EXPECT_TRUE(began_.empty());
}

TEST_F(deviations, a_slowdown_of_a_third_is_found_within_half_a_second_and_settles_when_it_is_over) {
  run(3);
  run(0.5, 1.35);
  ASSERT_EQ(began_.size(), 1U);
  EXPECT_EQ(began_[0].path, watched_);
  EXPECT_NEAR(static_cast<double>(began_[0].expected), 50'000, 2500);
  EXPECT_NEAR(static_cast<double>(began_[0].seen), 67'500, 10'000);
  run(2, 1.35);
  EXPECT_TRUE(settled_.empty());
  run(1);
  ASSERT_EQ(settled_.size(), 1U);
  EXPECT_EQ(settled_[0].why, ground::back_to_usual);
}

TEST_F(deviations, one_that_lasts_becomes_usual_and_the_next_is_found_too) {
  run(3);
  run(15, 2);
  ASSERT_EQ(settled_.size(), 1U);
  EXPECT_EQ(settled_[0].why, ground::steady);
  run(1, 4);
  EXPECT_EQ(began_.size(), 2U);
}

TEST_F(deviations, more_calls_in_each_request_are_one) {
  run(3);
  run(0.5, 1, 40, 3);
  ASSERT_EQ(began_.size(), 1U);
  EXPECT_EQ(began_[0].why, ground::more_often);
}

struct in_memory final : detail::destination {
  void write(std::string_view more) override { bytes += more; }
  std::string bytes;
};

// Gives the same recording to an adaptive output and to one that keeps everything.
class adaptation : public testing::Test {
 protected:
  static trace::name_id name(const char* text) { return detail::dictionary::of_process().request_name(text); }
  static trace::name_id detail_name(const char* text) { return detail::dictionary::of_process().detail_name(text); }

  void add(trace::event happened) {
    happened.time = now_;
    events_.push_back(happened);
  }

  // As a program would: a detail is there only while it is on.
  template <typename Inside>
  void zone(trace::name_id id, std::uint64_t length_ns, Inside inside) {
    const detail::dictionary& names = detail::dictionary::of_process();
    const bool is_on = !names.is_detail(id) || (details_are_on_ && !names.is_muted(id));
    if (is_on) zones_.edges.push_back({now_, id});
    inside();
    now_ += length_ns;
    if (is_on) zones_.edges.push_back({now_, id, true});
  }

  void zone(trace::name_id id, std::uint64_t length_ns) {
    zone(id, length_ns, [] {});
  }

  void drain(bool at_once = false) {
    if (!at_once && now_ < last_pass_ + 10 * ms) return;
    last_pass_ = now_;
    for (detail::output* const each : std::initializer_list<detail::output*>{&adaptive_, &whole_}) {
      each->begin_pass(false, 0);
      each->add(zones_);
      each->add(detail::event_batch{events_});
      each->end_pass(now_);
    }
    zones_.edges.clear();
    events_.clear();
  }

  std::pair<analysis::report, analysis::report> finish() {
    drain(true);
    adaptive_.finish(now_, {});
    whole_.finish(now_, {});
    const auto report_on = [](const std::string& bytes) {
      std::istringstream input{bytes};
      EXPECT_EQ(analysis::check_trace(input).violations, 0U);
      return analysis::build_report(input, *analysis::make_file_symbolizer(), {.slow_ns = 300 * us});
    };
    return {report_on(adaptive_bytes_->bytes), report_on(whole_bytes_->bytes)};
  }

  std::uint64_t now_ = 0;
  std::uint64_t last_pass_ = 0;
  trace::zone_run zones_{1, 0, {}};
  std::vector<trace::event> events_;
  std::atomic<bool> details_are_on_{false};
  const std::shared_ptr<in_memory> adaptive_bytes_ = std::make_shared<in_memory>();
  const std::shared_ptr<in_memory> whole_bytes_ = std::make_shared<in_memory>();
  detail::adaptive_output adaptive_{
      adaptive_bytes_, {}, {8 << 20, [](detail::effort) { return 5000; }, &details_are_on_}};
  detail::whole_output whole_{whole_bytes_, {}};
};

std::vector<std::string> told(const analysis::report& report, action what) {
  std::vector<std::string> found;
  for (const analysis::named_decision& each : report.decisions)
    if (each.made.what == what)
      found.push_back(each.zones.empty() ? each.path.back() : each.path.back() + ": " + each.zones.front());
  return found;
}

TEST_F(adaptation, a_sampled_zone_keeps_its_figures_and_those_of_the_zones_around_it) {
  std::mt19937 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  while (now_ < 1000 * ms) {
    zone(name("handle"), 50'000, [&] {
      for (int count = 0; count < 100; ++count)
        zone(name("hash"), 500 + random() % 1000, [&] { zone(name("mix"), 300); });
      zone(name("reply"), 9000, [&] { zone(name("hash"), 700); });
    });
    drain();
  }
  const auto [adaptive, whole] = finish();
  EXPECT_LT(adaptive_bytes_->bytes.size(), whole_bytes_->bytes.size() / 10);
  EXPECT_THAT(told(adaptive, action::sample), testing::Contains("hash"));
  for (const auto list : {&analysis::zone_report::flat, &analysis::zone_report::tree}) {
    ASSERT_EQ((adaptive.zones.*list).size(), (whole.zones.*list).size());
    for (std::size_t index = 0; const analysis::zone_figures& exact : whole.zones.*list) {
      const analysis::zone_figures& scaled = (adaptive.zones.*list)[index++];
      EXPECT_EQ(std::tie(scaled.name, scaled.length.count, scaled.total_ns, scaled.self_ns),
                std::tie(exact.name, exact.length.count, exact.total_ns, exact.self_ns));
      EXPECT_NEAR(static_cast<double>(scaled.length.p99_ns) / static_cast<double>(exact.length.p99_ns), 1, 0.02);
    }
  }
}

TEST_F(adaptation, only_the_details_under_the_deepest_path_that_deviates_come_on_and_then_go_off) {
  while (now_ < 4000 * ms) {
    const bool is_slow = now_ > 1000 * ms && now_ < 2000 * ms;
    zone(name("handle"), 10 * us, [&] {
      zone(detail_name("log"), 10 * us);
      zone(name("parse"), 100 * us, [&] { zone(detail_name("tokens"), 50 * us); });
      zone(name("query"), 10 * us, [&] { zone(detail_name("rows"), is_slow ? 900 * us : 100 * us); });
    });
    now_ += 4 * ms;
    drain();
    const bool looks_closer = adaptive_.wanted_effort() == detail::effort::keen;
    ASSERT_TRUE(looks_closer ? now_ > 1000 * ms && now_ < 2600 * ms : now_ < 1300 * ms || now_ > 2000 * ms) << now_;
    ASSERT_EQ(details_are_on_, looks_closer);
  }
  const analysis::report report = finish().first;
  EXPECT_THAT(told(report, action::focus), testing::ElementsAre("query"));
  EXPECT_THAT(told(report, action::show_zones), testing::ElementsAre("query: rows"));
  EXPECT_THAT(told(report, action::unfocus), testing::ElementsAre("query: rows"));
  std::vector<std::string> recorded;
  recorded.reserve(report.zones.flat.size());
  for (const analysis::zone_figures& each : report.zones.flat) recorded.push_back(each.name);
  EXPECT_THAT(recorded, testing::UnorderedElementsAre("handle", "parse", "query", "rows"));
}

// Many requests wait a little for a socket, and a few wait long for a signal. Each kind causes about half of the delay.
TEST_F(adaptation, slices_keep_the_counts_and_the_shares_of_a_frequent_cause_and_a_rare_one) {
  const std::uintptr_t address = 0x1234;
  const trace::chain_id site = detail::dictionary::of_process().chain({&address, 1});
  std::mt19937 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  add({.kind = event_kind::spawn, .site = site, .thread = 1});
  add({.kind = event_kind::context_switch, .other = 1});
  for (std::uint64_t request = 10; now_ < 20'000 * ms; ++request) {
    add({.kind = event_kind::request_begin, .name = name("GET"), .thread = 1, .object = request});
    const bool is_rare = request % 8000 == 0;
    const reason why = is_rare ? reason::sleep : reason::io_read;
    add({.kind = event_kind::context_switch, .detail = static_cast<std::uint8_t>(why), .site = site, .thread = 1});
    now_ += is_rare ? 160 * ms : random() % 20 == 0 ? 500 * us : 100 * us;
    add({.kind = event_kind::wake, .thread = 1});
    add({.kind = event_kind::context_switch, .other = 1});
    add({.kind = event_kind::request_end, .thread = 1, .object = request});
    drain();
  }
  const auto [adaptive, whole] = finish();
  EXPECT_LT(adaptive_bytes_->bytes.size(), whole_bytes_->bytes.size() / 10);
  EXPECT_EQ(adaptive.requests.at(0).count, whole.requests.at(0).count);
  EXPECT_EQ(adaptive.requests.at(0).slow_count, whole.requests.at(0).slow_count);
  EXPECT_EQ(adaptive.requests.at(0).latency.max_ns, 160 * ms);
  EXPECT_NEAR(static_cast<double>(adaptive.requests.at(0).latency.p99_ns), 500 * us, 10 * us);

  const auto share_of_sleep = [](const analysis::report& report) {
    double sleep_us = 0;
    for (const auto& [cause, microseconds] : delays_of(report))
      sleep_us += cause.ends_with("sleep") ? static_cast<double>(microseconds) : 0;
    return sleep_us * us / static_cast<double>(report.delay_ns);
  };
  EXPECT_NEAR(share_of_sleep(whole), 0.5, 0.1);
  EXPECT_NEAR(share_of_sleep(adaptive), share_of_sleep(whole), 0.07);
}

}  // namespace
}  // namespace ldb::test
