"""What a debugger, the blocking graph and the guard pages see of the cases in observed_cases.cpp."""

import os
import re
import signal
import subprocess
import unittest

UNOPTIMISED = os.environ["UNOPTIMISED_PROGRAMS"].split(os.pathsep)
PROGRAMS = UNOPTIMISED + os.environ["OPTIMISED_PROGRAMS"].split(os.pathsep)
TIMEOUT = 240


def run(*command, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("LDB_")}
    return subprocess.run(
        command, env=inherited | variables, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=TIMEOUT
    )


def mentions(frames, function):
    return [index for index, frame in enumerate(frames) if re.search(rf"\b{function} ?\(", frame)]


class Observers(unittest.TestCase):
    def backtrace_at_landmark(self, program):
        commands = ["break observed::landmark", "run", "backtrace"]
        done = run(
            *["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off"],
            *[word for command in commands for word in ("-ex", command)],
            *["--args", program, "reaches_a_landmark"],
        )
        if "ptrace: Operation not permitted" in done.stderr:
            self.skipTest("this machine forbids debuggers")
        self.assertNotIn("Backtrace stopped", done.stdout + done.stderr)
        frames = [line for line in done.stdout.splitlines() if line.startswith("#")]
        self.assertNotEqual(frames, [], done.stdout + done.stderr)
        return frames

    def test_gdb_follows_the_stack_down_to_the_threads_entry(self):
        for program in PROGRAMS:
            with self.subTest(program):
                frames = self.backtrace_at_landmark(program)
                self.assertEqual(mentions(frames, "landmark"), [0])
                self.assertEqual(len(mentions(frames, "stair")), 51)
                self.assertGreater(len(mentions(frames, "__morestack")), 5)
                self.assertEqual(mentions(frames, "ldb_thread_entry"), [len(frames) - 1])
                if program in UNOPTIMISED:
                    self.assertEqual(mentions(frames, "__morestack")[0], 1)
                    self.assertIn("(a=1, b=2, c=3, d=4, e=5, f=6, on_stack=7, real=8.5)", frames[0])

    def test_links_leave_no_mark_on_the_blocking_graph(self):
        for program in PROGRAMS:
            with self.subTest(program):
                done = run(program, "waits_in_two_places", LDB_PROF=os.environ["LDBPROF"])
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertNotIn("morestack", done.stdout)
                nodes = re.findall(r'^ *(n\d+) \[label="sleep.*tooltip="([^"]*)"', done.stdout, re.MULTILINE)
                self.assertEqual(len(nodes), 2, done.stdout)

                nodes.sort(key=lambda node: "foreign" in node[1])
                (direct, direct_chain), (called_back, called_back_chain) = nodes
                self.assertRegex(direct_chain, r"inner_wait.*outer_wait.*stair.*stair")
                self.assertRegex(called_back_chain, r"inner_wait.*outer_wait.*foreign::.*wait_in_callback.*stair")
                self.assertRegex(done.stdout, rf'{direct} -> {called_back} \[label=" *200 times')

    def test_the_sweep_catches_stack_that_no_frame_declares(self):
        for program in PROGRAMS:
            with self.subTest(program):
                done = run(program, "uses_undeclared_stack", LDB_GUARD_CHUNKS="1")
                self.assertEqual(done.returncode, -signal.SIGABRT, done.stderr)
                self.assertRegex(done.stderr, r'thread \d+ "uses_undeclared_stack" .* overran a chunk')


if __name__ == "__main__":
    unittest.main()
