// The command line of ldbprof.
#include <CLI/CLI.hpp>
#include <exception>
#include <new>

#include "profiler/cli/commands.hpp"
#include "profiler/cli/output.hpp"
#include "profiler/format/block.hpp"

namespace ldb::cli {
namespace {

constexpr const char* general_examples = R"(Examples:
  LDB_PROFILE=1 LDB_OUTPUT=run.ldb ./server    record a trace
  ldbprof report run.ldb                       see what delayed its slow requests
  ldbprof explain run.ldb                      follow the slowest one
  ldbprof functions run.ldb                    see which functions were slow
  ldbprof graph run.ldb -o graph.svg           see where its threads block
  ldbprof record 4711 --for 5s -o run.ldb      record a server that is already running
  ldbprof threads 4711                         see what its threads are doing now

The exit status is 0 on success, 1 if check finds violations or diff deviations, and 2 on errors.)";

constexpr const char* report_examples = R"(Examples:
  ldbprof report run.ldb
  ldbprof report run.ldb --slow 10ms
  ldbprof report run.ldb --html run.html
  ldbprof report run.ldb --json | jq '.causes[0].function')";

constexpr const char* explain_examples = R"(Examples:
  ldbprof explain run.ldb
  ldbprof explain run.ldb --request 11907)";

constexpr const char* functions_examples = R"(Examples:
  ldbprof functions run.ldb
  ldbprof functions run.ldb --filter 'parse|store.cpp'
  ldbprof functions run.ldb --callees handle_request

Calls are timed in programs built with ldb-c++. Those shorter than the resolution are not counted.)";

constexpr const char* zones_examples = R"(Examples:
  ldbprof zones run.ldb
  ldbprof zones run.ldb --tree)";

constexpr const char* graph_examples = R"(Examples:
  ldbprof graph run.ldb > graph.dot
  ldbprof graph run.ldb -o graph.svg)";

constexpr const char* export_examples = R"(Examples:
  ldbprof export run.ldb -o run.pftrace                    a timeline for Perfetto
  ldbprof export run.ldb -o slow.pftrace --request 11907
  ldbprof export run.ldb -o part.pftrace --from 1.2s --to 1.3s
  ldbprof export run.ldb -o delay.pprof                    the slow requests' delay, for go tool pprof
  ldbprof export run.ldb --format folded | flamegraph.pl > delay.svg)";

constexpr const char* diff_examples = R"(Examples:
  ldbprof diff before.ldb after.ldb
  ldbprof diff base1.ldb base2.ldb base3.ldb --save base.json    keep the baselines, before a rebuild
  ldbprof diff base.json new.ldb --fail-on regression

The exit status is 0 if nothing changed, 1 on deviations, and 2 on errors.)";

constexpr const char* check_examples = R"(Example:
  ldbprof check run.ldb

The exit status is 0 if the trace is sound, 1 if it is not, and 2 if it cannot be read.)";

constexpr const char* record_examples = R"(Examples:
  ldbprof record 4711 --for 5s -o run.ldb
  ldbprof record $(pidof server)

The process need not have been started with LDB_PROFILE. It goes on as before when the recording ends.)";

constexpr const char* dump_examples = R"(Example:
  ldbprof dump 4711 -o now.ldb)";

constexpr const char* threads_examples = R"(Examples:
  ldbprof threads 4711
  ldbprof threads 4711 --json | jq '.groups[0].stack'

It answers even if every worker is stuck, and stops none.)";

int run(int count, char** words) {
  CLI::App app{"Explains the traces that ldb programs record.", "ldbprof"};
  app.set_version_flag("--version",
                       "ldbprof " LDBPROF_VERSION " (trace format " + std::to_string(trace::format_version) + ")");
  app.footer(general_examples);
  app.require_subcommand(0, 1);

  arguments given;
  const auto add_command = [&](const char* name, const char* purpose, const char* examples) {
    CLI::App* const command = app.add_subcommand(name, purpose)->footer(examples);
    command->add_option("TRACE", given.trace, "A trace, recorded with LDB_PROFILE=1")->type_name("")->required();
    return command;
  };
  const auto add_value = [](CLI::App* command, const char* name, std::optional<std::string>& value, const char* help) {
    return command->add_option_function<std::string>(name, [&value](const std::string& text) { value = text; }, help);
  };

  const auto add_slow = [&](CLI::App* command) {
    add_value(
        command, "--slow", given.slow,
        "What counts as slow, such as 1ms. By default LDB_SLOW as recorded, or else it adapts to each request name")
        ->type_name("DURATION");
  };

  CLI::App* const report = add_command("report", "Say why the slow requests were slow", report_examples);
  add_slow(report);
  report->add_flag("--json", given.json, "Print every request name and cause as JSON");
  add_value(report, "--html", given.html, "Write one page with charts, timelines and graphs; - for the standard output")
      ->type_name("FILE")
      ->excludes("--json");

  CLI::App* const explain = add_command("explain", "Show one request's timeline", explain_examples);
  add_value(explain, "--request", given.request, "The request's number. By default the slowest")->type_name("ID");
  add_slow(explain);
  explain->add_flag("--json", given.json, "Print the spans and calls as JSON");

  CLI::App* const functions = add_command("functions", "List the latency of each function", functions_examples);
  add_value(functions, "--filter", given.filter, "Only functions whose name or location matches, as in grep -E")
      ->type_name("REGEX");
  add_value(functions, "--callers", given.callers, "Only this function, with all its call sites")
      ->type_name("FUNCTION");
  add_value(functions, "--callees", given.callees, "Only the calls that this function made")->type_name("FUNCTION");
  add_value(functions, "--limit", given.limit, "How many functions the text lists; 0 for all")->type_name("COUNT");
  functions->add_flag("--json", given.json, "Print every function and call site as JSON");

  CLI::App* const zones = add_command("zones", "List the time in each LDB_ZONE", zones_examples);
  zones->add_flag("--tree", given.tree, "Show each zone under the one around it");
  add_value(zones, "--limit", given.limit, "How many rows the text has; 0 for all")->type_name("COUNT");
  zones->add_flag("--json", given.json, "Print every zone as JSON");

  CLI::App* const graph = add_command("graph", "Draw the blocking graph", graph_examples);
  add_value(graph, "-o,--output", given.output, "Write to a file: a picture if it ends in .svg or .png, else DOT")
      ->type_name("FILE");

  CLI::App* const exported = add_command("export", "Write a timeline or stacks for other tools", export_examples);
  add_value(exported, "--format", given.format, "perfetto, pprof or folded. By default the file's ending decides")
      ->type_name("FORMAT");
  add_value(exported, "-o,--output", given.output, "Write to a file")->type_name("FILE");
  add_value(exported, "--request", given.request, "Only this request, with its explanation")->type_name("ID");
  add_value(exported, "--from", given.from, "Where the timeline begins, such as 1.2s")->type_name("DURATION");
  add_value(exported, "--to", given.to, "Where it ends, also counted from the recording's start")
      ->type_name("DURATION");
  add_slow(exported);

  diff_arguments compared;
  CLI::App* const diff = app.add_subcommand("diff", "Say how a run differs from earlier ones")->footer(diff_examples);
  diff->add_option("FILES", compared.files, "BASE... NEW: traces or saved models")->type_name("")->required();
  add_value(diff, "--save", compared.save, "Compare nothing, and write a model of all the files")->type_name("FILE");
  add_value(diff, "--min-effect", compared.least_effect, "The least change that counts; by default 15%")
      ->type_name("PERCENT");
  add_value(diff, "--fail-on", compared.fail_on, "What gives status 1: any deviation, or only an internal regression")
      ->type_name("any|regression");
  diff->add_flag("--json", compared.json, "Print every deviation as JSON");

  CLI::App* const check = add_command("check", "Verify that a trace's events are consistent", check_examples);

  const auto add_live_command = [&](const char* name, const char* purpose, const char* examples) {
    CLI::App* const command = app.add_subcommand(name, purpose)->footer(examples);
    command->add_option("PID", given.process, "A running process of this user's; for root, of any")
        ->type_name("")
        ->required();
    return command;
  };
  const auto add_trace_output = [&](CLI::App* command) {
    add_value(command, "-o,--output", given.output, "Where the trace goes. By default PROGRAM.PID.ldb")
        ->type_name("FILE");
  };

  CLI::App* const record = add_live_command("record", "Record a running process", record_examples);
  add_value(record, "--for", given.duration, "For how long, such as 5s. By default until Ctrl-C")
      ->type_name("DURATION");
  add_trace_output(record);

  CLI::App* const dump =
      add_live_command("dump", "Save the recent past of a process under LDB_PROFILE=flight", dump_examples);
  add_trace_output(dump);

  CLI::App* const threads =
      add_live_command("threads", "List a running process's threads, and what they wait for", threads_examples);
  add_value(threads, "--limit", given.limit, "How many groups the text lists; 0 for all")->type_name("COUNT");
  threads->add_flag("--json", given.json, "Print every group and thread as JSON");

  std::vector<std::uint64_t> described;
  CLI::App* const describe =
      app.add_subcommand("describe", "For the runtime's reports: print these threads of the list on the input")
          ->group("");
  describe->add_option("THREAD", described)->required();

  try {
    app.parse(count, words);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    if (chosen.empty() && count > 1)
      throw command_error{std::string{words[1]} +
                          " is not a command. Use report, explain, functions, zones, graph, export, diff, check, "
                          "record, dump or threads; see ldbprof --help"};
    throw command_error{error.what() + ("; see ldbprof " + (chosen.empty() ? "" : chosen[0]->get_name() + ' ')) +
                        "--help"};
  }

  if (*record) return run_record(given);
  if (*dump) return run_dump(given);
  if (*threads) return run_threads(given);
  if (*describe) return run_describe(described);
  if (*report) return run_report(given);
  if (*explain) return run_explain(given);
  if (*functions) return run_functions(given);
  if (*zones) return run_zones(given);
  if (*graph) return run_graph(given);
  if (*exported) return run_export(given);
  if (*diff) return run_diff(compared);
  if (*check) return run_check(given);
  throw command_error{
      "name a command: report, explain, functions, zones, graph, export, diff, check, record, dump or threads; see "
      "ldbprof --help"};
}

}  // namespace
}  // namespace ldb::cli

int main(int count, char** words) {
  try {
    return ldb::cli::run(count, words);
  } catch (const std::bad_alloc&) {
    ldb::cli::complain("out of memory");
  } catch (const std::exception& error) {
    ldb::cli::complain(error.what());
  }
  return ldb::cli::exit_error;
}
