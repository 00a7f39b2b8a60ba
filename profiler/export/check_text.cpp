#include "profiler/export/check_text.hpp"

#include <fmt/core.h>

#include "profiler/export/text.hpp"

namespace ldb::exporting {

std::string check_text(std::string_view path, const analysis::check_result& result) {
  const analysis::trace_facts& facts = result.facts;
  std::string text =
      fmt::format("{}: {} in {}{}{}\n", printable(path),
                  result.violations == 0 ? "sound, no violations" : count_text(result.violations, "violation"),
                  count_text(facts.events, "event"),
                  result.zone_edges == 0 ? "" : ", " + count_text(result.zone_edges, "zone edge"),
                  result.samples == 0 ? "" : ", " + count_text(result.samples, "sample"));
  for (const analysis::violation& each : result.first_violations)
    text += fmt::format(
        "  {}at {} ns, {}: {}\n", each.event_number == 0 ? "" : fmt::format("event {} ", each.event_number), each.time,
        each.worker == trace::no_worker ? "kernel thread" : fmt::format("worker {}", each.worker), each.text);
  if (result.violations > result.first_violations.size())
    text += fmt::format("  and {} more\n", count_text(result.violations - result.first_violations.size()));
  if (facts.has_loss)
    text += fmt::format("The recorder lost {}; {} during the losses could not be checked.\n",
                        facts.lost_events != 0 ? count_text(facts.lost_events, "event") : "some events",
                        count_text(result.unchecked_events, "event"));
  if (facts.truncated) text += "The trace was cut short, and was checked up to its last whole block.\n";
  return text;
}

}  // namespace ldb::exporting
