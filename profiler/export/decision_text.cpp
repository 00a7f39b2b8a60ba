#include "profiler/export/decision_text.hpp"

#include <fmt/core.h>

#include <array>

#include "profiler/export/table.hpp"

namespace ldb::exporting {
namespace {

constexpr std::size_t first_decisions_shown = 6;
constexpr std::size_t last_decisions_shown = 6;
constexpr std::size_t most_zones_named = 6;
constexpr std::size_t most_path_zones_named = 4;

template <typename Value, std::size_t Count>
std::string_view word_for(Value value, const std::array<std::string_view, Count>& words) noexcept {
  const auto index = static_cast<std::size_t>(value) - 1;
  return index < Count ? words[index] : "unknown";
}

std::string zone_path_text(const std::vector<std::string>& path) {
  const std::size_t hidden = path.size() - std::min(path.size(), most_path_zones_named);
  std::string text = hidden > 0 ? "..." : "";
  for (const std::string& name : std::span{path}.subspan(hidden))
    text += (text.empty() ? "" : " > ") + quoted_name(name);
  return text;
}

// A function without a name goes by its location in the path.
std::string place_text(const analysis::named_decision& named) {
  if (named.path.empty()) return "an unknown place";
  return frame_text({named.path.back() == named.location ? "" : named.path.back(), named.location});
}

std::string subject_text(const analysis::named_decision& named) {
  std::string place = place_text(named);
  switch (named.made.on.kind) {
    case trace::path_kind::zone:
      return "zone " + zone_path_text(named.path);
    case trace::path_kind::call:
      return place;
    case trace::path_kind::request:
    case trace::path_kind::handler:
      return "request " + zone_path_text(named.path);
    case trace::path_kind::blocking_point:
      return "the work up to " + place;
    case trace::path_kind::spawn_site:
      return named.path.empty() ? "the work of the main thread" : "the work of the threads from " + place;
  }
  return "a path";
}

std::string zone_list_text(const std::vector<std::string>& zones) {
  std::string text;
  for (const std::string& name : first_of(zones, most_zones_named))
    text += (text.empty() ? "" : ", ") + quoted_name(name);
  if (zones.size() > most_zones_named) text += " and " + count_text(zones.size() - most_zones_named) + " more";
  return text;
}

std::string ground_text(const trace::decision& made) {
  const auto thousandths = [](std::uint64_t value) { return static_cast<double>(value) / 1000; };
  const std::string seen = duration_text(made.seen);
  const std::string expected = duration_text(made.expected);
  switch (made.why) {
    case trace::ground::slower:
      return fmt::format("got slower, from {} to {}", expected, seen);
    case trace::ground::slower_on_average:
      return fmt::format("got slower on average, from {} to {}", expected, seen);
    case trace::ground::more_often:
      return fmt::format("occurs {:.1f} times as often",
                         thousandths(made.seen) / thousandths(std::max<std::uint64_t>(made.expected, 1)));
    case trace::ground::back_to_usual:
      return made.seen == 0 ? "no longer occurs" : "settled, back at " + seen;
    case trace::ground::steady:
      return fmt::format("settled at {}, which counts as usual from now on", seen);
    case trace::ground::lies_under:
      return "has details";
    case trace::ground::hot:
      return fmt::format("{} {} of the events",
                         made.on.kind == trace::path_kind::zone ? "is stable, and makes" : "steadily makes",
                         percent_text(thousandths(made.seen)));
    case trace::ground::cooled:
      return fmt::format("makes only {} of the events now", percent_text(thousandths(made.seen)));
  }
  return "changed";
}

std::string action_text(const analysis::named_decision& named) {
  const trace::decision& made = named.made;
  switch (made.what) {
    case trace::action::focus:
      return made.setting == 0 ? "looking closer" : "looking closer, with a tick of " + duration_text(made.setting);
    case trace::action::unfocus:
      return named.zones.empty() ? "no longer looking closer" : "turned off " + zone_list_text(named.zones);
    case trace::action::show_zones:
      return "turned on " + zone_list_text(named.zones);
    case trace::action::sample:
      return fmt::format("sampled 1 in {}, with counts scaled back", count_text(made.setting));
    case trace::action::keep_all:
      return "recorded in full again";
  }
  return "an action that needs a newer ldbprof";
}

}  // namespace

std::string_view to_string(trace::action what) noexcept {
  return word_for(what, std::to_array<std::string_view>({"focus", "unfocus", "show_zones", "sample", "keep_all"}));
}

std::string_view to_string(trace::ground why) noexcept {
  return word_for(why, std::to_array<std::string_view>({"slower", "slower_on_average", "more_often", "back_to_usual",
                                                        "steady", "lies_under", "hot", "cooled"}));
}

std::string_view to_string(trace::path_kind kind) noexcept {
  return word_for(
      kind, std::to_array<std::string_view>({"zone", "call", "request", "handler", "blocking_point", "spawn_site"}));
}

std::string decision_text(const analysis::named_decision& named) {
  return fmt::format("{} {}: {}", subject_text(named), ground_text(named.made), action_text(named));
}

std::string decisions_text(const std::vector<analysis::named_decision>& all) {
  if (all.empty()) return {};
  table rows;
  for (std::size_t index = 0; index < all.size(); ++index) {
    const std::size_t hidden = all.size() - std::min(all.size(), index + last_decisions_shown);
    if (index == first_decisions_shown && hidden > 1) {
      rows.push_back({"", fmt::format("and {}; --json lists all", count_text(hidden, "more decision"))});
      index += hidden;
    }
    rows.push_back({duration_text(all[index].made.time), decision_text(all[index])});
  }
  return "Adaptive tracing decided:\n" + figures_text(rows);
}

}  // namespace ldb::exporting
