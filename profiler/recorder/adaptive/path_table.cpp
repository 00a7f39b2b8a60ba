#include "profiler/recorder/adaptive/path_table.hpp"

#include <algorithm>

namespace ldb::detail {

path_index path_table::add(const entry& made) {
  entries_.push_back(made);
  return static_cast<path_index>(entries_.size() - 1);
}

path_index path_table::find_zone(path_index parent, trace::name_id name) {
  const std::uint64_t key = std::uint64_t{parent} << 32 | name;
  auto found = zones_.find(key);
  if (found == zones_.end()) {
    if (zones_.size() == most_zone_paths || entries_[parent].depth == most_zone_depth) return no_path;
    found = zones_.emplace(key, add({trace::path_kind::zone, name, parent, entries_[parent].depth + 1})).first;
  }
  return entries_[parent].last_child = found->second;
}

bool path_table::is_within(path_index inner, path_index outer) const noexcept {
  while (inner != outer && inner != no_path) inner = entries_[inner].parent;
  return inner == outer;
}

trace::path path_table::describe(path_index path) const {
  using enum trace::path_kind;
  trace::path whole{entries_[path].kind};
  if (whole.kind == call || whole.kind == blocking_point || whole.kind == spawn_site) {
    whole.site = entries_[path].key;
    return whole;
  }
  for (; path != no_path; path = entries_[path].parent) whole.names.push_back(entries_[path].key);
  std::ranges::reverse(whole.names);
  return whole;
}

}  // namespace ldb::detail
