"""The hiredis example, against a redis-server of the test's own."""

import os
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

TIMEOUT = 120


def run_client(*words, **variables):
    return subprocess.run([os.environ["REDIS_CLIENT"], *words], env=os.environ | variables, capture_output=True,
                          text=True, timeout=TIMEOUT)


class RedisClient(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="ldb-redis-")
        self.addCleanup(folder.cleanup)
        self.socket = Path(folder.name) / "socket"

    def test_a_hundred_blocked_consumers_share_one_worker_with_their_producer(self):
        server = subprocess.Popen(["redis-server", "--port", "0", "--unixsocket", self.socket, "--save", ""],
                                  cwd=self.socket.parent, stdout=subprocess.DEVNULL)
        self.addCleanup(server.wait)
        self.addCleanup(server.kill)
        give_up = time.monotonic() + TIMEOUT
        while run_client(f"unix:{self.socket}", "1").returncode != 0 and time.monotonic() < give_up:
            time.sleep(0.02)
        for io in ["auto", "epoll"]:
            done = run_client(f"unix:{self.socket}", "100", LDB_WORKERS="1", LDB_IO=io)
            self.assertEqual((done.returncode, done.stderr), (0, ""))
            self.assertCountEqual(done.stdout.splitlines(), [f"job {index}" for index in range(100)])

    def test_no_server_is_an_error_with_its_cause(self):
        done = run_client(f"unix:{self.socket}", "3")
        self.assertEqual((done.returncode, done.stderr), (1, "redis_client: No such file or directory\n"))


if __name__ == "__main__":
    unittest.main()
