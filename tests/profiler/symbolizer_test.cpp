#include <gtest/gtest.h>

#include <sstream>

#include "profiler/analysis/elf_file.hpp"
#include "profiler/analysis/short_name.hpp"
#include "tests/profiler/process.hpp"
#include "tests/profiler/script.hpp"

namespace ldb::test {
namespace {

using analysis::call_site;
using analysis::short_name;
using analysis::short_symbol_name;

TEST(short_name, keeps_only_the_scopes_and_the_name) {
  EXPECT_EQ(short_name("std::pair<int, int> store<int, 3>::find<char>(key const&) const &"), "store::find");
  EXPECT_EQ(short_name("(anonymous namespace)::serve[abi:cxx11](void (*)(int))"), "serve");
  EXPECT_EQ(short_name("auto shop::pay(int) const::{lambda(auto:1)#2}::operator()<int>(int) const"),
            "shop::pay::lambda");
  EXPECT_EQ(short_name("main::$_0::operator()() const"), "main::lambda");
  EXPECT_EQ(short_name("void ldb::detail::task<main::{lambda()#1}>::run()"), "ldb::detail::task::run");
  EXPECT_EQ(short_name("decltype ({parm#1}->x) get<(1>2)>(box*)"), "get");
  EXPECT_EQ(short_name("box::~box()"), "box::~box");
  EXPECT_EQ(short_name("operators::count()"), "operators::count");
}

TEST(short_name, keeps_operators_whole) {
  EXPECT_EQ(short_name("log& operator<< <int>(log&, int)"), "operator<<");
  EXPECT_EQ(short_name("key::operator<(key const&) const"), "key::operator<");
  EXPECT_EQ(short_name("job::operator()()"), "job::operator()");
  EXPECT_EQ(short_name("box<int>::operator bool() const"), "box::operator bool");
  EXPECT_EQ(short_name("call<&key::operator> >(int)"), "call");
}

TEST(short_name, demangles_symbols_and_drops_clone_suffixes) {
  EXPECT_EQ(short_symbol_name("_ZN5store8snapshotEv.cold"), "store::snapshot");
  EXPECT_EQ(short_symbol_name("_ZN5store8snapshotEv.isra.0"), "store::snapshot");
  EXPECT_EQ(short_symbol_name("flush.part.0"), "flush");
  EXPECT_EQ(short_symbol_name("_Znonsense"), "_Znonsense");
}

TEST(short_name, names_a_template_with_constraints) {
  EXPECT_EQ(short_symbol_name("_ZN3ldb6detail6launchITkSt9invocableZ4mainE3$_0EEvOT_"), "ldb::detail::launch");
  EXPECT_EQ(short_symbol_name("_ZN12_GLOBAL__N_15serveIiQsr3stdE8integralIT_EEEvS1_"), "serve");
}

call_site site_of(const std::vector<std::vector<analysis::source_frame>>& addresses) {
  script s;
  const trace::chain_id where = s.chain(addresses);
  s.stop(s.start("thread"), reason::yield, where);
  return s.graph().nodes.at(1).site;
}

TEST(call_site, is_the_innermost_function_of_the_user_that_is_not_inlined) {
  const call_site site = site_of({{{"ldb::mutex::lock_slow", "/src/ldb/runtime/mutex.cpp", 1}},
                                  {{"guard", "/usr/include/boost/guard.hpp", 2, true},
                                   {"helper", "/src/ldb/examples/server.cpp", 3, true},
                                   {"snapshot", "/src/ldb/examples/server.cpp", 4}},
                                  {{"std::__invoke", "", 0}}});
  ASSERT_EQ(site.frames.size(), 2U);
  EXPECT_EQ(site.frames[0].function, "helper");
  EXPECT_EQ(site.function()->function, "snapshot");
  EXPECT_EQ(site.function()->location, "server.cpp:4");
}

TEST(call_site, leaves_out_junk_and_libraries_without_opening_them) {
  trace::definitions defined;
  defined.modules.insert(defined.modules.end(),
                         {{"/opt/lib/libldbrt.so.0", ""}, {"/lib/x86_64-linux-gnu/libc.so.6", ""}});
  defined.chains.push_back({{1, 16}, {2, 32}, {trace::no_module, 48}});
  script knows_no_address;
  analysis::site_resolver sites{defined, knows_no_address};
  EXPECT_EQ(sites.resolve(1).function(), nullptr);
}

// Reads the probes of subject.cpp.
class real_binary : public testing::Test {
 protected:
  struct probe {
    std::uint64_t address = 0;
    unsigned line = 0;
  };

  real_binary() {
    std::istringstream lines{run_process({SUBJECT_PATH}).output};
    for (std::string label; lines >> label;) lines >> probes[label].address >> probes[label].line;
  }

  call_site resolve(const std::string& label) {
    trace::definitions defined;
    defined.modules.push_back(module);
    defined.chains.push_back({{1, probes.at(label).address}});
    const auto symbols = analysis::make_file_symbolizer();
    analysis::site_resolver sites{defined, *symbols};
    call_site site = sites.resolve(1);
    warning = sites.warnings().empty() ? "" : sites.warnings().front();
    return site;
  }

  void expect_named(const std::string& label, const std::string& function) {
    const call_site site = resolve(label);
    ASSERT_FALSE(site.frames.empty()) << label;
    EXPECT_EQ(site.frames[0].function, function);
    EXPECT_EQ(site.frames[0].location, "subject.cpp:" + std::to_string(probes.at(label).line));
    EXPECT_EQ(warning, "");
  }

  void expect_only_offset(const std::string& function, const std::string& warned) {
    std::ostringstream location;
    location << "subject+0x" << std::hex << probes.at("method").address;
    const call_site site = resolve("method");
    ASSERT_EQ(site.frames.size(), 1U);
    EXPECT_EQ(site.frames[0].function, function);
    EXPECT_EQ(site.frames[0].location, location.str());
    EXPECT_TRUE(warning.starts_with(module.path + ' ' + warned)) << warning;
  }

  void use_copy(const std::string& option) {
    module.path = folder.path("subject");
    ASSERT_EQ(run_process({"objcopy", option, SUBJECT_PATH, module.path}).status, 0);
  }

  scratch_folder folder;
  std::map<std::string, probe> probes;
  trace::module_info module{SUBJECT_PATH, analysis::elf_file{SUBJECT_PATH}.build_id()};
  std::string warning;
};

TEST_F(real_binary, gives_the_definition_of_the_function_that_is_not_inlined) {
  const auto symbols = analysis::make_file_symbolizer();
  const auto expect_defined = [&](const char* label, const char* function, const char* label_on_next_line) {
    const analysis::source_frame defined = symbols->definition(module, probes.at(label).address);
    EXPECT_EQ(defined.function, function);
    EXPECT_TRUE(defined.file.ends_with("/subject.cpp")) << defined.file;
    EXPECT_EQ(std::to_string(defined.line + 1), std::to_string(probes.at(label_on_next_line).line));
  };
  expect_defined("anonymous", "hidden", "anonymous");
  expect_defined("inlined", "shop::cart::total", "method");
  expect_defined("lambda", "shop::checkout::lambda", "lambda");
}

TEST_F(real_binary, gives_short_qualified_names_and_lines) {
  expect_named("anonymous", "hidden");
  expect_named("method", "shop::cart::total");
  expect_named("lambda", "shop::checkout::lambda");
  expect_named("nested", "shop::wrap::lambda");
}

TEST_F(real_binary, gives_inlined_frames) {
  expect_named("inlined", "shop::count_item");
  const call_site site = resolve("inlined");
  EXPECT_EQ(site.function()->function, "shop::cart::total");
  EXPECT_EQ(site.function()->location, "subject.cpp:" + std::to_string(probes.at("method").line + 1));
}

TEST_F(real_binary, finds_a_lambda_that_was_inlined_into_ldb) {
  expect_named("entry", "shop::checkout::lambda");
  EXPECT_EQ(resolve("entry").frames.size(), 1U);
}

TEST_F(real_binary, falls_back_to_the_symbol_table) {
  use_copy("--strip-debug");
  expect_only_offset("shop::cart::total", "has no debug information");
  EXPECT_EQ(resolve("lambda").function()->function, "shop::checkout::lambda");
}

TEST_F(real_binary, falls_back_to_offsets_when_stripped) {
  use_copy("--strip-all");
  expect_only_offset("", "has no debug information");
}

TEST_F(real_binary, reads_a_separate_debug_file) {
  const std::string debug_file = folder.path("subject.debug");
  ASSERT_EQ(run_process({"objcopy", "--only-keep-debug", SUBJECT_PATH, debug_file}).status, 0);
  use_copy("--strip-all");
  ASSERT_EQ(run_process({"objcopy", "--add-gnu-debuglink=" + debug_file, module.path}).status, 0);
  expect_named("inlined", "shop::count_item");
}

TEST_F(real_binary, gives_no_names_after_a_rebuild) {
  module.path = folder.write("subject", read_file(SUBJECT_PATH));
  module.build_id = "another build";
  expect_only_offset("", "has changed since the recording");
}

TEST_F(real_binary, reports_a_file_that_is_gone_or_is_no_program) {
  module.path = folder.path("subject");
  expect_only_offset("", "cannot be read (No such file or directory)");
  folder.write("subject", "#!/bin/sh\n");
  expect_only_offset("", "cannot be read (Not an ELF file)");
}

}  // namespace
}  // namespace ldb::test
