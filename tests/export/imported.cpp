#include "tests/export/imported.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <sstream>
#include <stdexcept>
#include <utility>

namespace ldb::test {
namespace {

// Any message, by the numbers of its fields. Perfetto's own importer checks those in perfetto_test.py.
struct any_message {
  explicit any_message(const std::string& bytes) {
    for (protozero::pbf_reader reader{bytes}; reader.next();) {
      const std::uint32_t field = reader.tag();
      if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
        texts[field].push_back(reader.get_string());
      } else {
        const bool is_fixed = reader.wire_type() == protozero::pbf_wire_type::fixed64;
        numbers[field] = is_fixed ? reader.get_fixed64() : reader.get_uint64();
      }
    }
  }

  std::map<std::uint32_t, std::uint64_t> numbers;
  std::map<std::uint32_t, std::vector<std::string>> texts;
};

std::string microseconds(std::uint64_t time) { return std::to_string(time / us); }

}  // namespace

struct imported::decoder {
  enum : std::uint32_t { timestamp = 8, track_event = 11, interned_data = 12, track_descriptor = 60 };
  enum : std::uint32_t { event_names = 2, argument_names = 3, argument_texts = 29 };
  enum : std::uint32_t { annotations = 4, type = 9, name = 10, track = 11, value = 30, leaving = 47, arriving = 48 };
  enum : std::uint32_t { argument_name = 1, argument_number = 3, argument_text = 17 };
  enum : std::uint64_t { begin = 1, end = 2, instant = 3, count = 4 };

  void add_packet(any_message packet) {
    for (const std::string& bytes : packet.texts[track_descriptor]) {
      any_message descriptor{bytes};
      result.tracks[descriptor.numbers[1]] = descriptor.texts[2].at(0);
    }
    for (const std::string& bytes : packet.texts[interned_data])
      for (const auto& [table, entries] : any_message{bytes}.texts)
        for (const std::string& each : entries) {
          any_message entry{each};
          interned[table][entry.numbers[1]] = entry.texts[2].at(0);
        }
    for (const std::string& bytes : packet.texts[track_event]) add_event(any_message{bytes}, packet.numbers[timestamp]);
  }

  void add_event(any_message event, std::uint64_t time) {
    const std::uint64_t kind = event.numbers[type];
    const std::uint64_t id = event.numbers[track];
    const std::string& track_name = result.tracks.at(id);
    if (kind != instant) {
      EXPECT_LE(std::exchange(reached[id], time), time) << "slices overlap on " << track_name;
    }
    if (kind == count) {
      result.counters[track_name] += microseconds(time) + '=' + std::to_string(event.numbers[value]) + ' ';
      return;
    }
    std::vector<std::size_t>& stack = open[id];
    if (kind != end) {
      stack.push_back(result.slices.size());
      result.slices.push_back(
          {track_name, interned[event_names].at(event.numbers[name]), time, time, stack.size() - 1, kind == instant});
    }
    ASSERT_FALSE(stack.empty()) << "an end without a beginning on " << track_name;
    imported_slice& slice = result.slices[stack.back()];
    slice.end = time;
    if (kind != begin) stack.pop_back();
    for (const std::string& bytes : event.texts[annotations]) {
      any_message detail{bytes};
      slice.arguments[interned[argument_names].at(detail.numbers[argument_name])] =
          detail.numbers.contains(argument_text) ? interned[argument_texts].at(detail.numbers[argument_text])
                                                 : std::to_string(detail.numbers.at(argument_number));
    }
    if (event.numbers.contains(leaving)) result.flow_sources_[event.numbers[leaving]] = slice;
    if (event.numbers.contains(arriving)) result.flow_targets_[event.numbers[arriving]] = slice;
  }

  imported& result;
  std::map<std::uint32_t, std::map<std::uint64_t, std::string>> interned{};
  std::map<std::uint64_t, std::vector<std::size_t>> open{};
  std::map<std::uint64_t, std::uint64_t> reached{};
};

imported::imported(script& story, const exporting::perfetto::selection& wanted) {
  std::istringstream input{story.bytes()};
  std::string bytes;
  notes = exporting::perfetto::write_timeline(input, story, wanted, [&](std::string_view more) { bytes += more; });

  decoder reading{*this};
  any_message file{bytes};
  for (const std::string& packet : file.texts[1]) reading.add_packet(any_message{packet});
  std::multimap<std::uint64_t, imported_slice> by_start;  // keeps the order among equals
  for (const imported_slice& slice : std::exchange(slices, {})) by_start.emplace(slice.start, slice);
  for (const auto& [start, slice] : by_start) slices.push_back(slice);

  for (const auto& [id, stack] : reading.open) EXPECT_TRUE(stack.empty()) << "no end on " << tracks[id];
  for (const imported_slice& slice : slices)
    EXPECT_TRUE(wanted.shown.holds(slice.start) && wanted.shown.holds(slice.end)) << slice.name;
  EXPECT_EQ(flow_sources_.size(), flow_targets_.size());
  for (const auto& [id, source] : flow_sources_) EXPECT_LE(source.start, flow_targets_.at(id).start);
}

std::string imported::on(const std::string& track) const {
  std::string text;
  for (const imported_slice& slice : slices)
    if (slice.track == track && !slice.is_instant)
      text += (text.empty() ? "" : ", ") + std::string(slice.depth, '>') + slice.name + ' ' +
              microseconds(slice.start) + '-' + microseconds(slice.end);
  return text;
}

std::string imported::flows() const {
  std::string text;
  for (const auto& [id, source] : flow_sources_) {
    const imported_slice& target = flow_targets_.at(id);
    text += (text.empty() ? "" : ", ") + source.name + ' ' + microseconds(source.start) + " > " + target.name + ' ' +
            microseconds(target.start);
  }
  return text;
}

const imported_slice& imported::named(const std::string& name) const {
  const auto found = std::ranges::find(slices, name, &imported_slice::name);
  if (found == slices.end()) throw std::out_of_range{"no slice is named " + name};
  return *found;
}

}  // namespace ldb::test
