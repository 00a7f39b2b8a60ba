"""kvstore as a program: its flags, its snapshots and its ways to stop."""

import os
import select
import signal
import socket
import unittest

from kvstore_harness import HOST, KVSTORE, TIME_OUT, KvstoreTest, run, wait_until


class Flags(KvstoreTest):
    def assert_fails(self, flags, status, message):
        ended = run(KVSTORE, *flags, cwd=self.cwd)
        self.assertEqual((ended.returncode, ended.stdout), (status, b""), flags)
        self.assertIn(message, ended.stderr.decode())

    def test_help(self):
        usage = self.output_of(run(KVSTORE, "--help")).decode()
        for flag in "--port", "--bind", "--snapshot", "--snapshot-file", "--keys":
            self.assertIn(flag + " ", usage)

    def test_bad_flags(self):
        self.assert_fails(["--fast"], 2, "unknown option '--fast'")
        self.assert_fails(["--port"], 2, "--port needs a value")
        self.assert_fails(["--port=0", "--snapshot=later"], 2, "locked, offloaded or off, not 'later'")
        self.assert_fails(["--port=0", "--keys", "many"], 2, "--keys takes a number")
        for port in "65536", "-1", "80x":
            self.assert_fails(["--port", port], 2, f"from 0 to 65535, not '{port}'")

    def test_a_busy_port(self):
        with socket.create_server((HOST, 0)) as taken:
            port = taken.getsockname()[1]
            self.assert_fails(["--port", port], 1, f"cannot listen on {HOST}:{port}: Address already in use")

    def test_a_snapshot_file_that_cannot_be_written(self):
        self.assert_fails(["--port=0", "--snapshot-file=no/such"], 1, "cannot write to no/such: No such file")


class Snapshots(KvstoreTest):
    def test_a_snapshot_has_every_key_in_order(self):
        keys = 3000  # several batches
        entries = {f"preloaded:{index}": index for index in range(1, keys)} | {"": "empty", "zebra": "last"}
        expected = "".join(f"{key}, {value}\n" for key, value in sorted(entries.items()))
        for mode in "locked", "offloaded":
            with self.subTest(mode):
                file = self.folder / mode
                server = self.start("--snapshot", mode, "--snapshot-file", file, "--keys", keys)
                client = self.connect(server)
                client.ask(b"DEL", b"preloaded:0")
                client.ask(b"SET", b"", b"empty")
                client.ask(b"SET", b"zebra", b"last")
                wait_until(lambda: file.read_text() == expected)
                self.assert_stops_cleanly(server)
                self.assertTrue(file.read_text() == expected, "the exit cut a snapshot short")

    def start_with_a_stuck_snapshot(self, mode):
        """The snapshot goes to a pipe that is too small for it, so it cannot end until the test reads the pipe."""
        os.mkfifo(self.folder / "pipe")
        pipe = self.enterContext(open(self.folder / "pipe", "r+b", buffering=0))
        server = self.start("--snapshot", mode, "--snapshot-file", pipe.name)
        wait_until(lambda: not select.select([], [pipe], [], 0)[1])
        return self.connect(server), pipe

    def test_a_locked_snapshot_holds_up_requests_until_it_ends(self):
        client, pipe = self.start_with_a_stuck_snapshot("locked")
        client.send(b"SET key value\r\n")
        self.assertEqual(select.select([client.socket], [], [], 0.1)[0], [])
        for _ in range(10_000):
            if select.select([client.socket, pipe], [], [], TIME_OUT)[0] != [pipe]:
                break
            pipe.read(1 << 16)
            select.select([client.socket], [], [], 0.001)  # lets the pipe fill
        self.assertEqual(client.reply(), b"+OK\r\n")

    def test_an_offloaded_snapshot_holds_neither_the_lock_nor_a_worker(self):
        client, _ = self.start_with_a_stuck_snapshot("offloaded")
        for _ in range(100):
            self.assertEqual(client.ask(b"SET", b"key", b"value"), b"+OK\r\n")

    def test_off_writes_none(self):
        server = self.start("--snapshot=off", "--snapshot-file=snapshot")
        self.assertEqual(self.connect(server).ask(b"PING"), b"+PONG\r\n")
        self.assert_stops_cleanly(server)
        self.assertEqual(list(self.cwd.iterdir()), [])

    def test_a_full_disk_is_reported_once(self):
        for mode in "locked", "offloaded":
            with self.subTest(mode):
                server = self.start("--snapshot", mode, "--snapshot-file=/dev/full")
                wait_until(lambda: "cannot write the snapshot" in server.stderr())
                self.output_of(server.redis("redis-cli", "-r", 5, "-i", 0.01, "set", "key", "value"))
                self.assertEqual(server.stop(), 0)
                self.assertEqual(server.stderr().count("cannot write the snapshot"), 1)


class Stopping(KvstoreTest):
    def test_a_signal_right_after_the_announcement(self):
        for how in signal.SIGINT, signal.SIGTERM:
            for mode in "locked", "offloaded", "off":
                with self.subTest(how=how, mode=mode):
                    self.assert_stops_cleanly(self.start("--snapshot", mode), how)
                    self.assertEqual(list(self.cwd.iterdir()), [])

    def test_a_signal_with_clients_in_every_state(self):
        server = self.start()
        idle, halfway, deaf, refused = (self.connect(server) for _ in range(4))
        idle.ask(b"SET", b"big", b"x" * (1 << 20))
        halfway.send(b"PING\r\n*2\r\n$3\r\nGET\r\n")
        deaf.send(b"GET big\r\n" * 100)
        refused.send(b"*x\r\n")
        for client in halfway, deaf, refused:
            self.assertNotEqual(client.reply(), b"")
        self.assert_stops_cleanly(server)
        self.assertEqual(idle.reply(), b"")

    def test_a_new_server_can_take_the_port_at_once(self):
        first = self.start()
        self.connect(first).ask(b"PING")
        self.assert_stops_cleanly(first)
        self.assertEqual(self.start("--port", first.port).port, first.port)


if __name__ == "__main__":
    unittest.main()
