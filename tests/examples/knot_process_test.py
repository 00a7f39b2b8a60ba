"""knot as a process: its flags, cache, time-outs and signals, and real clients."""

import json
import os
import select
import signal
import unittest

from knot_harness import KNOT, LDBPROF, KnotTest, request, run, wait_until


class Process(KnotTest):
    def start_download(self):
        """Of a file that no socket's buffers can hold."""
        with open(self.root / "huge", "wb") as huge:
            huge.truncate(1 << 30)
        client = self.connect()
        client.send(request("/huge"))
        self.assertEqual(client.reply(with_body=False).status, 200)
        return client

    def test_flags_as_people_type_them(self):
        for flags in [
            [self.root, "--cache-size", "0", "--idle-timeout", "90", "--bind", "127.0.0.1"],
            [f"--root={self.root}", "--cache-size=1.5GiB", "--header-timeout=2m", "--send-timeout", "9000ms"],
        ]:
            self.start(*flags, cwd=self.folder)
            self.assertEqual(self.connect().get("/").body, b"home")

    def test_mistakes_are_named(self):
        self.start()
        for code, *flags in [
            (2, "--port", "65536"),
            (2, "--cache-size", "-1"),
            (2, "--idle-timeout", "nan"),
            (2, "--send-timeout", "0"),
            (2, "--root"),
            (2, "--nonsense"),
            (2, "one", "two"),
            (1, "--root", self.root / "a.txt"),
            (1, "--port", self.port),
        ]:
            ended = run(KNOT, *flags)
            self.assertEqual(ended.returncode, code, flags)
            self.assertIn(flags[0], ended.stderr.decode())

    def test_the_cache_notices_changes(self):
        self.start()
        client = self.connect()
        for path in ["/", "/a.txt", "/large.bin"]:
            self.assertEqual(client.get(path).status, 200)
        (self.root / "a.txt").write_bytes(b"bbb")
        (self.root / "index.html").unlink()
        (self.root / "next").write_bytes(self.large[::-1])
        (self.root / "next").rename(self.root / "large.bin")
        wait_until(lambda: client.get("/a.txt").body == b"bbb")
        wait_until(lambda: client.get("/").status == 404)
        wait_until(lambda: client.get("/large.bin").body == self.large[::-1])

    def test_the_cache_is_bounded(self):
        self.start("--cache-size", "1M")
        client = self.connect()
        for index in range(200):
            os.link(self.root / "large.bin", self.root / f"link{index}")
            (self.root / f"{index}").write_bytes(self.large[index:][:20_000])
            self.assertEqual(client.get(f"/link{index}", method="HEAD").status, 200)
        self.assertLessEqual(self.descriptors("/link"), 128)
        for index in [*range(200)] * 2:
            self.assertTrue(client.get(f"/{index}").body == self.large[index:index + 20_000])
        self.assertEqual(self.descriptors("/link"), 0)

    def test_an_idle_client_is_dropped(self):
        self.start("--idle-timeout", "100ms")
        self.assertEqual(self.connect().rest(), b"")

    def test_a_head_has_one_time_out_however_it_trickles(self):
        self.start("--header-timeout", "200ms")
        client = self.connect()
        client.send(b"GET / HTTP/1.1\r\nA: ")
        wait_until(lambda: select.select([client.socket], [], [], 0)[0] or client.send(b"a"))
        self.assertEqual(client.reply().status, 408)

    def test_a_client_that_does_not_read_is_dropped(self):
        self.start("--send-timeout", "100ms")
        before = self.descriptors("socket:")
        client = self.start_download()
        wait_until(lambda: self.descriptors("socket:") == before)
        self.assertRaises(ConnectionResetError, client.rest)

    def test_a_download_may_break_at_either_end(self):
        self.start()
        self.start_download().close()
        client = self.start_download()
        os.truncate(self.root / "huge", 0)
        try:
            self.assertLess(len(client.rest()), 1 << 30)
        except ConnectionResetError:
            pass
        self.assertEqual(self.connect().get("/").body, b"home")

    def test_signals_stop_it_amid_clients(self):
        for how in signal.SIGINT, signal.SIGTERM:
            self.start()
            self.connect().send(b"GET /")
            self.connect().get("/")
            self.start_download()
            self.stop(self.process, how)

    def test_curl(self):
        self.start()
        (self.root / "docs/index.html").write_bytes(b"docs")
        curl = ["curl", "-q", "--noproxy", "*", "-sSfL", "-w", "[%{num_connects}]"]
        ended = run(*curl, f"{self.url}/docs", f"{self.url}/large.bin")
        self.assertTrue(ended.stdout == b"docs[1]" + self.large + b"[0]", ended.stderr)

    def test_wrk(self):
        self.start()
        before = self.descriptors("socket:")
        output = run("wrk", "-t1", "-c100", "-d1s", "--timeout", "30s", f"{self.url}/a.txt").stdout.decode()
        self.assertRegex(output, r"[1-9]\d* requests in")
        self.assertNotRegex(output, "Socket errors|Non-2xx")
        wait_until(lambda: self.descriptors("socket:") == before)

    @unittest.skipIf(KNOT.endswith("pthreads"), "it has no profiler")
    def test_each_request_is_in_the_profile(self):
        trace = self.folder / "trace.ldb"
        self.start(LDB_PROFILE="1", LDB_OUTPUT=trace)
        client = self.connect()
        for method in ["GET"] * 5 + ["HEAD"] * 2:
            client.get("/large.bin", method=method)
        self.stop(self.process)
        report = json.loads(run(LDBPROF, "report", trace, "--json").stdout)
        self.assertEqual({each["name"]: each["count"] for each in report["requests"]}, {"GET": 5, "HEAD": 2})
        self.assertEqual(run(LDBPROF, "check", trace).returncode, 0)


if __name__ == "__main__":
    unittest.main()
