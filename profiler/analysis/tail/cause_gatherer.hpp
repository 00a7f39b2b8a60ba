#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "profiler/analysis/tail/causes.hpp"
#include "profiler/analysis/tail/folding.hpp"

namespace ldb::analysis {

// One function of the user's is one cause, whatever the ways in which it delayed requests, and whoever called it.
class cause_gatherer {
 public:
  cause_gatherer(place_names& names, const folding& folds) : names_{names}, folds_{folds} {}

  // Largest first.
  std::vector<cause> gather(const std::vector<debt>& debts);
  void count_stalls(const episode_sample& stalls, std::vector<cause>& causes);

  std::size_t key_of(const charge& on);
  cause_part part_of(const charge& on) const;  // without its figures and sites
  place_names& names() const noexcept { return names_; }

 private:
  call_site folded_site(const charge& on) const;
  cause describe(std::size_t key, const std::vector<const debt*>& debts);
  std::vector<cause_part> parts_of(const std::vector<const debt*>& debts);
  std::vector<callee> callees_of(const std::vector<const debt*>& debts);

  place_names& names_;
  const folding& folds_;
  std::map<std::vector<std::string>, std::size_t> keys_;
  flat_map<charge, std::size_t> known_keys_;
};

bool is_same_part(const cause_part& left, const cause_part& right) noexcept;

}  // namespace ldb::analysis
