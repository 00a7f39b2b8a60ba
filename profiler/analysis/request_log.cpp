#include "profiler/analysis/request_log.hpp"

#include <algorithm>

#include "profiler/format/varint.hpp"

namespace ldb::analysis {
namespace {

constexpr std::size_t chunk_bytes = std::size_t{8} << 10;
constexpr std::size_t chunk_slack_bytes = 128;  // for the request that crosses the limit

// Nearly every request is one leg on the thread that began it, which a count of zero stands for.
bool is_plain(const finished_request& request) {
  return request.legs.size() == 1 && request.legs[0].kind == leg_kind::handled &&
         request.legs[0].thread == request.first_thread;
}

}  // namespace

void request_log::add(const finished_request& request) {
  if (chunks_.empty() || chunks_.back().bytes.size() >= chunk_bytes)
    chunks_.emplace_back().bytes.reserve(chunk_bytes + chunk_slack_bytes);
  chunk& last = chunks_.back();
  const auto put = [&](std::uint64_t number) { trace::append_varint(last.bytes, number); };

  put(request.name);
  put(request.first_thread);
  put(trace::zigzag(request.begin - last.last_begin));
  put(request.waited_ns);
  put(request.handler_ns);
  put(request.running_ns);
  if (is_plain(request)) {
    put(0);
  } else {
    put(request.legs.size());
    for (const request_leg& leg : request.legs) {
      put(static_cast<std::uint64_t>(leg.kind));
      put(leg.thread);
      put(leg.duration_ns);
    }
  }
  last.last_begin = request.begin;
  last.first_arrival = std::min(last.first_arrival, request.recorded_arrival());
  last.last_end = request.begin + request.handler_ns;
}

void request_log::for_each_near(std::uint64_t from, std::uint64_t to, const visitor& visit) const {
  finished_request request;
  for (auto each = std::ranges::lower_bound(chunks_, from, {}, &chunk::last_end); each != chunks_.end(); ++each) {
    if (each->first_arrival > to) continue;
    request.begin = 0;
    for (trace::payload_cursor bytes{each->bytes}; !bytes.at_end();) {
      request.name = static_cast<trace::name_id>(bytes.number());
      request.first_thread = bytes.number();
      request.begin += trace::unzigzag(bytes.number());
      request.waited_ns = bytes.number();
      request.handler_ns = bytes.number();
      request.running_ns = bytes.number();
      request.legs.resize(bytes.number());
      for (request_leg& leg : request.legs)
        leg = {static_cast<leg_kind>(bytes.number()), bytes.number(), bytes.number()};
      if (request.legs.empty()) request.legs.push_back({leg_kind::handled, request.first_thread, request.handler_ns});
      visit(request);
    }
  }
}

}  // namespace ldb::analysis
