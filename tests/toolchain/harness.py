"""A small program in three parts, and the means to build it with the drivers and run it."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

DRIVERS = Path(os.environ["DRIVERS"])
COMPILERS = os.environ["COMPILERS"].split(":")
FOREIGN = ("LDB_", "LD_", "CCACHE_", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "MAKEFLAGS")

# Only the probe includes ldb, which takes a second, so it is compiled once.
SOURCES = {
    "probe.cpp": """
        #include <cstdio>
        #include <ldb/run.hpp>
        #include <ldb/stats.hpp>
        extern "C" int on_ldb(int (*body)()) {
          return ldb::run([body] {
            const int result = body();
            std::printf("%s %d", std::string{ldb::stats().stack_kind}.c_str(), result);
            return 0;
          });
        }
    """,
    "work.c": """
        #include <stdio.h>
        __attribute__((noinline)) int descend(int depth) {
          volatile char frame[200] = {1};
          char text[32];
          const int below = depth == 0 ? snprintf(text, sizeof text, "%f", 1.5) : descend(depth - 1);
          return below + frame[0];
        }
    """,
    "main.cpp": """
        extern "C" int on_ldb(int (*)());
        extern "C" int descend(int);
        static int body() try { throw descend(91); } catch (int thrown) { return thrown; }
        int main() { return on_ldb(body); }
    """,
}


def is_clang(compiler):
    return "clang" in Path(compiler).name


class Case(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(tempfile.mkdtemp(prefix="ldb toolchain "))
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        cls.write(SOURCES)
        cls.succeed("ldb-c++", "-fPIC", "-c", "probe.cpp")

    @classmethod
    def write(cls, files):
        for name, text in files.items():
            (cls.folder / name).write_text(text)

    @classmethod
    def attempt(cls, *command, text="", **variables):
        environment = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN)}
        environment |= {"PATH": f"{DRIVERS}:{os.environ['PATH']}", "LC_ALL": "C", "CCACHE_DISABLE": "1"} | variables
        return subprocess.run(
            command, cwd=cls.folder, env=environment, input=text, capture_output=True, text=True, timeout=240
        )

    @classmethod
    def succeed(cls, *command, **settings):
        done = cls.attempt(*command, **settings)
        if done.returncode != 0:
            raise AssertionError(f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}")
        return done

    def assert_runs(self, program="./a.out", stacks="linked"):
        done = self.succeed(program)
        self.assertEqual((done.stdout, done.stderr), (f"{stacks} 100", ""))

    def assert_checks_the_cycle(self, table):
        """Code that the plugin missed would run too, as foreign code."""
        self.assertRegex(table, r"cycle.* descend\b")
