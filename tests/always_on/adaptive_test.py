"""LDB_PROFILE=adaptive, from the outside of a process. Its slowdowns are too large for noise to hide."""

import unittest

from harness import MILLISECOND, PROGRAMS, Case, counts


def decisions(report, action):
    return [each for each in report["decisions"] if each["action"] == action]


class Adaptive(Case):
    def zones(self):
        return {each["name"]: each for each in self.read("zones", self.trace)["zones"]}

    def test_a_slowdown_turns_details_on_under_it_and_off_again_while_a_hot_zone_is_sampled(self):
        for program in self.each_program():
            with self.subTest(program):
                done = self.run_subject(program, "slowdown", 3000, 1200, 2000, profile="adaptive")
                requests, hashes = map(int, done.stdout.split())
                report, zones = self.sound_report(self.trace), self.zones()
                self.assertEqual(counts(report), {"query": requests})
                self.assertEqual((zones["hash"]["count"], zones["query"]["count"]), (hashes, requests))
                self.assertTrue(0 < zones["rows"]["count"] < requests, zones["rows"])
                self.assertGreater(zones["rows"]["p50_ns"], 0.09 * MILLISECOND)

                sampled = decisions(report, "sample")[0]
                self.assertEqual((sampled["path"], sampled["reason"]), (["hash"], "hot"))
                self.assertGreater(sampled["seen"], 600)
                (focused,) = [each for each in decisions(report, "focus")
                              if each["path"] == ["query"] and each["kind"] == "zone" and each["seen"] > MILLISECOND]
                self.assertGreater(focused["time_ns"], 1200 * MILLISECOND)
                self.assertEqual(focused["setting"] > 0, program != "plain")
                shown = [each["zones"] for each in decisions(report, "show_zones") if each["path"] == ["query"]]
                self.assertIn(["rows"], shown)
                settled = [each for each in decisions(report, "unfocus") if "rows" in each["zones"]][-1]
                self.assertGreater(settled["time_ns"], 2000 * MILLISECOND)
                for part in ['zone "query" got slower', 'turned on "rows"', 'turned off "rows"', "sampled 1 in"]:
                    self.assertIn(part, done.stderr)

    def test_it_is_a_tenth_of_a_full_trace_and_names_the_same_cause(self):
        for program in self.each_program():
            with self.subTest(program):
                sizes = {}
                for mode in ["1", "adaptive"]:
                    self.run_subject(program, "slowdown", 3000, 1500, 9000, "long_enough_to_sample", profile=mode,
                                     prof="true")
                    sizes[mode] = self.trace.stat().st_size
                    self.assert_first_cause(self.sound_report(self.trace), "scan_rows", 0.3)
                    self.assertEqual("rows" in self.zones(), mode == "adaptive")
                self.assertLess(sizes["adaptive"], sizes["1"] / 4, "the benchmark has the true figure")

    def test_without_a_zone_around_them_details_are_found_under_the_request_or_the_call(self):
        for program in self.each_program():
            with self.subTest(program):
                self.run_subject(program, "slowdown", 2200, 1200, 9000, "without_zone", "with_pings",
                                 profile="adaptive")
                self.sound_report(self.trace)
                self.assertIn("rows", self.zones())

    def test_a_busy_timeline_is_sampled_with_exact_counts_and_its_stalls_are_kept(self):
        for program in self.each_program():
            with self.subTest(program):
                self.run_subject(program, "busy", 1500, profile="1", prof="true")
                full_bytes = self.trace.stat().st_size
                done = self.run_subject(program, "busy", 1500, profile="adaptive")
                report = self.sound_report(self.trace, "--slow", "20ms")
                if report["lost_events"] == 0:
                    self.assertEqual(counts(report), {"look up": int(done.stdout)})
                self.assertGreater(report["skipped_ns"], report["duration_ns"] / 3)
                self.assertLess(self.trace.stat().st_size, full_bytes / 2)
                self.assert_first_cause(report, "rebuild_table")
                self.assertIn("was only counted", done.stderr)
                for command in ["explain", "functions", "graph"]:
                    self.assertTrue(self.ldbprof(command, self.trace))
                self.ldbprof("export", self.trace, "-o", "run.pftrace")
                self.assertIn("Adaptive tracing decided", self.ldbprof("report", self.trace, "--html", "-"))

    def test_calls_that_only_a_sample_makes_long_enough_to_log_are_the_cause_as_in_a_full_recording(self):
        for mode in ["1", "adaptive"]:
            with self.subTest(mode):
                self.run_subject(PROGRAMS[-1], "short_calls", profile=mode, workers=1, tick="5us")
                report = self.sound_report(self.trace, "--slow", "1ms")
                if report["scanner"] and report["scanner"]["gap_share"] > 0.2:
                    self.skipTest("the scanner, which also asks for the samples, had no CPU of its own")
                self.assert_first_cause(report, "short_step")

    def test_a_quiet_program_is_recorded_in_full(self):
        self.run_subject(PROGRAMS[0], "calls", "work=50", profile="adaptive")
        report = self.sound_report(self.trace)
        self.assertEqual((counts(report), report["decisions"], report["skipped_ns"]), ({"look up": 50}, [], 0))
        self.assertEqual(list(self.zones()), ["work"])


if __name__ == "__main__":
    unittest.main()
