"""What a program that is not profiled says on stderr when a worker is stuck, or threads wait for each other."""

import os
import re
import signal
import socket
import tempfile
import time
import unittest
from pathlib import Path

from harness import PROGRAMS, TIMEOUT, Case, line_of


def watchdogs_sleeps(process):
    for task in Path(f"/proc/{process.pid}/task").iterdir():
        if (task / "comm").read_text() == "ldb-watchdog\n":
            return int(re.search(r"\nvoluntary_ctxt_switches:\s+(\d+)", (task / "status").read_text())[1])
    return None


def slow_ldbprof(case, seconds):
    folder = tempfile.TemporaryDirectory(prefix="ldb-debugging-")
    case.addCleanup(folder.cleanup)
    script = Path(folder.name) / "ldbprof"
    script.write_text(f"#!/bin/sh\nexec sleep {seconds}\n")
    script.chmod(0o755)
    return script


class Stalls(Case):
    def test_an_ldbprof_that_hangs_does_not_keep_the_program_from_ending(self):
        process = self.start(PROGRAMS[0], "ends", stall="100ms", prof=slow_ldbprof(self, 100))
        self.assertEqual(process.wait(30), 0)
        self.assertIn("gave no stacks", self.errors())

    def test_a_plain_mutex_that_a_parked_thread_holds_is_reported_once_with_the_waiters_site(self):
        for program in PROGRAMS:
            with self.subTest(program):
                self.start(program, "plain_mutex", stall="200 ms", control=0)
                site = line_of("B's site")
                report = self.errors_with(f"at wants_it_too()  subject.cpp:{site}\n")
                self.assertRegex(report, r'worker 0 has been stuck for over 200 ms in thread (\d+)\n +thread \1 "B"')
                self.assertIn("blocks its worker", report)
        time.sleep(2.5)
        self.assertEqual(self.errors().count("ldb: "), 1)

    def test_reports_are_limited_in_rate(self):
        began = time.monotonic()
        process = self.start(PROGRAMS[0], "many_stalls", stall="0.1s", prof="true")
        self.assertEqual(process.stdout.readline(), "done\n")
        count = self.errors().count("stuck")
        self.assertTrue(1 <= count <= 1 + time.monotonic() - began, count)

    def test_without_ldbprof_it_still_names_the_worker_and_says_what_to_do(self):
        self.start(PROGRAMS[0], "plain_mutex", stall="200ms", prof="/nonexistent")
        self.assertIn("worker 0 has been stuck", self.errors_with("run: ldbprof threads"))

    def test_it_can_be_turned_off_and_a_wrong_value_is_named(self):
        process = self.start(PROGRAMS[0], "idle", stall="off")
        time.sleep(0.1)
        self.assertIsNone(watchdogs_sleeps(process))
        self.start(PROGRAMS[0], "idle", stall="5")
        self.assertRegex(self.errors(), 'LDB_STALL="5" is ignored.*or off')

    @unittest.skipIf("thread" in os.environ["SANITIZERS"], "a kernel thread wakes for the signals that it holds back")
    def test_an_idle_program_hears_nothing_and_its_watchdog_does_not_wake(self):
        process = self.start(PROGRAMS[0], "idle", stall="100ms", workers=2)
        time.sleep(1.5)
        before = watchdogs_sleeps(process)
        time.sleep(1)
        self.assertIsNotNone(before)
        self.assertEqual((watchdogs_sleeps(process), self.errors()), (before, ""))

    def test_backing_off_yielding_alone_and_a_pause_of_the_process_are_no_trouble(self):
        process = self.start(PROGRAMS[0], "healthy", stall="600ms", workers=2)
        time.sleep(2.3)
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.8)
        process.send_signal(signal.SIGCONT)
        self.assertEqual(process.stdout.readline(), "done\n")
        self.assertEqual(self.errors(), "")


class Deadlocks(Case):
    def test_the_cycle_is_printed_once_with_both_sites_while_the_server_goes_on(self):
        for program, io in zip(PROGRAMS, ["auto", "epoll"]):
            with self.subTest(program):
                process = self.start(program, "deadlock", stall="300ms", workers=2, io=io)
                address = "127.0.0.1", int(process.stdout.readline())
                for _ in range(5):
                    self.addCleanup(socket.create_connection(address, TIMEOUT).close)

                def ask(word):
                    with socket.create_connection(address, TIMEOUT) as client:
                        client.sendall(word)
                        self.assertEqual(client.recv(16), word)

                ask(b"jam")
                report = self.errors_with("spawned by")
                one, other = line_of("deposit's site"), line_of("review's site")
                self.assertRegex(report, r"ldb: a cycle of waits has held threads \d+, \d+ for over 300 ms\n.*deadlock")
                self.assertRegex(report, rf'"teller" waits for the lock "audit\\n.* at deposit\(\) subject.cpp:{one}\n')
                self.assertRegex(report, rf'"auditor" waits for the lock "accounts".* review\(\) subject.cpp:{other}\n')
                self.assertNotIn("\x1b", report)
                self.assertNotIn("read", report.replace("thread", "").replace("to read", ""))
                ask(b"queue")
                time.sleep(1.2)
                ask(b"hello")
                self.assertEqual(self.errors().count("a cycle of waits"), 1)

    def test_one_that_forms_during_a_report_is_reported_too(self):
        self.start(PROGRAMS[0], "two_deadlocks", stall="200ms", prof=slow_ldbprof(self, 1))
        self.errors_with("has held thread 4 ")

    def test_one_that_comes_back_is_reported_again(self):
        self.start(PROGRAMS[0], "cycle_comes_back", stall="100ms", prof="/bin/true")
        self.errors_with("a cycle of waits", count=2)

    def test_a_join_may_be_part_of_it(self):
        self.start(PROGRAMS[-1], "joins_its_waiter", stall="100ms")
        self.assertIn('"main" waits to join', self.errors_with('"child" waits for the lock "state"'))


if __name__ == "__main__":
    unittest.main()
