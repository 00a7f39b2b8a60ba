#include "profiler/export/diff_model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "profiler/format/reader.hpp"

namespace ldb::exporting {
namespace {

using analysis::diff::amount;
using analysis::diff::cell;
using analysis::diff::path_figures;
using analysis::diff::run_summary;
using analysis::diff::step_kind;
using analysis::diff::window_count;
using document = nlohmann::ordered_json;

constexpr std::string_view format_name = "ldbprof diff model";
constexpr double greatest_figure = 1e30;
constexpr int deepest_nesting = 16;

constexpr auto kind_names =
    std::to_array<std::string_view>({"root", "request", "zone", "call", "turn", "wait", "sample"});

template <typename Owner, typename Value>
using field = std::pair<const char*, Value Owner::*>;

constexpr auto run_figures =
    std::to_array<field<run_summary, double>>({{"duration_ns", &run_summary::duration_ns},
                                               {"workers", &run_summary::workers},
                                               {"running_ns", &run_summary::running_ns},
                                               {"descheduled_ns", &run_summary::descheduled_ns},
                                               {"queued_ns", &run_summary::queued_ns},
                                               {"resolution_ns", &run_summary::resolution_ns},
                                               {"blind_ns", &run_summary::blind_ns}});
constexpr auto run_flags =
    std::to_array<field<run_summary, bool>>({{"truncated", &run_summary::is_truncated},
                                             {"lossy", &run_summary::has_loss},
                                             {"too_many_paths", &run_summary::has_too_many_paths}});
constexpr auto path_flags = std::to_array<field<path_figures, bool>>(
    {{"lifelong", &path_figures::is_lifelong}, {"wall_time", &path_figures::is_wall_time}});
constexpr auto cell_parts = std::to_array<field<cell, amount>>(
    {{"all", &cell::all}, {"clean", &cell::clean}, {"nested", &cell::nested}, {"fine", &cell::fine}});

// JSON holds only valid UTF-8, and a name must match byte for byte when it is read again.
std::string encoded(std::string_view name) {
  std::string text;
  for (const char each : name) {
    const auto byte = static_cast<unsigned char>(each);
    text += byte < 0x20 || byte >= 0x7f || each == '%' ? fmt::format("%{:02X}", byte) : std::string(1, each);
  }
  return text;
}

document encoded(const std::vector<std::string>& names) {
  document list = document::array();
  for (const std::string& each : names) list.push_back(encoded(each));
  return list;
}

document compact(double value) {
  return value == std::floor(value) && value < 0x1p62 ? document(std::llround(value)) : document(value);
}
document whole_ns(double value) { return compact(std::round(value)); }

document path_document(const path_figures& path) {
  document object{{"parent", path.parent},
                  {"kind", kind_names.at(static_cast<std::size_t>(path.last.kind))},
                  {"name", encoded(path.last.name)},
                  {"chain", encoded(path.last.chain)},
                  {"reason", static_cast<unsigned>(path.last.why)},
                  {"caller", encoded(path.caller)},
                  {"thread", path.thread},
                  {"short_ns", whole_ns(path.short_ns)},
                  {"spread", compact(std::round(path.spread * 1000) / 1000)},
                  {"waits", compact(path.waits)},
                  {"doubtful_ns", whole_ns(path.doubtful_ns)}};
  for (const auto& [key, flag] : path_flags) object[key] = path.*flag;
  for (const auto& [key, part] : cell_parts) {
    document pairs = document::array();
    bool is_used = false;
    for (const cell& figures : path.windows) {
      pairs.push_back({compact((figures.*part).count), whole_ns((figures.*part).ns)});
      is_used |= figures.*part != amount{};
    }
    if (is_used) object[key] = std::move(pairs);
  }
  return object;
}

document run_document(const run_summary& run) {
  document object{{"program", encoded(run.program)},
                  {"unnamed_code", encoded(run.unnamed_code)},
                  {"warnings", encoded(run.warnings)}};
  for (const auto& [key, figure] : run_figures) object[key] = whole_ns(run.*figure);
  for (const auto& [key, flag] : run_flags) object[key] = run.*flag;
  for (const double length : run.window_ns) object["window_ns"].push_back(whole_ns(length));
  document& paths = object["paths"] = document::array();
  for (std::size_t index = 1; index < run.paths.size(); ++index) paths.push_back(path_document(run.paths[index]));
  return object;
}

[[noreturn]] void reject_model(std::string_view cause) {
  throw trace::format_error{fmt::format("is a damaged model ({}); save it again from its traces", cause)};
}

std::string decoded(const document& value) {
  const std::string& text = value.get_ref<const std::string&>();
  std::string name;
  for (std::size_t at = 0; at < text.size(); ++at) {
    unsigned char byte = static_cast<unsigned char>(text[at]);
    if (text[at] == '%') {
      const char* const digits = text.data() + at + 1;
      if (text.size() - at < 3 || std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2)
        reject_model("a name has a wrong escape");
      at += 2;
    }
    name += static_cast<char>(byte);
  }
  return name;
}

const document::array_t& list_in(const document& value, std::size_t least, std::size_t most) {
  if (!value.is_array() || value.size() < least || value.size() > most) reject_model("a list has the wrong length");
  return value.get_ref<const document::array_t&>();
}

std::vector<std::string> decoded_list(const document& value, std::size_t most) {
  std::vector<std::string> names;
  for (const document& each : list_in(value, 0, most)) names.push_back(decoded(each));
  return names;
}

double figure_in(const document& value) {
  const auto figure = value.get<double>();
  if (!(figure == 0 || (figure >= 1 / greatest_figure && figure <= greatest_figure)))
    reject_model("a figure is out of range");
  return figure;
}

std::uint64_t number_in(const document& value, std::uint64_t most) {
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() > most) reject_model("a number is out of range");
  return value.get<std::uint64_t>();
}

path_figures read_path(const document& object, std::size_t earlier) {
  const auto kind = std::ranges::find(kind_names, object.at("kind").get<std::string>());
  if (kind == kind_names.begin() || kind == kind_names.end()) reject_model("a path is of no known kind");
  path_figures path{static_cast<analysis::diff::path_id>(number_in(object.at("parent"), earlier - 1)),
                    {static_cast<step_kind>(kind - kind_names.begin()), decoded(object.at("name")),
                     decoded_list(object.at("chain"), analysis::diff::max_depth),
                     static_cast<trace::reason>(number_in(object.at("reason"), UINT8_MAX))},
                    decoded(object.at("caller"))};
  path.thread = number_in(object.at("thread"), UINT64_MAX);
  path.short_ns = figure_in(object.at("short_ns"));
  path.spread = figure_in(object.at("spread"));
  path.waits = figure_in(object.at("waits"));
  path.doubtful_ns = figure_in(object.at("doubtful_ns"));
  for (const auto& [key, flag] : path_flags) path.*flag = object.at(key).get<bool>();
  for (const auto& [key, part] : cell_parts) {
    if (!object.contains(key)) continue;
    path.windows.resize(window_count);
    for (std::size_t window = 0; const document& pair : list_in(object[key], window_count, window_count))
      path.windows[window++].*part = {figure_in(list_in(pair, 2, 2)[0]), figure_in(pair[1])};
  }
  return path;
}

run_summary read_run(const document& object) {
  run_summary run;
  run.program = decoded(object.at("program"));
  run.unnamed_code = decoded(object.at("unnamed_code"));
  run.warnings = decoded_list(object.at("warnings"), SIZE_MAX);
  for (const auto& [key, figure] : run_figures) run.*figure = figure_in(object.at(key));
  for (const auto& [key, flag] : run_flags) run.*flag = object.at(key).get<bool>();
  for (const document& length : list_in(object.at("window_ns"), window_count, window_count))
    run.window_ns.push_back(figure_in(length));

  run.paths.emplace_back();
  std::vector<std::size_t> depths{0};
  for (const document& each : list_in(object.at("paths"), 0, analysis::diff::max_paths)) {
    run.paths.push_back(read_path(each, run.paths.size()));
    depths.push_back(depths[run.paths.back().parent] + 1);
    if (depths.back() > analysis::diff::max_depth) reject_model("a path is too deep");
  }
  return run;
}

}  // namespace

std::string model_json(const std::vector<run_summary>& runs) {
  std::string text = fmt::format(R"({{"format":"{}","version":{},"runs":[)", format_name, model_version);
  for (const run_summary& run : runs) text += (&run == &runs.front() ? "\n" : ",\n") + run_document(run).dump();
  return text + "\n]}\n";
}

bool looks_like_model(std::istream& input) { return input.peek() == '{'; }

bool was_saved_as_model(std::istream& input) {
  std::array<char, 64> start{};
  input.read(start.data(), start.size());
  return start[0] == '{' && std::string_view{start.data(), start.size()}.find(format_name) != std::string_view::npos;
}

std::vector<run_summary> read_model(std::istream& input) {
  try {
    // The library copies a value by recursion.
    const document model = document::parse(input, [](int depth, document::parse_event_t, document&) {
      if (depth > deepest_nesting) reject_model("it is nested too deeply");
      return true;
    });
    if (!model.contains("format") || model["format"] != format_name)
      throw trace::format_error{"is neither a trace nor a model from ldbprof diff --save"};
    const std::uint64_t version = number_in(model.at("version"), UINT64_MAX);
    if (version == 0) reject_model("it has no version");
    if (version > model_version)
      throw trace::format_error{fmt::format(
          "is a model of version {}, and this ldbprof reads up to {}; use a newer one", version, model_version)};

    std::vector<run_summary> runs;
    for (const document& each : list_in(model.at("runs"), 1, SIZE_MAX)) runs.push_back(read_run(each));
    return runs;
  } catch (const document::parse_error& error) {
    reject_model(fmt::format("it is not JSON at byte {}", error.byte));
  } catch (const document::exception&) {
    reject_model("a key is missing, or has the wrong type");
  }
}

}  // namespace ldb::exporting
