// The parts of the recorder that time calls and zones, without a runtime and without a real clock.
#include <gtest/gtest.h>

#include <sstream>

#include "profiler/format/reader.hpp"
#include "profiler/format/writer.hpp"
#include "profiler/recorder/frame_reader.hpp"
#include "profiler/recorder/own_memory.hpp"
#include "profiler/recorder/pace.hpp"
#include "profiler/recorder/zone_buffers.hpp"

namespace ldb::detail {
namespace {

constexpr pace spinning{pacer::spinning_period, true};
constexpr pace sleeping{pacer::sleeping_period, false};

TEST(pacer, spins_only_with_frames_and_a_spare_cpu) {
  pacer usual{std::nullopt, millisecond};
  EXPECT_EQ(usual.choose({.has_frames = true, .has_spare_cpu = true}), spinning);
  EXPECT_EQ(usual.choose({.has_frames = true}), sleeping);
  EXPECT_EQ(usual.choose({.has_spare_cpu = true}), (pace{millisecond / 2, false}));
}

TEST(pacer, takes_the_tick_that_was_set_and_spins_only_if_it_must) {
  EXPECT_EQ((pacer{2 * microsecond, 0}.choose({.has_frames = true})), (pace{2 * microsecond, true}));
  EXPECT_EQ((pacer{millisecond, 0}.choose({.has_frames = true, .has_spare_cpu = true})), (pace{millisecond, false}));
}

TEST(pacer, sleeps_ever_longer_while_other_processes_take_the_spare_cpu) {
  pacer usual{std::nullopt, millisecond};
  instant now = second;
  std::int64_t last_pause = 0;
  for (int round = 0; round < 4; ++round) {
    const instant began = now;
    EXPECT_EQ(usual.choose({now, true, true, true}), sleeping);
    while (usual.choose({now, true, true, false}) == sleeping) now += 100 * millisecond;
    EXPECT_GT(now - began, std::exchange(last_pause, now - began));
  }
}

TEST(own_memory, stops_at_the_first_page_that_cannot_be_read) {
  const mapping pages{2 * page_bytes};
  pages.data()[page_bytes - 1] = std::byte{7};
  mprotect(pages.data() + page_bytes, page_bytes, PROT_NONE);
  const auto edge = reinterpret_cast<std::uintptr_t>(pages.data() + page_bytes);
  std::array<std::byte, 64> copy{};
  EXPECT_EQ(read_own_memory(edge - 10, copy), 10U);
  EXPECT_EQ(copy[9], std::byte{7});
  EXPECT_EQ(read_own_memory(edge, copy), 0U);
}

class zone_buffers_test : public testing::Test {
 protected:
  static constexpr std::uint64_t begins = 2;
  static constexpr std::uint64_t ends = 3;

  zone_buffers_test() { output_.define_name("zone"); }

  zone_block& take(std::uint16_t worker, trace::thread_id thread) {
    bool is_scarce = false;
    zone_block& block = *buffers_.take(worker, is_scarce);
    block.push(zone_word::make(zone_word::thread_code, thread));
    return block;
  }

  void drain(std::uint64_t cut) {
    buffers_.start_reading();
    buffers_.drain([&](const trace::zone_run& run) { output_.add(run); }, {}, 0, cut);
    output_.flush();
  }

  // The thread and the time of each edge, in the order of the file.
  std::vector<std::pair<trace::thread_id, std::uint64_t>> written() {
    std::vector<std::pair<trace::thread_id, std::uint64_t>> edges;
    std::istringstream input{bytes_};
    trace::reader reader{input};
    reader.on_zones([&](const trace::zone_run& run) {
      for (const trace::zone_edge& edge : run.edges) edges.emplace_back(run.thread, edge.time);
    });
    while (!reader.next_events().empty()) continue;
    return edges;
  }

  using edges = std::vector<std::pair<trace::thread_id, std::uint64_t>>;

  zone_buffers buffers_{0};
  std::string bytes_;
  trace::writer output_{[this](std::string_view more) { bytes_ += more; }, {}};
};

TEST_F(zone_buffers_test, orders_the_edges_of_a_thread_that_migrated_and_leaves_later_ones) {
  zone_block& first = take(0, 8);
  zone_block& second = take(1, 7);
  second.push(zone_word::make(begins, 100));
  first.push(zone_word::make(begins, 150));
  first.push(zone_word::make(zone_word::thread_code, 7));
  first.push(zone_word::make(ends, 200));
  first.push(zone_word::make(begins, 400));
  drain(300);
  EXPECT_EQ(written(), (edges{{7, 100}, {8, 150}, {7, 200}}));
  drain(500);
  EXPECT_EQ(written().back(), (std::pair<trace::thread_id, std::uint64_t>{7, 400}));
}

TEST_F(zone_buffers_test, times_a_zone_that_outlasts_the_bits_of_its_words) {
  constexpr std::uint64_t wrap = std::uint64_t{1} << zone_word::value_bits;
  zone_block& block = take(0, 1);
  block.push(zone_word::make(begins, wrap - 5));
  drain(wrap + 5);
  block.push(zone_word::make(ends, 7 * wrap + 1));
  drain(7 * wrap + 2);
  EXPECT_EQ(written(), (edges{{1, wrap - 5}, {1, 7 * wrap + 1}}));
}

TEST_F(zone_buffers_test, is_bounded_and_reuses_a_block_once_it_is_sealed_and_read) {
  std::vector<zone_block*> taken;
  for (bool is_scarce = false; zone_block* const block = buffers_.take(0, is_scarce);) taken.push_back(block);
  EXPECT_EQ(taken.size(), 16U);
  taken[3]->push(zone_word::make(begins, 10));
  taken[3]->is_sealed = true;
  bool is_scarce = false;
  drain(5);
  EXPECT_EQ(buffers_.take(0, is_scarce), nullptr);
  drain(15);
  EXPECT_EQ(buffers_.take(0, is_scarce), taken[3]);
}

class frame_reader_test : public testing::Test {
 protected:
  struct record {
    const void* previous;
    std::uint64_t generation;
    std::uintptr_t function;
  };

  frame_reader_test() {
    words_.thread = 9;
    point_at(inner_);
  }

  void point_at(const record& innermost) { words_.head = reinterpret_cast<std::uintptr_t>(&innermost); }

  std::vector<std::uintptr_t> told_at(std::uint64_t now) {
    std::vector<std::uintptr_t> functions;
    for (const open_frame& frame : reader_.read(now, 100, 10'000)) functions.push_back(frame.function);
    return functions;
  }

  using functions = std::vector<std::uintptr_t>;

  record outer_{nullptr, 1000, 0xa};
  record inner_{&outer_, 2000, 0xb};
  thread_words words_;
  frame_reader reader_{words_};
};

TEST_F(frame_reader_test, tells_of_a_frame_once_it_is_old_and_has_been_found_twice) {
  EXPECT_EQ(told_at(2010), functions{});
  EXPECT_EQ(told_at(2020), functions{0xa});
  EXPECT_EQ(told_at(2030), functions{});
  EXPECT_EQ(told_at(2100), functions{0xb});
  EXPECT_EQ(told_at(9000), (functions{0xa, 0xb}));
}

TEST_F(frame_reader_test, takes_a_new_call_in_the_same_place_for_a_new_one) {
  told_at(5000);
  inner_.generation = 3000;
  EXPECT_EQ(told_at(5010), functions{0xa});
}

TEST_F(frame_reader_test, reads_nothing_during_a_switch) {
  told_at(5000);
  words_.turn = 1;
  EXPECT_EQ(told_at(5010), functions{});
}

TEST_F(frame_reader_test, survives_records_that_have_been_overwritten) {
  for (const void* const junk :
       {reinterpret_cast<const void*>(0x10), reinterpret_cast<const void*>(0x7), static_cast<const void*>(&outer_)}) {
    outer_.previous = junk;
    told_at(5000);
    EXPECT_EQ(told_at(5010), functions{});
  }
}

}  // namespace
}  // namespace ldb::detail
