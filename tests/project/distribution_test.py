"""Follows docs/install.md from the last commit, as a user who is not root. It builds ldb three times.

Those builds are not optimised, to save time: install_test.py installs an optimised one.
"""

import os
import pwd
import re
import shutil
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
PAGE = (SOURCE / "docs/install.md").read_text()
TIMEOUT_SECONDS = 3600
CULPRIT = r"\d+% +(\(anonymous namespace\)::)?rebuild_index\(\) +server\.cpp:\d+"


def snippet(heading, language):
    """The first block in that language under a heading of the page."""
    section = re.split(r"^#+ ", PAGE.split(f"# {heading}\n")[1], flags=re.MULTILINE)[0]
    return re.search(rf"```{language}\n(.*?)```", section, re.DOTALL)[1]


class Case(unittest.TestCase):
    """Has a home folder with a repository of ldb in it, and runs commands as the user who owns both."""

    @classmethod
    def setUpClass(cls):
        cls.home = Path(tempfile.mkdtemp(prefix="ldb-distribution-")).resolve()
        cls.addClassCleanup(shutil.rmtree, cls.home)
        cls.origin = cls.home / "ldb.git"
        subprocess.run(["git", "clone", "--quiet", "--bare", "--no-local", SOURCE, cls.origin], check=True)
        cls.identity = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            cls.identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            subprocess.run(["chown", "-R", f"{nobody.pw_uid}:{nobody.pw_gid}", cls.home], check=True)
        assert cls.shell("id -u", cls.home).strip() != "0"

    @classmethod
    def shell(cls, script, folder, text="", **variables):
        """Gives all that the script printed. `text` is its input."""
        environment = {"PATH": os.environ["PATH"], "HOME": cls.home, "LANG": "C.UTF-8"} | variables
        with subprocess.Popen(
            ["bash", "-euo", "pipefail", "-c", script], cwd=folder, env=environment, text=True, start_new_session=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **cls.identity,
        ) as process:
            try:
                output = process.communicate(text, timeout=TIMEOUT_SECONDS)[0]
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        if process.returncode != 0:
            raise AssertionError(f"{script}\ngave {process.returncode}:\n{output[-8000:]}")
        return output

    def project(self, files=None):
        """A new folder with server.cpp and these files."""
        folder = Path(self.shell('mktemp -d "$HOME/project-XXXXXX"', self.home).strip())
        for name, text in {"server.cpp": (SOURCE / "tests/project/planted.cpp").read_text(), **(files or {})}.items():
            self.shell('mkdir -p "$(dirname "$name")" && cat >"$name"', folder, text, name=name)
        return folder

    def expect_libraries_from(self, place, folder):
        listing = self.shell("ldd server", folder)
        found = dict(re.findall(r"(libldbrt[a-z-]*)\.so\S* => (.*?)(?: \(0x.*)?$", listing, re.MULTILINE))
        self.assertLessEqual({"libldbrt-malloc", "libldbrt-tls"}, set(found))
        for path in found.values():
            self.assertTrue(Path(path).resolve().is_relative_to(place), found)


class Installed:
    """The tests of an ldb in `prefix`, of which nothing else is left."""

    @classmethod
    def install(cls, checkout, prefix, *options):
        setup = " ".join(["meson setup build --buildtype=plain -Dlinked_stacks=enabled -Dtls=enabled", *options])
        cls.shell(snippet("Into a prefix", "sh").replace("meson setup build", setup), checkout, prefix=prefix)
        shutil.rmtree(checkout)
        shutil.rmtree(cls.origin)

    def build(self, way, files=None, **variables):
        folder = self.project(files)
        self.shell(snippet(way, "sh"), folder, prefix=self.prefix, **variables)
        return folder

    def expect_diagnosis(self, folder):
        self.expect_libraries_from(self.prefix, folder)
        record, report = snippet("Profiling it", "sh").splitlines()
        self.assertRegex(self.shell("PATH=/nonexistent " + record, folder), CULPRIT)
        self.assertRegex(self.shell(report, folder, prefix=self.prefix), CULPRIT)

    def test_ldb_cxx(self):
        folder = self.build("With ldb-c++")
        self.expect_diagnosis(folder)
        self.assertNotIn("libldbrt.so", self.shell("ldd server", folder))  # so the stacks are linked ones
        timed = self.shell('"$prefix/bin/ldbprof" functions server.ldb', folder, prefix=self.prefix)
        self.assertIn("rebuild_index()", timed)

    def test_ldb_cxx_on_clang(self):
        if not (shutil.which("clang++-19") and shutil.which("llvm-config-19")):
            self.skipTest("it needs clang-19 and llvm-19-dev")
        self.expect_diagnosis(self.build("With ldb-c++", LDB_CXX="clang++-19"))

    def test_pkg_config(self):
        self.expect_diagnosis(self.build("With pkg-config"))

    def test_cmake(self):
        lists = snippet("With CMake", "cmake") + "add_custom_target(version ldbrt::ldbprof --version)\n"
        folder = self.build("With CMake", {"CMakeLists.txt": lists})
        self.expect_diagnosis(folder / "build")
        self.assertIn("(trace format 1)", self.shell("cmake --build build --target version", folder))

    def test_meson_takes_the_installed_one(self):
        folder = self.build(
            "As a Meson subproject", {"meson.build": snippet("As a Meson subproject", "meson")},
            PKG_CONFIG_PATH=self.prefix / "lib/pkgconfig", PATH=f"{self.prefix}/bin:{os.environ['PATH']}",
        )
        self.expect_diagnosis(folder / "build")

    def test_gdb_lists_the_threads_with_the_installed_script(self):
        listing = self.shell(
            "gdb -nx -batch -iex 'set debuginfod enabled off' -x \"$prefix/share/ldbrt/ldb_gdb.py\" "
            "-ex 'break rebuild_index' -ex run -ex 'ldb threads' server 2>&1 || true",
            self.build("With pkg-config"), prefix=self.prefix,
        )
        if "ptrace: Operation not permitted" in listing:
            self.skipTest("this machine forbids debuggers")
        self.assertRegex(listing, r'"main" +running on worker \d+ ')
        self.assertRegex(listing, r"look_up_until_cancelled at server\.cpp:\d+")

    def test_ldbprof_has_examples_and_the_packages_version(self):
        def ask(script):
            return self.shell(script, self.prefix, PKG_CONFIG_PATH="lib/pkgconfig")

        self.assertRegex(ask("bin/ldbprof --help"), r"(?s)Examples:.*ldbprof report run\.ldb")
        version = ask("pkg-config --modversion ldbrt").strip()
        self.assertEqual(ask("bin/ldbprof --version").split()[:2], ["ldbprof", version])


class FromAClone(Installed, Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.prefix = cls.home / "my prefix"
        cls.shell('git clone "$url" checkout', cls.home, url=cls.origin.as_uri())
        cls.install(cls.home / "checkout", cls.prefix)


class FromAnArchiveAndMoved(Installed, Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.shell(
            'git clone "$url" maker && cd maker && meson setup build && meson dist -C build --no-tests\n'
            "mkdir ../unpacked && tar -xf build/meson-dist/ldb-*.tar.xz -C ../unpacked --strip-components=1",
            cls.home, url=cls.origin.as_uri(),
        )
        shutil.rmtree(cls.home / "maker")
        cls.install(cls.home / "unpacked", cls.home / "first", "-Dpkgconfig.relocatable=true")
        cls.prefix = (cls.home / "first").rename(cls.home / "moved prefix")


class AsASubproject(Case):
    def test_its_program_is_diagnosed_by_the_subprojects_ldbprof(self):
        way = "As a Meson subproject"
        wrap = snippet(way, "ini").replace("file:///path/to/ldb", self.origin.as_uri())
        folder = self.project({"meson.build": snippet(way, "meson"), "subprojects/ldb.wrap": wrap})
        # The machine may have an ldb installed.
        setup = "meson setup build --force-fallback-for=ldb"
        self.shell(snippet(way, "sh").replace("meson setup build", setup), folder)
        self.expect_libraries_from(folder / "build/subprojects/ldb", folder / "build")
        at_exit = self.shell("PATH=/nonexistent LDB_PROFILE=1 LDB_OUTPUT=server.ldb build/server", folder)
        self.assertRegex(at_exit, CULPRIT)
        self.assertRegex(self.shell("meson compile -C build report", folder), CULPRIT)


if __name__ == "__main__":
    unittest.main(verbosity=2)
