"""ldb-c++ and ldb-cc, as typed."""

import unittest

from harness import COMPILERS, DRIVERS, Case, is_clang

OBJECTS = ["main.o", "work.o", "probe.o"]
HARDENING = ["-O2", "-fstack-protector-strong", "-D_FORTIFY_SOURCE=2", "-fcf-protection", "-fno-plt"]
STRICT = ["-Wall", "-Wextra", "-Werror"]

# The example in "Capriccio: Scalable Threads for Internet Services".
CAPRICCIO = """
    #define FUNCTION(name, bytes, calls) void name(void) { volatile char buffer[bytes]; buffer[0] = 0; calls; }
    void C(void);
    FUNCTION(B, 1024, )
    FUNCTION(D, 205, )
    FUNCTION(A, 820, B(); D())
    FUNCTION(E, 205, C())
    FUNCTION(C, 205, D(); E())
    FUNCTION(Main, 512, A(); C())
    int on_ldb(void (*)(void));
    int main(void) { return on_ldb(Main); }
"""


class CommandLine(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.succeed("ldb-c++", "-c", "main.cpp")
        cls.succeed("ldb-cc", "-fPIC", "-c", "work.c")

    def link(self, *arguments, driver="ldb-c++", **settings):
        (self.folder / "a.out").unlink(missing_ok=True)
        return self.succeed(driver, *arguments, **settings)

    def refusal(self, *arguments, **settings):
        (self.folder / "a.out").unlink(missing_ok=True)
        done = self.attempt("ldb-c++", *arguments, **settings)
        self.assertEqual(done.returncode, 1)
        self.assertFalse((self.folder / "a.out").exists())
        self.assertRegex(done.stderr, r"\Aldb-c\+\+: error: .*\n\Z")
        return done.stderr

    def test_common_flags_give_checked_code_and_no_warning(self):
        for compiler in COMPILERS:
            for compiling, linking in [
                (["-O0", "-fno-pie"], ["-no-pie", "-Wl,-z,lazy"]),
                (HARDENING, ["-Wl,-z,relro", "-Wl,--gc-sections", "-s"]),
                (["-Os", "-flto"], []),
                (["-O3", "-flto=thin"], []) if is_clang(compiler) else (["-O3"], ["-static-libstdc++"]),
            ]:
                with self.subTest(compiler=compiler, flags=compiling + linking):
                    flags = [*STRICT, *compiling]
                    first = self.succeed("ldb-cc", *flags, "-c", "work.c", "-o", "w.o", LDB_CXX=compiler)
                    last = self.link(
                        *flags, *linking, "main.cpp", "w.o", "probe.o", "--ldb-checkpoints", LDB_CXX=compiler
                    )
                    self.assertEqual(first.stderr + last.stderr, "")
                    self.assert_checks_the_cycle(last.stdout)
                    self.assert_runs()
                    self.assertEqual(b".symtab" in (self.folder / "a.out").read_bytes(), "-s" not in linking)

    def test_archives_may_hold_main_and_code_from_a_plain_compiler(self):
        self.succeed(COMPILERS[0], "-x", "c", "-c", "work.c", "-o", "plain.o")
        self.succeed("ldb-c++", "-r", "main.o", "probe.o", "-o", "partial.o")
        self.succeed("ar", "rc", "libapp.a", "partial.o", "plain.o")
        self.link("-Wl,--whole-archive,libapp.a,--no-whole-archive", driver="ldb-cc")
        self.assert_runs()

    def test_response_files_nest_and_may_exceed_a_command_line(self):
        self.write({"outer": "-o 'an, output' \"@in ner\" --ldb-stacks=linked", "in ner": " ".join(OBJECTS)})
        self.write({"long": f"-L{'x' * 200}\n" * 600})
        self.link("@outer", "@long")
        self.assert_runs("./an, output")

    def test_source_may_come_from_the_standard_input(self):
        self.link("work.o", "probe.o", "-x", "c++", "-", text=(self.folder / "main.cpp").read_text())
        self.assert_runs()

    def test_a_question_leaves_an_older_program_alone(self):
        self.write({"older": "kept"})
        for question in ["--version", "-Wl,--version", "-print-search-dirs", "-###"]:
            self.succeed("ldb-c++", *OBJECTS, "-o", "older", question)
        self.assertEqual((self.folder / "older").read_text(), "kept")

    def test_one_shared_library_serves_both_kinds_of_program(self):
        self.succeed("ldb-c++", "-shared", "-Wl,--no-undefined", "probe.o", "work.o", "-o", "libprobe.so")
        for stacks in ["linked", "guarded"]:
            self.link("main.o", "./libprobe.so", f"--ldb-stacks={stacks}")
            self.assert_runs(stacks=stacks)

    def test_a_sanitizer_gets_guarded_stacks_and_its_own_allocator(self):
        for sanitizer in ["address", "thread", "undefined"]:
            with self.subTest(sanitizer):
                done = self.link(f"-fsanitize={sanitizer}", "main.cpp", "work.o", "probe.o")
                self.assertIn("note: with -fsanitize", done.stderr)
                self.assertNotIn(b"libmimalloc", (self.folder / "a.out").read_bytes())
                self.assert_runs(stacks="guarded")

    def test_a_program_with_its_own_malloc_must_say_so(self):
        self.write({"own.cpp": 'extern "C" { void* __libc_malloc(long); void* malloc(unsigned long n) {'
                               "return __libc_malloc(n); } }"})
        self.assertIn("Pass --ldb-malloc=system", self.refusal(*OBJECTS, "own.cpp"))
        self.link(*OBJECTS, "own.cpp", "--ldb-malloc=system")
        self.assert_runs()

    def test_a_version_script_must_export_the_runtime(self):
        names = (DRIVERS / "exports.list").read_text().split("{")[1].split("}")[0]
        self.write({"some": "{ global: *sig*; *longjmp*; local: *; };", "all": f"{{ global: {names} local: *; }};"})
        for hiding in ["-Wl,--version-script=some", "-Wl,--exclude-libs,ALL"]:
            self.assertIn("exports.list", self.refusal(*OBJECTS, hiding))
        self.link(*OBJECTS, "-Wl,--version-script=all")
        self.assert_runs()

    def test_a_program_that_skipped_the_last_step_says_so(self):
        runtime = [DRIVERS / "libldbrt-linked.a", "-l:libboost_context.a", "-luring", "-lz"]
        self.link(*OBJECTS, *runtime, driver=COMPILERS[0])
        done = self.attempt("sh", "-c", "ulimit -c 0; exec ./a.out")
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("Link it again with ldb-c++", done.stderr)

    def test_a_wrong_compiler_is_named(self):
        for compiler, words in [("ldb-c++", "leads back"), ("./absent", "cannot find"), ("echo x", "neither GCC nor")]:
            self.assertRegex(self.refusal("main.cpp", LDB_CXX=compiler), words + ".*LDB_CXX")

    def test_the_table_and_the_graph_show_capriccios_checkpoints(self):
        self.write({"capriccio.c": CAPRICCIO})
        options = ["--ldb-max-path=1K", "--ldb-checkpoints", "--ldb-checkpoints-dot=graph.dot"]
        table = self.link("capriccio.c", "probe.o", *options, driver="ldb-cc").stdout
        for row in ["long path +A", "long path +B", "cycle +C", "- +E", "entry +Main"]:
            self.assertRegex(table, row + "\n")
        graph = (self.folder / "graph.dot").read_text()
        self.assertEqual(graph.count('label="cycle"'), 1)
        self.assertIn("(start of a thread", graph)
        self.assertNotRegex(graph, r"\bldb::|sigaction")


if __name__ == "__main__":
    unittest.main()
