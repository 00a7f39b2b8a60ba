"""ldbprof record and threads, and ldb::profiler, on processes that were started without profiling."""

import os
import re
import resource
import shutil
import signal
import socket
import subprocess
import time
import unittest
from pathlib import Path

from harness import FOLDER, LDBPROF, MILLISECOND, PROGRAMS, TIMEOUT, Case, counts, cpu_seconds

STRANGERS = (54321, 54322)  # users that no file belongs to


def socket_name(process):
    return "\0" + re.search(rf"@(ldb-control/{process.pid}/\d+)", Path("/proc/net/unix").read_text())[1]


def descriptors(process):
    return len(os.listdir(f"/proc/{process.pid}/fd"))


class Record(Case):
    def test_it_names_the_culprit_and_leaves_the_server_as_it_was(self):
        for program in self.each_program():
            with self.subTest(program):
                server = self.start_subject(program, "serve")
                for name in ["first.ldb", "second.ldb"]:
                    self.ldbprof("record", server.pid, "--for", "0.7 s", "-o", name)
                    report = self.sound_report(name, "--slow", "15ms")
                    self.assert_first_cause(report, "rebuild_table")
                    self.assertTrue(700 * MILLISECOND <= report["duration_ns"] < 10_000 * MILLISECOND)
                    self.assertIn('thread "janitor"', self.ldbprof("report", name, "--slow", "15ms"))
                self.assertEqual(self.end_subject(server), "")
                self.assertFalse(self.trace.exists())

    def test_a_server_whose_filter_kills_for_perf_lives_through_it(self):
        server = self.start_subject("plain", "serve", "under_seccomp")
        self.ldbprof("record", server.pid, "--for", "200ms", "-o", "filtered.ldb")
        self.assertGreater(counts(self.sound_report("filtered.ldb"))["look up"], 0)
        self.ldbprof("threads", server.pid)
        self.assertEqual(self.end_subject(server), "")

    def test_a_lock_that_was_taken_before_by_a_thread_that_never_switches(self):
        for program in self.each_program():
            with self.subTest(program):
                server = self.start_subject(program, "hold_until_recorded")
                self.ldbprof("record", server.pid, "--for", "1s", "-o", "held.ldb")
                report = self.sound_report("held.ldb", "--slow", "30ms")
                self.assertEqual(self.assert_first_cause(report, "hold_table_until"), "lock")

    def test_every_worker_may_be_stuck(self):
        server = self.start_subject(PROGRAMS[-1], "stuck")
        self.ldbprof("record", server.pid, "--for", "500ms", "-o", "stuck.ldb")
        self.ldbprof("check", "stuck.ldb")
        turns = {each["name"] for each in self.read("functions", "stuck.ldb")["long_turns"]}
        self.assertLessEqual({"spins_for_ever", "blocks_for_ever"}, turns)
        self.end_subject(server)

    def start_recording(self, server, name):
        command = [LDBPROF, "record", str(server.pid), "-o", name]
        recorder = subprocess.Popen(command, cwd=self.folder, stderr=subprocess.PIPE, text=True)
        self.addCleanup(recorder.communicate)
        self.addCleanup(recorder.kill)
        self.assertIn("Ctrl-C", recorder.stderr.readline())
        time.sleep(0.2)
        return recorder

    def test_it_ends_well_at_an_interrupt_and_at_the_servers_exit_and_keeps_what_it_has_at_its_death(self):
        server = self.start_subject("plain", "serve", "calmly")
        interrupted, outliving = (self.start_recording(server, name) for name in ["one.ldb", "other.ldb"])
        self.ldbprof("threads", server.pid)
        interrupted.send_signal(signal.SIGINT)
        self.assertEqual(interrupted.wait(TIMEOUT), 0)
        self.end_subject(server)
        self.assertEqual(outliving.wait(TIMEOUT), 0)
        for name in ["one.ldb", "other.ldb"]:
            self.assertGreater(counts(self.sound_report(name))["look up"], 0)

        server = self.start_subject("plain", "serve", "calmly")
        bereft = self.start_recording(server, "cut.ldb")
        server.kill()
        self.assertEqual(bereft.wait(TIMEOUT), 0)
        self.assertIn("cut short", bereft.stderr.read())
        self.assertTrue(self.read("report", "cut.ldb")["truncated"])

    def test_the_server_rests_again_when_ldbprof_is_killed(self):
        server = self.start_subject("plain", "idle")
        self.ldbprof("record", server.pid, "--for", "50ms", "-o", "first.ldb")
        after_first = descriptors(server)
        self.start_recording(server, "killed.ldb").kill()
        give_up = time.monotonic() + TIMEOUT
        while descriptors(server) > after_first:
            self.assertLess(time.monotonic(), give_up)
            time.sleep(0.05)
        time.sleep(0.3)
        before = cpu_seconds(server)
        time.sleep(0.7)
        self.assertLess(cpu_seconds(server) - before, 0.005)
        self.end_subject(server)

    def test_it_works_beside_a_full_recording(self):
        server = self.start_subject("plain", "serve", "calmly", profile=1, prof="true")
        self.ldbprof("record", server.pid, "--for", "200ms", "-o", "guest.ldb")
        self.end_subject(server)
        self.assertGreater(counts(self.sound_report(self.trace))["look up"],
                           counts(self.sound_report("guest.ldb"))["look up"])


class FromInside(Case):
    def test_only_what_lies_between_start_and_stop_is_recorded(self):
        for place in [[], ["without_runtime"]]:
            with self.subTest(place):
                self.start_afresh()
                steps = ["stop", "work=5", "start", "start", "work=7", "stop", "work=9", "start", "work=11", "stop"]
                steps += ["start=absent/x.ldb", "start=last.ldb", "work=13"]
                done = self.run_subject("plain", "calls", *steps, *place)
                expected = ["stop: no recording has been started", "start: ok",
                            "start: that recording has been started already"]
                expected += [f"stop: {self.trace}", "start: ok", f"stop: {self.folder}/run.1.ldb"]
                self.assertEqual(done.stdout.splitlines(), expected + ["start: No such file or directory", "start: ok"])
                self.assertEqual(done.stderr, "")
                for name, count in [("run.ldb", 7), ("run.1.ldb", 11), ("last.ldb", 13)]:
                    self.assertEqual(counts(self.sound_report(name)), {"look up": count})
                    self.assertEqual([each["count"] for each in self.read("zones", name)["zones"]], [count])

    def test_stop_also_ends_what_the_variable_began(self):
        self.run_subject("plain", "calls", "work=3", "stop", "work=4", profile=1)
        self.assertEqual(counts(self.sound_report(self.trace)), {"look up": 3})

    def test_every_trace_is_sound_however_often_recordings_begin_and_end(self):
        settings = [{"io": "epoll", "kernel_events": "schedstat", "shuffle": 1}, {"workers": 4}]
        for program, variables in zip(PROGRAMS, settings):
            with self.subTest(program):
                self.start_afresh()
                open_after = [int(each) for each in self.run_subject(program, "toggle", 40, **variables).stdout.split()]
                self.assertLessEqual(min(open_after[-5:]), max(open_after[:5]))
                for number in range(40):
                    self.ldbprof("check", f"round.{number}.ldb")
                for each in self.sound_report("round.5.ldb")["requests"]:
                    self.assertLess(each["max_ns"], 450 * MILLISECOND, "no stamp is left over from the one before")


class Threads(Case):
    def test_a_thread_is_never_shown_in_the_code_of_the_one_that_ran_after_it(self):
        server = self.start_subject("plain", "take_turns", workers=1)
        for _ in range(15):
            for group in self.read("threads", server.pid)["groups"]:
                work = {each for each in group["stack"] if each.startswith("work_of_")}
                self.assertLessEqual(work, {"work_of_" + group["threads"][0]["name"]})

    def test_it_answers_when_every_worker_is_stuck_and_says_who_waits_for_whom(self):
        for program in PROGRAMS:
            with self.subTest(program):
                server = self.start_subject(program, "stuck", "blocking_signals")
                answer = self.read("threads", server.pid)
                group_of = {each["name"]: group for group in answer["groups"] for each in group["threads"]}
                thread = {each["name"]: each for group in answer["groups"] for each in group["threads"]}
                self.assertEqual(sum(each["count"] for each in answer["groups"]), 116)

                for name, function, blocks in [("spinner", "spins_for_ever", False),
                                               ("sleeper", "blocks_for_ever", True)]:
                    group = group_of[name]
                    self.assertEqual((group["state"], group["blocks_worker"]), ("running", blocks))
                    self.assertIn(function, group["stack"])
                    self.assertTrue(250 * MILLISECOND < thread[name]["for_ns"] < 60_000 * MILLISECOND, thread[name])
                self.assertEqual(group_of["spinner"]["holds"], [{"name": "table", "waiters": 7}])
                self.assertEqual(group_of["late"]["state"], "not_started")

                by_count = {each["count"]: each for each in answer["groups"]}
                self.assertEqual((by_count[100]["object"], by_count[100]["stack"][0]), ("jobs", "awaits_job"))
                self.assertEqual((by_count[7]["reason"], by_count[7]["stack"][0]), ("lock", "look_up"))
                self.assertEqual({each["waits_for"] for each in by_count[7]["threads"]}, {thread["spinner"]["id"]})
                self.assertGreater(by_count[7]["threads"][-1]["for_ns"], 250 * MILLISECOND)
                self.assertIn("awaits_job_deep_down", group_of["deep"]["stack"])
                self.assertEqual(thread["main"]["waits_for"], thread["spinner"]["id"])
                self.assertEqual(thread["writer"]["waits_for"], thread["reader"]["id"])
                self.assertEqual([sorted(each) for each in answer["cycles"]],
                                 [[thread["one"]["id"], thread["two"]["id"]]])

                text = self.ldbprof("threads", server.pid)
                self.assertRegex(text, r'7 threads waiting for the lock "table", held by thread \d+ "spinner"')
                self.assertIn("deadlock", text)
                self.assertNotIn("\x1b", text)
                self.end_subject(server)

    def test_threads_may_come_and_go_meanwhile(self):
        for program in PROGRAMS:
            with self.subTest(program):
                command = [FOLDER / program, "churn", "2000000000"]
                server = subprocess.Popen(command, env=self.environment({}), stdout=subprocess.DEVNULL)
                self.addCleanup(server.wait)
                self.addCleanup(server.kill)
                for _ in range(25):
                    answer = self.read("threads", server.pid)
                    self.assertEqual(answer["cycles"], [])
                    self.assertLessEqual(sum(each["count"] for each in answer["groups"]), 300)
                self.assertIsNone(server.poll())
                server.kill()

    def test_it_answers_when_no_descriptor_is_free(self):
        options = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))}
        server = self.start_subject("plain", "idle", "without_descriptors", options=options)
        self.assertEqual(server.stdout.readline(), "settled\n")
        for _ in range(3):
            self.assertIn('"main"', self.ldbprof("threads", server.pid))


class Refusals(Case):
    def assert_refused(self, process, reason, **options):
        for command in [["threads"], ["record", "--for", "1s", "-o", "/dev/null"], ["dump", "-o", "/dev/null"]]:
            done = self.try_ldbprof(command[0], process, *command[1:], **options)
            self.assertEqual((done.returncode, done.stdout), (2, ""))
            self.assertIn(reason, done.stderr)

    def test_a_dead_or_stopped_process_and_one_without_ldb(self):
        other = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
        self.assert_refused(other.pid, "no ldb runtime")
        other.stdin.close()
        os.waitid(os.P_PID, other.pid, os.WEXITED | os.WNOWAIT)
        self.assert_refused(other.pid, "has ended")
        self.assertEqual(other.wait(), 0)
        self.assert_refused(other.pid, "there is no process")
        self.assert_refused("server", "not a process id")

        server = self.start_subject("plain", "idle")
        server.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, server.pid, os.WSTOPPED)
        self.assert_refused(server.pid, "is stopped")
        server.send_signal(signal.SIGCONT)
        self.assertIn("LDB_PROFILE=flight", self.try_ldbprof("dump", server.pid).stderr)
        self.assertIn("not a duration", self.try_ldbprof("record", server.pid, "--for", "5").stderr)
        self.assertEqual(list(self.folder.iterdir()), [])
        self.end_subject(server)

    def test_the_variable_forbids_it(self):
        for value in ["0", "Off", "never"]:
            server = self.start_subject("plain", "idle", control=value)
            self.assertNotIn(f"ldb-control/{server.pid}/", Path("/proc/net/unix").read_text())
            if value == "0":
                self.assert_refused(server.pid, "LDB_CONTROL=0")
            self.assertEqual("LDB_CONTROL" in self.end_subject(server), value == "never")

    def test_a_child_does_not_keep_its_parents_socket(self):
        server = self.start_subject("plain", "idle", "forks")
        self.assertEqual(server.stdout.readline(), "settled\n")
        name = socket_name(server)[1:]
        server.kill()
        os.waitid(os.P_PID, server.pid, os.WEXITED | os.WNOWAIT)
        give_up = time.monotonic() + 10
        while name in Path("/proc/net/unix").read_text():
            self.assertLess(time.monotonic(), give_up)

    def test_a_socket_with_the_right_name_but_of_another_process_is_told_nothing(self):
        server = self.start_subject("plain", "idle")
        with socket.socket(socket.AF_UNIX) as impostor:
            impostor.bind(f"\0ldb-control/{server.pid}/0")
            impostor.listen()
            self.assertIn('"main"', self.ldbprof("threads", server.pid))
            with impostor.accept()[0] as heard:
                self.assertEqual(heard.recv(100), b"")

    def test_nonsense_and_silence_harm_nothing(self):
        server = self.start_subject("plain", "serve", "calmly")
        with socket.socket(socket.AF_UNIX) as silent:
            silent.connect(socket_name(server))
            for nonsense in [b"\n", b"ldb 2 record\n", b"\xff" * 5000]:
                with socket.socket(socket.AF_UNIX) as client:
                    client.connect(socket_name(server))
                    client.sendall(nonsense)
                    self.assertTrue(client.recv(1000).startswith(b"no: "))
            self.ldbprof("threads", server.pid)
            self.end_subject(server)

    @unittest.skipUnless(os.geteuid() == 0 and "linked" in PROGRAMS, "only root can be two other users")
    def test_only_its_own_user_and_root_get_in(self):
        self.folder.chmod(0o777)
        ldbprof, program = (shutil.copy(each, self.folder) for each in (LDBPROF, FOLDER / "linked"))
        shutil.copy(Path(os.environ["LIBRARY"]).with_name("libldbrt-malloc.so.0"), self.folder)
        owner, stranger = ({"user": each, "group": each, "extra_groups": []} for each in STRANGERS)
        server = self.start_subject(program, "serve", under=["env", f"LD_LIBRARY_PATH={self.folder}"], options=owner)

        self.ldbprof("threads", server.pid)
        done = self.try_ldbprof("record", server.pid, "--for", "600ms", "-o", "own.ldb", ldbprof=ldbprof, **owner)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assert_first_cause(self.sound_report("own.ldb", "--slow", "15ms"), "rebuild_table")
        self.assert_refused(server.pid, "another user", ldbprof=ldbprof, **stranger)

        # The server does not rely on the client's good manners.
        with socket.socket(socket.AF_UNIX) as client:
            name = socket_name(server)
            os.seteuid(STRANGERS[1])
            try:
                client.connect(name)
            finally:
                os.seteuid(0)
            self.assertEqual(client.recv(1000), b"no: lets only its own user and root attach\n")
        self.end_subject(server)


if __name__ == "__main__":
    unittest.main()
