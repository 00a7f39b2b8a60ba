#include "profiler/recorder/adaptive/focus.hpp"

#include <algorithm>

namespace ldb::detail {
namespace {

constexpr std::size_t most_subjects = 8;
constexpr std::size_t most_zones_of_a_subject = 256;
constexpr std::size_t most_sightings = 1 << 17;
constexpr std::uint64_t longest_search_ns = 500'000'000;
constexpr std::uint64_t time_between_searches_ns = 2'000'000'000;

}  // namespace

// A slow function makes its callers and its request slow too. Only for zones is it known what lies inside what, so for
// the others a path that is not much longer and cost about as much is taken to be inside.
bool focus::is_explained(const finding& outer) const {
  return std::ranges::any_of(subjects_, [&](const subject& each) {
    const finding& inner = each.cause;
    if (inner.extra_share < outer.extra_share / 2) return false;
    if (paths_.is_zone(inner.path) && paths_.is_zone(outer.path)) return paths_.is_within(inner.path, outer.path);
    return paths_[inner.path].kind != trace::path_kind::request && inner.duration_ns / 2 <= outer.duration_ns;
  });
}

std::vector<trace::decision> focus::review(deviation_finder::changes found, std::uint64_t now, std::uint64_t tick_ns) {
  std::vector<trace::decision> made;
  const auto decide = [&](trace::action what, const finding& cause) -> trace::decision& {
    return made.emplace_back(
        trace::decision{now, what, cause.why, paths_.describe(cause.path), cause.expected, cause.seen});
  };

  for (subject& each : subjects_) {
    if (each.zones_told == each.zones.size()) continue;
    decide(trace::action::show_zones, {each.cause.path, trace::ground::lies_under})
        .zones.assign(each.zones.begin() + static_cast<std::ptrdiff_t>(each.zones_told), each.zones.end());
    each.zones_told = each.zones.size();
  }
  for (const finding& settled : found.settled) {
    const auto known = std::ranges::find(subjects_, settled.path, [](const subject& each) { return each.cause.path; });
    if (known == subjects_.end()) continue;
    decide(trace::action::unfocus, settled).zones = known->zones;
    subjects_.erase(known);
  }

  // The deepest first. Of paths of about one length, a zone says best what lies under it, and then a call.
  std::ranges::sort(found.began, {}, [&](const finding& each) {
    const trace::path_kind kind = paths_[each.path].kind;
    const std::uint64_t quarters = kind == trace::path_kind::zone ? 2 : kind == trace::path_kind::call ? 3 : 4;
    return std::tuple{kind == trace::path_kind::request, each.duration_ns * quarters, ~each.path};
  });
  const std::size_t earlier_subjects = subjects_.size();
  for (const finding& began : found.began) {
    if (subjects_.size() == most_subjects || is_explained(began)) continue;
    subjects_.push_back({began});
    decide(trace::action::focus, began).setting = tick_ns;
  }
  set_switches(subjects_.size() > earlier_subjects, now);
  return made;
}

void focus::set_switches(bool has_new_subject, std::uint64_t now) {
  if (!switch_.load(relaxed) && subjects_.empty()) return;
  if (has_new_subject || (!is_searching_ && now - search_began_ >= time_between_searches_ns)) {
    is_searching_ = true;
    search_began_ = now;
    for (subject& each : subjects_) each.was_searched = paths_.is_zone(each.cause.path);
  } else if (std::ranges::all_of(subjects_, &subject::was_searched) || now - search_began_ >= longest_search_ns) {
    is_searching_ = false;
  }
  is_searching_ &= is_active();
  if (!is_searching_) {
    sightings_ = {};
    sighting_count_ = 0;
  }
  for (trace::name_id id = 1, last = names_.last_name(); id <= last; ++id)
    if (names_.is_detail(id)) names_.mute(id, !is_searching_ && !is_wanted(id));
  switch_.store(is_active(), relaxed);
}

bool focus::is_wanted(trace::name_id detail) const noexcept {
  return std::ranges::any_of(subjects_,
                             [&](const subject& each) { return std::ranges::count(each.zones, detail) != 0; });
}

bool focus::admit(trace::name_id detail, path_index around, trace::thread_id thread, std::uint64_t time) {
  bool is_under_some = false;
  for (subject& each : subjects_) {
    const bool is_known = std::ranges::count(each.zones, detail) != 0;
    if (!paths_.is_zone(each.cause.path)) {
      is_under_some |= is_known;
    } else if (paths_.is_within(around, each.cause.path) && (is_known || each.zones.size() < most_zones_of_a_subject)) {
      is_under_some = true;
      if (!is_known) each.zones.push_back(detail);
    }
  }
  if (is_searching_ && !is_under_some && sighting_count_ < most_sightings) {
    ++sighting_count_;
    sightings_[thread].push_back({time, detail});
  }
  return is_under_some;
}

void focus::search_span(path_index path, trace::thread_id thread, std::uint64_t start, std::uint64_t end) {
  const auto own = std::ranges::find(subjects_, path, [](const subject& each) { return each.cause.path; });
  if (own == subjects_.end()) return;
  own->was_searched |= start > search_began_;
  const auto seen = sightings_.find(thread);
  if (seen == sightings_.end()) return;
  for (auto each = std::ranges::lower_bound(seen->second, start, {}, &sighting::time);
       each != seen->second.end() && each->time <= end; ++each)
    if (std::ranges::count(own->zones, each->detail) == 0 && own->zones.size() < most_zones_of_a_subject)
      own->zones.push_back(each->detail);
}

}  // namespace ldb::detail
