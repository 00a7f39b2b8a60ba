"""refusals_test.py DRIVER: GNU C that would crash on a thread's stack does not compile."""

import os
import subprocess
import sys
import unittest

DRIVER = sys.argv.pop(1)


class Refusals(unittest.TestCase):
    def assert_refused(self, source, reason):
        command = [DRIVER, "-x", "c", "-c", "-", "-o", os.devnull]
        done = subprocess.run(command, input=source, capture_output=True, text=True, timeout=120)
        self.assertNotEqual(done.returncode, 0)
        self.assertRegex(done.stderr, f"ldb: .*{reason}")

    def test_a_pointer_to_a_nested_function(self):
        self.assert_refused(
            "void use(int (*)(void)); void outer(int n) { int inner(void) { return n; } use(inner); }",
            "executable stack",
        )

    def test_a_goto_out_of_a_nested_function(self):
        self.assert_refused(
            "int outer(void) { __label__ out; void inner(void) { goto out; } inner(); return 0; out: return 1; }",
            "--ldb-stacks=guarded",
        )


if __name__ == "__main__":
    unittest.main()
