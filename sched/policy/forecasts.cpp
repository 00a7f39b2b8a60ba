#include "sched/policy/forecasts.hpp"

#include <algorithm>
#include <cmath>

namespace ldb::detail {
namespace {

// Descriptors that are not ldb's may be put down to another worker's turn, which takes more samples to even out.
constexpr trace::per_resource<std::uint32_t> samples_remembered{.memory = 16, .descriptors = 64};
constexpr float next_edge_weight = 0.875F;  // under one, so that a cycle's sum is finite
constexpr float least_notable_step = 0.125F;

// An average under this is noise.
constexpr trace::per_resource<float> least_change{.memory = 32, .descriptors = 0.2F};

void follow(atomic<float>& average, float sample, std::uint32_t samples, float noise) noexcept {
  const float before = average.load(relaxed);
  if (std::abs(sample - before) > least_notable_step * std::max(std::abs(before), noise))
    average.store(before + (sample - before) / static_cast<float>(samples), relaxed);
}

}  // namespace

void forecasts::learn(const passage& seen) noexcept {
  entry* const from = entry_of(seen.from);
  if (from == nullptr) return;
  const entry* const to = seen.to.why != trace::reason::exit ? entry_of(seen.to.site) : nullptr;
  std::uint32_t samples = from->samples.load(relaxed);
  if (samples < samples_remembered.descriptors) from->samples.store(++samples, relaxed);

  for (const trace::resource each : trace::all_resources) {
    auto need = static_cast<float>(seen.change[each]);
    float outlook = need;
    if (to != nullptr) {
      if (!seen.can_wait_there) need += next_edge_weight * std::max(to->figures[each].need.load(relaxed), 0.0F);
      outlook += next_edge_weight * to->figures[each].outlook.load(relaxed);
    }
    follow(from->figures[each].need, need, std::min(samples, samples_remembered[each]), least_change[each]);
    follow(from->figures[each].outlook, outlook, std::min(samples, samples_remembered[each]), least_change[each]);
  }
}

bool forecasts::knows(trace::chain_id node) const noexcept {
  const entry* const found = entry_of(node);
  return found != nullptr && found->samples.load(relaxed) > 0;
}

forecast forecasts::of(trace::chain_id node, trace::resource which) const noexcept {
  const entry* const found = entry_of(node);
  if (found == nullptr) return {};
  const float need = found->figures[which].need.load(relaxed);
  return {.need = need >= least_change[which] ? std::max<std::int64_t>(std::llround(need), 1) : 0,
          .releases = need <= -least_change[which],
          .ends_lower = found->figures[which].outlook.load(relaxed) <= -least_change[which]};
}

}  // namespace ldb::detail
