#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "profiler/export/diff_output.hpp"

namespace ldb::exporting {
namespace {

namespace diff = analysis::diff;
using nlohmann::ordered_json;

std::int64_t whole_number(double value) { return std::llround(std::clamp(value, -0x1p62, 0x1p62)); }

ordered_json text_or_nothing(std::string_view text) { return text.empty() ? ordered_json() : ordered_json(text); }

ordered_json deviation_json(const diff::deviation& found) {
  static constexpr auto metrics =
      std::to_array<std::string_view>({"duration", "count", "wait", "load", "descheduled", "queueing", "speed"});
  static constexpr auto sources = std::to_array<std::string_view>({"measured", "calls", "samples", "first_samples"});
  const bool is_time =
      found.what != diff::metric::count && found.what != diff::metric::load && found.what != diff::metric::speed;
  const auto figure = [&](double value) {
    return is_time ? ordered_json(whole_number(value)) : ordered_json(std::round(value * 1e6) / 1e6);
  };
  const std::string_view wait = found.why == trace::reason::none ? "kernel" : to_string(found.why);
  return {{"path", found.path},
          {"metric", metrics.at(static_cast<std::size_t>(found.what))},
          {"expected", figure(found.expected)},
          {"seen", figure(found.seen)},
          {"per", text_or_nothing(found.per)},
          {"origin", found.is_internal ? "internal" : "external"},
          {"change", change_word(found)},
          {"improvement", found.is_improvement()},
          {"impact_ns", whole_number(found.impact_ns)},
          {"chance", found.chance},
          {"evidence", sources.at(static_cast<std::size_t>(found.named_by))},
          {"waited_in", text_or_nothing(found.is_wait ? wait : "")},
          {"lock", text_or_nothing(found.lock)},
          {"other_paths", found.other_paths}};
}

ordered_json undecided_json(const diff::deviation& found) {
  ordered_json object = deviation_json(found);
  object["origin"] = nullptr;
  return object;
}

ordered_json outline_json(const diff::run_outline& run) {
  return {{"program", run.program},
          {"duration_ns", whole_number(run.duration_ns)},
          {"requests", whole_number(run.requests)}};
}

template <typename Item, typename Convert>
ordered_json list_of(const std::vector<Item>& items, Convert convert) {
  ordered_json list = ordered_json::array();
  for (const Item& each : items) list.push_back(convert(each));
  return list;
}

std::string_view verdict_of(const diff::comparison& result) {
  if (result.deviations.empty()) return result.is_inconclusive ? "inconclusive" : "unchanged";
  const auto internal = std::ranges::count(result.deviations, true, &diff::deviation::is_internal);
  return internal == 0 ? "external" : internal == std::ssize(result.deviations) ? "internal" : "both";
}

}  // namespace

std::string diff_json(const diff::comparison& result) {
  const ordered_json object{
      {"verdict", verdict_of(result)},
      {"deviations", list_of(result.deviations, deviation_json)},
      {"observations", list_of(result.observations, deviation_json)},
      {"undecided", list_of(result.undecided, undecided_json)},
      {"compared_paths", result.compared_paths},
      {"detectable", result.detectable > 0 ? ordered_json(std::round(result.detectable * 100) / 100) : ordered_json()},
      {"resolution_ns", result.resolution_ns > 0 ? ordered_json(whole_number(result.resolution_ns)) : ordered_json()},
      {"baselines", list_of(result.baselines, outline_json)},
      {"new", outline_json(result.latest)},
      {"warnings", result.warnings}};
  return object.dump(2, ' ', true, ordered_json::error_handler_t::replace) + '\n';
}

}  // namespace ldb::exporting
