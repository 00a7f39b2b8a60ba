// The calls of one open scope, until their paths are known. A call is logged when it returns, after all that it called.
//
// 1. A call is inside a later one exactly if it returned after that one's generation began: every logged return begins
//    a generation, so a sibling that came before returned no later than that.
// 2. A zone or request that is open when a call returns began before the call did. So the call belongs to that scope,
//    however rough its birth is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "profiler/analysis/diff/path_table.hpp"

namespace ldb::analysis::diff {

// Whether an occurrence that ran for `ns` can be taken at its word.
constexpr bool is_clean(double ns, double doubtful_ns) noexcept { return doubtful_ns <= 0.1 * ns; }

class call_nest {
 public:
  struct returned_call {
    step_id step = no_step;
    trace::chain_id site = trace::no_chain;
    std::uint64_t generation = 0;
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    double running_ns = 0;
    std::size_t window = 0;
    bool is_lifelong = false;
    bool has_waited = false;
  };

  // Time that the calls around it must not count, or may not trust.
  struct interlude {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    double foreign_ns = 0;
    double blind_ns = 0;
    double descheduled_ns = 0;
  };

  struct destination {
    path_id parent = no_path;
    trace::thread_id thread = trace::no_thread;
    bool is_clean = false;
    std::size_t window = window_count;  // or each call's own
    std::uint64_t since = 0;            // leaves out the calls of earlier generations
    bool is_fine = false;
  };

  void add(const returned_call& call);
  void add(const interlude& between);

  void count(path_table& table, const destination& to) const;

  // Calls that are in flight at `now` are left out when they return, as what they called is gone.
  void clear(std::uint64_t now);

  std::size_t size() const noexcept { return calls_.size() + interludes_.size(); }

 private:
  struct record {
    returned_call call;
    double doubtful_ns = 0;
    std::size_t first_inside = 0;  // it and all that it called are the records from here to itself
    bool is_clean = false;
  };

  // With the sums up to its end.
  std::vector<interlude> interludes_;
  std::vector<record> calls_;
  std::uint64_t cleared_at_ = 0;

  interlude sums_since(std::uint64_t time) const;
};

}  // namespace ldb::analysis::diff
