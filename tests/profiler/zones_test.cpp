#include <gtest/gtest.h>
#include <malloc.h>

#include "profiler/export/detail_text.hpp"
#include "profiler/export/report_json.hpp"
#include "profiler/export/report_text.hpp"
#include "tests/profiler/script.hpp"

namespace ldb::test {
namespace {

// A line for each: its name, count, total and self time.
std::string listed(const std::vector<analysis::zone_figures>& zones) {
  std::string text;
  for (const analysis::zone_figures& zone : zones) {
    text += std::string(zone.depth, ' ') + zone.name;
    for (const std::uint64_t figure : {zone.length.count, zone.total_ns, zone.self_ns})
      text += ' ' + std::to_string(figure);
    text += '\n';
  }
  return text;
}

TEST(zones, lose_their_own_overhead_and_that_of_every_zone_inside) {
  script s{0};
  s.writer().describe({"server", 1, 0, 0, "", 0, "tsc", "", 10'000, 25'500});
  s.zones(1, {{0, "+a"}, {100, "+b"}, {200, "+c"}, {300, "-c"}, {500, "-b"}, {1000, "-a"}, {1000, "+c"}, {1004, "-c"}});
  const analysis::zone_report zones = s.report().zones;
  EXPECT_EQ(listed(zones.flat), "a 1 939 575\nb 1 365 275\nc 2 90 90\n");
  EXPECT_EQ(listed(zones.tree), "a 1 939 575\n b 1 365 275\n  c 1 90 90\nc 1 0 0\n");
}

TEST(zones, count_recursion_once_even_if_the_outermost_never_ends) {
  script s;
  s.zones(1, {{0, "+a"}, {10, "+b"}, {20, "+a"}, {50, "-a"}, {60, "-b"}, {100, "-a"}});
  s.zones(2, {{0, "+a"}, {1000, "+a"}, {1500, "+a"}, {1600, "-a"}, {3000, "-a"}});
  const analysis::zone_report zones = s.report().zones;
  EXPECT_EQ(listed(zones.flat), "a 4 2100 2080\nb 1 50 20\n");
  EXPECT_EQ(zones.still_open, 1U);
}

TEST(zones, belong_to_their_thread_and_may_end_out_of_order) {
  script s;
  s.zones(1, {{0, "+a"}, {10, "+b"}}).zones(2, {{5, "+c"}, {6, "-c"}, {7, "-a"}}).zones(1, {{30, "-a"}, {70, "-b"}});
  const analysis::zone_report zones = s.report().zones;
  EXPECT_EQ(listed(zones.flat), "b 1 60 60\na 1 30 10\nc 1 1 1\n");
  EXPECT_EQ(zones.unmatched_ends, 1U);
}

// A search for each would take minutes.
TEST(zones, end_at_once_however_many_are_open_inside_them) {
  constexpr std::uint64_t many = 400'000;
  script s;
  for (const bool is_end : {false, true})
    for (const char* const name : {"a", "b"})
      s.writer().add(
          trace::zone_run{1, 0, std::vector(many, trace::zone_edge{is_end ? 5U : 0U, s.name(name), is_end})});
  const analysis::zone_report zones = s.report().zones;
  ASSERT_EQ(zones.flat.size(), 2U);
  for (const analysis::zone_figures& zone : zones.flat) EXPECT_EQ(zone.length.count, many);
  EXPECT_EQ(zones.still_open + zones.unmatched_ends, 0U);
}

TEST(zones, that_are_open_at_a_loss_are_discarded) {
  script s;
  s.zones(2, {{0, "+a"}})
      .zones(1, {{0, "+a"}, {10, "?"}, {900, "-a"}, {910, "+b"}, {915, "-b"}})
      .zones(2, {{20, "-a"}});
  const analysis::zone_report zones = s.report().zones;
  EXPECT_EQ(listed(zones.flat), "a 1 20 20\nb 1 5 5\n");
  EXPECT_EQ(zones.discarded, 1U);
}

TEST(zones, beyond_the_limits_of_the_tree_are_still_in_the_flat_view) {
  script s;
  for (std::uint64_t depth = 0; depth < 100; ++depth) s.zones(1, {{depth, "+deep"}});
  for (std::uint64_t depth = 0; depth < 100; ++depth) s.zones(1, {{100 + depth, "-deep"}});
  for (int number = 0; number < 4100; ++number)
    s.zones(2, {{0, '+' + std::to_string(number)}, {0, '-' + std::to_string(number)}});
  const analysis::zone_report zones = s.report().zones;
  EXPECT_EQ(listed({zones.flat[0]}), "deep 100 199 199\n");
  EXPECT_EQ(zones.tree.size(), 4096U);
  EXPECT_EQ(zones.outside_tree, 4200U - 4096);
}

TEST(zones, are_in_the_report_and_their_names_stay_text) {
  script s;
  const thread_id thread = s.start("thread");
  s.end(thread, s.begin(thread, "GET")).zones(thread, {{0, "+\"\x1b\n\xff"}, {5, "-\"\x1b\n\xff"}});
  const analysis::report report = s.report();
  for (const std::string& text :
       {exporting::report_text(report), exporting::zones_text(s.facts(), report.zones, true, 9)})
    EXPECT_NE(text.find(R"(5 ns  "\x1b\n\xff)"), std::string::npos) << text;
  for (const std::string& text : {exporting::report_json(report), exporting::zones_json(s.facts(), report.zones, true)})
    EXPECT_NE(text.find(R"("name": "\"\u001b\n\ufffd")"), std::string::npos) << text;
}

TEST(distribution, is_exact_for_few_values_and_close_for_many) {
  analysis::distribution values;
  for (std::uint64_t value = 1000; value > 0; --value) values.add(value * 1001);
  const analysis::spread few = values.summary();
  EXPECT_EQ((std::vector{few.p50_ns, few.p90_ns, few.p99_ns, few.p999_ns, few.max_ns}),
            (std::vector<std::uint64_t>{500'500, 900'900, 990'990, 999'999, 1'001'000}));

  for (std::uint64_t value = 1001; value <= 100'000; ++value) values.add(value * 1001);
  values.add(analysis::never);
  const analysis::spread many = values.summary();
  EXPECT_NEAR(static_cast<double>(many.p50_ns), 50'050'000, 0.004 * 50'050'000);
  EXPECT_NEAR(static_cast<double>(many.p999_ns), 99'999'900, 0.004 * 99'999'900);
  EXPECT_EQ(many.max_ns, analysis::never);
}

TEST(distribution, takes_many_of_a_value_as_it_takes_them_singly) {
  const auto figures = [](analysis::spread all) { return std::vector{all.count, all.p50_ns, all.p99_ns, all.max_ns}; };
  analysis::distribution together;
  analysis::distribution singly;
  for (std::uint64_t value = 1; value <= 5000; ++value) {
    together.add(value * 1001, value % 3);
    for (std::uint64_t left = value % 3; left > 0; --left) singly.add(value * 1001);
    if (value % 1000 == 0) {
      EXPECT_EQ(figures(together.summary()), figures(singly.summary())) << value;
    }
  }
}

TEST(distribution, takes_no_histogram_for_one_count) {
  const auto heap_bytes = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  std::vector<analysis::distribution> all(1000);
  const std::size_t before = heap_bytes();
  for (analysis::distribution& each : all) {
    each.add(std::uint64_t{1} << 60, 3000);
    EXPECT_EQ(each.summary().p50_ns, std::uint64_t{1} << 60);
  }
  EXPECT_LT(heap_bytes(), before + all.size() * 1024);
}

}  // namespace
}  // namespace ldb::test
