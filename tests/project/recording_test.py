"""LDB_PROFILE and LDB_GRAPH, from the outside of a process."""

import itertools
import json
import os
import re
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock

RECORDED = os.environ["RECORDED"]
LDBPROF = os.environ["LDBPROF"]
TIMEOUT = 120
MILLISECOND = 1_000_000


class Recording(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="ldb-recording-")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.trace = self.folder / "trace.ldb"

    def environment(self, variables):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("LDB_")}
        return inherited | {f"LDB_{name.upper()}": str(value) for name, value in variables.items()}

    def run_program(self, *scenarios, status=0, **variables):
        done = subprocess.run(
            [RECORDED, *scenarios],
            env=self.environment(variables),
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def profile(self, *scenarios, **variables):
        return self.run_program(*scenarios, **{"profile": 1, "output": self.trace} | variables)

    def ldbprof(self, *arguments):
        done = subprocess.run([LDBPROF, *map(str, arguments)], capture_output=True, text=True, timeout=TIMEOUT)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def report(self, *options, trace=None):
        self.ldbprof("check", trace or self.trace)
        return json.loads(self.ldbprof("report", trace or self.trace, "--json", *options))

    def each_setup(self, workers=(1, 2, 8)):
        for count, backend in itertools.product(workers, ["uring", "epoll"]):
            yield {"workers": count, "io": backend}

    def test_nothing_is_written_unless_asked_for(self):
        for variables in [{}, {"profile": 0}, {"profile": ""}, {"profile": "off"}, {"unknown": "x"}]:
            self.assertEqual(self.run_program("brief", **variables).stderr, "")
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_the_trace_is_named_after_the_process_and_holds_every_run(self):
        done = self.run_program("brief", "brief", "brief", profile="ON", slow="10 ms", buffer="16MiB")
        (trace,) = self.folder.iterdir()
        self.assertRegex(trace.name, r"^recorded\.\d+\.ldb$")
        self.assertIn("lookup", done.stderr)
        self.assertNotIn("ignored", done.stderr)
        self.assertEqual(self.report(trace=trace)["requests"][0]["count"], 3 * 8 * 5)

    def test_a_wrong_setting_is_named_once_and_the_program_runs(self):
        done = self.run_program("brief", "brief", workers="abc")
        complaint = 'ldb: LDB_WORKERS="abc" is ignored. Use a whole number from 1 to 1024, or auto.\n'
        self.assertEqual(done.stderr, complaint)
        self.assertEqual(done.stdout, "done\n")

    def test_a_lock_holder_is_named(self):
        for setup in self.each_setup():
            with self.subTest(**setup):
                self.profile("lock", **setup)
                cause = self.report("--slow", "10ms")["causes"][0]
                self.assertEqual(cause["kind"], "lock")
                self.assertIn("hold_for_long", cause["function"])
                self.assertGreater(cause["share"], 0.6)

    def test_time_in_the_socket_counts_and_goes_to_the_hog(self):
        for setup in self.each_setup(workers=[1]):
            with self.subTest(**setup):
                self.assertIn("compactor", self.profile("hog", slow="5ms", **setup).stderr)
                report = self.report()
                self.assertEqual(report["requests"][0]["count"], 400)
                self.assertGreater(report["requests"][0]["max_ns"], 10 * MILLISECOND)
                self.assertEqual(report["causes"][0]["kind"], "hog")

    def test_the_tail_behind_a_hog_is_near_that_of_an_open_loop_client(self):
        for setup in self.each_setup(workers=[1]):
            with self.subTest(**setup):
                clients_p99_ns = int(self.profile("open-loop", **setup).stdout.split()[0])
                report = self.report("--slow", "5ms")
                self.assertEqual(report["requests"][0]["count"], 200)
                self.assertTrue(0.5 < report["requests"][0]["p99_ns"] / clients_p99_ns < 2, report["requests"])
                # On a busy machine, the kernel is truly the cause of any part of the delay.
                first = next(each for each in report["causes"] if each["kind"] not in ("os", "unexplained"))
                self.assertEqual((first["kind"], first["thread"]), ("hog", "compactor"))

    def test_hundreds_of_replies_that_wait_behind_a_hog_are_not_put_down_to_the_upstream(self):
        for setup in self.each_setup(workers=[1]):
            with self.subTest(**setup):
                self.profile("upstream", **setup)
                causes = self.report("--slow", "150ms")["causes"]
                first = next(each for each in causes if each["kind"] not in ("os", "unexplained"))
                self.assertEqual((first["kind"], first["thread"]), ("hog", "compactor"), causes)

    def test_a_zone_and_a_hold_that_migrate_are_one_zone_and_one_hold(self):
        for setup in self.each_setup(workers=[2]):
            with self.subTest(**setup):
                self.profile("migrating-holder", **setup)
                report = self.report("--slow", "50ms")
                (zone,) = report["zones"]
                self.assertEqual((zone["name"], zone["count"]), ("carried", 1))
                self.assertGreater(zone["total_ns"], 199 * MILLISECOND)
                (hold,) = (each for each in report["causes"] if each["function"] == "hold_on_two_workers")
                self.assertEqual((hold["lock"], hold["stalls"]), ("table", 1))
                self.assertGreater(hold["stalls_total_ns"], 199 * MILLISECOND)

    def test_a_call_that_blocks_in_libc_is_named_unless_it_is_offloaded(self):
        for setup in self.each_setup(workers=[1]):
            with self.subTest(**setup):
                self.profile("nap", **setup)
                first = self.report("--slow", "100ms")["causes"][0]
                self.assertEqual((first["function"], first["kind"]), ("nap_in_libc", "blocking_call"))
                self.assertIn("recorded.cpp:", first["location"])
                self.profile("offloaded-nap", **setup)
                self.assertLess(self.report()["requests"][0]["p50_ns"], 100 * MILLISECOND)

    def test_samples_do_not_end_a_poll_that_completions_keep_waking(self):
        self.assertIn("done", self.profile("woken-poll", workers=1, io="uring", sample="100us").stdout)

    @unittest.skipIf(os.environ["SANITIZERS"] != "none", "a sanitizer's allocator is not counted")
    def test_time_held_back_is_named_and_drawn(self):
        for setup in self.each_setup(workers=[2]):
            with self.subTest(**setup):
                self.profile("burst", memory_limit="8M", slow="100ms", **setup)  # or all may be equally slow
                first = self.report()["causes"][0]
                self.assertEqual((first["kind"], first["held_back_for"]), ("queue", "memory"))
                self.assertRegex(self.ldbprof("graph", self.trace), r"memory \+\d+ KiB.*held back")

    def test_a_requests_clock_starts_at_its_own_bytes_only(self):
        for setup in self.each_setup(workers=[2]):
            with self.subTest(**setup):
                self.profile("stale-read", **setup)
                longest = {each["name"]: each["max_ns"] for each in self.report()["requests"]}
                self.assertGreaterEqual(longest["waited in the socket"], 290 * MILLISECOND)
                self.assertLess(longest["unrelated"], 290 * MILLISECOND)

    def test_a_tiny_buffer_counts_its_loss_and_invents_no_hold(self):
        for setup in self.each_setup():
            with self.subTest(**setup):
                self.assertRegex(self.profile("lossy", buffer="8K", **setup).stderr, r"[\d,]+ events lost")
                report = self.report("--slow", "1ms")
                self.assertGreater(report["lost_events"], 1000)
                self.assertNotIn("lock", [way["kind"] for cause in report["causes"] for way in cause["ways"]])

    def test_a_full_disk_stops_the_trace_but_not_the_program(self):
        done = self.profile("full-disk")
        self.assertEqual(done.stdout, "done\n")
        self.assertEqual(done.stderr.count("cannot write the trace"), 1)
        report = self.report()
        self.assertTrue(report["truncated"])
        self.assertGreater(report["requests"][0]["count"], 0)

    def test_an_output_that_cannot_be_written_is_named(self):
        for output, cause in [("/dev/full", "No space left"), (self.folder / "missing/x.ldb", "No such file")]:
            done = self.profile("brief", output=output)
            self.assertEqual(done.stdout, "done\n")
            self.assertIn(cause, done.stderr)

    def test_a_killed_program_leaves_a_trace_that_reads(self):
        variables = self.environment({"profile": 1, "output": self.trace})
        with subprocess.Popen([RECORDED, "endless"], env=variables, stdout=subprocess.PIPE) as program:
            program.stdout.readline()
            while program.poll() is None and (not self.trace.exists() or self.trace.stat().st_size < 100_000):
                time.sleep(0.01)
            program.kill()
        report = self.report()
        self.assertTrue(report["truncated"])
        self.assertGreater(report["requests"][0]["count"], 100)

    @mock.patch.dict(os.environ, ASAN_OPTIONS="detect_leaks=0")  # a forked child lacks the other threads' stacks
    def test_children_inherit_no_descriptor_and_leave_the_trace_whole(self):
        for setup in self.each_setup():
            with self.subTest(**setup):
                done = self.profile("fork", **setup)
                opened = re.findall(r" (\d+) -> (.*)", done.stdout)
                self.assertGreaterEqual(len(opened), 3)
                self.assertEqual([to for number, to in opened if int(number) > 2 and not to.startswith("/proc/")], [])
                report = self.report()
                self.assertFalse(report["truncated"])
                self.assertEqual(report["requests"][0]["count"], 2 * 8 * 100)

                (childs,) = self.folder.glob("trace.*.ldb")
                self.assertEqual(self.report(trace=childs)["requests"][0]["count"], 8 * 5)
                childs.unlink()

    def test_exit_from_a_thread_completes_the_trace_and_reports(self):
        for setup in self.each_setup():
            with self.subTest(**setup):
                self.assertIn("lookup", self.profile("exit", status=7, **setup).stderr)
                self.assertFalse(self.report()["truncated"])

    def test_the_live_graph_and_the_traces_agree_on_callers_and_counts(self):
        self.run_program("callers", graph="live.dot")
        self.assertEqual([path.name for path in self.folder.iterdir()], ["live.dot"])
        self.profile("callers")
        for dot in [(self.folder / "live.dot").read_text(), self.ldbprof("graph", self.trace)]:
            nodes = [line for line in dot.splitlines() if "shared_helper" in line and "->" not in line]
            self.assertEqual(len(nodes), 2, dot)
            self.assertEqual(sorted(re.findall(r"\w+_caller", " ".join(nodes)))[0], "first_caller")
            self.assertIn("second_caller", " ".join(nodes))
            self.assertRegex(dot, r"\b7,?000\b")
            self.assertRegex(dot, r"\b300\b")

    def test_without_ldbprof_it_writes_offsets_and_prints_the_commands(self):
        done = self.profile("callers", output="my trace.ldb", graph="g.dot", prof="/nonexistent/ldbprof")
        self.assertIn("ldbprof report $'my trace.ldb'", done.stderr)
        self.assertIn("ldbprof graph g.dot.ldb -o g.dot", done.stderr)
        self.assertRegex((self.folder / "g.dot").read_text(), r"yield\\nrecorded\+0x[0-9a-f]+")
        subprocess.run(["dot", "-Tsvg", "-o", os.devnull, self.folder / "g.dot"], check=True, timeout=TIMEOUT)
        self.assertIn("shared_helper", self.ldbprof("graph", self.folder / "g.dot.ldb"))


if __name__ == "__main__":
    unittest.main()
