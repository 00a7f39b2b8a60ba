#include "tests/model/checker/orderings.hpp"

#include <algorithm>
#include <cstring>

namespace ldb::model {
namespace {

std::vector<site> reached;
std::vector<weakening> in_force;

}  // namespace

bool operator==(const site& left, const site& right) noexcept {
  return left.where.line() == right.where.line() && left.where.column() == right.where.column() &&
         left.is_for_failure == right.is_for_failure &&
         std::strcmp(left.where.file_name(), right.where.file_name()) == 0;
}

std::string weakening::dropped() const {
  const bool lost_acquire = place.written == order::acquire || left == order::release;
  const std::string name = place.written == order::seq_cst ? "seq_cst" : lost_acquire ? "acquire" : "release";
  return place.is_for_failure ? name + " on failure" : name;
}

std::vector<weakening> weakenings_of(const site& place) {
  if (place.written == order::seq_cst) return {{place, order::acq_rel}};
  if (place.written == order::acq_rel) return {{place, order::release}, {place, order::acquire}};
  return {{place, order::relaxed}};
}

const std::vector<site>& sites_reached() noexcept { return reached; }

void weaken(std::span<const weakening> chosen) { in_force.assign(chosen.begin(), chosen.end()); }

order order_at(const site& place) noexcept {
  if (place.written == order::relaxed) return order::relaxed;
  if (std::ranges::find(reached, place) == reached.end()) reached.push_back(place);
  const auto weakened = std::ranges::find(in_force, place, &weakening::place);
  return weakened == in_force.end() ? place.written : weakened->left;
}

}  // namespace ldb::model
