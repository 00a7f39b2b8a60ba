#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "profiler/format/adaptation.hpp"
#include "profiler/format/block.hpp"
#include "profiler/format/records.hpp"

namespace ldb::trace {

// Encodes a trace, and hands it to a sink one whole block at a time.
//
// 1. Definitions leave before the events that wait with them, so that a file cut anywhere has no unknown id.
// 2. Times never go back: an event older than the one before it takes that one's time.
class writer {
 public:
  using sink = std::function<void(std::string_view bytes)>;

  // A block is what a crash can take away, and what a reader holds at a time.
  static constexpr std::size_t usual_block_bytes = std::size_t{64} << 10;

  writer(sink output, const process_info& process, std::size_t block_bytes = usual_block_bytes);

  // Replaces what was said of the process.
  void describe(const process_info& process);

  // Ids count up from one, in the order of these calls.
  module_id define_module(const module_info& module);
  name_id define_name(std::string_view name);
  chain_id define_chain(const chain& frames);

  void add(const event& happened) { add(std::span{&happened, 1}); }
  void add(std::span<const event> some);
  void add(const graph_summary& graph);  // without its resources
  void add_resources(const graph_summary& graph);
  void add(const zone_run& run);
  void add(const sample& taken);
  void add(const decision& made);
  void add(const omissions& left_out);
  void set_mappings(const std::vector<mapping>& mappings);

  // How many events were lost so far. Each block repeats it, so that a file that was cut short still knows.
  void set_lost_events(std::uint64_t total) noexcept { lost_events_ = total; }

  void flush_definitions();
  void flush();

  // Flushes, and marks the trace as whole.
  void finish(std::uint64_t end_time);

 private:
  struct pending_definitions {
    block_type type;
    std::uint32_t last_id = 0;
    std::string payload{};
  };

  std::uint32_t begin_definition(pending_definitions& pending);
  void flush_details();

  sink output_;
  const std::size_t block_bytes_;
  pending_definitions modules_{block_type::modules};
  pending_definitions names_{block_type::names};
  pending_definitions chains_{block_type::chains};

  std::string zones_;
  std::string samples_;

  std::string events_;  // fixed in size: room for the start of a block, and then `event_bytes_` in use
  std::size_t event_bytes_ = 0;
  std::uint64_t block_start_time_ = 0;
  std::uint64_t last_time_ = 0;
  std::uint16_t last_worker_ = 0;
  std::array<std::uint64_t, 256> last_object_{};  // by kind
  std::uint64_t lost_events_ = 0;
};

}  // namespace ldb::trace
