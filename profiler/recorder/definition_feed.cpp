#include "profiler/recorder/definition_feed.hpp"

#include <algorithm>

namespace ldb::detail {

void definition_feed::catch_up() {
  while (last_name_ < source_.last_name()) last_name_ = output_.define_name(source_.text_of(last_name_ + 1));

  const trace::chain_id newest = source_.last_chain();
  if (last_chain_ < newest) loaded_.refresh();
  while (last_chain_ < newest) {
    trace::chain frames;
    for (const std::uintptr_t address : source_.addresses_of(last_chain_ + 1)) frames.push_back(frame_of(address));
    last_chain_ = output_.define_chain(frames);
  }
}

trace::frame definition_feed::frame_of(std::uintptr_t address) {
  const loaded_modules::module* const owner = loaded_.containing(address);
  if (owner == nullptr) return {trace::no_module, address};
  return {id_of(owner->info), address - owner->load_bias};
}

trace::module_id definition_feed::id_of(const trace::module_info& module) {
  const auto index = std::ranges::find(defined_modules_, module) - defined_modules_.begin();
  if (index == std::ssize(defined_modules_)) {
    defined_modules_.push_back(module);
    output_.define_module(module);
  }
  return static_cast<trace::module_id>(index + 1);
}

void definition_feed::update_mappings() {
  loaded_.refresh();
  std::vector<trace::mapping> present;
  for (const loaded_modules::module& each : loaded_.all())
    present.push_back({id_of(each.info), each.load_bias, each.start, each.end});
  if (present != mappings_) output_.set_mappings(mappings_ = std::move(present));
}

}  // namespace ldb::detail
