// A sample's call chain in words.
#pragma once

#include <cstdint>
#include <string>

#include "profiler/analysis/call_site.hpp"
#include "profiler/analysis/unwinder.hpp"

namespace ldb::analysis {

// Some samples cannot land in a system call. With this many of the others, those alone say where the time went.
inline constexpr std::uint64_t fewest_fair_samples = 8;

struct sampled_place {
  user_frame line;           // the innermost of the user's frames, which may be inlined; empty if none was found
  std::string library_call;  // what that line called, if it is not the user's
  std::string innermost;     // the last function with a name inside a system library, such as "write"

  friend auto operator<=>(const sampled_place&, const sampled_place&) = default;
};

// All must outlive it.
struct sample_namer {
  const trace::definitions& defined;
  site_resolver& sites;
  symbolizer& symbols;
  unwinder& stacks;

  // An entry of the procedure linkage table has no name, and belongs to the line that called it.
  trace::chain without_linker_stub(trace::chain frames) const;

  sampled_place place_of(const trace::chain& frames) const;
};

}  // namespace ldb::analysis
