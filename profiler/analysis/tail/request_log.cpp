#include "profiler/analysis/tail/request_log.hpp"

#include <algorithm>
#include <array>

namespace ldb::analysis {
namespace {

constexpr std::size_t chunk_bytes = std::size_t{8} << 10;
constexpr std::size_t numbers_in_a_request = 8;
constexpr std::size_t most_request_bytes = numbers_in_a_request * trace::max_varint_bytes;  // without its legs

}  // namespace

void request_log::add(const finished_request& request) {
  if (chunks_.empty() || chunks_.back().bytes.size() >= chunk_bytes) {
    chunks_.emplace_back().bytes.reserve(chunk_bytes + most_request_bytes);
    last_ = {};
  }
  chunk& last = chunks_.back();
  last.first_arrival = std::min(last.first_arrival, request.recorded_arrival());

  const std::array<std::uint64_t, numbers_in_a_request> numbers{
      trace::zigzag(request.id - std::exchange(last_.id, request.id)),
      request.name,
      trace::zigzag(request.first_thread - std::exchange(last_.first_thread, request.first_thread)),
      trace::zigzag(request.begin - std::exchange(last_.begin, request.begin)),
      request.waited_ns,
      request.handler_ns,
      request.longest_turn_ns,
      request.legs.size() << 1 | (request.weight != 1 ? 1 : 0)};
  std::array<char, most_request_bytes> bytes;
  char* end = bytes.data();
  for (const std::uint64_t number : numbers) end = trace::put_varint(end, number);
  last.bytes.append(bytes.data(), static_cast<std::size_t>(end - bytes.data()));
  if (request.weight != 1) trace::append_varint(last.bytes, request.weight);

  for (const request_leg& leg : request.legs)
    for (const std::uint64_t number : {static_cast<std::uint64_t>(leg.kind), leg.thread, leg.duration_ns})
      trace::append_varint(last.bytes, number);
}

[[gnu::flatten]] void request_log::decode(trace::payload_cursor& whole, finished_request& request) {
  trace::payload_cursor cursor = whole;  // a copy stays in registers
  request.id += trace::unzigzag(cursor.number());
  request.name = static_cast<trace::name_id>(cursor.number());
  request.first_thread += trace::unzigzag(cursor.number());
  request.begin += trace::unzigzag(cursor.number());
  request.waited_ns = cursor.number();
  request.handler_ns = cursor.number();
  request.longest_turn_ns = cursor.number();
  const std::uint64_t rest = cursor.number();
  request.weight = (rest & 1) != 0 ? cursor.number() : 1;
  request.legs.resize(rest >> 1);
  for (request_leg& leg : request.legs)
    leg = {static_cast<leg_kind>(cursor.number()), cursor.number(), cursor.number()};
  whole = cursor;
}

}  // namespace ldb::analysis
