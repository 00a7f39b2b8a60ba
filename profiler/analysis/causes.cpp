#include "profiler/analysis/causes.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "profiler/analysis/arithmetic.hpp"
#include "profiler/analysis/ranking.hpp"

namespace ldb::analysis {
namespace {

using trace::reason;

// A busy worker spends less time in its own loop than in threads, so fewer of its deschedules fall there.
constexpr std::uint64_t doubt_ratio = 4;

bool is_wall_time(const cause_part& part) { return has_culprit(part.what) && part.waited_in == reason::none; }

way_kind way_of_wait(reason why) {
  if (why == reason::sleep) return way_kind::sleep;
  if (why == reason::blocking_call) return way_kind::blocking_call;
  if (why >= reason::io_read && why <= reason::signal) return way_kind::io;
  return way_kind::queue;  // for another thread
}

way_kind way_of(const cause_part& part) {
  switch (part.what) {
    case activity::holding:
      return way_kind::lock;
    case activity::hogging:
      return way_kind::hog;
    case activity::running:
      return way_kind::compute;
    case activity::waiting:
      return way_of_wait(part.waited_in);
    default:
      return is_unexplained(part.what) ? way_kind::unexplained : way_kind::queue;
  }
}

// The frames that say which line of code a site is. Its callers do not matter. Without names, though, the innermost
// frames may be ldb's own, and then only the whole chain tells sites apart.
std::vector<user_frame> line_of(const call_site& site) {
  if (site.frames.empty() || site.frames.front().function.empty()) return site.frames;
  return {site.frames.front(), *site.function()};
}

struct cause_key {
  enum class subject : std::uint8_t { code, thread, queueing, unexplained };

  subject is = subject::unexplained;
  std::vector<user_frame> line{};
  std::string thread{};
  std::string request{};

  friend auto operator<=>(const cause_key&, const cause_key&) = default;
};

template <typename Value>
void keep_if_same(std::optional<Value>& kept, const Value& value) {
  if (kept != value) kept.reset();
}

class cause_gatherer {
 public:
  cause_gatherer(const std::vector<std::string>& names, site_resolver& sites) : names_{names}, sites_{sites} {}

  // In order of falling delay, so that the first charge of a cause or a part gives it its call chains.
  void add(const charge& what, std::uint64_t delay_ns) {
    const auto [found, added] = causes_.try_emplace(key_of(what.what, what.who));
    cause& entry = found->second;
    add_to(entry.delay_ns, delay_ns);
    if (has_culprit(what.what)) describe_culprit(entry, what.who, added);

    const std::string& lock = names_[what.who.lock];
    auto part = std::ranges::find_if(entry.parts, [&](const cause_part& each) {
      return each.what == what.what && each.backlog == what.backlog && each.waited_in == what.waited_in &&
             each.lock == lock;
    });
    if (part == entry.parts.end())
      part = entry.parts.insert(part, {what.what,
                                       what.backlog,
                                       what.waited_in,
                                       lock,
                                       0,
                                       {},
                                       sites_.resolve(what.waited_at),
                                       sites_.resolve(what.waiter_site)});
    add_to(part->delay_ns, delay_ns);
    if (what.worker != trace::no_worker) part->workers.insert(what.worker);
  }

  std::vector<cause> finish(const ledger& charges) {
    const auto absent = charges.delay_ns.find({activity::worker_absent});
    const std::uint64_t absent_ns = absent != charges.delay_ns.end() ? absent->second : 0;
    for (auto& [key, entry] : causes_) {
      rank_by(entry.parts, &cause_part::delay_ns);
      sum_ways(entry);
      entry.doubtful = is_wall_time(entry.parts.front()) && absent_ns > entry.delay_ns / doubt_ratio;
    }
    for (const auto& [kind, figures] : charges.stalls) {
      const auto found = causes_.find(key_of(kind.first, kind.second));
      if (found == causes_.end()) continue;
      const activity largest = found->second.parts.front().what;
      if (kind.first != (largest == activity::running ? activity::hogging : largest)) continue;
      add_to(found->second.stalls.count, figures.count);
      add_to(found->second.stalls.total_ns, figures.total_ns);
    }

    std::vector<cause> ranked;
    ranked.reserve(causes_.size());
    for (auto& [key, entry] : causes_) ranked.push_back(std::move(entry));
    rank_by(ranked, &cause::delay_ns);
    return ranked;
  }

 private:
  cause_key key_of(activity what, const culprit& who) {
    if (is_unexplained(what)) return {cause_key::subject::unexplained};
    if (!has_culprit(what)) return {cause_key::subject::queueing};
    const call_site& site = sites_.resolve(who.site);
    if (!site.frames.empty()) return {cause_key::subject::code, line_of(site)};
    return {cause_key::subject::thread, line_of(sites_.resolve(who.spawn_site)), names_[who.thread_name],
            names_[who.request]};
  }

  void describe_culprit(cause& entry, const culprit& who, bool first) {
    const call_site& spawn_site = sites_.resolve(who.spawn_site);
    if (first) {
      entry.site = sites_.resolve(who.site);
      if (!names_[who.thread_name].empty()) entry.thread = names_[who.thread_name];
      if (!spawn_site.frames.empty()) entry.spawn_site = spawn_site;
      if (!names_[who.request].empty()) entry.request = names_[who.request];
      return;
    }
    keep_if_same(entry.thread, names_[who.thread_name]);
    keep_if_same(entry.request, names_[who.request]);
    if (entry.spawn_site && line_of(*entry.spawn_site) != line_of(spawn_site)) entry.spawn_site.reset();
  }

  static void sum_ways(cause& entry) {
    for (const cause_part& part : entry.parts) {
      auto sum = std::ranges::find(entry.ways, way_of(part), &way::kind);
      if (sum == entry.ways.end()) sum = entry.ways.insert(sum, {way_of(part)});
      add_to(sum->delay_ns, part.delay_ns);
      if (part.backlog) add_to(sum->backlog_ns, part.delay_ns);
    }
    rank_by(entry.ways, &way::delay_ns);
  }

  const std::vector<std::string>& names_;
  site_resolver& sites_;
  std::map<cause_key, cause> causes_;
};

}  // namespace

std::string_view to_string(way_kind kind) noexcept {
  static constexpr auto words = std::to_array<std::string_view>(
      {"lock", "hog", "blocking_call", "compute", "io", "sleep", "queue", "unexplained"});
  return words[static_cast<std::size_t>(kind)];
}

std::vector<cause> gather_causes(const ledger& charges, const std::vector<std::string>& names, site_resolver& sites) {
  std::vector<std::pair<charge, std::uint64_t>> largest_first{charges.delay_ns.begin(), charges.delay_ns.end()};
  rank_by(largest_first, [](const auto& each) { return each.second; });

  cause_gatherer gatherer{names, sites};
  for (const auto& [what, delay_ns] : largest_first) gatherer.add(what, delay_ns);
  return gatherer.finish(charges);
}

}  // namespace ldb::analysis
