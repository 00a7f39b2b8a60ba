#include "profiler/export/perfetto/packet_writer.hpp"

#include <protozero/pbf_writer.hpp>
#include <utility>

namespace ldb::exporting::perfetto {
namespace {

using protozero::pbf_writer;

constexpr std::size_t buffer_bytes = 256 << 10;
constexpr std::uint32_t only_sequence = 1;

// The numbers are those of the messages in Perfetto's protos/perfetto/trace/.
constexpr std::uint32_t packet_of_trace = 1;

namespace trace_packet {
enum : std::uint32_t {
  timestamp = 8,
  trusted_packet_sequence_id = 10,
  track_event = 11,
  interned_data = 12,
  sequence_flags = 13,
  track_descriptor = 60,
};
enum : std::uint32_t { incremental_state_cleared = 1, needs_incremental_state = 2 };
}  // namespace trace_packet

namespace track_descriptor {
enum : std::uint32_t { uuid = 1, name = 2, parent_uuid = 5, counter = 8, child_ordering = 11, sibling_order_rank = 12 };
constexpr std::int32_t explicit_ordering = 3;
}  // namespace track_descriptor

namespace track_event {
enum : std::uint32_t {
  debug_annotations = 4,
  type = 9,
  name_iid = 10,
  track_uuid = 11,
  counter_value = 30,
  flow_ids = 47,
  terminating_flow_ids = 48,
};
enum : std::int32_t { slice_begin = 1, slice_end = 2, instant = 3, counter = 4 };
}  // namespace track_event

namespace debug_annotation {
enum : std::uint32_t { name_iid = 1, uint_value = 3, string_value_iid = 17 };
}

namespace interned_data {
enum : std::uint32_t { event_names = 2, debug_annotation_names = 3, debug_annotation_string_values = 29 };
enum : std::uint32_t { entry_iid = 1, entry_text = 2 };
}  // namespace interned_data

}  // namespace

packet_writer::packet_writer(byte_sink output)
    : output_{std::move(output)},
      event_names_{interned_data::event_names},
      argument_names_{interned_data::debug_annotation_names},
      argument_texts_{interned_data::debug_annotation_string_values} {
  pbf_writer file{buffer_};
  pbf_writer packet{file, packet_of_trace};
  packet.add_uint32(trace_packet::trusted_packet_sequence_id, only_sequence);
  packet.add_uint32(trace_packet::sequence_flags, trace_packet::incremental_state_cleared);
}

track_id packet_writer::add_track(std::string_view name, track_id parent, std::int32_t rank, bool is_counter) {
  pbf_writer file{buffer_};
  pbf_writer packet{file, packet_of_trace};
  packet.add_uint32(trace_packet::trusted_packet_sequence_id, only_sequence);
  pbf_writer track{packet, trace_packet::track_descriptor};
  track.add_uint64(track_descriptor::uuid, ++last_track_);
  track.add_string(track_descriptor::name, name.data(), name.size());
  if (parent != no_track) track.add_uint64(track_descriptor::parent_uuid, parent);
  if (is_counter) track.add_message(track_descriptor::counter, "", 0);
  track.add_enum(track_descriptor::child_ordering, track_descriptor::explicit_ordering);
  track.add_int32(track_descriptor::sibling_order_rank, rank);
  return last_track_;
}

void packet_writer::begin(track_id track, std::uint64_t time, std::string_view name, arguments details, flows links) {
  add_event(track_event::slice_begin, track, time, name, details, links);
}

void packet_writer::end(track_id track, std::uint64_t time, arguments details) {
  add_event(track_event::slice_end, track, time, {}, details, {});
}

void packet_writer::instant(track_id track, std::uint64_t time, std::string_view name, arguments details, flows links) {
  add_event(track_event::instant, track, time, name, details, links);
}

void packet_writer::count(track_id track, std::uint64_t time, std::uint64_t value) {
  pbf_writer event{event_};
  event.add_enum(track_event::type, track_event::counter);
  event.add_uint64(track_event::track_uuid, track);
  event.add_uint64(track_event::counter_value, value);
  add_packet(time);
}

void packet_writer::flush() {
  output_(buffer_);
  buffer_.clear();
}

std::uint64_t packet_writer::intern(text_table& table, std::string_view text) {
  if (const auto found = table.ids.find(text); found != table.ids.end()) return found->second;
  const std::uint64_t id = table.ids.size() + 1;
  table.ids.emplace(text, id);
  pbf_writer texts{new_texts_};
  pbf_writer entry{texts, table.field};
  entry.add_uint64(interned_data::entry_iid, id);
  entry.add_string(interned_data::entry_text, text.data(), text.size());
  return id;
}

void packet_writer::add_event(std::int32_t type, track_id track, std::uint64_t time, std::string_view name,
                              arguments details, flows links) {
  pbf_writer event{event_};
  event.add_enum(track_event::type, type);
  event.add_uint64(track_event::track_uuid, track);
  if (!name.empty()) event.add_uint64(track_event::name_iid, intern(event_names_, name));
  for (const argument& detail : details) {
    if (!detail.is_present) continue;
    pbf_writer annotation{event, track_event::debug_annotations};
    annotation.add_uint64(debug_annotation::name_iid, intern(argument_names_, detail.name));
    if (detail.text.empty()) {
      annotation.add_uint64(debug_annotation::uint_value, detail.number);
    } else {
      annotation.add_uint64(debug_annotation::string_value_iid, intern(argument_texts_, detail.text));
    }
  }
  if (links.leaving != no_flow) event.add_fixed64(track_event::flow_ids, links.leaving);
  if (links.arriving != no_flow) event.add_fixed64(track_event::terminating_flow_ids, links.arriving);
  add_packet(time);
}

void packet_writer::add_packet(std::uint64_t time) {
  {
    pbf_writer file{buffer_};
    pbf_writer packet{file, packet_of_trace};
    packet.add_uint64(trace_packet::timestamp, time);
    packet.add_uint32(trace_packet::trusted_packet_sequence_id, only_sequence);
    packet.add_uint32(trace_packet::sequence_flags, trace_packet::needs_incremental_state);
    if (!new_texts_.empty()) packet.add_message(trace_packet::interned_data, new_texts_);
    packet.add_message(trace_packet::track_event, event_);
  }
  new_texts_.clear();
  event_.clear();
  if (buffer_.size() >= buffer_bytes) flush();
}

}  // namespace ldb::exporting::perfetto
