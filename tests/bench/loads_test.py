"""The benchmarks about load: their arithmetic, and short runs of each kind. It asserts no speed."""

import os
import shutil
import subprocess
import tempfile
import unittest
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import latency
import load_plan
import measurement
import overload
import plots
import web
from measurement import RESIDENT_PREFIX, Measurement, MeasurementError
from programs import PROGRAMS, Unavailable, path_of
from results import summarize

BUILD = Path(os.environ["BUILD"])
needs_linked_stacks = unittest.skipUnless(os.environ["HAS_LINKED"] == "true", "needs linked stacks")


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))


class Threads(Case):
    @needs_linked_stacks
    def test_a_burst_meets_the_policy_and_is_watched(self):
        small = replace(load_plan.GRAPH_BURST, benchmark="burst/500", variables=(("LDB_MEMORY_LIMIT", "8M"),))
        sample = measurement.take(small, BUILD)
        self.assertGreater(sample["holds"], 0)
        self.assertTrue(plots.memory_over_time([sample]))
        self.assertEqual(measurement.take(replace(small, program="fifo"), BUILD)["holds"], 0)

    @needs_linked_stacks
    def test_every_item_is_consumed(self):
        for program in "graph", "pthreads":
            self.assertGreater(measurement.take(Measurement(program, "scaling/100"), BUILD)["item_ns"], 0)


class Overload(Case):
    def offer(self, program, bound, load):
        with mock.patch.multiple(overload, WARM_UP_SECONDS=0, MEASURED_SECONDS=0.7):
            return overload.offer(Measurement(program, bound), load, BUILD, self.folder)

    def test_the_shortfall_is_from_capacity_up(self):
        quiet = dict(offered=1, late=0, failed=0, died=0, median_wait_ns=0, peak_bytes=0, cpu_percent=0)
        runs = {load: quiet | {"completed": count} for load, count in {0.5: 10, 1: 90, 2: 100, 4: 75}.items()}
        self.assertEqual(overload.combine(runs)["shortfall_percent"], 25)
        self.assertEqual(overload.combine({1: quiet | {"completed": 0}})["shortfall_percent"], 100)

    @needs_linked_stacks
    def test_requests_are_offered_and_completed(self):
        for bound in overload.BOUNDS:
            run = self.offer("server_graph", bound, 0.05)
            self.assertEqual((run["died"], run["failed"]), (0, 0))
            self.assertTrue(0 < run["completed"] <= run["offered"], run)

    @needs_linked_stacks
    def test_a_server_over_its_memory_is_killed(self):
        with mock.patch.object(overload, "KILLED_AT_BYTES", 1):
            self.assertEqual(self.offer("server_fifo", "memory", 0.5)["died"], 1)

    @needs_linked_stacks
    def test_a_handler_without_a_descriptor_is_a_failure(self):
        with mock.patch.dict(overload.BOUNDS, descriptors=replace(overload.BOUNDS["descriptors"], descriptors=32)):
            self.assertGreater(self.offer("server_fifo", "descriptors", 2)["failed"], 0)


class Web(Case):
    def served(self, program):
        try:
            PROGRAMS[program].prepare(BUILD, path_of(program, BUILD))
        except Unavailable as reason:
            self.skipTest(str(reason))
        return load_plan.served(program, "small/10")

    def test_servers_alternate(self):
        with mock.patch.object(web, "ROUND_SECONDS", 0.5):
            samples = web.take_in_spells([self.served(name) for name in ("knot", "knot_pthreads", "nginx")], BUILD)
        self.assertEqual([sample["request_cpu_ns"] > 0 for sample in samples], [True] * 3)

    def test_the_plain_servers_answer_wrk_and_an_open_load(self):
        names = ["ldb_server"]
        if subprocess.run(["timeout", "0.2", path_of("uring_server", BUILD), "--serve=echo"]).returncode == 124:
            names.append("uring_server")  # or else this machine refuses io_uring
        self.served("knot")  # which needs wrk too
        with mock.patch.object(web, "ROUND_SECONDS", 0.2), mock.patch.multiple(latency, LAPS=1, SPELL_SECONDS=0.1):
            for sample in web.take_in_spells([Measurement(name, "plain/10") for name in names], BUILD):
                self.assertGreater(sample["request_cpu_ns"], 0)
            for sample in latency.take_in_spells([Measurement(name, "echo/10") for name in names], BUILD):
                self.assertTrue(0 < sample["p50_ns"] <= sample["p999_ns"], sample)

    def test_a_server_that_dies_is_an_error_and_its_wrk_is_ended(self):
        with self.assertRaisesRegex(MeasurementError, "a server ended"), ExitStack() as stack:
            contestant = web.Contestant(self.served("knot"), BUILD, stack)
            contestant.server.process.kill()
            contestant.server.process.wait()
            contestant.run_spell(0.01)
        self.assertIsNotNone(contestant.wrk.returncode)

    def test_bad_answers_give_no_figure(self):
        good = "900 requests in 1.00s, 1MB read\n"
        web.check_report(good, 900)
        for report in "", good + "Non-2xx or 3xx responses: 1", good + "Socket errors: read 1", "899 requests in 1s":
            with self.assertRaises(MeasurementError):
                web.check_report(report, 900)


@unittest.skipUnless(shutil.which("gnuplot"), "needs gnuplot")
class Plots(Case):
    def samples(self, prefix):
        sample = {row.counter: 1000 for row in load_plan.LOAD_ROWS}
        sample |= {f"{RESIDENT_PREFIX}{at}": 1e6 * at for at in range(1, 2000)}
        rows = [row for row in load_plan.LOAD_ROWS if row.name.startswith(prefix)]
        return {each: [sample] for row in rows for each in row.measurements()}

    def test_each_is_a_small_svg_file(self):
        drawn = plots.draw(self.samples(""), self.folder / "new")
        self.assertEqual(len(drawn), 5)
        for path in drawn:
            self.assertTrue(ElementTree.parse(path).getroot().tag.endswith("svg"))
            self.assertLess(path.stat().st_size, 40_000)

    def test_a_ratio_is_drawn_with_its_name(self):
        samples = self.samples("policy")
        results = [summarize(row, samples, {}) for row in load_plan.POLICY_ROWS]
        (drawn,) = plots.draw(samples, self.folder, results)
        self.assertIn("policy: a yield", drawn.read_text())

    def test_only_what_was_measured_is_drawn(self):
        drawn = plots.draw(self.samples("scaling: 1,000,000, to Go"), self.folder)
        self.assertEqual(drawn, [self.folder / "scaling.svg"])
        self.assertEqual(plots.draw(self.samples("policy"), self.folder), [])


if __name__ == "__main__":
    unittest.main()
