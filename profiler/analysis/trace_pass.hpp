// Reading a trace from its start. An analysis makes several passes rather than keep the events in memory.
#pragma once

#include <cstdint>
#include <functional>
#include <istream>
#include <optional>
#include <vector>

#include "profiler/analysis/coverage.hpp"
#include "profiler/format/reader.hpp"

namespace ldb::analysis {

// What a pass learns beside the events themselves.
struct trace_facts {
  trace::process_info process;
  trace::definitions defined;
  std::optional<trace::graph_summary> graph;
  trace::graph_summary resources;
  std::vector<trace::decision> decisions;
  trace::omissions omitted;
  std::uint64_t events = 0;
  std::uint64_t lost_events = 0;
  std::uint64_t end_time = 0;
  bool has_loss = false;  // a loss that never ended may not have been counted
  bool truncated = false;
  coverage covered;

  std::uint64_t duration_ns() const noexcept { return end_time - covered.start_time; }
};

// For the blocks that a pass would otherwise skip. They may run ahead of the events.
struct pass_hooks {
  std::function<void(const trace::zone_run&, const trace::reader&)> zones{};
  std::function<void(const trace::sample&, const trace::reader&)> sample{};
  bool is_second_reading = false;  // which trusts the checksums
};

// Hands every event to `visit`, in order of time. Throws trace::format_error.
template <typename Visit>
trace_facts read_pass(std::istream& input, Visit&& visit, const pass_hooks& hooks = {}) {
  input.clear();
  input.seekg(0);
  input.clear();  // a pipe cannot seek, yet it serves one pass
  trace::reader reader{input};
  if (hooks.zones) reader.on_zones([&](const trace::zone_run& run) { hooks.zones(run, reader); });
  if (hooks.sample) reader.on_sample([&](const trace::sample& taken) { hooks.sample(taken, reader); });

  if (hooks.is_second_reading) reader.skip_checksums();

  trace_facts facts;
  for (auto events = reader.next_events(); !events.empty(); events = reader.next_events()) {
    facts.covered.starts_midway |= facts.events == 0 && events.front().kind == trace::event_kind::skip_begin;
    facts.events += events.size();
    for (const trace::event& happened : events) {
      if (happened.kind >= trace::event_kind::loss_begin) {
        facts.has_loss |= happened.kind == trace::event_kind::loss_begin;
        facts.covered.add(happened);
      }
      visit(happened);
    }
  }
  facts.process = reader.process();
  facts.defined = reader.defined();
  facts.graph = reader.graph();
  facts.resources = reader.resources();
  facts.decisions = reader.decisions();
  facts.omitted = reader.omitted();
  facts.lost_events = reader.lost_events();
  facts.end_time = reader.end_time();
  facts.has_loss |= facts.lost_events != 0;
  facts.truncated = reader.truncated();
  return facts;
}

}  // namespace ldb::analysis
