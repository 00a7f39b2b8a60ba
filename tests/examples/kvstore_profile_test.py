"""The whole product: a profile of kvstore under redis-benchmark names the cause of its tail."""

import json
import os
import re
import signal
import unittest

from kvstore_harness import LDBPROF, KvstoreTest, run, wait_until

REQUESTS = 4000  # of each of SET and GET


class Profile(KvstoreTest):
    def setUp(self):
        super().setUp()
        self.trace = self.folder / "trace.ldb"
        self.graph = self.folder / "graph.dot"

    def start_profiled(self, *flags):
        return self.start(*flags, LDB_PROFILE=1, LDB_OUTPUT=self.trace, LDB_GRAPH=self.graph)

    def load(self, server):
        self.output_of(server.redis("redis-benchmark", "-t", "set,get", "-n", REQUESTS, "-c", 8, "-q"))

    def ldbprof(self, command, *flags):
        return self.output_of(run(LDBPROF, command, self.trace, *flags)).decode()

    def report(self):
        return json.loads(self.ldbprof("report", "--json"))

    def assert_whole(self, report):
        self.assertEqual((report["lost_events"], report["truncated"]), (0, False))
        counts = {request["name"]: request["count"] for request in report["requests"]}
        self.assertEqual(counts, {"SET": REQUESTS, "GET": REQUESTS, "CONFIG": 2})
        self.ldbprof("check")

    def assert_draws(self, dot, *names):
        drawing = self.output_of(run("dot", "-Tsvg", stdin=dot.encode())).decode()
        for name in names:
            self.assertIn(name, drawing)

    def test_the_locked_snapshot_is_named(self):
        server = self.start_profiled()
        self.load(server)
        self.assertEqual(server.stop(), 0, server.stderr())

        report = self.report()
        self.assert_whole(report)
        first, *others = report["causes"]
        self.assertEqual(first["function"], "snapshot", server.stderr())
        self.assertIn("kvstore.cpp:", first["location"])
        self.assertIn(first["kind"], ("lock", "hog", "blocking_call"))
        self.assertGreater(first["share"], 0.5, server.stderr())
        self.assertAlmostEqual(first["share"] + sum(cause["share"] for cause in others), 1, places=2)

        for text in server.stderr(), self.ldbprof("report"):
            first_cause = next(line for line in text.splitlines() if line.lstrip().split(" ")[0].endswith("%"))
            self.assertRegex(first_cause, r'snapshot\(\).*kvstore\.cpp:\d+.*"snapshotter"')

        for dot in self.graph.read_text(), self.ldbprof("graph"):
            self.assert_draws(dot, "serve", "background_thread", "main.cpp:")

    def test_the_tail_is_near_that_of_an_open_loop_client(self):
        server = self.start_profiled("--keys", 60_000)
        seen = self.output_of(run(os.environ["OPEN_LOOP"], server.port, 1000, 2, 20)).decode()
        self.assertEqual(server.stop(), 0, server.stderr())
        clients_ns = float(re.search(r"p99\.9 ([\d.]+) ms", seen)[1]) * 1e6
        report = self.report()
        self.assertTrue(0.5 < report["requests"][0]["p999_ns"] / clients_ns < 1.1, seen + server.stderr())
        self.assertEqual(report["causes"][0]["function"], "snapshot", server.stderr())

    def test_the_offloaded_snapshot_leaves_a_whole_trace(self):
        server = self.start_profiled("--snapshot=offloaded")
        self.load(server)
        self.assertEqual(server.stop(), 0, server.stderr())
        self.assert_whole(self.report())
        self.assert_draws(self.graph.read_text(), "save_in_batches")

    def test_a_graph_needs_no_profiling(self):
        server = self.start("--keys", 200, LDB_GRAPH=self.graph)
        self.load(server)
        self.assert_stops_cleanly(server)
        self.assert_draws(self.graph.read_text(), "serve", "accept_clients")
        self.assertEqual(list(self.cwd.iterdir()), [])

    def test_the_trace_of_a_killed_server_reads_and_says_so(self):
        server = self.start_profiled()
        self.load(server)
        wait_until(lambda: b'"SET"' in run(LDBPROF, "report", self.trace, "--json").stdout)
        self.assertEqual(server.stop(signal.SIGKILL), -signal.SIGKILL)
        report = self.report()
        self.assertTrue(report["truncated"])
        self.assertIn("SET", [request["name"] for request in report["requests"]])
        self.assertRegex(self.ldbprof("report"), "truncated|cut short")


if __name__ == "__main__":
    unittest.main()
