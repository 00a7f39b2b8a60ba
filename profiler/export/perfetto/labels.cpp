#include "profiler/export/perfetto/labels.hpp"

#include "profiler/export/text.hpp"

namespace ldb::exporting::perfetto {
namespace {

std::string function_or_address(const analysis::user_frame& frame) {
  return frame.function.empty() ? printable_name(frame.location) : function_text(frame);
}

}  // namespace

std::string stack_text(const analysis::call_site& site) {
  std::string text;
  for (const analysis::user_frame& frame : site.frames)
    text.append(text.empty() ? "" : " < ").append(frame_text(frame));
  return text;
}

std::string_view labels::name(trace::name_id id, std::string_view if_none) {
  const auto [found, is_new] = names_.try_emplace(id);
  if (is_new) found->second = printable_name(defined_.names.at(id));
  return found->second.empty() ? if_none : found->second;
}

std::string_view labels::stack(trace::chain_id id) {
  const auto [found, is_new] = stacks_.try_emplace(id);
  if (is_new) found->second = stack_text(sites_.resolve(id));
  return found->second;
}

std::string_view labels::thread(thread_origin origin) {
  if (const std::string_view given = name(origin.name); !given.empty()) return given;
  const auto [found, is_new] = spawners_.try_emplace(origin.site, "unnamed");
  if (!is_new) return found->second;
  if (const analysis::call_site& site = sites_.resolve(origin.site); !site.frames.empty())
    found->second = "from " + function_or_address(site.frames.front());
  return found->second;
}

const call_label& labels::call(trace::chain_id id) {
  const auto [found, is_new] = calls_.try_emplace(id);
  call_label& label = found->second;
  const trace::chain& frames = defined_.chains.at(id);
  if (!is_new || frames.empty()) return label;

  const trace::module_info& module = defined_.modules[frames[0].module];
  analysis::source_frame definition;
  if (frames[0].module != trace::no_module) {
    sites_.note_use(frames[0].module);
    definition = symbols_.definition(module, frames[0].address);
  }
  if (analysis::is_ldb_function(definition.function)) return label;
  const analysis::user_frame function{definition.function,
                                      analysis::location_text(definition, module, frames[0].address)};
  label.function = function_or_address(function);
  label.defined_at = printable_name(function.location);
  if (frames.size() > 1) label.called_from = stack_text(sites_.resolve(trace::chain{frames[1]}));
  return label;
}

}  // namespace ldb::exporting::perfetto
