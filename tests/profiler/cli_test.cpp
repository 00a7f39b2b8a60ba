#include <gtest/gtest.h>

#include "tests/profiler/process.hpp"
#include "tests/profiler/script.hpp"

namespace ldb::test {
namespace {

class cli : public testing::Test {
 protected:
  static process_result ldbprof(std::vector<std::string> words) {
    words.insert(words.begin(), LDBPROF_PATH);
    return run_process(words);
  }

  static void expect_output(const process_result& result, const std::string& text, int status = 0) {
    EXPECT_EQ(result.status, status) << result.errors;
    EXPECT_NE(result.output.find(text), std::string::npos) << text << '\n' << result.output;
  }

  static void expect_error(const process_result& result, const std::string& text) {
    EXPECT_EQ(result.status, 2);
    EXPECT_EQ(result.output, "");
    EXPECT_NE(result.errors.find("ldbprof: " + text), std::string::npos) << text << '\n' << result.errors;
  }

  scratch_folder folder;
  const std::string sample = SAMPLES_FOLDER "/v1.ldb";
  const std::string details = SAMPLES_FOLDER "/v1-details.ldb";
  const std::string bytes = read_file(sample);
};

TEST_F(cli, explains_itself) {
  expect_output(ldbprof({"--help"}), "ldbprof report run.ldb");
  expect_output(ldbprof({"--version"}), "trace format 1");
  for (const std::string command : {"report", "explain", "functions", "zones", "graph", "export", "check"})
    expect_output(ldbprof({command, "--help"}), "  ldbprof " + command + " run.ldb");
  for (const std::string command : {"diff", "record", "dump", "threads"})
    expect_output(ldbprof({command, "--help"}), ":\n  ldbprof " + command + ' ');
}

TEST_F(cli, refuses_wrong_arguments) {
  expect_error(ldbprof({}), "name a command");
  expect_error(ldbprof({"reprot", sample}), "reprot is not a command");
  expect_error(ldbprof({"report"}), "TRACE is required; see ldbprof report --help");
  expect_error(ldbprof({"report", sample, "--slow", "10"}),
               "--slow \"10\" is not a duration. Use a number with a unit");
}

TEST_F(cli, reports_as_text_and_json) {
  expect_output(ldbprof({"report", sample}), "1 request took over 1 ms");
  expect_output(ldbprof({"report", sample}), "/srv/sample cannot be read");
  expect_output(ldbprof({"report", sample, "--slow", "0.5 s"}), "No request took over 500 ms");
  expect_output(ldbprof({"report", "--json", sample}), "\"location\": \"sample+0x1234\"");
}

TEST_F(cli, explains_the_slowest_request_or_the_one_asked_for) {
  script s;
  const thread_id client = s.start("client");
  for (const std::uint64_t length : {20, 5000, 30}) {
    const std::uint64_t request = s.begin(client, "GET");
    s.after(length).end(client, request);
  }
  const std::string trace = folder.write("three.ldb", s.bytes());
  expect_output(ldbprof({"report", trace}), "Slowest: ldbprof explain " + trace + " --request 2   (5 ms)");
  expect_output(ldbprof({"explain", trace}), "Request 2, \"GET\", arrived at 0.000020 s and took 5 ms.");
  expect_output(ldbprof({"explain", trace, "--request", "#3", "--json"}), "\"latency_ns\": 30000,");
  expect_error(ldbprof({"explain", trace, "--request", "9"}), trace + " does not hold the whole of a request 9");
  expect_error(ldbprof({"explain", trace, "--request", "GET"}), "--request \"GET\" is not a request's number");
  expect_error(ldbprof({"explain", details}), "no request finished in");
}

TEST_F(cli, has_colour_only_on_a_terminal_that_wants_it) {
  const auto on_terminal = [&](const std::string& setting) {
    const std::string command = LDBPROF_PATH " report " + sample;
    return run_process({"env", "-u", "NO_COLOR", "TERM=xterm", setting, "script", "-qec", command, "/dev/null"}).output;
  };
  EXPECT_NE(on_terminal("LINES=24").find('\x1b'), std::string::npos);
  for (const char* setting : {"NO_COLOR=1", "TERM=dumb"})
    EXPECT_EQ(on_terminal(setting).find('\x1b'), std::string::npos);
  const process_result piped = ldbprof({"report", sample});
  EXPECT_EQ((piped.output + piped.errors).find('\x1b'), std::string::npos);
}

TEST_F(cli, lists_functions) {
  const process_result listed = ldbprof({"functions", details});
  expect_output(listed, "no events lost, calls resolved to 10 µs\nCalls shorter than 10 µs are not counted");
  expect_output(listed, "The scanner spun.\nIts gaps took 3% of the busy time");
  expect_output(listed, "2 ms      75%        -      25%  sample+0x1234");
  expect_output(listed, "3 ms  sample+0x2100");
  expect_output(listed, "Lost for want of room: 7 calls.");
  expect_output(listed, "/srv/sample cannot be read");
  expect_output(ldbprof({"functions", details, "--json", "--filter", "0x12.4$"}), "\"p999_ns\": 2000000,");
  expect_output(ldbprof({"functions", details, "--callees", "nobody"}), "No call that was counted matches");
  expect_output(ldbprof({"functions", sample}), "build it with ldb-c++");
  expect_error(ldbprof({"functions", details, "--filter", "("}), "--filter \"(\" is not a regular expression");
  expect_error(ldbprof({"functions", details, "--limit", "-1"}), "--limit \"-1\" is not a number of rows");
}

TEST_F(cli, lists_zones) {
  expect_output(ldbprof({"zones", details, "--tree"}), "1 µs    tokens");
  expect_output(ldbprof({"zones", details, "--limit", "1"}), "and 1 more row");
  expect_output(ldbprof({"zones", details, "--json"}), "\"self_ns\": 5000,");
  expect_output(ldbprof({"check", details}), "sound, no violations in 11 events, 5 zone edges, 1 sample");
  for (const char* part : {"calls resolved to 10 µs", "The slowest functions", "6 µs  parse", "ldb::request request"})
    expect_output(ldbprof({"report", details}), part);
}

TEST_F(cli, reads_a_trace_that_was_cut_short_and_says_so) {
  const std::string cut = folder.write("cut.ldb", bytes.substr(0, bytes.size() - 3));
  for (const char* command : {"report", "functions", "zones", "graph", "check"})
    expect_output(ldbprof({command, cut}), "cut short");
  expect_output(ldbprof({"report", cut, "--json"}), "\"truncated\": true");
}

TEST_F(cli, names_the_file_and_the_cause_when_it_cannot_read) {
  std::string flipped = bytes;
  flipped[bytes.size() / 2] ^= 1;
  const std::string missing = folder.path("missing\x1b.ldb");
  const std::string empty = folder.write("empty.ldb", "");
  const std::string foreign = folder.write("perf.data", "PERFILE2 and more");
  const std::string damaged = folder.write("damaged.ldb", flipped);
  const std::string newer = folder.write("newer.ldb", trace::encode_file_header(7));
  for (const char* command : {"report", "functions", "zones", "graph", "check"}) {
    expect_error(ldbprof({command, missing}), "cannot open " + folder.path("missing\\x1b.ldb: No such file"));
    expect_error(ldbprof({command, folder.path()}), folder.path() + " is a directory");
    expect_error(ldbprof({command, empty}), empty + " is empty");
    expect_error(ldbprof({command, foreign}), foreign + " is not an ldb trace");
    expect_error(ldbprof({command, damaged}), damaged + " is damaged at byte");
    expect_error(ldbprof({command, newer}), newer + " has format version 7");
  }
}

TEST_F(cli, checks_a_pipe_but_cannot_report_on_one) {
  const auto piped = [&](const char* command) {
    return run_process({"sh", "-c", R"(cat "$1" | "$0" "$2" /dev/stdin)", LDBPROF_PATH, sample, command});
  };
  expect_output(piped("check"), "sound");
  expect_error(piped("report"), "/dev/stdin is a pipe");
  expect_error(piped("functions"), "/dev/stdin is a pipe");
  expect_output(piped("zones"), "No zone is in this trace");
}

TEST_F(cli, check_exits_with_one_on_a_violation) {
  script s;
  const thread_id thread = s.start("thread");
  s.stop(thread, reason::sleep).at(3).run(thread);
  expect_output(ldbprof({"check", folder.write("bad.ldb", s.bytes())}),
                "event 4 at 3000 ns, worker 0: thread 1 runs, but nothing ended its wait", 1);
}

TEST_F(cli, graph_chooses_the_format_by_the_extension) {
  const auto drawn = [&](const std::string& name) {
    EXPECT_EQ(ldbprof({"graph", sample, "-o", folder.path(name)}).status, 0);
    return read_file(folder.path(name));
  };
  EXPECT_EQ(drawn("graph.anything"), ldbprof({"graph", sample}).output);
  EXPECT_TRUE(drawn("graph").starts_with("digraph"));
  EXPECT_NE(drawn("a b;$(c).svg").find("</svg>"), std::string::npos);
  EXPECT_TRUE(drawn("graph.PNG").starts_with("\x89PNG"));
}

TEST_F(cli, graph_draws_any_name_as_text) {
  std::string hostile;
  trace::writer{[&](std::string_view block) { hostile += block; }, {"\"];<b>&amp;\\N\xff\x1b\\", 1, 0, 1, "", 0}}
      .finish(0);
  const process_result result = ldbprof({"graph", folder.write("names.ldb", hostile), "-o", folder.path("names.svg")});
  EXPECT_EQ(result.errors, "");
  EXPECT_NE(read_file(folder.path("names.svg")).find(R"(&quot;];&lt;b&gt;&amp;amp;\\N\xff\x1b\\)"), std::string::npos)
      << read_file(folder.path("names.svg"));
}

TEST_F(cli, graph_says_when_graphviz_is_missing) {
  const std::string picture = folder.path("graph.svg");
  expect_error(run_process({"env", "PATH=" + folder.path(), LDBPROF_PATH, "graph", sample, "-o", picture}),
               "cannot draw " + picture + ": Graphviz's dot is not on the PATH");
  EXPECT_FALSE(std::filesystem::exists(picture));
}

TEST_F(cli, says_when_it_cannot_write) {
  const std::string nowhere = folder.path("no/such/graph.dot");
  expect_error(ldbprof({"graph", sample, "-o", nowhere}), "cannot write " + nowhere + ": No such file");
  expect_error(ldbprof({"graph", sample, "-o", "/dev/full"}), "cannot write /dev/full: No space left");
  expect_error(run_process({"sh", "-c", R"("$0" report "$1" > /dev/full)", LDBPROF_PATH, sample}),
               "cannot write the standard output: No space left");

  const std::string copy = folder.write("copy.ldb", bytes);
  expect_error(ldbprof({"graph", copy, "-o", copy}), copy + " is the trace itself");
  EXPECT_EQ(read_file(copy), bytes);
}

}  // namespace
}  // namespace ldb::test
