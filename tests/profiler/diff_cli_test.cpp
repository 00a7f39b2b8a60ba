#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "profiler/export/diff_model.hpp"
#include "tests/profiler/process.hpp"
#include "tests/profiler/simulated_service.hpp"

namespace ldb::test {
namespace {

using nlohmann::json;

// Its traces have zones, as their binary does not exist.
class diff_command : public testing::Test {
 protected:
  static simulated_service with_zones(double parse_us = 150, const std::string& name = "parse") {
    simulated_service service;
    service.marked = simulated_service::marking::zones;
    service.find("parse") = {name, parse_us};
    return service;
  }

  static process_result diff(std::vector<std::string> words) {
    words.insert(words.begin(), {LDBPROF_PATH, "diff"});
    return run_process(words);
  }

  static void expect_text(const process_result& result, int status, const std::string& text) {
    EXPECT_EQ(result.status, status) << result.errors;
    EXPECT_NE((status == 2 ? result.errors : result.output).find(text), std::string::npos)
        << text << '\n'
        << result.output << result.errors;
    if (status == 2) {
      EXPECT_EQ(result.output, "");
    }
  }

  std::string record(const std::string& name, const simulated_service& service) {
    return folder.write(name, service.record(++seed)->bytes());
  }

  scratch_folder folder;
  std::uint32_t seed = 0;
  const std::string base = record("base.ldb", with_zones());
  const std::string same = record("same.ldb", with_zones());
  const std::string slow = record("slow.ldb", with_zones(300));
  const std::string model = folder.path("model.json");
};

TEST_F(diff_command, the_status_is_a_gate) {
  expect_text(diff({base, same}), 0, "No deviations");
  expect_text(diff({base, same, slow}), 1, "internal  slower  GET > handle_get > parse\n");
  expect_text(diff({slow, base}), 1, "(an improvement)");
  expect_text(diff({slow, base, "--fail-on", "regression"}), 0, "(an improvement)");
  expect_text(diff({base, slow, "--fail-on", "regression"}), 1, "parse");
  expect_text(diff({base, slow, "--min-effect", "150%"}), 0, "No deviations");
  expect_text(diff({base, base}), 0, "is both a baseline and the new run");
  expect_text(diff({"--help"}), 0, "ldbprof diff before.ldb after.ldb");
}

TEST_F(diff_command, json_has_the_documented_keys) {
  const json result = json::parse(diff({base, slow, "--json"}).output);
  EXPECT_EQ(result["verdict"], "internal");
  ASSERT_EQ(result["deviations"].size(), 1);
  const json& found = result["deviations"][0];
  EXPECT_EQ(found["path"], (json{"GET", "handle_get", "parse"}));
  EXPECT_EQ(found["metric"], "duration");
  EXPECT_EQ(found["origin"], "internal");
  EXPECT_TRUE(found["expected"].is_number_integer());
  EXPECT_NEAR(found["expected"].get<double>(), 150'000, 8000);
  EXPECT_NEAR(found["seen"].get<double>(), 300'000, 15'000);
  EXPECT_EQ(json::parse(diff({base, same, "--json"}).output)["deviations"], json::array());
}

TEST_F(diff_command, refuses_what_it_cannot_use) {
  expect_text(diff({}), 2, "FILES is required");
  expect_text(diff({base}), 2, "needs a baseline and then the new run");
  expect_text(diff({base, folder.path("absent.ldb")}), 2, "cannot open");
  expect_text(diff({folder.path(), base}), 2, "is a directory");
  expect_text(diff({folder.write("notes.txt", "some notes, and no trace"), base}), 2, "notes.txt is not an ldb trace");
  for (const char* const effect : {"0.2", "20", "-5%", "nan%", "%", ""})
    expect_text(diff({base, same, "--min-effect", effect}), 2, "--min-effect");
  expect_text(diff({base, same, "--fail-on", "never"}), 2, "Use any or regression");
}

TEST_F(diff_command, says_what_is_missing) {
  const std::string bytes = read_file(same);
  expect_text(diff({base, folder.write("cut.ldb", bytes.substr(0, bytes.size() - 5))}), 0, "cut.ldb was cut short");
  const std::string empty = folder.write("empty.ldb", script{}.bytes());
  expect_text(diff({base, empty}), 0, "Too little data to tell");
  EXPECT_EQ(json::parse(diff({empty, empty, "--json"}).output)["verdict"], "inconclusive");
}

TEST_F(diff_command, another_program_is_compared_only_if_it_has_the_same_paths) {
  const auto renamed = [&](const std::string& trace) {
    json edited = json::parse(diff({trace, "--save", "-"}).output);
    edited["runs"][0]["program"] = "other";
    return folder.write("other.json", edited.dump());
  };
  expect_text(diff({renamed(same), base}), 0, "Warning: the runs are of different programs, other and server");
  simulated_service other = with_zones();
  other.kinds = {{"GET", 0, {{"open", 100}, {"stat", 10}, {"read", 10}, {"pack", 10}, {"send", 900}}}};
  expect_text(diff({renamed(record("other.ldb", other)), base}), 2, "have few paths in common");
}

TEST_F(diff_command, a_model_stands_for_its_traces) {
  expect_text(diff({base, same, "--save", model}), 0, "Saved 2 baselines");
  const process_result direct = diff({base, same, slow, "--json"});
  EXPECT_EQ(diff({model, slow, "--json"}).output, direct.output);
  expect_text(diff({base, "--save", model}), 0, "Saved 1 baseline");
  EXPECT_EQ(diff({model, same, slow, "--json"}).output, direct.output);

  const std::string both = folder.path("both.json");
  expect_text(diff({model, same, "--save", both}), 0, "Saved 2 baselines");
  expect_text(diff({slow, both}), 2, "holds several runs");
  expect_text(diff({slow, model}), 1, "faster");
}

TEST_F(diff_command, saving_never_replaces_a_run) {
  const std::string bytes = read_file(base);
  expect_text(diff({base, "--save", base}), 2, "is one of the inputs");
  expect_text(diff({"--save", base, same, slow}), 2, "exists and is not a model");
  EXPECT_EQ(read_file(base), bytes);
  const std::string report = folder.write("report.json", R"({"requests": []})");
  expect_text(diff({base, "--save", report}), 2, "exists and is not a model");
  expect_text(diff({base, slow, "--save", model, "--json"}), 2, "--save compares nothing");
  expect_text(diff({base, "--save", folder.path("absent/model.json")}), 2, "cannot write");
}

TEST_F(diff_command, a_damaged_or_newer_model_is_an_error) {
  const std::string text = diff({base, "--save", "-"}).output;
  const auto expect_refusal = [&](const std::string& bytes, const std::string& cause) {
    expect_text(diff({folder.write("model.json", bytes), same}), 2, cause);
  };
  const auto with = [&](const std::string& pointer, const json& value) {
    json edited = json::parse(text);
    edited[json::json_pointer{pointer}] = value;
    return edited.dump();
  };
  expect_refusal(text.substr(0, text.size() / 2), "is a damaged model");
  expect_refusal("{\"a\":" + std::string(100'000, '['), "is a damaged model");
  expect_refusal("{}", "is neither a trace nor a model");
  expect_refusal(with("/version", 2), "use a newer one");
  expect_refusal(with("/runs", json::array()), "is a damaged model");
  for (const auto& [key, value] : std::vector<std::pair<std::string, json>>{{"parent", 1},
                                                                            {"parent", -1},
                                                                            {"kind", "root"},
                                                                            {"name", "%zz"},
                                                                            {"name", 5},
                                                                            {"short_ns", -1},
                                                                            {"all", json::array()}})
    expect_refusal(with("/runs/0/paths/0/" + key, value), "is a damaged model");
}

TEST_F(diff_command, version_1_models_stay_readable) {
  const std::string sample = SAMPLES_FOLDER "/v1-model.json";
  std::istringstream input{read_file(sample)};
  const std::vector<analysis::diff::run_summary> runs = exporting::read_model(input);
  ASSERT_EQ(runs.size(), 1);
  EXPECT_EQ(runs[0].program, "server");

  simulated_service service;
  service.kinds = {{"GET", 0, {{"handle", 300, {{"fetch", 200, {}, 1, reason::io_read, 500}}}}}};
  EXPECT_TRUE(analysis::diff::compare_runs({{"base", runs[0]}, {"new", service.summarize(2)}}).deviations.empty());
  service.find("fetch").own_us *= 2;
  EXPECT_EQ(outline(analysis::diff::compare_runs({{"base", runs[0]}, {"new", service.summarize(2)}}).deviations),
            std::vector<std::string>{"internal slower duration GET>serve>handle>fetch"});
}

TEST_F(diff_command, names_stay_text) {
  const std::string name{"a\"\n\x1b[2J%41\xff\0\\", 13};
  const std::string before = record("before.ldb", with_zones(150, name));
  const std::string after = record("after.ldb", with_zones(300, name));
  expect_text(diff({before, "--save", model}), 0, "Saved");
  expect_text(diff({model, after}), 1,
              R"(> a"\n\x1b[2J%41\xff\x00\\)"
              "\n");
  const json found = json::parse(diff({model, after, "--json"}).output)["deviations"][0];
  EXPECT_EQ(found["metric"], "duration");
  EXPECT_EQ(found["path"].back().get<std::string>().substr(0, 4), name.substr(0, 4));
}

TEST_F(diff_command, finds_a_function_that_is_ten_times_slower_in_a_real_program) {
  const auto run = [&](const std::string& trace, const char* factor) {
    const process_result ended =
        run_process({"/usr/bin/env", "LDB_PROFILE=1", "LDB_WORKERS=1", "LDB_PROF=/bin/true",
                     "LDB_OUTPUT=" + folder.path(trace), "timeout", "60", DIFF_SUBJECT_PATH, factor});
    EXPECT_EQ(ended.status, 0) << ended.errors;
    return folder.path(trace);
  };
  expect_text(diff({run("before.ldb", "1"), "--save", model}), 0, "Saved");

  const process_result result = diff({model, run("after.ldb", "10"), "--json"});
  EXPECT_EQ(result.status, 1) << result.errors;
  const json found = json::parse(result.output)["deviations"];
  ASSERT_FALSE(found.empty()) << result.output;
  EXPECT_EQ(found[0]["path"].back(), "compress") << result.output;
  EXPECT_EQ(found[0]["origin"], "internal");
}

}  // namespace
}  // namespace ldb::test
