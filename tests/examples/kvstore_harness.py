"""Starts kvstore on a loopback port, and talks to it. meson.build sets KVSTORE, LDBPROF, LDB_IO and LDB_WORKERS."""

import os
import re
import select
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

KVSTORE = os.path.abspath(os.environ["KVSTORE"])
LDBPROF = os.path.abspath(os.environ["LDBPROF"])
HOST = "127.0.0.1"
TIME_OUT = 60  # seconds; only a hang reaches it


def run(*command, stdin=b"", **options):
    return subprocess.run(list(map(str, command)), input=stdin, capture_output=True, timeout=TIME_OUT, **options)


def wait_until(condition):
    give_up = time.monotonic() + TIME_OUT
    while not (result := condition()):
        if time.monotonic() > give_up:
            raise TimeoutError(f"still not so after {TIME_OUT} s")
        time.sleep(0.005)
    return result


def bulk(word):
    return b"$%d\r\n%s\r\n" % (len(word), word)


def encode(*words):
    return b"*%d\r\n" % len(words) + b"".join(map(bulk, words))


class Client:
    def __init__(self, port):
        self.socket = socket.create_connection((HOST, port), TIME_OUT)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = self.socket.makefile("rb")

    def close(self):
        self.input.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)

    def reply(self):
        """The next reply as it came, or nothing at the end of the stream."""
        line = self.input.readline()
        if line.startswith(b"$") and line != b"$-1\r\n":
            return line + self.input.read(int(line[1:]) + 2)
        if line.startswith(b"*"):
            return line + b"".join(self.reply() for _ in range(int(line[1:])))
        return line

    def ask(self, *words):
        self.send(encode(*words))
        return self.reply()


class Server:
    def __init__(self, process, errors):
        self.process = process
        self.errors = errors
        ready, _, _ = select.select([process.stdout], [], [], TIME_OUT)
        line = process.stdout.readline().decode() if ready else ""
        match = re.fullmatch(r"kvstore: listening on 127\.0\.0\.1:(\d+)\n", line)
        if not match:
            raise AssertionError(f"kvstore announced {line!r}; its errors: {self.stderr()}")
        self.port = int(match[1])

    def stderr(self):
        return self.errors.read_text(errors="replace")

    def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        return self.process.wait(TIME_OUT)

    def redis(self, tool, *arguments, stdin=b""):
        return run(tool, "-h", HOST, "-p", self.port, *arguments, stdin=stdin)


class KvstoreTest(unittest.TestCase):
    """Gives each test a folder, in whose `cwd` the servers run, and ends whatever the test leaves running."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="kvstore-test-")))
        self.cwd = self.folder / "cwd"
        self.cwd.mkdir()

    def start(self, *flags, **variables):
        environment = {**os.environ, "LDB_PROF": LDBPROF, **{name: str(value) for name, value in variables.items()}}
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as errors:
            command = [KVSTORE, "--port", "0", *map(str, flags)]
            process = subprocess.Popen(command, cwd=self.cwd, env=environment, stdout=subprocess.PIPE, stderr=errors)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return Server(process, Path(errors.name))

    def connect(self, server):
        client = Client(server.port)
        self.addCleanup(client.close)
        return client

    def assert_stops_cleanly(self, server, how=signal.SIGINT):
        self.assertEqual(server.stop(how), 0, server.stderr())
        # Where the system refuses io_uring, the runtime may say that it uses epoll.
        self.assertEqual([line for line in server.stderr().splitlines() if "io_uring" not in line], [])

    def output_of(self, ended):
        self.assertEqual(ended.returncode, 0, ended.stderr + ended.stdout)
        return ended.stdout
