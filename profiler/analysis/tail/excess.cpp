#include "profiler/analysis/tail/excess.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <optional>
#include <tuple>

#include "profiler/analysis/apportion.hpp"

namespace ldb::analysis {
namespace {

constexpr double unusual_length_ratio = 1.25;

bool runs_code(const charge& on) { return has_culprit(on.what) && on.who.waited_in == trace::reason::none; }
bool is_own_doing(const charge& on) {
  return !on.backlog && (on.what == activity::own || on.what == activity::helping);
}

// Samples are few, and calls are seen only above a length, so the same work may have a place in one request and none
// in another. What is left after each round is matched more loosely in the next.
enum class likeness : std::uint8_t { same_callers, same_function, unplaced_code, any_code };

using match_key = std::tuple<activity, trace::reason, bool, std::uint64_t>;

std::optional<match_key> key_of(const charge& on, likeness wanted, bool is_slow, place_names& names) {
  const path_id path = names[on.who.place].path;
  std::uint64_t code = path;
  if (wanted == likeness::same_function && path != no_path) code = 1 + std::uint64_t{names.functions_of(path).front()};
  if (wanted >= likeness::unplaced_code) {
    if (!runs_code(on) || (wanted == likeness::unplaced_code && is_slow && path != no_path)) return std::nullopt;
    code = 0;
  }
  return match_key{on.what, on.who.waited_in, on.backlog, code};
}

void cancel_alike(std::vector<debt>& slow, std::vector<debt>& typical, likeness wanted, place_names& names) {
  struct side {
    std::vector<debt*> debts;
    std::uint64_t total_ns = 0;
  };
  std::map<match_key, std::array<side, 2>> matches;
  for (const bool is_slow : {false, true})
    for (debt& each : is_slow ? slow : typical)
      if (const std::optional<match_key> key = key_of(each.on, wanted, is_slow, names)) {
        side& its = matches[*key][is_slow ? 1 : 0];
        its.debts.push_back(&each);
        add_to(its.total_ns, each.delay_ns);
      }
  for (const auto& [key, sides] : matches)
    for (const side& each : sides)
      apportion(std::min(sides[0].total_ns, sides[1].total_ns), each.debts, &debt::delay_ns,
                [](debt* owed, std::uint64_t share_ns) { owed->delay_ns -= std::min(owed->delay_ns, share_ns); });
}

void scale_to(std::uint64_t total_ns, std::vector<debt>& debts) {
  apportion(total_ns, debts, &debt::delay_ns, [](debt& owed, std::uint64_t share_ns) { owed.delay_ns = share_ns; });
}

// Waiting behind the usual work of a request is ordinary queueing, even in a turn that something else made long.
void excuse_usual_work(std::vector<debt>& slow, const latency_table& latency, const usual_work& usual,
                       place_names& names) {
  for (std::size_t index = 0, count = slow.size(); index < count; ++index) {
    const debt owed = slow[index];
    if (owed.on.what != activity::hogging || latency.row_of(owed.on.who.request) != owed.row) continue;
    const double share = usual.usual_share(owed.row, names[owed.on.who.place].path);
    const auto excused_ns =
        std::min(owed.delay_ns, static_cast<std::uint64_t>(share * static_cast<double>(owed.delay_ns >> 1)) << 1);
    if (excused_ns == 0) continue;
    slow[index].delay_ns -= excused_ns;
    slow.push_back({{.what = activity::behind_turns, .who = {.request = owed.on.who.request}, .way = owed.on.way},
                    excused_ns,
                    owed.row});
  }
}

}  // namespace

std::vector<debt> debts_of(const account& charges, std::size_t row) {
  std::vector<debt> debts;
  debts.reserve(charges.size());
  for (const auto& [on, delay_ns] : charges)
    if (delay_ns != 0) debts.push_back({on, delay_ns, row});
  std::ranges::sort(debts, {}, &debt::on);
  return debts;
}

std::uint64_t mean_ns(const tally& some) {
  std::uint64_t total_ns = 0;
  for (const auto& [on, time_ns] : some.charges) add_to(total_ns, time_ns);
  return some.requests == 0 ? 0 : total_ns / some.requests;
}

usual_work::usual_work(const ledger& charges, const latency_table& latency, place_names& names)
    : latency_{latency}, names_{names}, typical_ns_(charges.rows.size()), in_stalls_(charges.rows.size()) {
  for (std::size_t row = 0; row < charges.rows.size(); ++row)
    for (const debt& each : debts_of(charges.rows[row].typical.charges, row))
      if (is_own_doing(each.on) && runs_code(each.on))
        typical_ns_[row][names[each.on.who.place].path] += share_of(each.delay_ns, charges.rows[row].typical.requests);

  for (const episode& stall : charges.stalls.episodes) {
    const std::size_t row = row_of(stall);
    if (stall.what != activity::hogging || row >= in_stalls_.size()) continue;
    for (const auto& [path, part] : divide(stall)) {
      in_stalls_[row][path].time_ns += part.time_ns;
      in_stalls_[row][path].unusual_ns += part.unusual_ns;
    }
  }
}

std::size_t usual_work::row_of(const episode& stall) const {
  if (stall.parts.empty()) return never;
  return latency_.row_of(std::ranges::max_element(stall.parts, {}, &episode::part::time_ns)->on.who.request);
}

std::map<path_id, usual_work::share> usual_work::divide(const episode& stall) const {
  std::map<path_id, share> shares;
  double length_ns = 0;
  for (const episode::part& part : stall.parts) {
    if (!runs_code(part.on) && part.on.what != activity::holding) continue;
    share& sum = shares[names_[part.on.who.place].path];
    sum.unusual_ns = sum.time_ns += static_cast<double>(part.time_ns);
    sum.samples += static_cast<double>(part.samples);
    length_ns += static_cast<double>(part.time_ns);
  }

  // A request that is always long is a stall only to those of other names, and for them all of it is unusual.
  const std::size_t row = row_of(stall);
  if (row >= typical_ns_.size()) return shares;
  double usual_ns = 0;
  for (const auto& [path, sum] : shares)
    if (const auto found = typical_ns_[row].find(path); found != typical_ns_[row].end()) usual_ns += found->second;
  if (length_ns < unusual_length_ratio * usual_ns) return shares;
  for (auto& [path, sum] : shares)
    if (const auto found = typical_ns_[row].find(path); found != typical_ns_[row].end())
      sum.unusual_ns -= std::min(sum.time_ns, found->second);
  return shares;
}

double usual_work::usual_share(std::size_t row, path_id path) const {
  const auto found = in_stalls_[row].find(path);
  return found == in_stalls_[row].end() || found->second.time_ns <= 0
             ? 0
             : 1 - found->second.unusual_ns / found->second.time_ns;
}

std::vector<debt> excess_of(const ledger& charges, const latency_table& latency, const usual_work& usual,
                            place_names& names) {
  std::vector<debt> excess;
  for (std::size_t row = 0; row < charges.rows.size(); ++row) {
    const request_summary& summary = latency.rows()[row];
    std::vector<debt> slow = debts_of(charges.rows[row].slow.charges, row);
    std::vector<debt> typical = debts_of(charges.rows[row].typical.charges, row);
    scale_to(times(summary.slow_count, mean_ns(charges.rows[row].typical)), typical);
    if (summary.is_typical_slow) std::erase_if(typical, [](const debt& each) { return !is_own_doing(each.on); });
    std::uint64_t granted_ns = 0;
    for (const debt& each : typical) add_to(granted_ns, each.delay_ns);

    excuse_usual_work(slow, latency, usual, names);
    for (const likeness wanted :
         {likeness::same_callers, likeness::same_function, likeness::unplaced_code, likeness::any_code})
      cancel_alike(slow, typical, wanted, names);
    // The slow requests may have skipped some of the typical work. That makes up for a part of every cause.
    scale_to(summary.slow_total_ns - std::min(summary.slow_total_ns, granted_ns), slow);
    std::ranges::copy_if(slow, std::back_inserter(excess), &debt::delay_ns);
  }
  return excess;
}

}  // namespace ldb::analysis
