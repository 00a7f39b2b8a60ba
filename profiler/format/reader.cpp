#include "profiler/format/reader.hpp"

#include <algorithm>

#include "profiler/format/event_decoder.hpp"

namespace ldb::trace {
namespace {

// As the recorder cuts them. An id takes a byte, and an analysis copies its name at each use.
constexpr std::size_t kept_name_bytes = 256;

constexpr std::uint64_t max_chain_frames = 4096;
constexpr std::uint64_t max_stack_pieces = 256;
constexpr std::uint64_t max_path_names = 4096;
constexpr std::uint64_t max_omitted = std::uint64_t{1} << 48;  // of one path, so that ranks among them cannot overflow
constexpr std::uint64_t max_overhead_picoseconds = std::uint64_t{1} << 32;

// A block of definitions opens with its first id, which exposes a block that is missing or stands twice.
template <typename Entry, typename Decode>
void decode_list(payload_cursor& payload, std::vector<Entry>& list, Decode decode_entry) {
  if (payload.number() != list.size()) payload.fail();
  while (!payload.at_end()) list.push_back(decode_entry());
}

}  // namespace

reader::reader(std::istream& input) : input_{input} {
  std::string header;
  const bool whole = read_exactly(header, file_header_bytes);
  if (header.empty()) throw format_error{"is empty"};
  if (!file_magic.starts_with(std::string_view{header}.substr(0, file_magic.size())))
    throw format_error{"is not an ldb trace; record one with LDB_PROFILE=1"};

  if (whole) {
    version_ = decode_file_version(header);
    if (version_ == 0) reject("its format version is zero");
    if (version_ > format_version)
      throw format_error{"has format version " + std::to_string(version_) + ", and this ldbprof reads up to version " +
                         std::to_string(format_version) + "; use a newer ldbprof"};
    whole_bytes_ = file_header_bytes;
  }

  const std::optional<block_type> first = whole ? load_block() : std::nullopt;
  if (!first) throw format_error{"was cut short before its first whole block, and holds nothing to read"};
  if (*first != block_type::process) reject("it does not start with a description of the process");
  decode(*first);
}

std::span<const event> reader::next_events() {
  event_count_ = 0;
  while (event_count_ == 0 && !finished_) {
    if (const std::optional<block_type> type = load_block()) {
      decode(*type);
    } else {
      truncated_ = true;
      finished_ = true;
    }
  }
  return std::span{events_}.first(event_count_);
}

bool reader::read_exactly(std::string& bytes, std::size_t count) {
  bytes.resize(count);
  input_.read(bytes.data(), static_cast<std::streamsize>(count));
  if (input_.bad()) throw format_error{"could not be read"};
  bytes.resize(static_cast<std::size_t>(input_.gcount()));
  return bytes.size() == count;
}

std::optional<block_type> reader::load_block() {
  std::string header_bytes;
  if (!read_exactly(header_bytes, block_header_bytes)) return std::nullopt;
  const std::optional<block_header> header = decode_block_header(header_bytes);
  if (!header) reject("a block's header fails its checksum");
  if (header->payload_bytes > max_payload_bytes) reject("a block is larger than the format's limit of 16 MiB");
  if (!read_exactly(payload_, header->payload_bytes)) return std::nullopt;
  if (!was_checked_ && checksum(payload_) != header->payload_checksum) reject("a block fails its checksum");
  return header->type;
}

void reader::decode(block_type type) {
  const std::size_t size = payload_.size();
  payload_.append(event_padding_bytes, '\0');
  payload_cursor payload{std::string_view{payload_}.substr(0, size)};
  switch (type) {
    case block_type::process:
      decode_process(payload);
      break;
    case block_type::modules:
      decode_list(payload, defined_.modules,
                  [&] { return module_info{std::string{payload.text()}, std::string{payload.text()}}; });
      break;
    case block_type::names:
      decode_list(payload, defined_.names, [&] { return std::string{payload.text().substr(0, kept_name_bytes)}; });
      break;
    case block_type::chains:
      decode_chains(payload);
      break;
    case block_type::events:
      decode_events(payload);
      break;
    case block_type::graph:
      decode_graph(payload);
      break;
    case block_type::resources:
      decode_resources(payload);
      break;
    case block_type::zones:
      if (visit_zones_) decode_zones(payload);
      break;
    case block_type::mappings:
      decode_mappings(payload);
      break;
    case block_type::samples:
      if (visit_sample_) decode_samples(payload);
      break;
    case block_type::decisions:
      decode_decisions(payload);
      break;
    case block_type::omissions:
      decode_omissions(payload);
      break;
    case block_type::end:
      end_time_ = std::max(end_time_, payload.number_below(max_time_ns));
      lost_events_ = payload.number();
      finished_ = true;
      break;
    default:  // a later writer may add blocks that a reader can do without
      break;
  }
  if (payload.failed()) reject("a block's contents are malformed, or a block before it is missing");
  whole_bytes_ += block_header_bytes + size;
  if (finished_ && input_.peek() != std::istream::traits_type::eof()) reject("there is more after the trace's end");
}

void reader::decode_process(payload_cursor& payload) {
  process_.program = payload.text();
  process_.process_id = payload.number();
  process_.start_unix_ns = payload.number();
  process_.workers = payload.number_below(no_worker);
  process_.io_backend = payload.text();
  process_.slow_ns = payload.number();
  if (payload.at_end()) return;
  process_.clock = payload.text();
  process_.kernel_events = payload.text();
  process_.zone_own_picoseconds = payload.number_below(max_overhead_picoseconds);
  process_.zone_child_picoseconds = payload.number_below(max_overhead_picoseconds);
  if (!payload.at_end()) process_.mode = payload.text();
}

void reader::decode_chains(payload_cursor& payload) {
  decode_list(payload, defined_.chains, [&] {
    chain frames(payload.number_below(max_chain_frames + 1));
    for (frame& each : frames) {
      each.module = static_cast<module_id>(payload.number_below(defined_.modules.size()));
      each.address = payload.number();
    }
    return frames;
  });
}

[[gnu::flatten]] void reader::decode_events(payload_cursor& payload) {
  // Each block starts where the one before it ended, which exposes one that is missing or out of place.
  std::uint64_t time = payload.number();
  if (time != end_time_) payload.fail();
  lost_events_ = payload.number();

  const std::string_view bytes = payload.rest();
  events_.resize(std::max(events_.size(), bytes.size() / fewest_event_bytes + 1));
  event* out = events_.data();
  if (!trace::decode_events(bytes, time, {defined_.chains.size(), defined_.names.size()},
                            [&](const event& next) { *out++ = next; }))
    payload.fail();
  event_count_ = static_cast<std::size_t>(out - events_.data());
  end_time_ = time;
}

void reader::decode_graph(payload_cursor& payload) {
  if (!graph_) graph_.emplace();
  graph_->sampled = payload.number() != 0;
  while (!payload.at_end())
    graph_->edges.push_back(
        {decode_node(payload), decode_node(payload), payload.number(), payload.number(), payload.number()});
}

graph_node reader::decode_node(payload_cursor& payload) const {
  return {static_cast<chain_id>(payload.number_below(defined_.chains.size())),
          static_cast<reason>(payload.number_below(256))};
}

void reader::decode_resources(payload_cursor& payload) {
  const auto some = [&] {
    return amounts{static_cast<std::int64_t>(unzigzag(payload.number())),
                   static_cast<std::int64_t>(unzigzag(payload.number()))};
  };
  resources_.peak = some();
  resources_.limit = some();
  while (!payload.at_end()) {
    graph_edge& edge = resources_.edges.emplace_back(graph_edge{decode_node(payload), decode_node(payload)});
    edge.change = some();
    edge.count = payload.number();
    edge.held_ns = payload.number();
  }
}

void reader::decode_zones(payload_cursor& payload) {
  for (zone_run run; !payload.at_end();) {
    run.thread = payload.number();
    run.worker = static_cast<std::uint16_t>(payload.number_below(no_worker + 1));
    run.edges.resize(payload.number_below(payload_.size() / 2));
    for (std::uint64_t time = 0; zone_edge & edge : run.edges) {
      const std::uint64_t code = payload.number_below(2 * defined_.names.size());
      time += payload.number_below(max_time_ns - time);
      edge = {time, static_cast<name_id>(code >> 1), (code & 1) != 0};
    }
    if (!payload.failed()) visit_zones_(run);
  }
}

void reader::decode_mappings(payload_cursor& payload) {
  defined_.mappings.clear();
  while (!payload.at_end())
    defined_.mappings.push_back({static_cast<module_id>(payload.number_below(defined_.modules.size())),
                                 payload.number(), payload.number(), payload.number()});
}

void reader::decode_samples(payload_cursor& payload) {
  while (!payload.at_end()) {
    sample taken{.time = payload.number_below(max_time_ns)};
    taken.turn_began = payload.number_below(taken.time + 1);
    taken.thread = payload.number();
    taken.worker = static_cast<std::uint16_t>(payload.number_below(no_worker));
    taken.kind = static_cast<sample_kind>(payload.number_below(256));
    taken.known_registers = static_cast<std::uint32_t>(payload.number_below(1U << taken.registers.size()));
    for (unsigned number = 0; number < taken.registers.size(); ++number)
      if ((taken.known_registers >> number & 1) != 0) taken.registers[number] = payload.number();
    taken.stack.resize(payload.number_below(max_stack_pieces + 1));
    for (stack_piece& piece : taken.stack) piece = {payload.number(), std::string{payload.text()}};
    if (!payload.failed()) visit_sample_(taken);
  }
}

std::vector<name_id> reader::decode_names(payload_cursor& payload) const {
  std::vector<name_id> names(payload.number_below(max_path_names + 1));
  for (name_id& each : names) each = static_cast<name_id>(payload.number_below(defined_.names.size()));
  return names;
}

path reader::decode_path(payload_cursor& payload) const {
  return {static_cast<path_kind>(payload.number_below(256)),
          static_cast<chain_id>(payload.number_below(defined_.chains.size())), decode_names(payload)};
}

void reader::decode_decisions(payload_cursor& payload) {
  while (!payload.at_end())
    decisions_.push_back({payload.number_below(max_time_ns), static_cast<action>(payload.number_below(256)),
                          static_cast<ground>(payload.number_below(256)), decode_path(payload), payload.number(),
                          payload.number(), payload.number(), decode_names(payload)});
}

void reader::decode_omissions(payload_cursor& payload) {
  while (!payload.at_end()) {
    omission& sum = omitted_[decode_path(payload)];
    sum.total_ns += std::min(payload.number(), UINT64_MAX - sum.total_ns);
    for (std::uint64_t left = payload.number_below(step_count + 1); left > 0 && !payload.failed(); --left) {
      const auto step = static_cast<std::uint32_t>(payload.number_below(step_of(max_time_ns)));
      const std::uint64_t count = payload.number_below(max_omitted - sum.count);
      if (count > 0) sum.counts_by_step[step] += count;
      sum.count += count;
    }
  }
}

void reader::reject(std::string_view cause) const {
  throw format_error{"is damaged at byte " + std::to_string(whole_bytes_) + ": " + std::string{cause}};
}

}  // namespace ldb::trace
