#include "profiler/format/writer.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "profiler/format/varint.hpp"

namespace ldb::trace {
namespace {

constexpr std::size_t room_before_events = block_header_bytes + 2 * max_varint_bytes;
constexpr std::size_t max_event_bytes = 2 + 8 * max_varint_bytes;

void append_amounts(std::string& payload, const amounts& some) {
  for (const resource each : all_resources) append_varint(payload, zigzag(static_cast<std::uint64_t>(some[each])));
}

void append_node(std::string& payload, graph_node node) {
  append_varint(payload, node.site);
  append_varint(payload, static_cast<std::uint64_t>(node.why));
}

void append_names(std::string& payload, const std::vector<name_id>& names) {
  append_varint(payload, names.size());
  for (const name_id each : names) append_varint(payload, each);
}

void append_path(std::string& payload, const path& some) {
  append_varint(payload, static_cast<std::uint64_t>(some.kind));
  append_varint(payload, some.site);
  append_names(payload, some.names);
}

std::string process_block(const process_info& process) {
  std::string payload;
  append_text(payload, process.program);
  append_varint(payload, process.process_id);
  append_varint(payload, process.start_unix_ns);
  append_varint(payload, process.workers);
  append_text(payload, process.io_backend);
  append_varint(payload, process.slow_ns);
  append_text(payload, process.clock);
  append_text(payload, process.kernel_events);
  append_varint(payload, process.zone_own_picoseconds);
  append_varint(payload, process.zone_child_picoseconds);
  if (!process.mode.empty()) append_text(payload, process.mode);
  return encode_block(block_type::process, payload);
}

}  // namespace

writer::writer(sink output, const process_info& process, std::size_t block_bytes)
    : output_{std::move(output)},
      block_bytes_{block_bytes},
      events_(room_before_events + block_bytes + max_event_bytes, '\0') {
  output_(encode_file_header() + process_block(process));
}

void writer::describe(const process_info& process) { output_(process_block(process)); }

std::uint32_t writer::begin_definition(pending_definitions& pending) {
  if (pending.payload.size() >= block_bytes_) flush_definitions();
  ++pending.last_id;
  if (pending.payload.empty()) append_varint(pending.payload, pending.last_id);
  return pending.last_id;
}

module_id writer::define_module(const module_info& module) {
  const module_id id = begin_definition(modules_);
  append_text(modules_.payload, module.path);
  append_text(modules_.payload, module.build_id);
  return id;
}

name_id writer::define_name(std::string_view name) {
  const name_id id = begin_definition(names_);
  append_text(names_.payload, name);
  return id;
}

chain_id writer::define_chain(const chain& frames) {
  const chain_id id = begin_definition(chains_);
  append_varint(chains_.payload, frames.size());
  for (const frame& each : frames) {
    append_varint(chains_.payload, each.module);
    append_varint(chains_.payload, each.address);
  }
  return id;
}

// What changes with each event is in local variables, as a store through a char* may change any member.
void writer::add(std::span<const event> some) {
  while (!some.empty()) {
    char* const first = events_.data() + room_before_events;
    char* out = first + event_bytes_;
    const char* const full = first + block_bytes_;
    std::uint64_t last_time = last_time_;
    std::uint16_t last_worker = last_worker_;
    for (; !some.empty() && out < full; some = some.subspan(1)) {
      const event happened = some.front();
      char* const start = out;
      const std::uint64_t time = std::max(happened.time, last_time);
      out = put_varint(start + 2, time - std::exchange(last_time, time));

      unsigned fields = 0;
      const auto put = [&](field_bits field, bool present, std::uint64_t value) {
        if (!present) return;
        fields |= field;
        out = put_varint(out, value);
      };
      std::uint64_t& last_object = last_object_[static_cast<std::uint8_t>(happened.kind)];
      put(has_worker, happened.worker != std::exchange(last_worker, happened.worker), happened.worker);
      put(has_detail, happened.detail != 0, happened.detail);
      put(has_site, happened.site != no_chain, happened.site);
      put(has_name, happened.name != no_name, happened.name);
      put(has_thread, happened.thread != no_thread, happened.thread);
      put(has_other, happened.other != 0, happened.other);
      put(has_object, happened.object != 0, zigzag(happened.object - last_object));
      if (happened.object != 0) last_object = happened.object;

      start[0] = static_cast<char>(happened.kind);
      start[1] = static_cast<char>(fields);
    }
    last_time_ = last_time;
    last_worker_ = last_worker;
    event_bytes_ = static_cast<std::size_t>(out - first);
    if (out >= full) flush();
  }
}

void writer::add(const graph_summary& graph) {
  flush();
  auto edge = graph.edges.begin();
  do {
    std::string payload;
    append_varint(payload, graph.sampled ? 1 : 0);
    for (; edge != graph.edges.end() && payload.size() < block_bytes_; ++edge) {
      append_node(payload, edge->from);
      append_node(payload, edge->to);
      append_varint(payload, edge->count);
      append_varint(payload, edge->cpu_ns);
      append_varint(payload, edge->wait_ns);
    }
    output_(encode_block(block_type::graph, payload));
  } while (edge != graph.edges.end());
}

void writer::add_resources(const graph_summary& graph) {
  flush();
  auto edge = graph.edges.begin();
  do {
    std::string payload;
    append_amounts(payload, graph.peak);
    append_amounts(payload, graph.limit);
    for (; edge != graph.edges.end() && payload.size() < block_bytes_; ++edge) {
      append_node(payload, edge->from);
      append_node(payload, edge->to);
      append_amounts(payload, edge->change);
      append_varint(payload, edge->count);
      append_varint(payload, edge->held_ns);
    }
    output_(encode_block(block_type::resources, payload));
  } while (edge != graph.edges.end());
}

void writer::add(const zone_run& run) {
  constexpr std::size_t most_in_one_entry = 8192;
  for (std::span rest{run.edges}; !rest.empty();) {
    const std::span some = rest.first(std::min(rest.size(), most_in_one_entry));
    rest = rest.subspan(some.size());
    append_varint(zones_, run.thread);
    append_varint(zones_, run.worker);
    append_varint(zones_, some.size());

    const std::size_t used = zones_.size();
    zones_.resize(used + some.size() * (max_varint_bytes + max_varint_bytes / 2));
    char* out = zones_.data() + used;
    for (std::uint64_t time = 0; const zone_edge& edge : some) {
      out = put_varint(out, std::uint64_t{edge.name} << 1 | (edge.is_end ? 1 : 0));
      out = put_varint(out, std::max(edge.time, time) - time);
      time = std::max(edge.time, time);
    }
    zones_.resize(static_cast<std::size_t>(out - zones_.data()));
    if (zones_.size() >= block_bytes_) flush_details();
  }
}

void writer::add(const sample& taken) {
  for (const std::uint64_t number : {taken.time, taken.turn_began, taken.thread, std::uint64_t{taken.worker},
                                     static_cast<std::uint64_t>(taken.kind), std::uint64_t{taken.known_registers}})
    append_varint(samples_, number);
  for (unsigned number = 0; number < taken.registers.size(); ++number)
    if ((taken.known_registers >> number & 1) != 0) append_varint(samples_, taken.registers[number]);
  append_varint(samples_, taken.stack.size());
  for (const stack_piece& piece : taken.stack) {
    append_varint(samples_, piece.address);
    append_text(samples_, piece.bytes);
  }
  if (samples_.size() >= block_bytes_) flush_details();
}

void writer::add(const decision& made) {
  flush_definitions();
  std::string payload;
  for (const std::uint64_t number :
       {made.time, static_cast<std::uint64_t>(made.what), static_cast<std::uint64_t>(made.why)})
    append_varint(payload, number);
  append_path(payload, made.on);
  for (const std::uint64_t number : {made.expected, made.seen, made.setting}) append_varint(payload, number);
  append_names(payload, made.zones);
  output_(encode_block(block_type::decisions, payload));
}

void writer::add(const omissions& left_out) {
  flush_definitions();
  for (auto next = left_out.begin(); next != left_out.end();) {
    std::string payload;
    for (; next != left_out.end() && payload.size() < block_bytes_; ++next) {
      append_path(payload, next->first);
      append_varint(payload, next->second.total_ns);
      append_varint(payload, next->second.counts_by_step.size());
      for (const auto& [step, count] : next->second.counts_by_step) {
        append_varint(payload, step);
        append_varint(payload, count);
      }
    }
    output_(encode_block(block_type::omissions, payload));
  }
}

void writer::set_mappings(const std::vector<mapping>& mappings) {
  flush_details();
  std::string payload;
  for (const mapping& each : mappings)
    for (const std::uint64_t number : {std::uint64_t{each.module}, each.load_bias, each.start, each.end})
      append_varint(payload, number);
  output_(encode_block(block_type::mappings, payload));
}

void writer::flush_details() {
  flush_definitions();
  for (const auto& [type, payload] : {std::pair{block_type::zones, &zones_}, {block_type::samples, &samples_}}) {
    if (!payload->empty()) output_(encode_block(type, *payload));
    payload->clear();
  }
}

void writer::flush_definitions() {
  for (pending_definitions* pending : {&modules_, &names_, &chains_}) {
    if (!pending->payload.empty()) output_(encode_block(pending->type, pending->payload));
    pending->payload.clear();
  }
}

void writer::flush() {
  flush_details();
  if (event_bytes_ == 0) return;
  std::array<char, 2 * max_varint_bytes> numbers;
  char* const numbers_end = put_varint(put_varint(numbers.data(), block_start_time_), lost_events_);
  char* const first = events_.data() + room_before_events;
  char* const payload = std::copy_backward(numbers.data(), numbers_end, first);
  put_block_header(block_type::events, payload, static_cast<std::size_t>(first - payload) + event_bytes_);
  output_({payload - block_header_bytes, first + event_bytes_});

  // The next block must decode without this one.
  event_bytes_ = 0;
  block_start_time_ = last_time_;
  last_worker_ = 0;
  last_object_.fill(0);
}

void writer::finish(std::uint64_t end_time) {
  flush();
  std::string payload;
  append_varint(payload, std::max(end_time, last_time_));
  append_varint(payload, lost_events_);
  output_(encode_block(block_type::end, payload));
}

}  // namespace ldb::trace
