// Numbers the paths of an adaptive recording. The parts that watch them keep their figures in arrays, by those numbers.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "profiler/format/adaptation.hpp"
#include "profiler/recorder/ledger.hpp"

namespace ldb::detail {

using path_index = std::uint32_t;
inline constexpr path_index no_path = 0;  // also the root of the zones

// An array that has an entry for every path.
template <typename Entry>
class per_path {
 public:
  Entry& operator[](path_index path) {
    if (path >= entries_.size()) [[unlikely]]
      entries_.resize(path + std::size_t{1});
    return entries_[path];
  }

 private:
  std::vector<Entry> entries_;
};

class path_table {
 public:
  // As in the analysis. Zones beyond them are recorded in full, and not watched.
  static constexpr std::size_t most_zone_paths = 4096;
  static constexpr std::size_t most_zone_depth = 64;

  struct entry {
    trace::path_kind kind{};
    std::uint32_t key = 0;  // a name or a chain, by the kind
    path_index parent = no_path;
    std::uint32_t depth = 0;
    path_index last_child = no_path;
  };

  // Of any kind but a zone. The dictionary bounds their number.
  path_index of(trace::path_kind kind, std::uint32_t key) {
    path_index& known = by_key_[static_cast<std::size_t>(kind)][key];
    if (known == no_path) [[unlikely]]
      known = add({kind, key});
    return known;
  }

  // no_path beyond the limits.
  path_index zone_under(path_index parent, trace::name_id name) {
    const path_index likely = entries_[parent].last_child;
    return likely != no_path && entries_[likely].key == name ? likely : find_zone(parent, name);
  }

  const entry& operator[](path_index path) const noexcept { return entries_[path]; }
  bool is_zone(path_index path) const noexcept { return entries_[path].kind == trace::path_kind::zone; }

  // Of zones. A path is within itself.
  bool is_within(path_index inner, path_index outer) const noexcept;

  trace::path describe(path_index path) const;

 private:
  path_index add(const entry& made);
  path_index find_zone(path_index parent, trace::name_id name);

  std::vector<entry> entries_{1};
  std::array<per_path<path_index>, 8> by_key_;  // by kind
  by_id<path_index> zones_;                     // by parent and name
};

}  // namespace ldb::detail
