#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <fstream>
#include <random>
#include <sstream>

#include "profiler/format/reader.hpp"
#include "profiler/format/writer.hpp"

namespace ldb::trace {
namespace {

struct contents {
  process_info process;
  definitions defined;
  std::vector<event> events;
  std::optional<graph_summary> graph;
  std::uint64_t lost_events = 0;
  std::uint64_t end_time = 0;
  bool truncated = false;
  std::vector<zone_run> zones{};
  std::vector<trace::sample> samples{};
};

contents read(const std::string& bytes) {
  std::istringstream input{bytes};
  reader source{input};
  std::vector<zone_run> zones;
  std::vector<trace::sample> samples;
  source.on_zones([&](const zone_run& run) { zones.push_back(run); });
  source.on_sample([&](const trace::sample& taken) { samples.push_back(taken); });
  std::vector<event> events;
  for (auto block = source.next_events(); !block.empty(); block = source.next_events())
    events.insert(events.end(), block.begin(), block.end());
  return {source.process(),  source.defined(),   events, source.graph(), source.lost_events(),
          source.end_time(), source.truncated(), zones,  samples};
}

std::string refusal(const std::string& bytes) {
  try {
    read(bytes);
  } catch (const format_error& error) {
    return error.what();
  }
  return "";
}

// The pieces that the writer hands to its sink: the header with the first block, then a block each.
std::vector<std::string> write(const contents& trace, std::size_t events_per_block) {
  std::vector<std::string> blocks;
  writer output{[&](std::string_view bytes) { blocks.emplace_back(bytes); }, trace.process};
  for (std::size_t id = 1; id < trace.defined.modules.size(); ++id) output.define_module(trace.defined.modules[id]);
  for (std::size_t id = 1; id < trace.defined.names.size(); ++id) output.define_name(trace.defined.names[id]);
  for (std::size_t id = 1; id < trace.defined.chains.size(); ++id) output.define_chain(trace.defined.chains[id]);
  if (!trace.defined.mappings.empty()) output.set_mappings(trace.defined.mappings);
  for (const zone_run& run : trace.zones) output.add(run);
  for (const trace::sample& taken : trace.samples) output.add(taken);
  output.set_lost_events(trace.lost_events);
  for (std::size_t index = 0; index < trace.events.size(); ++index) {
    output.add(trace.events[index]);
    if ((index + 1) % events_per_block == 0) output.flush();
  }
  if (trace.graph) output.add(*trace.graph);
  output.finish(trace.end_time);
  return blocks;
}

std::string joined(const std::vector<std::string>& blocks) {
  std::string bytes;
  for (const std::string& block : blocks) bytes += block;
  return bytes;
}

bool same(const contents& left, const contents& right) {
  return left.process == right.process && left.defined.modules == right.defined.modules &&
         left.defined.names == right.defined.names && left.defined.chains == right.defined.chains &&
         left.events == right.events && left.graph == right.graph && left.lost_events == right.lost_events &&
         left.end_time == right.end_time && left.truncated == right.truncated &&
         left.defined.mappings == right.defined.mappings && left.zones == right.zones && left.samples == right.samples;
}

// What samples/v1.ldb holds. That file stands for the traces that users have kept: never write it again.
contents sample() {
  constexpr auto lock_wait = static_cast<std::uint8_t>(reason::lock);
  contents trace;
  trace.process = {"sample", 4711, 1'700'000'000'000'000'000, 2, "epoll", 1'000'000};
  trace.defined.modules.push_back({"/srv/sample", "\x01\x02\xfe"});
  trace.defined.names.insert(trace.defined.names.end(), {"holder", "db", "GET"});
  trace.defined.chains.insert(trace.defined.chains.end(),
                              {{{1, 0x1234}, {1, 0x2000}}, {{1, 0x3000}, {0, 0x7f00'0000}}});
  trace.events = {
      {100, event_kind::spawn, spawned_pinned, 0, 1, 1, 1, 0, 0},
      {200, event_kind::context_switch, 0, 0, 0, 0, 0, 1, 0},
      {300, event_kind::spawn, 0, 0, 1, 0, 2, 1, 0},
      {400, event_kind::lock_acquire, 0, 0, 1, 2, 1, 0, 0x7ffe'0000'1000},
      {500, event_kind::context_switch, 0, 1, 0, 0, 0, 2, 0},
      {600, event_kind::request_begin, 0, 1, 0, 3, 2, 50, 1},
      {700, event_kind::context_switch, lock_wait, 1, 2, 2, 2, 0, 0x7ffe'0000'1000},
      {5'000'000, event_kind::lock_release, 0, 0, 0, 0, 1, 0, 0x7ffe'0000'1000},
      {5'000'100, event_kind::wake, 0, 0, 0, 0, 2, 1, 0},
      {5'000'200, event_kind::context_switch, 0, 1, 0, 0, 0, 2, 0},
      {5'000'300, event_kind::request_suspend, 0, 1, 0, 0, 2, 0, 1},
      {5'000'400, event_kind::request_resume, 0, 0, 0, 0, 1, 0, 1},
      {5'000'500, event_kind::request_end, 0, 0, 0, 0, 1, 0, 1},
      {5'000'600, event_kind::loss_begin, 0, no_worker, 0, 0, 0, 0, 0},
      {5'000'700, event_kind::loss_end, 0, no_worker, 0, 0, 0, 0, 3},
  };
  trace.graph = {true, {{{1, reason::start}, {2, reason::lock}, 1, 200, 200}}};
  trace.lost_events = 3;
  trace.end_time = 6'000'000;
  return trace;
}

// What samples/v1-details.ldb holds, which is never written again either.
contents detailed_sample() {
  contents trace;
  trace.process = {"sample", 4711, 1'700'000'000'000'000'000, 1, "epoll", 0, "tsc", "perf", 10'000, 25'000};
  trace.defined.modules.push_back({"/srv/sample", "\x01\x02\xfe"});
  trace.defined.names.insert(trace.defined.names.end(), {"parse", "tokens"});
  trace.defined.chains.insert(trace.defined.chains.end(), {{{1, 0x1234}, {1, 0x2000}}, {{1, 0x2100}}});
  trace.defined.mappings = {{1, 0x5500'0000, 0x5500'1000, 0x5500'4000}};
  trace.events = {
      {100, event_kind::spawn, 0, 0, 0, 0, 1, 0, 0},
      {1'000, event_kind::ticks, scanner_spins | scanner_reads_frames, no_worker, 0, 0, 0, 0, 5'000},
      {2'000, event_kind::context_switch, 0, 0, 0, 0, 0, 1, 0},
      {502'000, event_kind::worker_off, 1, 0, 0, 0, 0, 0, 0},
      {1'002'000, event_kind::worker_on, 1, 0, 0, 0, 0, 2, 0},
      {1'500'000, event_kind::scanner_gap, 0, no_worker, 0, 0, 0, 0, 1'400'000},
      {2'002'000, event_kind::call, generation_of_worker, 0, 1, 0, 1, 0, 2'000},
      {3'007'000, event_kind::open_call, generation_of_worker, no_worker, 2, 0, 1, 0, 2'000},
      {3'100'000, event_kind::worker_delay, 0, 0, 0, 0, 0, 30'000, 3'000'000},
      {3'200'000, event_kind::details_lost, 1, no_worker, 0, 0, 0, 0, 7},
      {3'300'000, event_kind::ticks, scanner_spins | scanner_reads_frames, no_worker, 0, 0, 0, 5'000, 5'000},
  };
  trace.zones = {{1, 0, {{3'000, 1, false}, {4'000, 2, false}, {5'010, 2, true}, {9'035, 1, true}}},
                 {1, no_worker, {{10'000, no_name, false}}}};
  trace::sample& taken = trace.samples.emplace_back(trace::sample{1'802'000, 2'000, 1, 0, sample_kind::blocked});
  taken.known_registers = 1U << trace::sample::stack_pointer | 1U << trace::sample::instruction_pointer;
  taken.registers[trace::sample::stack_pointer] = 0x7000;
  taken.registers[trace::sample::instruction_pointer] = 0x5500'1200;
  taken.stack = {{0x7000, std::string{"stack\0bytes", 11}}, {0x9000, "more"}};
  trace.end_time = 4'000'000;
  return trace;
}

std::string stored(const char* path) {
  std::ostringstream bytes;
  bytes << std::ifstream{path, std::ios::binary}.rdbuf();
  return bytes.str();
}

contents random_trace(std::uint64_t seed, std::size_t events, const std::vector<std::string>& names) {
  std::mt19937_64 random{seed};
  const auto number = [&] { return random() % 4 == 0 ? 0 : random() >> random() % 64; };
  contents trace = sample();
  trace.defined.names.insert(trace.defined.names.end(), names.begin(), names.end());
  trace.defined.chains.push_back({{1, number()}, {0, number()}});
  trace.events.resize(events);
  for (event& each : trace.events)
    each = {trace.end_time += number() >> 30,
            static_cast<event_kind>(random()),
            static_cast<std::uint8_t>(number()),
            static_cast<std::uint16_t>(number()),
            static_cast<chain_id>(random() % trace.defined.chains.size()),
            static_cast<name_id>(random() % trace.defined.names.size()),
            number(),
            number(),
            number()};
  trace.graph->edges.resize(events, {{1, reason::sleep}, {3, reason::yield}, number(), number(), number()});
  return trace;
}

TEST(format, gives_back_what_was_written) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed, const std::vector<std::string>& names) {
    const contents trace = random_trace(seed, *rc::gen::inRange<std::size_t>(0, 8000), names);
    RC_ASSERT(same(read(joined(write(trace, *rc::gen::element<std::size_t>(1, 17, 1'000'000)))), trace));
  }));
}

TEST(format, still_reads_the_stored_sample_of_version_1) {
  EXPECT_TRUE(same(read(stored(SAMPLES_FOLDER "/v1.ldb")), sample()));
  EXPECT_TRUE(same(read(stored(SAMPLES_FOLDER "/v1-details.ldb")), detailed_sample()));
}

TEST(format, gives_back_zones_and_samples_that_fill_many_blocks) {
  contents trace = detailed_sample();
  for (std::uint64_t number = 0; number < 40; ++number) {
    trace.zones.push_back({number << 40, 3, std::vector<zone_edge>(2000, {number << 50, 2, true})});
    trace::sample taken = trace.samples.front();
    taken.known_registers = (1U << taken.registers.size()) - 1;
    taken.registers.fill(~number);
    taken.stack[0].bytes.resize(8192, static_cast<char>(number));
    trace.samples.push_back(taken);
  }
  EXPECT_TRUE(same(read(joined(write(trace, 4))), trace));
}

TEST(format, refuses_malformed_zones_mappings_and_samples) {
  using namespace std::string_literals;
  std::vector<std::string> blocks = write(sample(), 4);
  blocks.resize(4);
  for (const auto& [type, payload] : {
           std::pair{block_type::zones, "\1\0\1\x08\5\0"s},       // a name that is not defined
           {block_type::zones, "\1\0\xff\xff\xff\x7f\2\5"s},      // more edges than there are bytes
           {block_type::mappings, "\2\0\0\0"s},                   // a module that is not defined
           {block_type::mappings, "\1\0\0"s},                     // cut short
           {block_type::samples, "\5\6\1\0\0\0\0"s},              // taken before its turn began
           {block_type::samples, "\5\4\1\0\0\x80\x80\x08\0\0"s},  // a register that does not exist
           {block_type::samples,
            "\5\4\1\0\0\0\1\0\x7f"
            "few bytes"s},  // a piece longer than the block
       })
    EXPECT_TRUE(refusal(joined(blocks) + encode_block(type, payload)).starts_with("is damaged")) << payload.size();
}

TEST(format, reads_up_to_the_last_whole_block_wherever_it_is_cut) {
  const contents whole = sample();
  const std::vector<std::string> blocks = write(whole, 4);
  const std::string bytes = joined(blocks);
  constexpr std::size_t blocks_before_events = 4;

  std::size_t whole_blocks = 0;
  std::size_t block_end = blocks[0].size();
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    if (size == block_end) block_end += blocks[++whole_blocks].size();
    if (whole_blocks == 0) {
      EXPECT_NE(refusal(bytes.substr(0, size)).find(size == 0 ? "is empty" : "cut short"), std::string::npos) << size;
      continue;
    }
    std::vector<event> expected = whole.events;
    expected.resize(std::min(expected.size(), 4 * (whole_blocks - std::min(whole_blocks, blocks_before_events))));
    const contents part = read(bytes.substr(0, size));
    EXPECT_TRUE(part.truncated) << size;
    EXPECT_TRUE(part.events == expected) << size;
  }
}

TEST(format, refuses_a_flipped_bit_anywhere) {
  const std::string bytes = joined(write(sample(), 4));
  for (std::size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    std::string damaged = bytes;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ 1 << bit % 8);
    EXPECT_NE(refusal(damaged), "") << bit;
  }
}

TEST(format, refuses_a_missing_or_repeated_block_of_definitions_or_events) {
  const std::vector<std::string> blocks = write(sample(), 4);
  for (const std::ptrdiff_t index : {1, 2, 3, 4, 5}) {
    std::vector<std::string> fewer = blocks;
    fewer.erase(fewer.begin() + index);
    EXPECT_TRUE(refusal(joined(fewer)).starts_with("is damaged at byte")) << index;
    std::vector<std::string> more = blocks;
    more.insert(more.begin() + index, blocks[static_cast<std::size_t>(index)]);
    EXPECT_TRUE(refusal(joined(more)).starts_with("is damaged at byte")) << index;
  }
}

TEST(format, tells_foreign_from_newer_files) {
  const std::string bytes = joined(write(sample(), 4));
  EXPECT_TRUE(refusal("{\"traceEvents\": []}").starts_with("is not an ldb trace"));
  EXPECT_TRUE(refusal(encode_file_header(2) + bytes.substr(file_header_bytes)).starts_with("has format version 2"));
  EXPECT_NE(refusal(bytes + bytes).find("more after the trace's end"), std::string::npos);
}

TEST(format, cuts_a_name_where_the_recorder_would_have) {
  contents trace = sample();
  trace.defined.names[1] = std::string(100'000, 'x');
  const std::string bytes = joined(write(trace, 4));
  trace.defined.names[1].resize(256);
  EXPECT_TRUE(same(read(bytes), trace));
}

TEST(format, skips_a_block_of_an_unknown_type) {
  std::vector<std::string> blocks = write(sample(), 4);
  blocks.insert(blocks.begin() + 5, encode_block(static_cast<block_type>(99), "later"));
  EXPECT_TRUE(same(read(joined(blocks)), sample()));
}

TEST(format, gives_only_defined_ids_whatever_a_block_with_a_good_checksum_holds) {
  EXPECT_TRUE(rc::check([](const std::string& payload) {
    std::vector<std::string> blocks = write(sample(), 4);
    blocks.resize(4);
    const auto type = static_cast<block_type>(*rc::gen::inRange<std::uint32_t>(1, 11));
    const std::string bytes = joined(blocks) + encode_block(type, std::string(2, '\0') + payload);
    if (refusal(bytes).starts_with("is damaged")) return;
    const contents trace = read(bytes);
    for (const event& each : trace.events)
      RC_ASSERT(each.site < trace.defined.chains.size() && each.name < trace.defined.names.size());
    for (const zone_run& run : trace.zones)
      for (const zone_edge& edge : run.edges) RC_ASSERT(edge.name < trace.defined.names.size());
  }));
}

}  // namespace
}  // namespace ldb::trace
