"""The gdb commands, in real gdb: attached to a live process, and on its core file."""

import os
import re
import subprocess
import unittest

from harness import PROGRAMS, TIMEOUT, Case

SCRIPT = os.environ["SOURCE_ROOT"] + "/toolchain/gdb/ldb_gdb.py"


class Commands(Case):
    def gdb(self, target, *commands):
        """Gives what each command printed."""
        words = [word for each in commands for word in ("-ex", r"echo @@\n", "-ex", each)]
        quick = ["-iex", "set debuginfod enabled off", "-iex", "set debug-file-directory /nonexistent"]
        done = subprocess.run(["gdb", "-nx", "-batch", *quick, "-x", SCRIPT, *words, *target], text=True,
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                              timeout=TIMEOUT)
        if "ptrace: Operation not permitted" in done.stdout:
            self.skipTest("this machine forbids debuggers")
        self.assertNotIn("Python Exception", done.stdout)
        return done.stdout.split("@@\n")[1:]

    def check_parked(self, target, ids, *afterwards):
        listing, before, chain, running, unborn, unknown, selected, marker, _, after, *_ = self.gdb(
            target, "ldb threads", "backtrace", f"ldb bt {ids['deep']} full", f"ldb backtrace {ids['busy']}",
            f"ldb bt {ids['late']}", "ldb bt 999", f"ldb thread {ids['deep']}", "print marker", "ldb thread",
            "backtrace", *afterwards)
        self.assertNotIn("\x1b", listing)
        self.assertRegex(listing, r'"deep\\n\\x1b\[31m" +waiting in channel receive "jobs" +descend at subject.cpp')
        self.assertRegex(listing, r'"busy" +running on worker 0')
        self.assertRegex(listing, r'"late" +not started')
        self.assertEqual(listing.count("waiting in sleep"), 4, listing)
        self.assertEqual(re.findall(r"marker = (\d+)", chain), [str(4200 + depth) for depth in range(21)])
        self.assertIn("ldb_thread_entry", re.findall(r"^#.*", chain, re.MULTILINE)[-1])
        self.assertNotIn("Backtrace stopped", chain)
        self.assertIn("crunch", running)
        self.assertIn("has not started", unborn)
        self.assertIn('There is no ldb thread "999"', unknown)
        self.assertIn("descend", selected)
        self.assertIn("= 4200", marker)
        self.assertEqual(after, before)

    def test_a_parked_threads_frames_and_locals_in_a_live_process_and_in_its_core(self):
        for program in PROGRAMS:
            with self.subTest(program):
                process = self.start(program, "parked", stall="off")
                self.assertEqual(process.stdout.readline(), "parked\n")
                listing = subprocess.check_output([os.environ["LDBPROF"], "threads", str(process.pid)], text=True)
                ids = {name: number for number, name in re.findall(r'thread (\d+) "([a-z]+)', listing)}
                core = self.folder / "core"
                self.check_parked(["-p", str(process.pid)], ids, f"ldb core {core}")
                self.assertIsNone(process.poll())
                process.kill()
                self.check_parked([program, core], ids)

    def test_a_lock_shows_its_holder(self):
        process = self.start(PROGRAMS[0], "joins_its_waiter", stall="100ms", prof="true")
        self.errors_with("a cycle of waits")
        (listing,) = self.gdb(["-p", str(process.pid)], "ldb threads")
        self.assertRegex(listing, r'(\d+) +"main" +waiting in join for thread (\d+) .*\n'
                                  r'\2 +"child" +waiting in lock "state", held by thread \1 ')

    def test_a_program_without_ldb_gets_a_sentence(self):
        self.assertIn("has not loaded ldb", self.gdb(["/bin/true"], "ldb threads")[0])


if __name__ == "__main__":
    unittest.main()
