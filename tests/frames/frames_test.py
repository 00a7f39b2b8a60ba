"""Calls, samples, deschedules and zones, from the outside of a process. Its margins allow for a crowded machine."""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

FOLDER = Path(os.environ["FOLDER"])
PROGRAMS = os.environ["PROGRAMS"].split()
LDBPROF = os.environ["LDBPROF"]
TIMEOUT = 120
MILLISECOND = 1_000_000


class Profiled(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="ldb-frames-")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.trace = self.folder / "trace.ldb"

    def profile(self, program, *scenarios, under=(), **variables):
        library = FOLDER / ("libclang.so" if str(program).startswith("clang") else "libgcc.so")
        environment = {name: value for name, value in os.environ.items() if not name.startswith("LDB_")}
        for name, value in ({"profile": 1, "output": self.trace, "workers": 2} | variables).items():
            environment[f"LDB_{name.upper()}"] = str(value)
        environment["SUBJECT_LIBRARY"] = str(library)
        command = [*under, FOLDER / program, *scenarios]
        done = subprocess.run(command, env=environment, capture_output=True, errors="replace", timeout=TIMEOUT)
        self.assertEqual(done.returncode, 0, done.stderr)
        if variables.get("profile") != 0:
            self.ldbprof("check")
        return done

    def ldbprof(self, command, *options):
        done = subprocess.run([LDBPROF, command, self.trace, *options], capture_output=True, text=True, timeout=TIMEOUT)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def read(self, command, *options):
        return json.loads(self.ldbprof(command, "--json", *options))

    def by_name(self, command, key=None):
        return {each["name"]: each for each in self.read(command)[key or command]}


class Calls(Profiled):
    def test_every_frame_logs_once_when_all_are_forced_to(self):
        for program in PROGRAMS:
            for clock in ["auto", "monotonic"]:
                with self.subTest(program=program, clock=clock):
                    self.profile(program, "count", tick=0, clock=clock)
                    functions = self.by_name("functions")
                    counts = {name: each["count"] for name, each in functions.items()}
                    expected = {"counted": 21, "tail_caller": 8, "catcher": 5, "thrower": 5, "jumped_to": 5}
                    self.assertEqual({name: counts.get(name) for name in expected}, expected)
                    self.assertEqual((counts["deep"], counts["in_the_library"]), (100, 4))
                    self.assertNotIn("opted_out", counts)
                    self.assertEqual(sum(each["count"] for each in functions["deep"]["sites"]), 100)
                    callers = {each["caller"]: each["count"] for each in functions["deep"]["sites"]}
                    self.assertEqual(callers["deep"], 99, "a link between chunks is nobody's caller")

    def test_slow_calls_are_timed_and_divided_and_quick_ones_are_not_counted(self):
        for program in PROGRAMS:
            with self.subTest(program):
                self.profile(program, "time")
                functions = self.by_name("functions")
                computes = functions["computes"]
                self.assertRegex(computes["location"], r"^subject\.cpp:\d+$")
                self.assertGreaterEqual(computes["count"], 7)
                self.assertTrue(12 * MILLISECOND < computes["p50_ns"] < 200 * MILLISECOND, computes)
                self.assertLess(computes["blocked_ns"], computes["total_ns"] / 4)
                self.assertEqual({each["caller"] for each in computes["sites"]}, {"first_caller", "second_caller"})

                migrant = functions["sleeps_and_migrates"]
                self.assertEqual(migrant["count"], 5)
                self.assertGreater(migrant["blocked_ns"], 5 * 55 * MILLISECOND)
                self.assertTrue(5 * MILLISECOND < migrant["running_ns"] < migrant["blocked_ns"], migrant)
                self.assertLess(functions.get("is_quick", {"count": 0})["count"], 1000)

    def test_the_report_states_the_resolution_that_the_tick_gave(self):
        report = self.profile(PROGRAMS[0], "time", tick="2ms").stderr
        self.assertRegex(report, r"calls resolved to (3\.[5-9]|[4-9](\.\d)?) ms")
        self.assertEqual(self.read("functions")["scanner"]["spinning_ns"], 0)
        self.profile(PROGRAMS[0], "time", tick="10us", workers=2)
        self.assertGreater(self.read("functions")["scanner"]["spinning_ns"], 0)

    def test_only_the_level_scan_sees_a_call_that_never_returns(self):
        for program in PROGRAMS:
            with self.subTest(program):
                self.profile(program, "unreturned")
                unreturned = self.by_name("functions", "unreturned")
                if "scan" not in program:
                    self.assertEqual(unreturned, {})
                    continue
                self.assertGreater(unreturned["never_returns"]["at_least_ns"], 100 * MILLISECOND)
                for skipped in unreturned.keys() & {"thrower", "jumper"}:
                    self.assertLess(unreturned[skipped]["at_least_ns"], 100 * MILLISECOND)

    def test_a_run_without_requests_reports_functions_and_blocking_points_and_a_hint(self):
        report = self.profile(PROGRAMS[0], "time").stderr
        for part in ["computes()", "blocked the longest", "ldb::request"]:
            self.assertIn(part, report)

    def test_a_culprit_in_a_library_that_was_loaded_and_unloaded_is_named(self):
        for program in ["plain", *PROGRAMS]:
            with self.subTest(program):
                self.profile(program, "plugin")
                causes = self.read("report", "--slow", "50ms")["causes"]
                first = next(each for each in causes if each["kind"] not in ("os", "unexplained"))
                self.assertEqual(first["function"], "stalls_in_the_library")
                self.assertRegex(first["location"], r"^library\.cpp:\d+$")

    def test_a_program_that_was_rebuilt_stripped_or_moved_gives_no_wrong_name(self):
        program = self.folder / "subject"
        shutil.copy(FOLDER / PROGRAMS[0], program)
        self.profile(program, "hog")
        for change, complaint in [
            (lambda: subprocess.run(["strip", program], check=True), "no debug information"),
            (lambda: shutil.copy(FOLDER / PROGRAMS[1], program), "build-id"),
            (program.unlink, "cannot be read"),
        ]:
            change()
            text = self.ldbprof("functions")
            self.assertIn(complaint, text)
            self.assertIn("subject+0x", text)
            self.assertNotRegex(text, "writes_lines|computes")


class Samples(Profiled):
    def test_a_long_turn_is_unwound_through_libc(self):
        for program in ["plain", *PROGRAMS]:
            with self.subTest(program):
                self.profile(program, "hog")
                turns = self.by_name("functions", "long_turns")
                self.assertGreater(turns["writes_lines"]["time_ns"], 30 * MILLISECOND)
                self.assertTrue(any(each["library_call"] for each in turns["writes_lines"]["places"]))
                blocked = turns["blocks_in_libc"]["places"][0]
                self.assertIn("poll", blocked["library_call"])
                self.assertGreater(blocked["blocked_ns"], 100 * MILLISECOND)

    def test_it_works_without_perf_and_can_be_turned_off(self):
        self.profile("plain", "hog", kernel_events="schedstat")
        self.assertIn("writes_lines", self.by_name("functions", "long_turns"))
        self.profile("plain", "hog", sample="off")
        self.assertEqual(self.by_name("functions", "long_turns"), {})

    def test_ten_thousand_a_second_harm_no_thread_that_throws_allocates_switches_or_sleeps(self):
        for program in ["plain", PROGRAMS[0], PROGRAMS[-1]]:
            with self.subTest(program):
                self.profile(program, "storm", sample="100us", tick="20us")
                self.assertGreater(sum(each["samples"] for each in self.read("functions")["long_turns"]), 20)

    def test_an_idle_process_uses_next_to_no_cpu_whether_profiled_or_not(self):
        for variables in [{"profile": 0}, {"workers": 1, "tick": "5us"}]:
            done = self.profile(PROGRAMS[0], "idle", **variables)
            self.assertLess(int(done.stdout), 10 if "profile" in variables else 100)


class Kernel(Profiled):
    def test_each_source_tells_waiting_for_a_cpu_from_running(self):
        for source in ["auto", "schedstat", "rusage"]:
            with self.subTest(source):
                self.profile(PROGRAMS[0], "crowded", workers=1, kernel_events=source)
                call = self.by_name("functions")["is_crowded_out"]
                self.assertGreater(call["waiting_ns"], call["total_ns"] / 5)
                kernel = self.read("functions")["kernel"]
                self.assertGreater(kernel["deschedules"], 0)
                self.assertGreaterEqual(kernel["migrations"], len(os.sched_getaffinity(0)) - 1)

    def test_gdb_does_not_stop_for_samples_and_finds_the_threads_entry(self):
        commands = ["break blocks_in_libc", "run", "bt", "continue"]
        gdb = ["gdb", "-nx", "-batch", *(f"-ex={each}" for each in commands), "--args"]
        for program in PROGRAMS[:2]:
            output = self.profile(program, "hog", under=gdb).stdout
            self.assertNotRegex(output, "received signal|corrupt")
            self.assertRegex(output, r"(?s)#0 .*blocks_in_libc.*ldb_thread_entry.*exited normally")

    def test_perf_follows_the_frames_to_the_threads_entry(self):
        data = self.folder / "perf.data"
        record = ["perf", "record", "-q", "-g", "-e", "cpu-clock:u", "-o", data]
        if not shutil.which("perf") or subprocess.run([*record, "true"], capture_output=True).returncode != 0:
            self.skipTest("perf cannot record here")
        self.profile(PROGRAMS[0], "time", under=record)
        script = subprocess.run(["perf", "script", "-F", "ip,sym", "-i", data], capture_output=True, text=True)
        stacks = [each.split()[-1] for each in script.stdout.split("\n\n") if "first_caller" in each]
        self.assertGreater(stacks.count("ldb_thread_entry"), len(stacks) * 0.9)
        self.assertEqual(self.by_name("functions")["sleeps_and_migrates"]["count"], 5)


class Zones(Profiled):
    def test_they_work_in_any_thread_and_across_a_migration_on_each_clock(self):
        for program, clock in [("plain", "auto"), (PROGRAMS[0], "precise"), (PROGRAMS[-1], "monotonic")]:
            with self.subTest(program=program, clock=clock):
                report = self.profile(program, "zone", clock=clock).stderr
                self.assertIn("outer", report)
                self.assertNotIn("\x1b", report + self.ldbprof("zones", "--tree"))

                zones = self.by_name("zones")
                expected = {"carried": 1, "zoned_function": 1000, "brief kernel thread": 2000, "before any runtime": 1}
                self.assertEqual({name: zones[name]["count"] for name in expected}, expected)
                self.assertGreaterEqual(zones["carried"]["total_ns"], 19 * MILLISECOND)
                outer = zones["outer"]
                self.assertGreater(outer["self_ns"], 19 * MILLISECOND)
                self.assertGreater(outer["total_ns"] - outer["self_ns"], 29 * MILLISECOND)
                self.assertGreater(self.read("zones")["child_overhead_ps"], 0)

    def test_a_program_needs_no_runtime_for_them_and_writes_nothing_unless_asked(self):
        self.assertEqual(self.profile("plain", profile=0).stderr, "")
        self.assertEqual(list(self.folder.iterdir()), [])
        self.assertIn("before any runtime", self.profile("plain").stderr)

    def test_the_allocator_may_have_one(self):
        for program in ["plain", PROGRAMS[0]]:
            self.profile(program, "count", test_zone_in_new=1)
            self.assertGreater(self.by_name("zones")["operator new"]["count"], 10)

    def test_those_that_do_not_fit_are_counted_and_leave_the_events_whole(self):
        self.profile("plain", "flood", buffer="64K")
        profile = self.read("zones")
        kept = self.by_name("zones")["zoned_function"]["count"]
        self.assertTrue(kept <= 3_000_000 <= kept + profile["lost_details"]["zone_edges"], profile)
        self.assertEqual(profile["lost_events"], 0)


if __name__ == "__main__":
    unittest.main()
