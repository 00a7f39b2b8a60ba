// The layout of the tracks. A viewer cannot draw thousands of them, so their number depends on the workers alone:
// a few threads get their own, and everything else shares lanes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "profiler/export/perfetto/packet_writer.hpp"
#include "profiler/export/perfetto/survey.hpp"

namespace ldb::exporting::perfetto {

// A track that is declared at its first use, so that none is empty.
class lazy_track {
 public:
  lazy_track(packet_writer& packets, std::string name, lazy_track* parent, std::int32_t rank, bool is_counter = false)
      : packets_{&packets}, name_{std::move(name)}, parent_{parent}, rank_{rank}, is_counter_{is_counter} {}

  track_id id() { return id_ != no_track ? id_ : id_ = declare(); }
  track_id declare() const;  // another of the same name, which viewers draw as one with it

 private:
  packet_writer* packets_;
  std::string name_;
  lazy_track* parent_;
  std::int32_t rank_;
  bool is_counter_;
  track_id id_ = no_track;
};

// Tracks for slices that may overlap without nesting. If they are placed in order of their ends, no fewer would do.
class lane_set {
 public:
  lane_set(lazy_track pattern, std::size_t most) : pattern_{std::move(pattern)}, unopened_{most} {}

  track_id take(std::uint64_t start);  // no_track if every lane is in use at that time or later
  void give_back(track_id lane, std::uint64_t end) { free_.emplace(end, lane); }

 private:
  lazy_track pattern_;
  std::size_t unopened_;
  std::multimap<std::uint64_t, track_id> free_;  // by the time since which they are
};

// Writes a value only once its time is over, and only if it differs from the last.
class counter {
 public:
  counter(packet_writer& packets, lazy_track track, window shown)
      : packets_{packets}, track_{std::move(track)}, shown_{shown} {}

  std::uint64_t value() const noexcept { return value_; }
  void set(std::uint64_t time, std::uint64_t value);
  void finish() { set(analysis::never, 0); }

 private:
  packet_writer& packets_;
  lazy_track track_;
  window shown_;
  std::uint64_t value_ = 0;
  std::uint64_t since_ = 0;
  std::uint64_t written_ = 0;
};

struct worker_tracks {
  lazy_track turns;
  lazy_track kernel;
};

struct thread_tracks {
  lazy_track states;
  lane_set calls;
  lane_set zones;
};

// What did not fit.
struct omissions {
  std::uint64_t requests = 0;
  std::uint64_t holds = 0;
  std::uint64_t calls = 0;
  std::uint64_t zones = 0;
};

class canvas {
 public:
  static constexpr std::size_t most_request_lanes = 512;
  static constexpr std::size_t most_lanes = 128;  // of each other kind
  static constexpr std::size_t most_depth = 200;  // of calls and of zones

  canvas(byte_sink output, const survey& surveyed, analysis::symbolizer& symbols, window part);
  canvas(const canvas&) = delete;

  // These clip to the window. The second gives false if the slice is in it and there was no lane for it.
  void slice(lazy_track& track, std::uint64_t start, std::uint64_t end, std::string_view name, arguments details = {});
  bool slice(lane_set& lanes, std::uint64_t start, std::uint64_t end, std::string_view name, arguments details = {});

  worker_tracks& worker(std::uint16_t number);
  thread_tracks* own_tracks(trace::thread_id id);  // null for most threads
  thread_tracks& tracks_of(trace::thread_id id);   // its own, or else the shared ones
  counter add_counter(std::string name);

  const window shown;
  packet_writer packets;
  labels words;
  omissions left_out;

  // The groups, from the top.
  lazy_track program;
  lazy_track requests;
  lazy_track workers;
  lazy_track threads;
  lazy_track counters;

 private:
  std::unordered_map<std::uint16_t, worker_tracks> workers_;
  std::unordered_map<trace::thread_id, thread_tracks> own_;
  thread_tracks shared_;
  std::int32_t counters_added_ = 0;
};

}  // namespace ldb::exporting::perfetto
