"""Runs the subject, and ldbprof on what it leaves."""

import json
import os
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

FOLDER = Path(os.environ["FOLDER"])
PROGRAMS = os.environ["PROGRAMS"].split()
LDBPROF = os.environ["LDBPROF"]
TIMEOUT = 120
MILLISECOND = 1_000_000


class Case(unittest.TestCase):
    def setUp(self):
        self.start_afresh()

    def start_afresh(self):
        folder = tempfile.TemporaryDirectory(prefix="ldb-always-on-")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.trace = self.folder / "run.ldb"

    def each_program(self):
        for program in PROGRAMS:
            self.start_afresh()
            yield program

    def environment(self, variables):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("LDB_")}
        for name, value in ({"output": self.trace, "workers": 2, "prof": LDBPROF} | variables).items():
            environment[f"LDB_{name.upper()}"] = str(value)
        return environment

    def run_subject(self, program, *words, **variables):
        command = [FOLDER / program, *map(str, words)]
        options = {"env": self.environment(variables), "cwd": self.folder, "errors": "replace", "timeout": TIMEOUT}
        done = subprocess.run(command, capture_output=True, **options)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done

    def start_subject(self, program, *words, under=(), options=None, **variables):
        """It is ready when this returns, and ends with the test, or with end_subject()."""
        process = subprocess.Popen(
            [*under, FOLDER / program, *words],
            env=self.environment(variables),
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **(options or {}),
        )
        self.addCleanup(process.__exit__, None, None, None)  # closes the pipes, and waits
        self.addCleanup(process.kill)
        self.assertEqual(process.stdout.readline(), "ready\n")
        return process

    def end_subject(self, process):
        errors = process.communicate(timeout=TIMEOUT)[1]
        self.assertEqual(process.returncode, 0, errors)
        return errors

    def try_ldbprof(self, *words, **options):
        command = [options.pop("ldbprof", LDBPROF), *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, cwd=self.folder, timeout=TIMEOUT, **options)

    def ldbprof(self, *words):
        done = self.try_ldbprof(*words)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def read(self, command, subject, *options):
        return json.loads(self.ldbprof(command, subject, "--json", *options))

    def sound_report(self, trace, *options):
        self.ldbprof("check", trace)
        report = self.read("report", trace, *options)
        self.assertFalse(report["truncated"])
        return report

    def assert_first_cause(self, report, function, least_share=0.5):
        """Beside the kernel, which on a crowded machine keeps any culprit waiting."""
        causes = [(each["function"], each["kind"], each["share"]) for each in report["causes"] if each["kind"] != "os"]
        self.assertEqual(causes[0][0], function, causes)
        self.assertGreater(causes[0][2], least_share * sum(each[2] for each in causes), causes)
        return causes[0][1]

    def dumps(self):
        return sorted(self.folder.glob("run.*.ldb"), key=lambda path: int(path.name.split(".")[1]))


def counts(report):
    return {each["name"]: each["count"] for each in report["requests"]}


def cpu_seconds(process):
    """Of all its kernel threads. The clock's id is what clock_getcpuclockid(3) gives."""
    return time.clock_gettime(~process.pid << 3 | 2)
