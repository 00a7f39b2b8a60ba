// Traces for a fuzzer. Each input is a file that ldbprof can be given as it is, so it is the mutator that gets behind
// the checksums, and not the target.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "profiler/format/block.hpp"
#include "tests/fuzz/target.hpp"

namespace ldb::fuzz {

struct trace_block {
  trace::block_type type{};
  std::string payload;
};

// Those that are whole, whatever the file's header and the payloads' checksums say.
std::vector<trace_block> blocks_of(std::string_view file);
std::string file_of(const std::vector<trace_block>& blocks);

// The stored samples, the long ones cut down.
std::vector<std::string> trace_seeds();

// Changes the file's bytes, its list of blocks, one payload, or its events.
void mutate_trace(std::string& file, detail::fast_random& random, byte_mutator blindly);

}  // namespace ldb::fuzz
