"""ldb::tls against OpenSSL's commands, curl and itself, with certificates that are made for the run."""

import os
import re
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

PEERS = os.environ["PEERS"].split(":")
TIMEOUT = 120


class Tls(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix="ldb-tls-")
        cls.addClassCleanup(folder.cleanup)
        cls.folder = Path(folder.name)
        new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        for name in ["ca", "other_ca"]:
            cls.openssl("req", "-x509", *new_key, "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", name)
        for name, hosts, days in [
            ("good", "DNS:localhost,DNS:*.ldb.test,IP:127.0.0.1", "2"),
            ("elsewhere", "DNS:elsewhere.test", "2"),
            ("expired", "IP:127.0.0.1", "-1"),
        ]:
            cls.openssl("req", *new_key, "-subj", f"/CN={name}", "-addext", f"subjectAltName={hosts}",
                        "-keyout", f"{name}.key", "-out", "request")
            signed = cls.openssl("x509", "-req", "-in", "request", "-CA", "ca", "-CAkey", "ca.key", "-days", days,
                                 "-copy_extensions", "copy")
            (cls.folder / name).write_text(signed + (cls.folder / f"{name}.key").read_text())

    @classmethod
    def attempt(cls, *command, sends="", **variables):
        return subprocess.run(command, cwd=cls.folder, input=sends, capture_output=True, text=True, timeout=TIMEOUT,
                              env=os.environ | variables)

    @classmethod
    def output(cls, *command, **options):
        done = cls.attempt(*command, **options)
        if done.returncode != 0:
            raise AssertionError(f"{command} gave {done.returncode}: {done.stdout}{done.stderr}")
        return done.stdout

    @classmethod
    def openssl(cls, *words, **options):
        return cls.output("openssl", *words, **options)

    def start(self, *command):
        process = subprocess.Popen(command, cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                   stderr=subprocess.DEVNULL, text=True)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def serve(self, *words, peer=PEERS[0]):
        self.server = self.start(peer, "serve", *words)
        return f"127.0.0.1:{int(self.server.stdout.readline())}"

    def fetch(self, address, *words, peer=PEERS[0], **variables):
        return self.output(peer, "fetch", address, *words, **variables).strip()

    def test_curl_reads_a_page_to_its_end(self):
        for peer in PEERS:
            with self.subTest(peer):
                address = self.serve("good", peer=peer)
                page = self.output("curl", "-sS", "--noproxy", "*", "--cacert", "ca", f"https://{address}/")
                self.assertEqual(page, "http/1.1" + "." * 300_000)

    def test_s_client_gets_its_echo_in_both_versions_and_older_ones_are_refused(self):
        address = self.serve("good")
        for version in ["-tls1_2", "-tls1_3"]:
            client = self.start("openssl", "s_client", "-quiet", "-verify_return_error", "-CAfile", "ca", version,
                                "-connect", address)
            print("hello", file=client.stdin, flush=True)
            self.assertEqual(client.stdout.readline(), "hello\n")
            self.assertEqual(client.communicate("quit\n", TIMEOUT)[0], "")
            self.assertEqual(client.returncode, 0)
        old = self.attempt("openssl", "s_client", "-tls1_1", "-cipher", "ALL:@SECLEVEL=0", "-connect", address)
        self.assertNotEqual(old.returncode, 0)
        self.assertEqual(self.server.stdout.readline(), "refused: unsupported protocol\n")

    def test_the_client_reads_s_servers_page(self):
        server = self.start("openssl", "s_server", "-www", "-cert", "good", "-accept", "127.0.0.1:0")
        address = next(line.split()[1] for line in server.stdout if line.startswith("ACCEPT"))
        for peer in PEERS:
            self.assertRegex(self.fetch(address, "ca=ca", peer=peer), re.compile("^HTTP/1.0 200.*</HTML>$", re.S))

    def test_the_client_checks_the_chain_the_host_and_the_date_by_default(self):
        good, elsewhere, expired = map(self.serve, ["good", "elsewhere", "expired"])
        for address, words, expected in [
            (good, [], "unable to get local issuer certificate"),
            (good, ["ca=other_ca"], "unable to get local issuer certificate"),
            (elsewhere, ["ca=ca"], "IP address mismatch"),
            (expired, ["ca=ca"], "certificate has expired"),
            (good, ["ca=ca", "host=elsewhere.test"], "hostname mismatch"),
            (good, ["ca=ca", "host=a.b.ldb.test"], "hostname mismatch"),
            (good, ["ca=ca", "host=.ldb.test"], "there is no valid host name"),
            (good, ["ca=ca", "host="], "there is no valid host name"),
            (good, ["ca=missing"], "No such file or directory"),
            (good, ["ca=ca", "protocol=h2"], "tlsv1 alert no application protocol"),
            (good, ["ca=ca", "protocol="], "the name of a protocol"),
            (good, ["ca=ca"], "HTTP/1.0 200"),
            (good, ["ca=ca", "host=A.ldb.test."], "HTTP/1.0 200"),
            (good.replace("127.0.0.1", "localhost"), ["ca=ca"], "HTTP/1.0 200"),
            (elsewhere, ["anyone=1"], "HTTP/1.0 200"),
        ]:
            with self.subTest(words=words, expected=expected):
                self.assertEqual(self.fetch(address, *words)[:len(expected)], expected)
        self.assertIn("200 OK", self.fetch(good, SSL_CERT_FILE="ca"))

    def test_a_server_may_want_the_clients_certificate(self):
        address = self.serve("good", "ca")
        self.assertIn("200 OK", self.fetch(address, "ca=ca", "certificate=elsewhere"))
        for words, why in [([], "peer did not return a certificate"), (["certificate=expired"], "has expired")]:
            self.assertNotIn("200 OK", self.fetch(address, "ca=ca", *words))
            self.assertIn(why, self.server.stdout.readline())

    def test_bad_files_are_named_and_an_encrypted_key_asks_no_one(self):
        certificate = self.openssl("x509", "-in", "good")
        locked = self.openssl("pkey", "-in", "good.key", "-aes128", "-passout", "pass:secret")
        (self.folder / "locked").write_text(certificate + locked)
        (self.folder / "mixed").write_text(certificate + (self.folder / "ca.key").read_text())
        for name, why in [("missing", "No such file"), ("mixed", "mismatch"), ("locked", "interrupted|pass")]:
            self.assertRegex(self.output(PEERS[0], "serve", name, sends="secret\n"), why)

    def test_a_client_that_speaks_no_tls_is_refused_and_the_server_goes_on(self):
        address = self.serve("good")
        for sent, why in [(b"GET / HTTP/1.0\r\n\r\n", "http request"), (b"\x16\x03", "ended before the peer")]:
            with socket.create_connection(("127.0.0.1", int(address.split(":")[1])), TIMEOUT) as plain:
                plain.sendall(sent)
            self.assertIn(why, self.server.stdout.readline())
        self.assertIn("200 OK", self.fetch(address, "ca=ca"))

    def test_both_directions_at_once_deadlines_and_every_way_to_end(self):
        expected = {
            "duplex": "same\nsame\n",
            "deadlines": "read timed out\nwrite timed out\nin order\nBroken pipe\n",
            "endings": r"half\[the connection ended .*\]\nwhole\n\[.*bad record mac\]\nclosed\ncancelled\n.*server's\n",
        }
        for peer in PEERS:
            for variables in [{"LDB_WORKERS": "1"}, {"LDB_WORKERS": "4", "LDB_SHUFFLE": "1", "LDB_IO": "epoll"}]:
                for case, lines in expected.items():
                    with self.subTest(peer=peer, case=case, **variables):
                        self.assertRegex(self.output(peer, case, "good", "ca", **variables), f"^{lines}$")


if __name__ == "__main__":
    unittest.main()
