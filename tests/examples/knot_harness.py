"""Starts knot on a loopback port, and talks to it. meson.build sets KNOT, LDBPROF, LDB_IO and LDB_WORKERS."""

import os
import re
import select
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from collections import namedtuple
from pathlib import Path

KNOT = os.path.abspath(os.environ["KNOT"])
LDBPROF = os.path.abspath(os.environ["LDBPROF"])
HOST = "127.0.0.1"
TIME_OUT = 60  # seconds; only a hang reaches it

Reply = namedtuple("Reply", "status fields body")


def run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, timeout=TIME_OUT)


def wait_until(condition):
    give_up = time.monotonic() + TIME_OUT
    while not condition():
        if time.monotonic() > give_up:
            raise TimeoutError(f"still not so after {TIME_OUT} s")
        time.sleep(0.02)


def request(path, *fields, method="GET", version="1.1"):
    return "\r\n".join([f"{method} {path} HTTP/{version}", "Host: test", *fields, "", ""]).encode()


class Client:
    def __init__(self, port):
        self.socket = socket.create_connection((HOST, port), TIME_OUT)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = self.socket.makefile("rb")
        self.send = self.socket.sendall

    def close(self):
        self.input.close()
        self.socket.close()

    def reply(self, with_body=True):
        status = int(re.fullmatch(rb"HTTP/1\.1 (\d{3}) .+\r\n", self.input.readline())[1])
        fields = dict(line.decode().rstrip().split(": ", 1) for line in iter(self.input.readline, b"\r\n"))
        return Reply(status, fields, self.input.read(int(fields.get("Content-Length", 0)) if with_body else 0))

    def get(self, path, *fields, **options):
        self.send(request(path, *fields, **options))
        return self.reply(options.get("method") != "HEAD")

    def rest(self):
        return self.input.read()


class KnotTest(unittest.TestCase):
    """Gives each test a root with a few files, and checks that each server stops cleanly."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="knot-test-")))
        self.root = self.folder / "root"
        (self.root / "docs").mkdir(parents=True)
        self.large = os.urandom(1_500_000)
        for name, content in {"index.html": b"home", "a.txt": b"aaa", "empty": b"", "large.bin": self.large}.items():
            (self.root / name).write_bytes(content)

    def start(self, *flags, cwd=None, **variables):
        self.process = subprocess.Popen(
            [KNOT, "--port", "0", *map(str, flags)],
            cwd=cwd or self.root,
            env={**os.environ, "LDB_PROF": LDBPROF, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self.enterContext(self.process)
        self.addCleanup(self.process.kill)
        self.addCleanup(self.stop, self.process)
        ready, _, _ = select.select([self.process.stdout], [], [], TIME_OUT)
        line = self.process.stdout.readline().decode() if ready else ""
        self.assertRegex(line, r"^knot: listening on 127\.0\.0\.1:\d+\n$")
        self.port = int(line.rsplit(":", 1)[1])
        self.url = f"http://{HOST}:{self.port}"

    def stop(self, process, how=signal.SIGINT):
        if process.returncode is None:
            process.send_signal(how)
            errors = process.communicate(timeout=TIME_OUT)[1].decode()
            self.assertEqual(process.returncode, 0, errors)
            self.assertNotRegex(errors, "did not end|knot: ")

    def connect(self):
        client = Client(self.port)
        self.addCleanup(client.close)
        return client

    def descriptors(self, kind):
        """How many of the server's descriptors have `kind` in their names."""
        count = 0
        for link in Path(f"/proc/{self.process.pid}/fd").iterdir():
            try:
                count += kind in os.readlink(link)
            except FileNotFoundError:
                pass
        return count
