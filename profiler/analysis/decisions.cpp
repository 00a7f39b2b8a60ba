#include "profiler/analysis/decisions.hpp"

#include <ranges>

#include "profiler/analysis/call_site.hpp"

namespace ldb::analysis {
namespace {

// A call's first frame is one of the function's exits, which may lie in code that was inlined into it.
void name_call(const trace::definitions& defined, symbolizer& symbols, named_decision& named) {
  for (const trace::frame& frame : named_frames(defined.chains[named.made.on.site]) | std::views::reverse) {
    const trace::module_info& module = defined.modules[frame.module];
    const source_frame found =
        frame.module != trace::no_module ? symbols.definition(module, frame.address) : source_frame{};
    named.location = location_text(found, module, frame.address);
    const bool is_callee = &frame == defined.chains[named.made.on.site].data();
    if (is_callee || (!found.function.empty() && !is_foreign_frame(found)))
      named.path.push_back(found.function.empty() ? named.location : found.function);
  }
}

void name_site(const call_site& site, named_decision& named) {
  for (const user_frame& frame : site.frames | std::views::reverse)
    named.path.push_back(frame.function.empty() ? frame.location : frame.function);
  if (!site.frames.empty()) named.location = site.frames.front().location;
}

}  // namespace

std::vector<named_decision> name_decisions(const trace_facts& facts, symbolizer& symbols) {
  site_resolver sites{facts.defined, symbols};
  std::vector<named_decision> all;
  for (const trace::decision& made : facts.decisions) {
    named_decision& named = all.emplace_back();
    named.made = made;
    for (const trace::name_id each : made.on.names) named.path.push_back(facts.defined.names[each]);
    for (const trace::name_id each : made.zones) named.zones.push_back(facts.defined.names[each]);
    if (made.on.kind == trace::path_kind::call) {
      name_call(facts.defined, symbols, named);
    } else if (made.on.site != trace::no_chain) {
      name_site(sites.resolve(made.on.site), named);
    }
  }
  return all;
}

}  // namespace ldb::analysis
