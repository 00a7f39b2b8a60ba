"""The benchmarks' arithmetic, and that their programs run. It asserts no speed."""

import contextlib
import io
import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import measurement
import planted
import programs
from measurement import Measurement, MeasurementError, Method
from plan import ROWS, Row, report_of
from programs import PROGRAMS, BuildError, Unavailable
from results import COLUMNS, Spread, as_table, summarize

BUILD = Path(os.environ["BUILD"])
OURS, THEIRS = Measurement("ldb", "work"), Measurement("boost_fiber", "work")
HAS_LINKED = os.environ["HAS_LINKED"] == "true"


def times(*values):
    return [{"time_ns": value} for value in values]


def compare(*flags):
    command = [sys.executable, "-B", Path(measurement.__file__).parent, *flags]
    return subprocess.run(command, capture_output=True, text=True, timeout=240)


class Arithmetic(unittest.TestCase):
    def test_ratios_pair_the_runs_of_a_round(self):
        samples = {OURS: times(10, 40, 30), THEIRS: times(100, 50, 60)}
        result = summarize(Row("work", OURS, THEIRS, max_ratio=0.5), samples, {})
        self.assertEqual((result.ldb, result.ratio), (Spread(30, 10, 40), Spread(0.5, 0.1, 0.8)))
        self.assertIn("0.5x, met", as_table([result]))
        self.assertIn("0.4x, MISSED", as_table([summarize(Row("work", OURS, THEIRS, max_ratio=0.4), samples, {})]))

    def test_a_baseline_is_subtracted_and_losses_are_shown(self):
        samples = {OURS: [{"time_ns": 50, "lost_events": 7}], THEIRS: times(20)}
        result = summarize(Row("added", OURS, baseline=THEIRS), samples, {})
        self.assertEqual(result.ldb, Spread(30, 30, 30))
        self.assertIn("dropped 7 events", as_table([result]))

    def test_a_missing_peer_meets_no_target(self):
        result = summarize(Row("work", OURS, THEIRS, max_ratio=1.0), {OURS: times(1)}, {THEIRS: "FAILED: crashed"})
        self.assertIsNone(result.met())
        self.assertIn("FAILED: crashed", as_table([result]))

    def test_a_wrong_result_gives_no_figure(self):
        report = {"benchmarks": [{"error_occurred": True, "error_message": "wrong sum", "real_time": 1}]}
        with self.assertRaisesRegex(MeasurementError, "wrong sum"):
            measurement.sample_from(json.dumps(report))

    def test_bytes_have_their_own_units(self):
        row = Row("peak", OURS, counter="peak_bytes", max_figure=300e6, remark="mind the gap")
        table = as_table([summarize(row, {OURS: [{"peak_bytes": size} for size in (90e6, 100e6, 120e6)]}, {})])
        self.assertRegex(table, "100 MB ~20% +300 MB, met")
        self.assertIn("peak: mind the gap", table)

    def test_a_peer_that_left_no_memory_gives_no_ratio(self):
        samples = {OURS: [{"bytes": 10}], THEIRS: [{"bytes": 0}]}
        result = summarize(Row("left", OURS, THEIRS, counter="bytes"), samples, {})
        self.assertIsNone(result.ratio)
        self.assertIn("10.0 B", as_table([result]))

    def test_each_pair_of_programs_has_a_section(self):
        linked = Measurement("ldb_linked", "work")
        rows = [Row("first", OURS, THEIRS), Row("second", linked, OURS), Row("third", OURS, THEIRS)]
        table = as_table([summarize(row, {}, {}) for row in rows])
        self.assertRegex(table, "guarded +Boost.Fiber.*\nfirst.*\nthird.*\n\n.*linked +ldb, guarded.*\nsecond")

    def test_the_whole_table_fits(self):
        results = []
        for row in ROWS:
            samples = {each: [{row.counter: size} for size in (11e3, 22e3, 33e3)] for each in row.measurements()}
            samples[row.ldb] = [{row.counter: size} for size in (1111, 2222, 3333)]
            results.append(summarize(row, samples, {row.ldb: "FAILED: " + "at length " * 30}))
        self.assertLessEqual(max(map(len, as_table(results).splitlines())), COLUMNS)


class FindingGo(unittest.TestCase):
    """Scripts stand in for go and micromamba, on a PATH that has nothing else."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.enterContext(mock.patch.dict(os.environ, {"PATH": str(self.folder / "path")}, clear=True))
        self.notes = self.enterContext(contextlib.redirect_stderr(io.StringIO()))

    def script(self, name, body):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return str(path)

    def go(self, name, version):
        return self.script(name, f'[ "$1" = version ] && echo go version go{version} linux/amd64')

    def test_the_variable_comes_before_the_path_and_that_before_an_install(self):
        self.script("path/micromamba", "exit 1")
        for name, version in ("peers/go/bin/go", "1.22"), ("path/go", "1.23.4"), ("chosen", "2.0rc1"):
            go = self.go(name, version)
            if name == "chosen":
                os.environ["GO"] = go
            self.assertEqual(programs.find_go(self.folder), (go, version))

    def test_an_old_or_broken_go_is_refused_with_a_note(self):
        self.go("path/go", "1.19.8")
        os.environ["GO"] = str(self.folder / "absent")
        with self.assertRaisesRegex(Unavailable, "micromamba create .* go-nocgo"):
            programs.find_go(self.folder)
        self.assertRegex(self.notes.getvalue(), "cannot run .*absent.*\n.*Go 1.19.8, which is too old")

    def test_micromamba_installs_it(self):
        packaged, prefix = self.go("packaged/bin/go", "1.26.3"), self.folder / "peers/go"
        self.script(
            "path/micromamba",
            f'[ "$*" = "create -y -p {prefix} -c conda-forge go-nocgo" ] &&'
            f' /bin/mkdir -p "$4/bin" && /bin/cp {packaged} "$4/bin"',
        )
        self.assertEqual(programs.find_go(self.folder), (str(prefix / "bin/go"), "1.26.3"))

    def test_a_failed_install_leaves_the_peer_missing(self):
        self.script("path/micromamba", "echo no network; exit 1")
        with self.assertRaisesRegex(Unavailable, "could not install"):
            programs.find_go(self.folder)
        self.assertIn("no network", self.notes.getvalue())

    def test_a_failed_build_is_an_error(self):
        self.go("path/go", "1.26.3")
        with self.assertRaises(BuildError):
            programs.build_go(self.folder, self.folder / "bench_go")

    @unittest.skipUnless(HAS_LINKED, "needs linked stacks")
    def test_without_go_the_rest_is_measured(self):
        (self.folder / "bench").mkdir()
        programs.path_of("ldb_linked", self.folder).symlink_to(programs.path_of("ldb_linked", BUILD))
        ended = compare("--build", self.folder, "--filter=each of 10k", "--repetitions=1")
        self.assertEqual(ended.returncode, 0, ended.stdout + ended.stderr)
        self.assertRegex(ended.stdout, r"each of 10k +1 +\d")
        self.assertIn("Go: missing: found no Go", ended.stdout)


class Planted(unittest.TestCase):
    def test_a_call_that_the_profile_lacks_is_missed_and_the_others_give_the_error(self):
        true_ns = {f"planted_{number}": 20_000.0 for number in range(200)}
        seen_ns = {f"planted_{number}": 20_000.0 + number * (-1) ** number for number in range(100)}
        scores = planted.score(true_ns, seen_ns | {"main": 1e9}, tick_ns=49)
        self.assertEqual(scores, {"missed_percent": 50, "error_ticks": 2, "error_ns": 98})


class Programs(unittest.TestCase):
    def test_every_planned_benchmark_exists_once(self):
        for each in {each for row in ROWS for each in row.measurements()}:
            self.assertIn(each.program, PROGRAMS)
            if each.method != Method.BENCHMARK:
                continue
            if each.program == "go":
                sources = "".join(path.read_text() for path in programs.GO_SOURCES.glob("*.go"))
                self.assertEqual(sources.count(f'{{"{each.benchmark}",'), 1, each)
                continue
            # Only ./run bench builds the other programs that share these sources.
            program = "frames_on" if each.program.startswith(("frames_", "xray", "uftrace")) else each.program
            if program in ("ldb_linked", "frames_on", "graph", "fifo") and not HAS_LINKED:
                continue
            command = [programs.path_of(program, BUILD), f"--workers={each.workers}", "--benchmark_list_tests"]
            names = subprocess.check_output(command, text=True, timeout=60).split()
            self.assertEqual(sum(name.startswith(each.benchmark + "/") for name in names), 1, each)

    def test_a_short_comparison(self):
        with tempfile.NamedTemporaryFile() as file:
            chosen = "--filter=(100 threads|join|trip), 1 worker, guarded, to Boost"
            ended = compare("--build", BUILD, chosen, "--repetitions=1", "--json", file.name)
            self.assertEqual(ended.returncode, 0, ended.stdout + ended.stderr)
            rows = json.load(file)["rows"]
        self.assertEqual(len(rows), 3)
        for row in rows:
            self.assertAlmostEqual(row["ratio"]["median"], row["ldb"]["median"] / row["peer"]["median"])
            self.assertIn(row["row"]["name"], ended.stdout)

    @unittest.skipUnless(HAS_LINKED, "needs linked stacks")
    def test_linked_stacks_beside_other_programs(self):
        ended = compare("--build", BUILD, "--filter=links a chunk|a key", "--repetitions=1")
        self.assertEqual(ended.returncode, 0, ended.stdout + ended.stderr)
        self.assertEqual(len(re.findall(r"x, (met|MISSED)", ended.stdout)), 2)

    @unittest.skipUnless(HAS_LINKED, "needs linked stacks")
    def test_a_workload_starts_on_a_small_chunk(self):
        self.assertGreaterEqual(measurement.take(Measurement("ldb_linked", "map/yielding"), BUILD)["links"], 1)

    def test_fifty_million_events_are_reported_within_a_gibibyte(self):
        sample = measurement.take(report_of("server", 8400), BUILD)
        self.assertGreater(sample["events"] + sample["lost_events"], 50_000_000)
        self.assertLess(sample["report_bytes"], 2**30)

    def test_two_programs_take_turns(self):
        work = Measurement("frames_on", "map") if HAS_LINKED else self.skipTest("needs linked stacks")
        for sample in measurement.take_in_turns(work, work, BUILD):
            self.assertGreater(sample["turn_ns"], 0)

    def test_a_program_that_fails_is_an_error(self):
        with tempfile.TemporaryDirectory() as empty:
            ended = compare("--build", empty, "--filter=yield.*Boost")
        self.assertEqual(ended.returncode, 1)
        self.assertIn("FAILED", ended.stdout)


if __name__ == "__main__":
    unittest.main()
