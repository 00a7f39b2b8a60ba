#pragma once

#include <cstdint>
#include <vector>

#include "profiler/format/writer.hpp"
#include "profiler/recorder/dictionary.hpp"
#include "profiler/recorder/loaded_modules.hpp"

namespace ldb::detail {

// Copies what is new in a dictionary to a trace, where it gets the same ids.
class definition_feed {
 public:
  definition_feed(const dictionary& source, trace::writer& output) noexcept : source_{source}, output_{output} {}

  void catch_up();

  // Before samples: says where the modules are, if that has changed.
  void update_mappings();

 private:
  trace::frame frame_of(std::uintptr_t address);
  trace::module_id id_of(const trace::module_info& module);

  const dictionary& source_;
  trace::writer& output_;
  loaded_modules loaded_;
  std::vector<trace::module_info> defined_modules_;  // by id, less one
  std::vector<trace::mapping> mappings_;
  trace::name_id last_name_ = trace::no_name;
  trace::chain_id last_chain_ = trace::no_chain;
};

}  // namespace ldb::detail
