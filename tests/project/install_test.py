"""What `meson install` leaves is enough to build and profile a program."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(os.environ["SOURCE_ROOT"])
FOREIGN = ("LDB_", "LD_LIBRARY_PATH", "PKG_CONFIG")
GUIDES_MAIN = """
#include <fcntl.h>
#include <cassert>
int main() {
  ldb::run([] {
    int ends[2];
    assert(pipe2(ends, O_NONBLOCK) == 0 && is_known("127.0.0.1"));
    ldb::scope threads;
    for (int index = 0; index < 50; ++index)
      threads.spawn([index] { assert(keeps_its_user(std::to_string(index))), restock(); });
    threads.spawn([&] { ldb::sleep_for(5ms), assert(write(ends[1], "x", 1) == 1); });
    char letter = 0;
    assert(read_foreign(ends[0], &letter, 1) == 1 && letter == 'x');
    threads.join();
    assert(stock == 50);
  });
}
"""


def run(*command, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN)} | variables
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=240)
    if done.returncode != 0:
        raise AssertionError(f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


@unittest.skipIf(os.environ["SANITIZERS"] != "none", "a sanitized library needs a sanitized program")
class Install(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(tempfile.mkdtemp(prefix="ldb-install-"))
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        stage = cls.folder / "stage"
        run("meson", "install", "-C", os.environ["BUILD_ROOT"], "--no-rebuild", "--destdir", str(stage))
        cls.prefix = next(stage.rglob("bin/ldbprof")).parent.parent
        cls.modules = next(stage.rglob("ldbrt.pc")).parent

    def flags(self, *arguments):
        found = run(
            "pkg-config", f"--define-variable=prefix={self.prefix}", *arguments, PKG_CONFIG_PATH=str(self.modules)
        )
        return shlex.split(found.stdout)

    def build(self, source, *modules, compiler="c++"):
        program = str(self.folder / f"{source.stem}-{compiler}")
        strict = ["-std=c++20", "-O2", "-g", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]
        run(compiler, *strict, str(source), "-o", program, *self.flags("--cflags", "--libs", *modules))
        return program

    def test_the_flags_keep_frame_pointers_and_probe_the_stack(self):
        wanted = {"-fno-omit-frame-pointer", "-fstack-clash-protection", "-pthread"}
        self.assertLessEqual(wanted, set(self.flags("--cflags", "ldbrt")))

    def test_a_program_finds_the_library_and_ldbprof_and_is_diagnosed(self):
        for compiler in filter(shutil.which, ["c++", "clang++-19"]):
            with self.subTest(compiler):
                program = self.build(SOURCE / "tests/project/recorded.cpp", "ldbrt", compiler=compiler)
                report = run(program, "lock", LDB_PROFILE="1", LDB_OUTPUT=program + ".ldb", PATH="/nonexistent").stderr
                self.assertRegex(report, r"\d+% +.*hold_for_long\(\) +recorded\.cpp:\d+")
                self.assertNotRegex(run("ldd", program).stdout, "libdw|mimalloc")

    def test_the_driver_works_from_a_moved_prefix_through_a_link_and_its_program_finds_ldbprof(self):
        moved = self.folder / "moved, with spaces"
        shutil.copytree(self.prefix, moved, symlinks=True)
        driver = self.folder / "linked-c++"
        driver.symlink_to(moved / "bin/ldb-c++")
        source, program = self.folder / "tagged.cpp", str(self.folder / "tagged")
        source.write_text(
            "#include <ldb/request.hpp>\n#include <ldb/run.hpp>\n"
            'int main() { ldb::run([] { const ldb::request tag{"TAGGED"}; }); }\n'
        )
        run(driver, "-Wall", "-Wconversion", "-Wold-style-cast", "-Wpadded", "-Werror", source, "-o", program)

        # A stand-in shows which one ran, on a machine that has another installed.
        ldbprof = moved / "bin/ldbprof"
        ldbprof.write_text(f'#!/bin/sh\necho the moved one\nexec {shlex.quote(str(self.prefix))}/bin/ldbprof "$@"\n')
        report = run(program, LDB_PROFILE="1", LDB_OUTPUT=program + ".ldb", PATH="/nonexistent").stderr
        self.assertRegex(report, r"(?s)the moved one.*TAGGED +p50")
        self.assertIn("GNU ar", run(moved / "bin/ldb-gcc-ar", "--version").stdout)

    def test_the_readmes_program_builds_and_gets_mimalloc(self):
        source = self.folder / "readme.cpp"
        source.write_text(re.search(r"```cpp\n(.*?)```", (SOURCE / "README.md").read_text(), re.DOTALL)[1])
        libraries = run("ldd", self.build(source, "ldbrt", "ldbrt-malloc")).stdout
        self.assertLess(libraries.index("libldbrt-malloc"), libraries.index("libc.so"))
        self.assertIn("libmimalloc", libraries)

    def test_cmake_finds_it_and_its_program_is_diagnosed(self):
        project = self.folder / "project"
        project.mkdir()
        shutil.copy(SOURCE / "tests/project/recorded.cpp", project)
        (project / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.16)\nproject(app CXX)\nfind_package(ldbrt 0.1 REQUIRED)\n"
            "add_executable(app recorded.cpp)\ntarget_link_libraries(app ldbrt::ldbrt ldbrt::malloc)\n"
        )
        run("cmake", "-S", project, "-B", project / "out", f"-DCMAKE_PREFIX_PATH={self.prefix}", "-DCMAKE_CXX_FLAGS=-g")
        run("cmake", "--build", project / "out")
        program = project / "out/app"
        report = run(program, "lock", LDB_PROFILE="1", LDB_OUTPUT=f"{program}.ldb", PATH="/nonexistent").stderr
        self.assertRegex(report, r"\d+% +.*hold_for_long\(\) +recorded\.cpp:\d+")
        self.assertIn("libldbrt-malloc", run("ldd", program).stdout)

    def test_meson_finds_it_and_the_allocator_in_a_prefix_with_a_space(self):
        prefix, project = self.folder / "with a space", self.folder / "on_meson"
        prefix.symlink_to(self.prefix)
        project.mkdir()
        for module in self.modules.glob("*.pc"):
            _, _, rest = module.read_text().partition("\n")
            (project / module.name).write_text("prefix=" + str(prefix).replace(" ", "\\ ") + "\n" + rest)
        (project / "app.cpp").write_text(
            "#include <ldb/run.hpp>\n#include <ldb/stats.hpp>\n"
            "int main() { return ldb::run(ldb::stats).counts_heap ? 0 : 1; }\n"
        )
        (project / "meson.build").write_text(
            "project('app', 'cpp', default_options: ['cpp_std=c++20'])\n"
            "executable('app', 'app.cpp', dependencies: [dependency('ldbrt'), dependency('ldbrt-malloc')])\n"
        )
        run("meson", "setup", project / "out", project, PKG_CONFIG_PATH=str(project))
        run("ninja", "-C", project / "out")
        run(project / "out/app")

    def test_the_tls_pages_code_links_both_ways(self):
        if not (self.modules / "ldbrt-tls.pc").exists():
            self.skipTest("built without OpenSSL")
        source = self.folder / "secure.cpp"
        code = re.search(r"```cpp\n(.*?)```", (SOURCE / "docs/tls.md").read_text(), re.DOTALL)[1]
        source.write_text(code + 'int main() { return ldb::run([] { return greet("nonsense") ? 1 : 0; }); }\n')
        run(self.build(source, "ldbrt-tls"))
        run(self.prefix / "bin/ldb-c++", source, "-lldbrt-tls", "-o", self.folder / "secure")
        run(self.folder / "secure")

    def test_the_porting_guides_code_does_what_it_says(self):
        source = self.folder / "guide.cpp"
        code = re.findall(r"```cpp\n(.*?)```", (SOURCE / "docs/porting.md").read_text(), re.DOTALL)
        source.write_text("".join(code) + GUIDES_MAIN)
        run(self.build(source, "ldbrt"))

    def test_each_public_header_stands_alone(self):
        headers = [path for path in (self.prefix / "include").rglob("*.hpp") if path.parent.name != "detail"]
        self.assertGreater(len(headers), 20)
        sources = []
        for header in headers:
            sources.append(self.folder / f"only_{header.stem}.cpp")
            sources[-1].write_text(f"#include <{header.relative_to(self.prefix / 'include')}>\n")
        run("c++", "-std=c++20", "-fsyntax-only", *self.flags("--cflags", "ldbrt"), *map(str, sources))


if __name__ == "__main__":
    unittest.main()
