#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>

#include "profiler/cli/commands.hpp"
#include "profiler/cli/input.hpp"
#include "profiler/cli/staged_file.hpp"
#include "profiler/export/diff_model.hpp"
#include "profiler/export/diff_output.hpp"
#include "profiler/export/text.hpp"

namespace ldb::cli {
namespace {

using analysis::diff::named_run;
using analysis::diff::run_summary;

constexpr int exit_deviations = 1;

double parse_effect(const std::string& text) {
  double percent = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), percent);
  // A bare 0.2 could mean either.
  if (error != std::errc{} || std::string_view{end} != "%" || !(percent >= 1 && percent <= 10'000))
    throw command_error{"--min-effect \"" + text + "\" is not a percentage from 1% to 10000%. Write it as in 15%"};
  return percent / 100;
}

std::vector<run_summary> read_runs(const std::string& path, analysis::symbolizer& symbols) {
  return with_trace(path, [&](std::istream& input) {
    if (exporting::looks_like_model(input)) return exporting::read_model(input);
    input.clear();
    require_file(input, path);
    std::vector<run_summary> one;
    one.push_back(analysis::diff::summarize_run(input, symbols));
    return one;
  });
}

// `--save *.ldb` would otherwise take the first trace for the file to write.
void refuse_to_lose_a_run(const diff_arguments& given) {
  const std::string& output = *given.save;
  std::error_code ignored;  // a file that does not exist yet is no input
  for (const std::string& input : given.files)
    if (std::filesystem::equivalent(input, output, ignored))
      throw command_error{output + " is one of the inputs; name another file to write"};
  if (output == "-" || !std::filesystem::is_regular_file(output, ignored)) return;
  std::ifstream earlier{output, std::ios::binary};
  if (earlier.peek() != std::ifstream::traits_type::eof() && !exporting::was_saved_as_model(earlier))
    throw command_error{output + " exists and is not a model; name another file to write, or remove it"};
}

int save_model(const diff_arguments& given, analysis::symbolizer& symbols) {
  if (given.json || given.least_effect || given.fail_on)
    throw command_error{"--save compares nothing, so it takes no other option; compare with the model afterwards"};
  refuse_to_lose_a_run(given);
  std::vector<run_summary> runs;
  for (const std::string& path : given.files)
    for (run_summary& run : read_runs(path, symbols)) {
      for (const std::string& warning : run.warnings) complain(warning);
      if (run.is_truncated) complain(path + " was cut short; what it holds is saved");
      if (run.has_loss) complain(path + " lost events, and those times are left out");
      if (!runs.empty() && run.program != runs.front().program)
        complain("the runs are of different programs, " + runs.front().program + " and " + run.program);
      runs.push_back(std::move(run));
    }
  staged_file output{*given.save};
  output.write(exporting::model_json(runs));
  output.commit();
  if (given.save != "-")
    print("Saved " + exporting::count_text(runs.size(), "baseline") + " to " + exporting::printable(*given.save) +
          ".\n");
  return 0;
}

}  // namespace

int run_diff(const diff_arguments& given) {
  const std::unique_ptr<analysis::symbolizer> symbols = analysis::make_file_symbolizer();
  if (given.save) return save_model(given, *symbols);

  analysis::diff::comparison_options options;
  if (given.least_effect) options.least_effect = parse_effect(*given.least_effect);
  const std::string fail_on = given.fail_on.value_or("any");
  if (fail_on != "any" && fail_on != "regression")
    throw command_error{"--fail-on \"" + fail_on + "\" is not known. Use any or regression"};
  if (given.files.size() < 2)
    throw command_error{"diff needs a baseline and then the new run, or --save; see ldbprof diff --help"};

  std::vector<named_run> runs;
  for (const std::string& path : given.files) {
    std::vector<run_summary> read = read_runs(path, *symbols);
    if (&path == &given.files.back() && read.size() > 1)
      throw command_error{path + " holds several runs, and the last file must be the one new run; put the model first"};
    for (run_summary& run : read) runs.push_back({path, std::move(run)});
  }
  analysis::diff::comparison result = analysis::diff::compare_runs(std::move(runs), options);
  if (result.is_unrelated)
    throw command_error{"the runs are of different programs, " + result.baselines.front().program + " and " +
                        result.latest.program + ", and have few paths in common"};
  for (std::size_t index = 0; index + 1 < given.files.size(); ++index)
    if (std::error_code ignored; std::filesystem::equivalent(given.files[index], given.files.back(), ignored))
      result.warnings.push_back(given.files.back() + " is both a baseline and the new run");

  print(given.json ? exporting::diff_json(result) : exporting::diff_text(result, {wants_colour(STDOUT_FILENO)}));
  const bool fails = std::ranges::any_of(result.deviations, [&](const analysis::diff::deviation& each) {
    return fail_on == "any" || (each.is_internal && !each.is_improvement());
  });
  return fails ? exit_deviations : 0;
}

}  // namespace ldb::cli
