"""What knot answers, byte by byte."""

import os
import time
import unittest

from knot_harness import KnotTest, request


class Protocol(KnotTest):
    def setUp(self):
        super().setUp()
        self.start()

    def test_get_and_head_agree(self):
        (self.root / "a b.PNG").write_bytes(b"png")
        client = self.connect()
        for path, kind, body in [
            ("/", "text/html; charset=utf-8", b"home"),
            ("/a.txt?x=/../1", "text/plain; charset=utf-8", b"aaa"),
            ("http://test/docs/../a.txt", "text/plain; charset=utf-8", b"aaa"),
            ("/a%20b.PNG", "image/png", b"png"),
            ("/empty", "application/octet-stream", b""),
            ("/large.bin", "application/octet-stream", self.large),
        ]:
            head, got = client.get(path, method="HEAD"), client.get(path)
            self.assertTrue(got.body == body, path)
            for reply in head, got:
                self.assertEqual((reply.status, reply.fields["Content-Type"]), (200, kind))
                self.assertEqual(int(reply.fields["Content-Length"]), len(body))

    def test_statuses_that_keep_the_connection(self):
        os.mkfifo(self.root / "fifo")
        client = self.connect()
        for path, status in {"/no": 404, "/docs/": 404, "/a.txt/": 404, "/" + "a" * 300: 404, "/fifo": 403}.items():
            self.assertEqual(client.get(path).status, status, path)
        self.assertEqual(client.get("/no", method="HEAD").status, 404)
        self.assertEqual(client.get("/", method="BREW").status, 501)
        refused, moved = client.get("/", method="DELETE"), client.get("//docs?q")
        self.assertEqual((refused.status, refused.fields["Allow"]), (405, "GET, HEAD"))
        self.assertEqual((moved.status, moved.fields["Location"]), (301, "/docs/?q"))

    def test_if_modified_since(self):
        os.utime(self.root / "a.txt", (784111777, 784111777))
        date = "Sun, 06 Nov 1994 08:49:37 GMT"
        client = self.connect()
        self.assertEqual(client.get("/a.txt").fields["Last-Modified"], date)
        self.assertEqual(client.get("/a.txt", f"If-Modified-Since: {date}").status, 304)
        self.assertEqual(client.get("/a.txt", f"If-Modified-Since: {date.replace('37', '36')}").status, 200)

    def test_a_pipeline_is_answered_in_order(self):
        (self.root / "mid").write_bytes(self.large[:65536])
        bodies = {"/": b"home", "/mid": self.large[:65536], "/large.bin": self.large, "/no": b"404 Not Found\n"}
        paths = [*bodies, "/mid", "/mid"] * 2 + ["/"] * 1000
        client = self.connect()
        client.send(b"".join(map(request, paths)) + request("/a.txt", "Connection: close") + request("/"))
        for path in paths:
            self.assertTrue(client.reply().body == bodies[path], path)
        last = client.reply()
        self.assertEqual((last.body, last.fields["Connection"], client.rest()), (b"aaa", "close", b""))

    def test_a_request_may_come_in_any_pieces(self):
        client = self.connect()
        client.send(request("/") + b"\r\nGE")
        self.assertEqual(client.reply().body, b"home")
        for byte in request("/a.txt")[2:]:
            client.send(bytes([byte]))
            time.sleep(0.001)
        self.assertEqual(client.reply().body, b"aaa")

    def test_http_1_0_closes_unless_asked(self):
        client = self.connect()
        self.assertEqual(client.get("/", "Connection: Keep-Alive", version="1.0").fields["Connection"], "keep-alive")
        client.send(b"GET /large.bin HTTP/1.0\r\n\r\n")
        self.assertTrue(client.reply().body == self.large)
        self.assertEqual(client.rest(), b"")

    def test_nothing_outside_the_root_is_served(self):
        secret = self.folder / "secret"
        secret.write_bytes(b"secret")
        for name, target in {"out": "../secret", "up": "..", "absolute": secret, "docs/in": "../a.txt"}.items():
            (self.root / name).symlink_to(target)
        client = self.connect()
        for path in ["/../secret", "/docs/../../secret", "/%2e%2e/secret", "/..%2fsecret", "/a.txt%00", "/%"]:
            self.assertEqual(client.get(path).status, 400, path)
        for path in ["/out", "/up/secret", "/absolute"]:
            self.assertEqual(client.get(path).status, 403, path)
        for path in [f"/{secret}", "/%252e%252e/secret", "/..\\secret"]:
            self.assertEqual(client.get(path).status, 404, path)
        self.assertEqual(client.get("/docs/in").body, b"aaa")

    def test_nothing_after_a_body_or_a_refusal_is_answered(self):
        hidden = request("/a.txt")
        for status, head in [
            (200, request("/", f"Content-Length: {len(hidden)}")),
            (200, request("/", "Transfer-Encoding: gzip, Chunked")),
            (405, request("/", "Content-Length: 99999999999999999999999", method="POST")),
            (400, request("/", "Content-Length: 0", "Transfer-Encoding: chunked")),
            (400, request("/", "Content-Length: 0", "Content-Length: 5")),
            (400, request("/", "Content-Length: +5")),
            (400, request("/", "Content-Length : 5")),
            (400, request("/", "Transfer-Encoding: identity")),
            (400, request("/", "Transfer-Encoding: chunked", version="1.0")),
            (400, request("/", "A: b", " Content-Length: 5")),
            (400, request("/", "A: b\nContent-Length: 5")),
            (400, request("/", "A: b\rContent-Length: 5")),
            (400, request("/", "Host: again")),
            (400, request("/a\0")),
            (400, request("a.txt")),
            (400, b"GET / HTTP/1.1\r\n\r\n"),
            (400, b"GET /\r\n"),
            (505, request("/", version="2.0")),
            (414, request("/" + "a" * 9000)),
            (414, b"GET /" + b"a" * 100_000),
            (431, request("/", "A: " + "a" * 100_000)),
            (431, request("/", *["A: b"] * 100)),
        ]:
            with self.subTest(head[:80]):
                client = self.connect()
                client.send(head + hidden)
                reply = client.reply()
                self.assertEqual((reply.status, reply.fields["Connection"], client.rest()), (status, "close", b""))


if __name__ == "__main__":
    unittest.main()
