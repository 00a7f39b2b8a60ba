#include "tests/fuzz/trace_inputs.hpp"

#include <algorithm>

#include "base/file.hpp"
#include "profiler/format/event_decoder.hpp"
#include "profiler/format/writer.hpp"

namespace ldb::fuzz {
namespace {

using trace::block_type;
using trace::event;

// A pass over a short trace is quick, and a change to it is likely to matter.
constexpr std::size_t most_seed_events = 400;
constexpr std::size_t most_seed_zone_bytes = 2048;

constexpr auto last_block_type = static_cast<std::uint32_t>(block_type::omissions);
constexpr auto last_event_kind = static_cast<std::uint32_t>(trace::event_kind::weight);
constexpr auto last_reason = static_cast<std::uint32_t>(trace::reason::held_back);

std::vector<event> events_of(const std::vector<trace_block>& blocks) {
  std::vector<event> events;
  for (const trace_block& block : blocks) {
    if (block.type != block_type::events) continue;
    const std::string padded = block.payload + std::string(trace::event_padding_bytes, '\0');
    trace::payload_cursor payload{{padded.data(), block.payload.size()}};
    std::uint64_t time = payload.number_below(trace::max_time_ns);
    payload.number();  // how many were lost
    trace::decode_events(payload.rest(), time, {}, [&](const event& next) { events.push_back(next); });
  }
  return events;
}

// They go after every definition, and the writer makes each block start where the one before it ended.
void replace_events(std::vector<trace_block>& blocks, const std::vector<event>& events) {
  std::string file;
  trace::writer output{[&](std::string_view bytes) { file += bytes; }, {}};
  output.add(events);
  output.finish(0);
  std::erase_if(
      blocks, [](const trace_block& each) { return each.type == block_type::events || each.type == block_type::end; });
  const std::vector<trace_block> written = blocks_of(file);
  blocks.insert(blocks.end(), written.begin() + 1, written.end());  // but for the writer's own process
}

// Small, or near a power of two.
std::uint64_t telling_number(detail::fast_random& random) {
  if (random.below(2) == 0) return random.below(8);
  return (std::uint64_t{2} << random.below(64)) - random.below(3);
}

// Mostly with the ids of another event, so that the two meet and contradict each other.
void mutate_event(event& changed, const event& model, detail::fast_random& random) {
  const std::uint64_t number = random.below(4) == 0   ? telling_number(random)
                               : random.below(2) == 0 ? model.thread
                                                      : model.object;
  switch (random.below(7)) {
    case 0:
      changed.kind = static_cast<trace::event_kind>(1 + random.below(last_event_kind + 1));
      break;
    case 1:
      changed.detail = static_cast<std::uint8_t>(random.below(random.below(4) == 0 ? 256 : last_reason + 1));
      break;
    case 2:
      changed.worker = static_cast<std::uint16_t>(random.below(4) - 1);
      break;
    case 3:
      changed.site = model.site;
      changed.name = model.name;
      break;
    case 4:
      changed.thread = number;
      break;
    case 5:
      changed.other = number;
      break;
    default:
      changed.object = number;
  }
}

void mutate_events(std::vector<event>& events, detail::fast_random& random) {
  if (events.empty()) events.emplace_back();
  const auto place = events.begin() + static_cast<std::ptrdiff_t>(pick(random, events.size()));
  const auto first = events.begin() + static_cast<std::ptrdiff_t>(pick(random, events.size()));
  const auto last = first + std::min<std::ptrdiff_t>(events.end() - first, 1 << random.below(6));
  const std::uint32_t choice = random.below(8);
  if (choice == 0) {
    events.erase(first, last);
  } else if (choice == 1) {
    std::vector<event> copies{first, last};
    for (event& each : copies) each.time = place->time;
    events.insert(place, copies.begin(), copies.end());
  } else if (choice == 2) {
    const std::uint64_t delay_ns = telling_number(random) % trace::max_time_ns;
    std::for_each(place, events.end(), [&](event& each) { each.time += delay_ns; });
  } else if (choice == 3) {
    event added = *place;
    for (int count = 0; count < 4; ++count) mutate_event(added, *first, random);
    events.insert(place, added);
  } else {
    mutate_event(*place, *first, random);
  }
}

void mutate_list(std::vector<trace_block>& blocks, detail::fast_random& random) {
  const auto any_block = [&] { return blocks.begin() + static_cast<std::ptrdiff_t>(pick(random, blocks.size())); };
  const std::uint32_t choice = random.below(3);
  if (choice == 0) {
    blocks.erase(any_block());
    return;
  }
  trace_block added = *any_block();
  if (choice == 1) added.type = static_cast<block_type>(1 + random.below(last_block_type + 1));
  blocks.insert(any_block(), added);
}

}  // namespace

std::vector<trace_block> blocks_of(std::string_view file) {
  std::vector<trace_block> blocks;
  file.remove_prefix(std::min(file.size(), trace::file_header_bytes));
  while (file.size() >= trace::block_header_bytes) {
    const auto header = trace::decode_block_header(file);
    file.remove_prefix(trace::block_header_bytes);
    if (!header || header->payload_bytes > file.size()) break;
    blocks.push_back({header->type, std::string{file.substr(0, header->payload_bytes)}});
    file.remove_prefix(header->payload_bytes);
  }
  return blocks;
}

std::string file_of(const std::vector<trace_block>& blocks) {
  std::string file = trace::encode_file_header();
  for (const trace_block& each : blocks) file += trace::encode_block(each.type, each.payload);
  return file;
}

std::vector<std::string> trace_seeds() {
  const auto sample = [](const char* name) { return detail::read_small_file(std::string{SAMPLES_FOLDER "/"} + name); };
  std::vector<std::string> seeds{sample("v1.ldb"), sample("v1-details.ldb")};
  for (const char* const name : {"v1-flight.ldb", "v1-sliced.ldb", "v1-adaptive.ldb"}) {
    std::vector<trace_block> blocks = blocks_of(sample(name));
    std::erase_if(blocks, [](const trace_block& each) {
      return each.type == block_type::zones && each.payload.size() > most_seed_zone_bytes;
    });
    std::vector<event> events = events_of(blocks);
    events.resize(std::min(events.size(), most_seed_events));
    replace_events(blocks, events);
    seeds.push_back(file_of(blocks));
  }
  return seeds;
}

void mutate_trace(std::string& file, detail::fast_random& random, byte_mutator blindly) {
  std::vector<trace_block> blocks = blocks_of(file);
  const std::uint32_t choice = random.below(16);
  if (choice == 0 || blocks.empty()) return blindly(file, random);
  if (choice == 1) {
    mutate_list(blocks, random);
  } else if (choice < 8) {
    blindly(blocks[pick(random, blocks.size())].payload, random);
  } else {
    std::vector<event> events = events_of(blocks);
    mutate_events(events, random);
    replace_events(blocks, events);
  }
  file = file_of(blocks);
}

}  // namespace ldb::fuzz
