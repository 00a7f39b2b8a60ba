#include "profiler/analysis/tail/cause_gatherer.hpp"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "profiler/analysis/ranking.hpp"

namespace ldb::analysis {
namespace {

using debt_list = std::vector<const debt*>;

// A busy worker spends less time in its own loop than in threads, so fewer of its deschedules fall there.
constexpr std::uint64_t doubt_ratio = 4;
constexpr double nearly_all = 0.9;
constexpr double least_counted_share = 0.75;
constexpr double least_share_of_a_stall = 0.25;

// The value with the most delay, and its share.
template <typename Figure>
auto heaviest(const debt_list& debts, Figure figure) {
  using value = std::remove_cvref_t<decltype(figure(charge{}))>;
  std::map<value, std::uint64_t> sums;
  std::uint64_t total_ns = 0;
  for (const debt* each : debts) {
    add_to(sums[figure(each->on)], each->delay_ns);
    add_to(total_ns, each->delay_ns);
  }
  const auto most = std::ranges::max_element(sums, {}, [](const auto& sum) { return sum.second; });
  return std::pair{most->first, share_of(most->second, total_ns)};
}

template <typename Test>
double share_where(const debt_list& debts, Test holds) {
  const auto [mostly, share] = heaviest(debts, holds);
  return mostly ? share : 1 - share;
}

std::vector<way> ways_of(const std::vector<cause_part>& parts) {
  std::vector<way> ways;
  for (const cause_part& part : parts) {
    auto sum = std::ranges::find(ways, part.kind(), &way::kind);
    if (sum == ways.end()) sum = ways.insert(sum, {part.kind()});
    add_to(sum->delay_ns, part.delay_ns);
    if (part.backlog) add_to(sum->backlog_ns, part.delay_ns);
  }
  rank_by(ways, &way::delay_ns);
  return ways;
}

}  // namespace

bool is_same_part(const cause_part& left, const cause_part& right) noexcept {
  const auto key = [](const cause_part& part) {
    return std::tie(part.what, part.backlog, part.waited_in, part.timed_out, part.in_kernel, part.is_unseen, part.link,
                    part.lock);
  };
  return key(left) == key(right);
}

call_site cause_gatherer::folded_site(const charge& on) const {
  const std::vector<user_frame>& frames = names_[on.who.place].site.frames;
  return {{frames.begin() + static_cast<std::ptrdiff_t>(folds_.depth_of(on)), frames.end()}};
}

std::size_t cause_gatherer::key_of(const charge& whole) {
  const culprit& who = whole.who;
  const charge on{.what = whole.what,
                  .who = {who.place, who.hold_site, who.thread_name, who.spawn_site, who.request, who.waited_in}};
  if (const auto known = known_keys_.find(on); known != known_keys_.end()) return known->second;

  std::vector<std::string> words;
  const auto add_spawn_site = [&] {
    if (const call_site& spawn = names_.site_of(who.spawn_site); !spawn.frames.empty())
      words.push_back(spawn.frames.front().location);
  };
  if (const call_site site = folded_site(on); !has_culprit(on.what)) {
    words = {is_unexplained(on.what) ? "unexplained"
             : is_os(on.what)        ? "os"
             : is_held_back(on.what) ? "held back"
                                     : "queue"};
  } else if (site.frames.empty()) {
    words = {"thread", names_.name_of(who.thread_name), names_.name_of(who.request)};
    add_spawn_site();
  } else if (site.frames.front().function.empty()) {
    // Without names the innermost frames may be ldb's own, and only the whole chain tells sites apart.
    words = {"code"};
    for (const user_frame& frame : site.frames) words.push_back(frame.location);
  } else {
    // A name is not enough: all the lambdas of a function share one, and so may the functions of two files.
    const user_frame& innermost = site.frames.front();
    words = {"code", innermost.function, site.function()->function,
             innermost.location.substr(0, innermost.location.find_last_of(":+"))};
    if (innermost.function.ends_with("lambda")) add_spawn_site();
  }
  return known_keys_[on] = keys_.try_emplace(std::move(words), keys_.size()).first->second;
}

cause_part cause_gatherer::part_of(const charge& on) const {
  // A backlog is one part, whatever its stall consisted of; and so is a hold, whether in a system call or not.
  const bool is_hold = on.what == activity::holding;
  return {.what = on.what,
          .backlog = on.backlog,
          .waited_in = is_hold && on.backlog ? trace::reason::none : on.who.waited_in,
          .timed_out = !is_hold && on.who.timed_out,
          .in_kernel = !is_hold && on.who.in_kernel,
          .is_unseen = on.who.is_unseen,
          .link = on.what == activity::helping || on.what == activity::serving_others ? on.way.link.why
                                                                                      : trace::reason::none,
          .lock = is_hold || on.what == activity::behind_holds ? names_.name_of(on.way.lock) : ""};
}

std::vector<cause_part> cause_gatherer::parts_of(const debt_list& debts) {
  std::vector<std::pair<cause_part, debt_list>> groups;
  for (const debt* each : debts) {
    cause_part part = part_of(each->on);
    auto group = std::ranges::find_if(groups, [&](const auto& known) { return is_same_part(known.first, part); });
    if (group == groups.end()) group = groups.emplace(group, std::move(part), debt_list{});
    add_to(group->first.delay_ns, each->delay_ns);
    if (each->on.in_long_step || each->on.backlog) add_to(group->first.in_long_steps_ns, each->delay_ns);
    if (each->on.worker != trace::no_worker) group->first.workers.insert(each->on.worker);
    group->second.push_back(each);
  }

  std::vector<cause_part> parts;
  for (auto& [part, members] : groups) {
    part.waiter_site = names_.site_of(heaviest(members, [](const charge& on) { return on.way.link.site; }).first);
    if (const auto [name, share] = heaviest(members, [](const charge& on) { return on.who.request; });
        part.what == activity::behind_turns && share > 0.5)
      part.busy_with = names_.name_of(name);
    parts.push_back(std::move(part));
  }
  rank_by(parts, &cause_part::delay_ns);
  return parts;
}

std::vector<callee> cause_gatherer::callees_of(const debt_list& debts) {
  std::set<place_id> places;
  std::uint64_t fair_samples = 0;
  double fair_ns = 0;
  double unfair_ns = 0;
  for (const debt* each : debts) {
    const named_place& place = names_[each->on.who.place];
    if (places.insert(each->on.who.place).second) fair_samples += place.fair_samples;
    if (place.fair_samples > 0) fair_ns += static_cast<double>(each->delay_ns);
    if (place.is_unfair) unfair_ns += static_cast<double>(each->delay_ns);
  }
  const bool has_enough = fair_samples >= fewest_fair_samples;

  std::map<std::pair<std::string, std::string>, double> sums;
  double total_ns = 0;
  for (const debt* each : debts) {
    const named_place& place = names_[each->on.who.place];
    auto time_ns = static_cast<double>(each->delay_ns);
    if (has_enough && place.is_unfair) continue;
    if (has_enough && place.fair_samples > 0) time_ns *= 1 + unfair_ns / fair_ns;
    total_ns += time_ns;
    if (const std::size_t depth = folds_.depth_of(each->on); depth > 0) {
      sums[{place.site.frames[depth - 1].function, ""}] += time_ns;
    } else {
      sums[place.innermost.empty() ? std::pair{place.library_call, std::string{}}
                                   : std::pair{place.innermost, place.library_call}] += time_ns;
    }
  }
  std::vector<callee> callees;
  for (const auto& [called, time_ns] : sums)
    if (!called.first.empty()) callees.push_back({called.first, called.second, time_ns / total_ns});
  rank_by(callees, &callee::share);
  return callees;
}

cause cause_gatherer::describe(std::size_t key, const debt_list& debts) {
  cause entry;
  entry.key = key;
  for (const debt* each : debts) add_to(entry.delay_ns, each->delay_ns);
  entry.parts = parts_of(debts);
  entry.ways = ways_of(entry.parts);
  if (!entry.has_culprit()) return entry;

  // The callers with the most delay, and under those the lines with the most.
  const auto callers_of = [&](const charge& on) {
    const std::vector<function_id>& path = names_.functions_of(names_[on.who.place].path);
    return std::vector(path.begin() + static_cast<std::ptrdiff_t>(folds_.depth_of(on)), path.end());
  };
  const std::vector<function_id> callers = heaviest(debts, callers_of).first;
  debt_list under_them = debts;
  std::erase_if(under_them, [&](const debt* each) { return callers_of(each->on) != callers; });
  entry.site = heaviest(under_them, [&](const charge& on) { return folded_site(on); }).first;
  entry.caller_share = share_where(debts, [&](const charge& on) {
    const std::vector<function_id> its = callers_of(on);
    return its.size() < 2 || callers.size() < 2 || its[1] == callers[1];
  });
  entry.callees = callees_of(debts);

  const auto common_name = [&](trace::name_id culprit::* field) -> std::optional<std::string> {
    const auto [name, share] = heaviest(debts, [&](const charge& on) { return names_.name_of(on.who.*field); });
    return share >= nearly_all && !name.empty() ? std::optional{name} : std::nullopt;
  };
  entry.thread = common_name(&culprit::thread_name);
  entry.request = common_name(&culprit::request);
  const auto [spawn_site, share] = heaviest(debts, [](const charge& on) { return on.who.spawn_site; });
  if (share >= nearly_all && !names_.site_of(spawn_site).frames.empty()) entry.spawn_site = names_.site_of(spawn_site);
  return entry;
}

std::vector<cause> cause_gatherer::gather(const std::vector<debt>& debts) {
  std::map<std::size_t, debt_list> by_key;
  std::uint64_t absent_ns = 0;
  for (const debt& each : debts) {
    by_key[key_of(each.on)].push_back(&each);
    if (each.on.what == activity::worker_absent) add_to(absent_ns, each.delay_ns);
  }
  std::vector<cause> causes;
  for (const auto& [key, members] : by_key) {
    cause& entry = causes.emplace_back(describe(key, members));
    const cause_part& largest = entry.parts.front();
    entry.doubtful = entry.has_culprit() && largest.waited_in == trace::reason::none && !largest.in_kernel &&
                     absent_ns > entry.delay_ns / doubt_ratio;
  }
  rank_by(causes, &cause::delay_ns);
  return causes;
}

// One stall may be a turn, a hold and a step at once. A cause counts the kind that goes with its largest part.
void cause_gatherer::count_stalls(const episode_sample& stalls, std::vector<cause>& causes) {
  std::map<std::pair<std::size_t, activity>, stall_figures> figures;
  for (const episode& stall : stalls.episodes) {
    std::map<std::size_t, std::uint64_t> times_ns;
    std::uint64_t length_ns = 0;
    for (const episode::part& part : stall.parts) {
      add_to(times_ns[key_of(part.on)], part.time_ns);
      add_to(length_ns, part.time_ns);
    }
    for (const auto& [key, time_ns] : times_ns) {
      if (share_of(time_ns, length_ns) < least_share_of_a_stall) continue;
      stall_figures& sum = figures[{key, stall.what}];
      add_to(sum.count, stalls.stride);
      add_to(sum.total_ns, times(time_ns, stalls.stride));
    }
  }
  for (cause& entry : causes) {
    const cause_part& largest = entry.parts.front();
    if (largest.what == activity::holding || largest.what == activity::hogging)
      entry.stalls = figures[{entry.key, largest.what}];
    // A step is long only beside the thread's usual one. If that misses much of the delay, a count would mislead.
    if ((largest.what == activity::own || largest.what == activity::helping) &&
        share_of(largest.in_long_steps_ns, largest.delay_ns) >= least_counted_share)
      entry.stalls = figures[{entry.key, activity::own}];
  }
}

}  // namespace ldb::analysis
