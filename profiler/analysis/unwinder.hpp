// Turns a sample's registers and its copy of the stack into a call chain, by the modules' own rules for unwinding.
// Frame pointers would not do: the C library keeps none, and would hide the very function that called it.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "profiler/format/records.hpp"

namespace ldb::analysis {

class module_code;

// For the samples of one trace.
class unwinder {
 public:
  unwinder();
  ~unwinder();

  // Innermost first, and ends where the next frame would be a guess. The first address is one more than the sampled
  // one, so that it reads like the return addresses after it.
  trace::chain unwind(const trace::sample& taken, const trace::definitions& defined);

  // By the module's symbol table. Empty if unknown.
  std::string function_of(trace::frame frame, const trace::definitions& defined);

  // False if its file is missing or has changed, so that chains end in it.
  bool can_unwind(trace::module_id module, const trace::definitions& defined);

 private:
  class walk;

  module_code& code_of(trace::module_id module, const trace::definitions& defined);

  std::map<trace::module_id, std::unique_ptr<module_code>> modules_;
};

}  // namespace ldb::analysis
