"""LDB_PROFILE=flight, from the outside of a process. Its margins allow for a crowded machine."""

import os
import random
import time
import unittest

from harness import MILLISECOND, PROGRAMS, Case, counts, cpu_seconds


class Dumps(Case):
    def slowest_look_up(self, dump):
        requests = self.read("report", dump)["requests"]
        return max((each["max_ns"] for each in requests if each["name"] == "look up"), default=0)

    def test_one_stall_at_a_random_time_is_in_one_dump_with_its_culprit(self):
        for program in self.each_program():
            with self.subTest(program):
                when = random.Random(program).randrange(800, 1500)
                done = self.run_subject(program, "stall", 1800, when, 200, profile="flight", buffer="256K",
                                        slow="150ms")
                self.assertEqual([each.name for each in self.dumps()], ["run.1.ldb"])
                self.assertRegex(done.stderr,
                                 r"^ldb: a request took [\d.]+ ms. To see why, run: ldbprof report run.1.ldb\n$")
                self.assertLess(self.dumps()[0].stat().st_size, 256 << 10)
                report = self.sound_report(self.dumps()[0])
                self.assert_first_cause(report, "rebuild_table")
                self.assertEqual(report["mode"], "flight")
                self.assertGreater(report["start_ns"], 0)
                self.assertIn('thread "janitor"', self.ldbprof("report", self.dumps()[0]))
                self.assertFalse(self.trace.exists())

    def test_a_hiccup_does_not_hide_the_stall_that_follows_it(self):
        self.run_subject("plain", "stall", 700, 500, 30, profile="flight", slow="25us", dump_interval="1h")
        self.assertLessEqual(len(self.dumps()), 2)
        self.assertGreater(self.slowest_look_up(self.dumps()[-1]), 20 * MILLISECOND)

    def test_the_culprit_is_named_though_it_took_its_lock_before_the_window(self):
        for program in PROGRAMS:
            for how, arrival in [("sleeps", 1200), ("computes", 1200), ("in_steps", 50), ("sleeps", 50)]:
                with self.subTest(program=program, how=how, arrival=arrival):
                    self.start_afresh()
                    self.run_subject(program, "old_hold", arrival, how, profile="flight", buffer="64K", slow="200ms")
                    dump = max(self.dumps(), key=self.slowest_look_up)
                    report = self.sound_report(dump)
                    self.assertGreater(report["start_ns"], 100 * MILLISECOND)
                    self.assertEqual(self.assert_first_cause(report, "rebuild_table"), "lock")

    def test_every_command_reads_a_dump(self):
        self.run_subject(PROGRAMS[-1], "stall", 500, 400, 50, profile="flight", buffer="64K", slow="30ms")
        dump = self.dumps()[-1]
        for command in ["explain", "functions", "zones", "graph"]:
            self.assertTrue(self.ldbprof(command, dump))
        self.ldbprof("report", dump, "--html", "page.html")
        for name in ["dump.pftrace", "dump.pprof", "dump.folded"]:
            self.ldbprof("export", dump, "-o", name)
            self.assertGreater((self.folder / name).stat().st_size, 0)

    def test_they_come_ever_more_seldom_while_every_request_is_slow(self):
        self.run_subject("plain", "all_slow", 3000, profile="flight", slow="1ms", buffer="32K", dump_interval="100ms")
        self.assertIn(len(self.dumps()), range(3, 8))

    def test_the_oldest_make_room_and_no_other_file_is_touched(self):
        (self.folder / "run.1.ldb").write_text("mine")
        steps = ["work=2000", "dump"] * 8
        done = self.run_subject("plain", "calls", *steps, profile="flight", buffer="64K", dump_limit="100K", slow="1h")
        self.assertEqual(done.stderr.count("LDB_DUMP_LIMIT"), 1)
        mine, *dumps = self.dumps()
        self.assertEqual(mine.read_text(), "mine")
        self.assertEqual(dumps[-1].name, "run.9.ldb")
        self.assertLessEqual(sum(each.stat().st_size for each in dumps), 100 << 10)
        self.assertEqual({each.name for each in self.folder.iterdir()}, {each.name for each in self.dumps()})

    def test_the_program_asks_for_one(self):
        steps = ["work=30", "dump", "work=12", "dump=named.ldb", "dump=absent/x.ldb", *["dump=more.ldb"] * 30]
        lines = self.run_subject("plain", "calls", *steps, profile="flight", slow="1h").stdout.splitlines()
        self.assertEqual(lines[:3], [f"dump: {self.folder}/run.1.ldb", f"dump: {self.folder}/named.ldb",
                                     "dump: No such file or directory"])
        self.assertIn("too many dumps", lines[-1])
        self.assertEqual(counts(self.sound_report("run.1.ldb")), {"look up": 30})
        self.assertEqual(counts(self.sound_report("named.ldb")), {"look up": 42})
        self.assertEqual([(each["name"], each["count"]) for each in self.read("zones", "named.ldb")["zones"]],
                         [("work", 42)])

    def test_what_cannot_be_done_is_refused_with_the_reason(self):
        self.assertIn("LDB_PROFILE=flight", self.run_subject("plain", "calls", "dump").stdout)
        done = self.run_subject("plain", "calls", "work=2000", "dump", profile="flight", dump_limit="1K", slow="1h")
        self.assertIn("LDB_DUMP_LIMIT", done.stdout)
        done = self.run_subject("plain", "all_slow", 50, profile="flight", slow="1ms", output="absent/run.ldb")
        self.assertIn("LDB_OUTPUT", done.stderr)
        self.assertIn("no dump could be written", done.stderr)

    def test_ldbprof_asks_for_one_and_records_beside_it(self):
        server = self.start_subject("plain", "serve", "calmly", profile="flight", slow="1h")
        self.ldbprof("record", server.pid, "--for", "300ms", "-o", "guest.ldb")
        self.ldbprof("dump", server.pid, "-o", "now.ldb")
        self.ldbprof("dump", server.pid)
        self.assertEqual(self.end_subject(server), "")
        recorded = counts(self.sound_report("guest.ldb"))["look up"]
        self.assertGreaterEqual(counts(self.sound_report("now.ldb"))["look up"], recorded)
        self.sound_report(f"plain.{server.pid}.ldb")


class Costs(Case):
    @unittest.skipIf(os.environ["SANITIZERS"] != "none", "a sanitizer keeps what is freed")
    def test_memory_levels_off_as_threads_come_and_go(self):
        # A buffer's pages count only once a late drain has let it fill, so all of them must fit in the margin.
        # Adaptive tracing also remembers threads and requests whose ends were lost, until a table is full.
        for mode, size, margin_mib in [("flight", "4M", 6), ("adaptive", "1M", 24), ("1", "1M", 6)]:
            with self.subTest(mode):
                done = self.run_subject("plain", "churn", 1_000_000, profile=mode, buffer=size, slow="1h", prof="true")
                sizes = [int(each) for each in done.stdout.split()]
                self.assertLess(sizes[-1] - sizes[3], margin_mib << 10, sizes)

    def test_an_idle_process_uses_next_to_no_cpu(self):
        server = self.start_subject("plain", "idle", profile="flight")
        time.sleep(0.5)
        before = cpu_seconds(server)
        time.sleep(1)
        self.assertLess(cpu_seconds(server) - before, 0.02)


if __name__ == "__main__":
    unittest.main()
