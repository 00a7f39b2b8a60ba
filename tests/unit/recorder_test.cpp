#include "profiler/recorder/recorder.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <thread>

#include "profiler/format/reader.hpp"
#include "profiler/recorder/dictionary.hpp"
#include "profiler/recorder/loaded_modules.hpp"

namespace ldb::detail {
namespace {

using trace::event;
using trace::event_kind;

[[gnu::noinline]] std::uintptr_t an_address_in_this_program() {
  return reinterpret_cast<std::uintptr_t>(__builtin_return_address(0));
}

class recording_test : public testing::Test {
 protected:
  ~recording_test() override { std::filesystem::remove(path_); }

  recorder& start(std::size_t buffer_bytes) {
    active_.emplace(buffer_sizes::for_whole_trace(buffer_bytes), tick_clock::calibrated());
    active_->add_output(std::make_shared<whole_output>(open_file(), trace::process_info{}));
    return *active_;
  }

  std::shared_ptr<destination> open_file() const {
    return std::make_shared<file_destination>(unique_fd{open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600)},
                                              path_);
  }

  std::vector<event> read_back() {
    reader_.emplace(file_ = std::ifstream{path_, std::ios::binary});
    std::vector<event> all;
    for (auto block = reader_->next_events(); !block.empty(); block = reader_->next_events())
      all.insert(all.end(), block.begin(), block.end());
    return all;
  }

  const std::string path_ = testing::TempDir() + "ldb-recorder-" + std::to_string(getpid()) + ".ldb";
  std::optional<recorder> active_;
  std::ifstream file_;
  std::optional<trace::reader> reader_;
};

TEST_F(recording_test, puts_causes_before_their_effects_across_rings) {
  constexpr std::uint64_t turns = 20'000;
  recorder& active = start(16 << 20);
  const std::vector<event_ring*> rings = active.open_rings(2);
  std::atomic<std::uint64_t> turn{0};
  const auto take_turns = [&](std::uint64_t first) {
    for (std::uint64_t mine = first; mine < turns; mine += 2) {
      for (std::uint64_t seen = 0; (seen = turn.load()) != mine;) turn.wait(seen);
      rings[first]->push({.time = active.clock().after(), .kind = event_kind::wake, .object = mine});
      turn = mine + 1;
      turn.notify_one();
    }
  };
  std::thread other{take_turns, 1};
  take_turns(0);
  other.join();
  active.finish();

  const std::vector<event> events = read_back();
  ASSERT_EQ(events.size(), turns);
  for (std::uint64_t index = 0; index < turns; ++index) {
    ASSERT_EQ(events[index].object, index);
    ASSERT_EQ(events[index].worker, index % 2);
  }
  EXPECT_FALSE(reader_->truncated());
}

TEST_F(recording_test, counts_what_a_small_buffer_loses_and_closes_the_gap) {
  constexpr std::uint64_t total = 100'000;
  recorder& active = start(1 << 10);
  const std::vector<event_ring*> rings = active.open_rings(1);
  for (std::uint64_t index = 0; index < total; ++index)
    rings[0]->push({.time = active.clock().after(), .kind = event_kind::wake});
  active.close_rings(rings);
  active.finish();

  const std::vector<event> events = read_back();
  const auto count = [&](event_kind kind) {
    return static_cast<std::uint64_t>(std::ranges::count(events, kind, &event::kind));
  };
  EXPECT_GT(reader_->lost_events(), 0U);
  EXPECT_EQ(count(event_kind::wake) + reader_->lost_events(), total);
  EXPECT_EQ(count(event_kind::loss_begin), count(event_kind::loss_end));
}

TEST_F(recording_test, reuses_the_numbers_of_closed_rings) {
  recorder& active = start(1 << 20);
  const std::vector<event_ring*> first = active.open_rings(2);
  EXPECT_EQ(active.open_rings(1)[0]->worker(), 2);
  active.close_rings(first);
  EXPECT_EQ(active.open_rings(1)[0]->worker(), 0);
}

TEST_F(recording_test, defines_chains_by_module_and_build_id) {
  recorder& active = start(1 << 20);
  const std::array<std::uintptr_t, 2> addresses{an_address_in_this_program(), 0x10};
  active.record_from_kernel_thread({.kind = event_kind::spawn, .site = dictionary::of_process().chain(addresses)});
  active.finish();

  const std::vector<event> events = read_back();
  ASSERT_EQ(events.size(), 1U);
  EXPECT_EQ(events[0].worker, trace::no_worker);
  const trace::chain& frames = reader_->defined().chains.at(events[0].site);
  ASSERT_EQ(frames.size(), 2U);
  const trace::module_info& program = reader_->defined().modules.at(frames[0].module);
  EXPECT_EQ(program.path, executable_path());
  EXPECT_GE(program.build_id.size(), 8U);
  EXPECT_EQ(frames[1], (trace::frame{trace::no_module, 0x10}));
}

}  // namespace
}  // namespace ldb::detail
