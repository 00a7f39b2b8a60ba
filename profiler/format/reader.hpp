#pragma once

#include <cstdint>
#include <functional>
#include <istream>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "profiler/format/adaptation.hpp"
#include "profiler/format/block.hpp"
#include "profiler/format/records.hpp"
#include "profiler/format/varint.hpp"

namespace ldb::trace {

// The input is foreign, damaged or too new. The text completes a sentence that starts with the file's name.
class format_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Reads a trace from start to end, one block at a time. A trace that was cut short is no error: it ends with its last
// whole block, and truncated() says so. Events come in order of time, and every id in them is defined.
class reader {
 public:
  explicit reader(std::istream& input);  // throws format_error

  // The next block's events, valid until the next call; empty at the end. Throws format_error.
  std::span<const event> next_events();

  // next_events() calls these for what it passes on its way, which may be some milliseconds ahead of the events.
  // Without one, that kind of block is not decoded.
  void on_zones(std::function<void(const zone_run&)> visit) { visit_zones_ = std::move(visit); }
  void on_sample(std::function<void(const sample&)> visit) { visit_sample_ = std::move(visit); }

  // For a second reading. Payloads are still checked for their form.
  void skip_checksums() noexcept { was_checked_ = true; }

  std::uint32_t version() const noexcept { return version_; }
  const process_info& process() const noexcept { return process_; }

  // These tell of what was read so far.
  const definitions& defined() const noexcept { return defined_; }
  const std::optional<graph_summary>& graph() const noexcept { return graph_; }
  const graph_summary& resources() const noexcept { return resources_; }  // its edges have no times
  const std::vector<decision>& decisions() const noexcept { return decisions_; }
  const omissions& omitted() const noexcept { return omitted_; }
  std::uint64_t lost_events() const noexcept { return lost_events_; }
  std::uint64_t end_time() const noexcept { return end_time_; }
  std::uint64_t whole_bytes() const noexcept { return whole_bytes_; }
  bool truncated() const noexcept { return truncated_; }

 private:
  std::optional<block_type> load_block();
  void decode(block_type type);
  void decode_process(payload_cursor& payload);
  void decode_chains(payload_cursor& payload);
  void decode_events(payload_cursor& payload);
  void decode_graph(payload_cursor& payload);
  graph_node decode_node(payload_cursor& payload) const;
  void decode_resources(payload_cursor& payload);
  void decode_zones(payload_cursor& payload);
  void decode_mappings(payload_cursor& payload);
  void decode_samples(payload_cursor& payload);
  std::vector<name_id> decode_names(payload_cursor& payload) const;
  path decode_path(payload_cursor& payload) const;
  void decode_decisions(payload_cursor& payload);
  void decode_omissions(payload_cursor& payload);
  bool read_exactly(std::string& bytes, std::size_t count);
  [[noreturn]] void reject(std::string_view cause) const;

  std::istream& input_;
  std::string payload_;
  std::vector<event> events_;  // the first `event_count_` are in use
  std::size_t event_count_ = 0;
  bool was_checked_ = false;
  std::function<void(const zone_run&)> visit_zones_;
  std::function<void(const sample&)> visit_sample_;

  std::uint32_t version_ = 0;
  process_info process_;
  definitions defined_;
  std::optional<graph_summary> graph_;
  graph_summary resources_;
  std::vector<decision> decisions_;
  omissions omitted_;
  std::uint64_t lost_events_ = 0;
  std::uint64_t end_time_ = 0;
  std::uint64_t whole_bytes_ = 0;
  bool truncated_ = false;
  bool finished_ = false;
};

}  // namespace ldb::trace
