// A moment's copy of a flight recording. Its blocks are shared with the recording, so taking one copies next to
// nothing.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "profiler/format/records.hpp"
#include "profiler/recorder/output.hpp"

namespace ldb::detail {

using shared_bytes = std::shared_ptr<const std::string>;

struct past_loss {
  std::uint64_t end_time = 0;
  std::uint64_t events = 0;
};

struct flight_dump {
  trace::process_info process;
  std::string definitions;  // blocks
  std::string mappings;     // the last such block before the others, if there was one

  bool has_forgotten = false;  // any events; if so, these three stand for them
  std::vector<trace::event> earlier;
  std::set<std::uint16_t> losing_workers;
  std::uint64_t start_time = 0;

  std::vector<shared_bytes> blocks;
  std::uint64_t end_time = 0;
  std::uint64_t lost_events = 0;

  std::uint64_t slowest_ns = 0;  // if a slow request caused it

  // A loss wipes out what was going on. So the last one before the blocks counts too, if a slow request lived through
  // it.
  past_loss earlier_loss;
  std::uint64_t first_arrival = UINT64_MAX;
};

// An ordinary trace.
struct encoded_dump {
  std::vector<shared_bytes> pieces;
  std::size_t bytes = 0;
};

encoded_dump encode(flight_dump taken);

}  // namespace ldb::detail
