// Perfetto's TrackEvent packets, written as a stream.
//
// The importer sorts packets by time, and keeps the file's order among equal times. So a slice may be written long
// after it began, but:
// 1. Slices that meet at one nanosecond must be written in their order, a parent's beginning before its child's.
// 2. The slices of a track must nest. An end closes the innermost open slice, and the importer reports no mismatch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <unordered_map>

namespace ldb::exporting::perfetto {

using byte_sink = std::function<void(std::string_view bytes)>;
using track_id = std::uint64_t;
using flow_id = std::uint64_t;

inline constexpr track_id no_track = 0;
inline constexpr flow_id no_flow = 0;

// A detail that the viewer shows for the selected slice.
struct argument {
  argument(std::string_view its_name, std::string_view value)  // left out if empty
      : name{its_name}, text{value}, is_present{!value.empty()} {}
  argument(std::string_view its_name, std::uint64_t value, bool is_known = true)
      : name{its_name}, number{value}, is_present{is_known} {}

  std::string_view name;
  std::string_view text;
  std::uint64_t number = 0;
  bool is_present;
};

using arguments = std::initializer_list<argument>;

struct flows {
  flow_id leaving = no_flow;
  flow_id arriving = no_flow;
};

// All texts must be printable. Each is stored once, and kept until the end, so none should be made from an id.
class packet_writer {
 public:
  explicit packet_writer(byte_sink output);

  // Among the children of one parent, viewers put the lowest rank first.
  track_id add_track(std::string_view name, track_id parent, std::int32_t rank, bool is_counter = false);

  void begin(track_id track, std::uint64_t time, std::string_view name, arguments details = {}, flows links = {});
  void end(track_id track, std::uint64_t time, arguments details = {});
  void instant(track_id track, std::uint64_t time, std::string_view name, arguments details = {}, flows links = {});
  void count(track_id track, std::uint64_t time, std::uint64_t value);

  void flush();

 private:
  struct text_hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  struct text_table {
    std::uint32_t field;  // of InternedData
    std::unordered_map<std::string, std::uint64_t, text_hash, std::equal_to<>> ids{};
  };

  std::uint64_t intern(text_table& table, std::string_view text);
  void add_event(std::int32_t type, track_id track, std::uint64_t time, std::string_view name, arguments details,
                 flows links);
  void add_packet(std::uint64_t time);

  byte_sink output_;
  std::string buffer_;
  std::string event_;      // of the packet that is being made
  std::string new_texts_;  // those that it is the first to use
  text_table event_names_;
  text_table argument_names_;
  text_table argument_texts_;
  track_id last_track_ = no_track;
};

}  // namespace ldb::exporting::perfetto
