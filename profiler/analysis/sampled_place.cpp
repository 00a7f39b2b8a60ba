#include "profiler/analysis/sampled_place.hpp"

namespace ldb::analysis {

trace::chain sample_namer::without_linker_stub(trace::chain frames) const {
  if (frames.size() < 2 || frames[0].module != frames[1].module) return frames;
  const trace::module_info& module = defined.modules[frames[0].module];
  if (!is_foreign_module(module.path) && symbols.resolve(module, frames[0].address).empty() &&
      symbols.problem(module).empty())
    frames.erase(frames.begin());
  return frames;
}

sampled_place sample_namer::place_of(const trace::chain& frames) const {
  sampled_place place;
  const call_site site = sites.resolve(frames);
  if (!site.frames.empty()) place.line = site.frames.front();

  const trace::frame* unnamed_entry = nullptr;
  const auto pass = [&](const std::string& function, const trace::frame* unnamed) {
    // What ldb called is not the user's business, but linked stacks put frames between a line and its own call.
    const bool is_ldb = function.starts_with("ldb::");
    if (is_ldb_function(function) && !is_ldb) return;
    place.library_call = is_ldb ? "ldb" : function;
    unnamed_entry = unnamed;
  };
  for (const trace::frame& frame : frames) {
    const trace::module_info& module = defined.modules[frame.module];
    if (is_foreign_module(module.path)) {
      const std::string name = stacks.function_of(frame, defined);
      if (place.innermost.empty() && !is_ldb_function(name)) place.innermost = name;
      pass(name, name.empty() ? &frame : nullptr);
      continue;
    }
    for (const source_frame& each : symbols.resolve(module, frame.address)) {
      if (!is_foreign_frame(each)) break;
      if (!each.function.empty()) pass(each.function, nullptr);
    }
    if (!sites.resolve(trace::chain{frame}).frames.empty()) break;
  }
  // The variants of memcpy and its like are not exported. Only then is a library's debug information worth its time.
  if (unnamed_entry != nullptr) {
    const trace::module_info& module = defined.modules[unnamed_entry->module];
    const std::vector<source_frame> named = symbols.resolve(module, unnamed_entry->address);
    place.library_call =
        named.empty() || named.back().function.empty() ? base_name(module.path) : named.back().function;
  }
  // Without a frame of the user's, the outer ones only say how the thread began.
  if (site.frames.empty() && !place.innermost.empty()) place.library_call = place.innermost;
  if (place.innermost == place.library_call) place.innermost.clear();
  return place;
}

}  // namespace ldb::analysis
