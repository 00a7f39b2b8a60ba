// What each command does once its arguments are parsed. Each returns the exit status, or throws command_error.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ldb::analysis {
struct report;
struct report_options;
}  // namespace ldb::analysis

namespace ldb::cli {

inline constexpr int exit_violations = 1;
inline constexpr int exit_error = 2;

struct arguments {
  std::string trace;
  std::optional<std::string> slow;
  std::optional<std::string> request;
  bool json = false;
  std::optional<std::string> html;
  std::optional<std::string> output;
  std::optional<std::string> filter;
  std::optional<std::string> callers;
  std::optional<std::string> callees;
  std::optional<std::string> limit;
  bool tree = false;
  std::optional<std::string> format;
  std::optional<std::string> from;
  std::optional<std::string> to;
  std::string process;
  std::optional<std::string> duration;
};

struct diff_arguments {
  std::vector<std::string> files;
  std::optional<std::string> save;
  std::optional<std::string> least_effect;
  std::optional<std::string> fail_on;
  bool json = false;
};

// Under the given --slow.
analysis::report read_report(const arguments& given, analysis::report_options options);

int run_record(const arguments& given);
int run_dump(const arguments& given);
int run_threads(const arguments& given);
int run_describe(const std::vector<std::uint64_t>& threads);
int run_report(const arguments& given);
int run_explain(const arguments& given);
int run_functions(const arguments& given);
int run_zones(const arguments& given);
int run_graph(const arguments& given);
int run_export(const arguments& given);
int run_check(const arguments& given);
int run_diff(const diff_arguments& given);

}  // namespace ldb::cli
