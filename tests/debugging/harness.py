"""Starts the subject, with its stderr in a file."""

import os
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

PROGRAMS = os.environ["PROGRAMS"].split(":")
TIMEOUT = 120


def line_of(comment):
    lines = (Path(__file__).parent / "subject.cpp").read_text().splitlines()
    return 1 + next(number for number, line in enumerate(lines) if line.endswith(comment))


class Case(unittest.TestCase):
    def start(self, program, name, **variables):
        folder = tempfile.TemporaryDirectory(prefix="ldb-debugging-")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        environment = {key: value for key, value in os.environ.items() if not key.startswith("LDB_")}
        for key, value in ({"workers": 1, "prof": os.environ["LDBPROF"]} | variables).items():
            environment[f"LDB_{key.upper()}"] = str(value)
        with open(self.folder / "errors", "w") as errors:
            process = subprocess.Popen([program, name], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                       stderr=errors, text=True)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        self.assertEqual(process.stdout.readline(), "ready\n")
        return process

    def errors(self):
        return (self.folder / "errors").read_text()

    def errors_with(self, text, count=1):
        give_up = time.monotonic() + TIMEOUT / 4
        while self.errors().count(text) < count and time.monotonic() < give_up:
            time.sleep(0.02)
        self.assertGreaterEqual(self.errors().count(text), count, self.errors())
        return self.errors()
