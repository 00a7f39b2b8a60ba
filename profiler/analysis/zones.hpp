// What the zones of a trace add up to, by name and by path. The edges stream through; only the open zones are kept.
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "profiler/analysis/distribution.hpp"
#include "profiler/analysis/id_map.hpp"
#include "profiler/analysis/trace_pass.hpp"

namespace ldb::analysis {

// Wall time, less the overheads of measuring.
struct zone_figures {
  std::string name;
  spread length;               // of those that ended
  std::uint64_t total_ns = 0;  // a zone inside another of its name adds nothing
  std::uint64_t self_ns = 0;   // while it was the innermost
  std::uint64_t still_open = 0;
  std::size_t depth = 0;  // in the tree
};

struct zone_report {
  static constexpr std::size_t max_tree_depth = 64;
  static constexpr std::size_t max_tree_nodes = 4096;

  std::vector<zone_figures> flat;  // the largest total first
  std::vector<zone_figures> tree;  // each node is followed by its children, in that order
  std::uint64_t still_open = 0;
  std::uint64_t discarded = 0;       // open when edges of their thread were lost
  std::uint64_t unmatched_ends = 0;  // their beginnings were lost or discarded, or on another thread
  std::uint64_t outside_tree = 0;    // beyond its limits, and so only in the flat view
};

class zone_counter {
 public:
  void add(const trace::zone_run& run, const trace::reader& source);
  zone_report finish();

  // The same with the zones that an adaptive recording only counted.
  zone_report finish(const trace_facts& facts);

  pass_hooks hooks() {
    return {.zones = [this](const trace::zone_run& run, const trace::reader& source) { add(run, source); }};
  }

 private:
  static constexpr std::uint32_t none = ~std::uint32_t{0};
  static constexpr std::size_t max_open_zones = 1 << 20;  // of one thread

  // The overheads are fractions of a nanosecond, which add up over millions of zones.
  struct tally {
    distribution lengths;
    double total_ns = 0;
    double self_ns = 0;
    std::uint64_t still_open = 0;
  };

  struct node {
    std::uint32_t name = none;
    std::size_t depth = 0;
    std::map<std::uint32_t, std::uint32_t> children{};  // by name
    tally figures{};
  };

  // Any of a million may end next, so none is searched for, and none moves.
  struct open_zone;
  using zone_list = std::list<open_zone>;

  struct open_zone {
    std::uint32_t name = none;
    std::uint32_t node = none;
    std::uint64_t begin = 0;
    std::uint64_t begun_before = 0;
    double counted_before_ns = 0;
    double self_ns = 0;
    zone_list::iterator outer_of_name{};
  };

  struct open_name {
    zone_list::iterator innermost{};
    std::uint32_t count = 0;
    double counted_ns = 0;  // what zones of this name have added to its total since the outermost began
  };

  struct thread_state {
    zone_list open;
    id_map<open_name> names;
    std::uint64_t last_time = 0;
    std::uint64_t begun = 0;
  };

  std::uint32_t index_of(trace::name_id id, const trace::definitions& defined);
  std::uint32_t child_of(std::uint32_t parent, std::uint32_t name);
  void begin(thread_state& thread, std::uint32_t name);
  void end(thread_state& thread, std::uint32_t name);
  void discard(thread_state& thread);
  void add_omitted(const std::vector<std::uint32_t>& path, const trace::omission& some);
  void note_overheads(const trace::process_info& process) noexcept;
  zone_figures figures_of(std::uint32_t name, tally& counted);
  void list_children(const node& parent);

  double own_ns_ = 0;
  double child_ns_ = 0;
  std::vector<std::uint32_t> index_by_id_;  // two ids may stand for the same text
  std::map<std::string, std::uint32_t> index_by_text_;
  std::vector<std::string> names_;
  std::vector<tally> flat_;
  std::vector<node> nodes_{1};  // the first is the root
  std::unordered_map<trace::thread_id, thread_state> threads_;
  zone_list spare_;  // those that ended, so that beginning one seldom allocates
  zone_report result_;
};

}  // namespace ldb::analysis
