"""`go tool pprof` reads the exports."""

import json
import os
import re
import shutil
import unittest
from pathlib import Path

import harness
from harness import AWKWARD_TEXT

SAMPLE = Path(__file__).parent.parent / "profiler" / "samples" / "v1.ldb"
GO_SETTINGS = {"GOENV": "off", "GOTOOLCHAIN": "local", "GOPROXY": "off"}


def find_go():
    """From 1.25 on, Go compiles pprof at its first use, which takes long. So an older one is best."""
    own = os.environ.get("GO") or shutil.which("go")
    if own and (os.environ.get("GO") or not shutil.which("micromamba")):
        return own
    return harness.from_conda_forge("go", "bin/go", "go-nocgo=1.23")


class Pprof(harness.ExportTest):
    go = None

    def pprof(self, path, *flags):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GO")}
        cache = Path(os.environ["BUILD_ROOT"]).resolve() / "test-tools" / "go-cache"
        environment.update(GO_SETTINGS, GOCACHE=str(cache), HOME=str(self.folder))
        return self.output_of(self.go, "tool", "pprof", "-unit=ns", *flags, path, env=environment)

    def total_ns(self, path, *flags):
        return int(re.search(r"accounting for (\d+)", self.pprof(path, "-top", "-nodefraction=0", *flags))[1])

    def test_the_stacks_are_the_folded_ones_and_sum_to_the_delay(self):
        trace = SAMPLE.read_bytes()
        path = self.export(trace, "run.pprof")
        folded = dict(line.rsplit(" ", 1) for line in self.ldbprof("export", trace, "--format", "folded").splitlines())
        stacks = {}
        for sample in re.split(r"-+\+-+\n", self.pprof(path, "-traces"))[1:-1]:
            time_ns, frames = re.search(r"(\d+)ns +(.*)", sample, re.DOTALL).groups()
            stack = ";".join(frame.strip() for frame in reversed(frames.splitlines()))
            stacks[stack] = stacks.get(stack, 0) + int(time_ns)
        self.assertEqual(stacks, {stack: int(time_ns) for stack, time_ns in folded.items()})
        self.assertEqual(self.total_ns(path), json.loads(self.ldbprof("report", trace, "--json"))["delay_ns"])

    def test_a_request_has_labels_and_names_stay_text(self):
        path = self.export(harness.long_hold(), "run.pprof", "--request", "1")
        self.assertEqual(self.total_ns(path), 4_998_006)
        self.assertEqual(self.total_ns(path, "-tagfocus=way=lock"), 4_998_004)
        listing = self.pprof(path, "-traces")
        self.assertIn(f"request:  {AWKWARD_TEXT}\n", listing)
        self.assertIn('[thread "' + AWKWARD_TEXT.replace('"', r"\"") + '"]\n', listing)


if __name__ == "__main__":
    Pprof.go = find_go()
    unittest.main()
