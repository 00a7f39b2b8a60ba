// Places in the words of the program's author.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "profiler/analysis/sampled_place.hpp"
#include "profiler/analysis/tail/places.hpp"

namespace ldb::analysis {

using function_id = std::uint32_t;
using path_id = std::uint32_t;
inline constexpr path_id no_path = 0;

struct named_place {
  call_site site;
  std::string library_call;  // as in sampled_place
  std::string innermost;
  std::uint64_t fair_samples = 0;  // the trace's samples here that could have landed in a system call
  bool is_unfair = false;          // a sample that could not
  bool is_users_call = false;      // a logged call, of the first of its frames
  path_id path = no_path;          // the site's functions, without their lines
};

class place_names {
 public:
  // All must outlive this.
  place_names(const place_table& places, const sample_log& samples, const sample_namer& namer)
      : places_{places}, samples_{samples}, namer_{namer} {}

  const named_place& operator[](place_id id);
  const call_site& site_of(trace::chain_id chain) { return namer_.sites.resolve(chain); }
  const std::string& name_of(trace::name_id name) const { return namer_.defined.names[name]; }

  // Innermost first.
  const std::vector<function_id>& functions_of(path_id path) const noexcept { return *paths_[path]; }

 private:
  named_place name(const place& where);
  named_place name_call(place call);
  source_frame function_of(const place& call);
  path_id path_of(const call_site& site);

  const place_table& places_;
  const sample_log& samples_;
  const sample_namer namer_;
  std::map<place_id, named_place> named_;
  std::map<std::string, function_id> functions_;
  std::map<std::vector<function_id>, path_id> path_ids_{{{}, no_path}};
  std::vector<const std::vector<function_id>*> paths_{&path_ids_.begin()->first};
};

}  // namespace ldb::analysis
