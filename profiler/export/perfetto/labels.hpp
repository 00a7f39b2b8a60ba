// Printable words for the ids of a trace. Each is worked out once, and stays valid as long as this does.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "profiler/analysis/call_site.hpp"

namespace ldb::exporting::perfetto {

// What a thread's spawn said of it.
struct thread_origin {
  trace::name_id name = trace::no_name;
  trace::chain_id site = trace::no_chain;
};

struct call_label {
  std::string function;  // empty if it is one of ldb's
  std::string defined_at;
  std::string called_from;
};

// "snapshot() kvstore.cpp:29 < main() kvstore.cpp:57"; empty without frames.
std::string stack_text(const analysis::call_site& site);

class labels {
 public:
  // Both must outlive this.
  labels(const trace::definitions& defined, analysis::symbolizer& symbols)
      : defined_{defined}, symbols_{symbols}, sites_{defined, symbols} {}

  std::string_view name(trace::name_id id, std::string_view if_none = {});
  std::string_view stack(trace::chain_id id);
  std::string_view thread(thread_origin origin);  // its name, or else the function that spawned it
  const call_label& call(trace::chain_id id);

  std::vector<std::string> warnings() const { return sites_.warnings(); }

 private:
  const trace::definitions& defined_;
  analysis::symbolizer& symbols_;
  analysis::site_resolver sites_;
  std::unordered_map<trace::name_id, std::string> names_;
  std::unordered_map<trace::chain_id, std::string> stacks_;
  std::unordered_map<trace::chain_id, std::string> spawners_;
  std::unordered_map<trace::chain_id, call_label> calls_;
};

}  // namespace ldb::exporting::perfetto
