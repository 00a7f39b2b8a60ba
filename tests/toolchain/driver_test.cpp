// The driver's decisions, without a compiler. One file, because each costs seconds to build and to lint.
#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "toolchain/driver/failure.hpp"
#include "toolchain/driver/plan.hpp"

namespace ldb::driver {
namespace {

bool has(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

invocation asked(std::string_view line, language spoken = language::cxx) {
  return read_invocation(split_words(line), spoken);
}

struct machine {
  compiler tool{{"g++"}, "LDB_CXX", false, "12"};
  installation ldb{{"/p/include"}, "/p/libldbrt.so", "/p/s/linked.a", "/p/s", "/p/ldbprof", true, true, "12", "19", ""};

  plan plan_for(std::string_view line) const { return make_plan(asked(line), language::cxx, tool, ldb); }

  // The compiler's arguments and then the notes, or else the refusal.
  std::string answer(std::string_view line) const try {
    const plan made = plan_for(line);
    std::string text = join_words(made.arguments);
    for (const std::string& note : made.notes) text += " note: " + note;
    return text;
  } catch (const failure& refusal) {
    return std::string{"error: "} + refusal.what();
  }

  void expect(std::initializer_list<std::pair<const char*, const char*>> lines_and_parts) const {
    for (const auto& [line, part] : lines_and_parts) EXPECT_PRED2(has, answer(line), part) << line;
  }
};

TEST(Words, AreSplitAsGccDoes) {
  EXPECT_EQ(split_words(" a\t'b c'\n\"d'e\" f\\ g '' h\"i\"j \\\\"),
            (words{"a", "b c", "d'e", "f g", "", "hij", "\\"}));
  EXPECT_EQ(split_words("'unfinished \\"), words{"unfinished "});
}

TEST(Words, SurviveJoiningAndSplitting) {
  EXPECT_TRUE(rc::check([] {
    const auto letter = rc::gen::elementOf(std::string{"a@ \t\n\r\\'\"\xff"});
    const auto original = *rc::gen::container<words>(rc::gen::container<std::string>(letter));
    RC_ASSERT(split_words(join_words(original)) == original);
  }));
}

class ResponseFiles : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directories(folder); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  std::string write(const std::string& name, const words& content) const {
    std::ofstream{folder + name} << join_words(content);
    return "@" + folder + name;
  }

  const std::string folder = testing::TempDir() + "ldb-driver-" + std::to_string(getpid()) + "/";
};

TEST_F(ResponseFiles, NestAndLeaveOtherArgumentsAlone) {
  const std::string outer = write("outer", {"b", write("in ner", {"c d"}), write("empty", {}), "e"});
  EXPECT_EQ(expand_response_files({"a", outer, "@", "@" + folder, "@" + folder + "none"}),
            (words{"a", "b", "c d", "e", "@", "@" + folder, "@" + folder + "none"}));
}

TEST_F(ResponseFiles, MayNotNameThemselves) {
  EXPECT_THROW(expand_response_files({write("loop", {"@" + folder + "loop"})}), failure);
}

TEST_F(ResponseFiles, OfTheLinkerCannotStripEarly) {
  words arguments{"-s", "-Wl,-O1,-x", "-Xlinker", write("linker", {"a,b.o", "--strip-all"}), "-Wl,-z,now", "-o", "-s"};
  EXPECT_EQ(postpone_stripping(arguments), (words{"--strip-all", "--discard-all", "--strip-all"}));
  EXPECT_EQ(join_words(arguments), "-Xlinker -O1 -Xlinker a,b.o -Wl,-z,now -o -s");
}

TEST(Invocation, KnowsWhatIsMade) {
  using enum product;
  const std::pair<product, words> cases[] = {
      {nothing,
       {"", "-v", "-I x -o y", "--version a.cpp", "-print-search-dirs -lm", "-Wl,--version", "a.o -Wl,--version",
        "a.cpp -o", "-c"}},
      {intermediate, {"-c a.cpp", "-E -", "-MM a.cpp", "-S a.c -shared", "a.hpp", "-x c++-header a.cpp -Wl,-z,now"}},
      {partial_link, {"-r a.o", "a.o -Wl,-r"}},
      {shared_library, {"-shared a.o"}},
      {program, {"a.cpp", "-MD a.cpp", "-xc++ -", "-lapp", "-Wl,--whole-archive,app.a", "a.o -Xlinker -E", "a.h a.o"}},
  };
  for (const auto& [made, lines] : cases)
    for (const std::string& line : lines) EXPECT_EQ(asked(line).makes, made) << line;
}

TEST(Invocation, FindsTheOutput) {
  EXPECT_EQ(asked("a.o").output, "a.out");
  for (const char* line : {"-o x", "-ox", "--output x", "--output=x", "-o y -o x", "-Wl,-o,x -o y"})
    EXPECT_EQ(asked(line).output, "x") << line;
}

TEST(Invocation, WantsAStandardOnlyWhereAllIsCxx) {
  for (const char* line : {"a.cpp", "a.c", "a.cpp b.S", "-x c++ -"}) EXPECT_TRUE(asked(line).wants_standard) << line;
  for (const char* line : {"a.o", "a.S", "-std=c++23 a.cpp", "a.cpp -x c b"})
    EXPECT_FALSE(asked(line).wants_standard) << line;
  EXPECT_TRUE(asked("a.cpp", language::c).wants_standard);
  EXPECT_FALSE(asked("a.cpp b.c", language::c).wants_standard);
}

TEST(Options, AreReadAndKeptFromTheCompiler) {
  const invocation read = asked(
      "--ldb-max-path=1K a.o --ldb-min-chunk=4096 --ldb-first-chunk=2K --ldb-hoist=off --ldb-checkpoints "
      "--ldb-checkpoints-dot=g.dot '--ldb-compiler=ccache g++' -D --ldb-not-ours");
  EXPECT_EQ(join_words(read.arguments), "a.o -D --ldb-not-ours");
  const auto& linking = read.chosen.linking;
  EXPECT_TRUE(linking.max_path_bytes == 1024 && linking.min_chunk_bytes == 4096 && linking.first_chunk_bytes == 2048);
  EXPECT_TRUE(!linking.hoists && read.chosen.table_path == "-" && read.chosen.graph_path == "g.dot");
  EXPECT_EQ(read.chosen.compiler, (words{"ccache", "g++"}));
}

TEST(Options, ThatAreWrongShowTheRightForm) {
  machine{}.expect({{"--ldb-stacks", "Write --ldb-stacks=linked or --ldb-stacks=guarded"},
                    {"--ldb-malloc=je", "--ldb-malloc=system"},
                    {"--ldb-max-path=-1", "from 0 to 16M"},
                    {"--ldb-min-chunk=255", "from 256"},
                    {"--ldb-first-chunk=17K", "to 16K"},
                    {"--ldb-compiler=", "such as clang++-19"},
                    {"--ldb-stack=linked", "--ldb-help"}});
}

TEST(Compiler, IsKnownByItsVersionText) {
  compiler tool;
  EXPECT_TRUE(identify("c++ (Debian 12.2.0-14) 12.2.0\nCopyright (C) 2022 Free Software Foundation, Inc.\n", tool));
  EXPECT_TRUE(!tool.is_clang && tool.version == "12");
  EXPECT_TRUE(identify("Debian clang version 19.1.7 (3~deb12u1)\n", tool));
  EXPECT_TRUE(tool.is_clang && tool.version == "19");
  EXPECT_FALSE(identify("tcc version 0.9.27\n", tool));

  EXPECT_EQ(c_compiler_beside("/opt/g++/clang++-19"), "/opt/g++/clang-19");
  EXPECT_EQ(c_compiler_beside("x86_64-linux-gnu-g++-12"), "x86_64-linux-gnu-gcc-12");
  EXPECT_EQ(c_compiler_beside("ccache"), "ccache");
}

TEST(Plan, PutsItsFlagsAfterThoseThatWouldUndoThem) {
  const std::string text = machine{}.answer("a.cpp -fomit-frame-pointer -fno-plt -fcf-protection -Wl,-z,lazy");
  const std::string after = text.substr(text.find("lazy"));
  for (const char* flag : {"-fno-omit-frame-pointer", "-fplt", "-fcf-protection=none", "-z -Xlinker now"})
    EXPECT_PRED2(has, after, flag);
}

TEST(Plan, LinksOneRuntime) {
  const machine usual;
  EXPECT_EQ(usual.answer("--version"), "--version");
  for (const char* line : {"-c a.cpp", "-r a.o"}) EXPECT_FALSE(has(usual.answer(line), "-Xlinker")) << line;
  for (const char* line : {"-shared a.o", "-shared -nostdlib a.o", "a.o --ldb-stacks=guarded"}) {
    EXPECT_PRED2(has, usual.answer(line), "/p/libldbrt.so");
    EXPECT_FALSE(usual.plan_for(line).links_stacks) << line;
  }
  for (const char* guarded : {"-lldbrt", "libldbrt.so"})
    EXPECT_FALSE(has(usual.answer("a.o -lldbrt /q/libldbrt.so.0"), guarded));
  usual.expect({{"a.o", "/p/s/linked.a"}, {"a.o -nodefaultlibs", "note: with -nodefaultlibs"}});
}

TEST(Plan, LinksOneAllocator) {
  const machine usual;
  EXPECT_TRUE(usual.plan_for("jemalloc_user.o").links_mimalloc);
  for (const std::string other : {"-ljemalloc", "-l tcmalloc_minimal", "-l:libjemalloc.so.2", "/q/libjemalloc.a",
                                  "-Wl,--no-as-needed,-lmimalloc", "--ldb-malloc=system", "-fsanitize=leak", "-shared"})
    EXPECT_FALSE(usual.plan_for("a.o " + other).links_mimalloc) << other;
}

TEST(Plan, FallsBackUnderASanitizer) {
  const machine usual;
  usual.expect({{"a.o -fsanitize=thread", "note: with -fsanitize=thread the program gets guarded stacks"}});
  const std::string compiling = usual.answer("-c a.cpp -fsanitize=address");
  EXPECT_FALSE(has(compiling, "plugin") || has(compiling, "note"));
  EXPECT_TRUE(usual.plan_for("a.o -fsanitize=address -fno-sanitize=all").links_stacks);
}

TEST(Plan, TimesFramesWhereThePluginCanBeLoaded) {
  machine usual;
  usual.expect({{"-c a.cpp", "-frames=on"},
                {"-c a.cpp --ldb-frames=SCAN --ldb-stacks=guarded", "-frames=scan"},
                {"-c a.cpp --ldb-frames=0", "-frames=off"},
                {"-c a.cpp --ldb-frames=all", "on, scan or off"}});
  EXPECT_FALSE(has(usual.answer("-c a.cpp --ldb-frames=off --ldb-stacks=guarded"), "plugin"));
  usual.ldb.gcc_plugin_version = "";
  usual.expect({{"a.o --ldb-stacks=guarded", "note: its calls will not be timed"},
                {"a.o --ldb-stacks=guarded --ldb-frames=on", "or pass --ldb-frames=off"}});
}

TEST(Plan, MatchesTheSanitizerOfLdbItself) {
  machine other;
  other.ldb.sanitizers = "thread";
  other.expect({{"a.o", "Add -fsanitize=thread"}});
  EXPECT_FALSE(has(other.answer("a.o -fsanitize=thread"), "error"));
}

TEST(Plan, RefusesWithAWayOut) {
  const machine usual;
  for (const std::string flag : {"-pg", "-fsplit-stack", "-mcmodel=large", "-mindirect-branch=thunk", "-fuse-ld=gold",
                                 "--ld-path=/lld/ld.mold", "-Wl,--retain-symbols-file=x"}) {
    EXPECT_PRED2(has, usual.answer("a.o " + flag), ", or pass --ldb-stacks=guarded");
    EXPECT_FALSE(has(usual.answer("a.o --ldb-stacks=guarded " + flag), "error")) << flag;
  }
  for (const std::string flag : {"-fuse-ld=bfd", "-fuse-ld=lld-19", "--ld-path=/bin/ld", "-mindirect-branch=keep"})
    EXPECT_TRUE(usual.plan_for("a.o " + flag).links_stacks) << flag;
  usual.expect({{"a.o -static", "error: ldb cannot work with -static"}, {"-c a.c -m32", "It needs x86-64"}});
}

TEST(Plan, KeepsToWhatLdbWasBuiltWith) {
  machine other;
  other.tool.version = "13";
  other.expect({{"a.o", "for GCC 12, not 13. Set LDB_CXX=g++-12"}});
  other.tool = {{"clang++"}, "--ldb-compiler", true, "14"};
  other.expect({{"a.o", "Set --ldb-compiler=clang++-19"}});
  other.tool.version = "19";
  other.expect({{"-c a.cpp", "-fpass-plugin=/p/s/"}, {"a.o -flto -fuse-ld=bfd", "LTO needs lld"}});
  other.ldb.llvm_plugin_version.clear();
  other.expect({{"-c a.cpp", "Install llvm-19-dev"}, {"a.o --ldb-stacks=guarded", "/p/libldbrt.so"}});
  other.ldb.has_linked_library = false;
  other.expect({{"a.o", "note: this ldb was built without linked stacks"},
                {"a.o --ldb-stacks=linked", "error: this ldb was built without linked stacks. Build it with"}});
}

TEST(Plan, DoesNotNameAStandardIncludeFolder) {
  machine packaged;
  packaged.expect({{"-c a.cpp", "-isystem /p/include"}});
  packaged.ldb.include_folders = {"/usr/include"};
  EXPECT_FALSE(has(packaged.answer("-c a.cpp"), "/usr/include"));
}

}  // namespace
}  // namespace ldb::driver
