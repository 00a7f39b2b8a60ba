"""The static probes, and the sample script for bpftrace."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path

from harness import FOLDER, PROGRAMS, TIMEOUT, Case

ARGUMENT_COUNTS = {"spawn": 3, "park": 3, "wake": 2, "run": 2, "exit": 1, "request_start": 4, "request_end": 2}
SCRIPT = Path(os.environ["SOURCE_ROOT"]) / "examples/requests.bt"


def file_with_probes(program):
    return os.environ["LIBRARY"] if program == "plain" else str(FOLDER / program)


def why_no_bpftrace():
    if not shutil.which("bpftrace") or os.geteuid() != 0:
        return "it needs bpftrace, and root"
    trial = ["bpftrace", "-e", f"uprobe:{FOLDER}/plain:main {{ exit(); }} interval:ms:10 {{ exit(); }}"]
    done = subprocess.run(trial, capture_output=True, text=True, timeout=TIMEOUT)
    return "" if done.returncode == 0 else f"this kernel does not let bpftrace probe a program: {done.stderr.strip()}"


class Tracepoints(Case):
    def test_each_has_its_note_with_a_semaphore_and_its_arguments(self):
        for program in PROGRAMS:
            with self.subTest(program):
                notes = subprocess.check_output(["readelf", "--notes", file_with_probes(program)], text=True)
                found = re.findall(r"Provider: ldb\s+Name: (\w+)\s+.*Semaphore: (\w+)\s+Arguments: (.*)", notes)
                self.assertEqual({(name, arguments.count("@")) for name, _, arguments in found},
                                 ARGUMENT_COUNTS.items())
                self.assertTrue(all(int(semaphore, 16) != 0 for _, semaphore, _ in found))

    def test_the_script_uses_only_probes_that_exist(self):
        used = set(re.findall(r"^usdt:\$1:ldb:(\w+)", SCRIPT.read_text(), re.MULTILINE))
        self.assertEqual(used, ARGUMENT_COUNTS.keys() - {"exit"})

    @unittest.skipUnless(shutil.which("gdb"), "it needs gdb")
    def test_a_debugger_reads_their_arguments(self):
        for program in PROGRAMS:
            with self.subTest(program):
                steps = ["set breakpoint pending on", "break -probe-stap ldb:request_start", "run"]
                steps += ["output *(char*)$_probe_arg2@$_probe_arg3", "set $id = $_probe_arg0"]
                steps += ["break -probe-stap ldb:request_end", "continue", "print $_probe_arg0 == $id"]
                command = ["gdb", "-batch", "-nx", *(f"--eval-command={each}" for each in steps)]
                command += ["--args", FOLDER / program, "calls", "work=1"]
                done = subprocess.run(command, env=self.environment({}), capture_output=True, text=True,
                                      timeout=TIMEOUT)
                self.assertIn('"look up"', done.stdout, done.stderr)
                self.assertRegex(done.stdout, r"\$1 = (true|1)")

    def test_the_script_runs_where_the_machine_allows(self):
        if reason := why_no_bpftrace():
            self.skipTest(reason)
        for program in PROGRAMS:
            with self.subTest(program):
                server = self.start_subject(program, "serve")
                command = ["bpftrace", "-p", str(server.pid), SCRIPT, file_with_probes(program)]
                tracer = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
                self.addCleanup(tracer.kill)
                while (line := tracer.stdout.readline()) and not line.startswith("Attaching"):
                    continue
                for _ in range(4):  # it misses a signal that comes while it is busy
                    time.sleep(2)
                    tracer.send_signal(signal.SIGINT)
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        output = tracer.communicate(timeout=TIMEOUT / 4)[0]
                        break
                else:
                    self.fail("bpftrace did not end")
                for part in ["@handler_us[look up]", "@parks[4]", "@runnable_us"]:
                    self.assertIn(part, output)
                self.end_subject(server)


if __name__ == "__main__":
    unittest.main()
