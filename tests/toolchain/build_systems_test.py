"""The drivers as CXX and CC."""

import unittest

from harness import COMPILERS, Case

FILES = {
    "Makefile": "made: main.o work.o probe.o\n\t$(CXX) $(LDFLAGS) $^ -o $@\n",
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.16)
        project(sample C CXX)
        include(CheckIPOSupported)
        check_ipo_supported(LANGUAGES C)
        set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
        find_package(Threads REQUIRED)
        add_library(work STATIC work.c)
        add_library(probe SHARED probe.o)
        set_target_properties(probe PROPERTIES LINKER_LANGUAGE CXX)
        add_executable(sample main.cpp)
        target_precompile_headers(sample PRIVATE <cstddef>)
        target_link_libraries(sample work probe Threads::Threads)
        target_link_options(sample PRIVATE --ldb-checkpoints=table)
    """,
    "meson.build": """
        project('sample', 'c', 'cpp', default_options: ['b_lto=true', 'b_pie=true', 'werror=true'])
        probe = shared_library('probe', objects: 'probe.o', link_language: 'cpp')
        executable('sample', 'main.cpp', 'work.c', link_with: probe, link_args: '--ldb-checkpoints=table')
    """,
}


class BuildSystems(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.write(FILES)

    def test_make(self):
        done = self.succeed("make", "CXX=ldb-c++", "CC=ldb-cc", "LDFLAGS=--ldb-checkpoints")
        self.assert_checks_the_cycle(done.stdout)
        self.assert_runs("./made")

    def test_cmake(self):
        for index, compiler in enumerate(COMPILERS):
            with self.subTest(compiler):
                build = f"by-cmake-{index}"
                self.succeed("cmake", "-B", build, "-G", "Ninja", CXX="ldb-c++", CC="ldb-cc", LDB_CXX=compiler)
                self.succeed("ninja", "-C", build, LDB_CXX=compiler)
                self.assert_checks_the_cycle((self.folder / build / "table").read_text())
                self.assert_runs(f"{build}/sample")

    def test_meson_remembers_the_compiler(self):
        option = f"--ldb-compiler={COMPILERS[-1]}"
        self.succeed("meson", "setup", "by-meson", CXX=f"ldb-c++ {option}", CC=f"ldb-cc {option}")
        self.succeed("ninja", "-C", "by-meson", LDB_CXX="/nonexistent")
        self.assert_checks_the_cycle((self.folder / "by-meson/table").read_text())
        self.assert_runs("by-meson/sample")


if __name__ == "__main__":
    unittest.main()
