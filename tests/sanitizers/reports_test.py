"""Sanitized programs on an ordinary ldb: each planted mistake is reported with its stacks, and nothing else is."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = (Path(__file__).parent / "subject.cpp").read_text().splitlines()


def place(comment):
    return rf"subject\.cpp:{1 + next(number for number, line in enumerate(SOURCE) if line.endswith(comment))}\b"


def programs(sanitizer):
    return [path for path in os.environ["PROGRAMS"].split(":") if path.endswith(sanitizer)]


def run(program, fault, workers=1, **variables):
    environment = {key: value for key, value in os.environ.items() if not re.match(r"LDB_|[A-Z]+SAN_OPTIONS", key)}
    with tempfile.TemporaryDirectory() as folder:
        environment |= {"LDB_WORKERS": str(workers), "LDB_PROF": "/bin/true", "UBSAN_OPTIONS": "print_stacktrace=1"}
        return subprocess.run([program, fault], env=environment | variables, cwd=folder, capture_output=True, text=True,
                              timeout=120)


def stack_after(heading, report):
    """The frames under each line that matches the heading."""
    return "".join(re.findall(rf"(?im)^.*(?:{heading}).*\n(?: +#.*\n)+", report))


class Races(unittest.TestCase):
    def assert_race(self, done):
        self.assertEqual(done.stderr.count("WARNING: ThreadSanitizer: data race"), 1, done.stderr)
        accesses = stack_after("(?:write|read) of size 4", done.stderr)
        self.assertRegex(accesses, r"#0 .*deposit.*" + place("// deposits"))
        self.assertRegex(accesses, r"#0 .*withdraw.*" + place("// withdraws"))

    def test_a_race_names_both_threads_and_their_spawn(self):
        for program in programs("thread"):
            for workers, variables in (1, {}), (2, {}), (1, {"LDB_PROFILE": "1"}):
                with self.subTest(program=program, workers=workers, variables=variables):
                    done = run(program, "race", workers, **variables)
                    self.assert_race(done)
                    self.assertRegex(stack_after("Thread .* 'teller'", done.stderr), r"race\b.*subject\.cpp")
                    self.assertIn("'customer'", done.stderr)

    def test_a_shared_lock_does_not_order_its_readers(self):
        for program in programs("thread"):
            with self.subTest(program=program):
                self.assert_race(run(program, "race_of_readers"))

    def test_one_connection_does_not_order_another(self):
        for program in programs("thread"):
            for back_end in "uring", "epoll":
                with self.subTest(program=program, back_end=back_end):
                    self.assert_race(run(program, "race_of_connections", LDB_IO=back_end))


class Memory(unittest.TestCase):
    def test_a_use_after_free_has_its_three_stacks(self):
        for program in programs("address"):
            with self.subTest(program=program):
                report = run(program, "use_after_free", 2).stderr
                self.assertIn("heap-use-after-free", report)
                use = stack_after("READ of size 4", report)
                self.assertRegex(use, rf"(?s)#0 .*{place('// uses')}.*{place('audits')}")
                self.assertRegex(stack_after("freed by", report), place("// frees"))
                self.assertRegex(stack_after("allocated by", report), place("// allocates"))

    def test_undefined_behaviour_has_its_stack(self):
        for program in programs("address"):
            with self.subTest(program=program):
                report = run(program, "overflow").stderr
                self.assertRegex(stack_after("signed integer overflow", report), r"(?s)#0 .*deposit.*#1 .*subject\.cpp")


class Quiet(unittest.TestCase):
    def test_what_a_primitive_orders_is_no_race(self):
        for program in programs("thread"):
            with self.subTest(program=program):
                done = run(program, "take_turns")
                self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_an_exit_beside_parked_threads_is_clean(self):
        for program in programs("address") + programs("thread"):
            with self.subTest(program=program):
                done = run(program, "exit_with_parked_threads", TSAN_OPTIONS="atexit_sleep_ms=0")
                self.assertEqual((done.returncode, done.stderr), (0, ""))


if __name__ == "__main__":
    unittest.main()
