"""What clients see: raw sockets, and the real redis-cli and redis-benchmark."""

import os
import pty
import select
import socket
import struct
import subprocess
import termios
import unittest
from concurrent.futures import ThreadPoolExecutor

from kvstore_harness import HOST, TIME_OUT, KvstoreTest, bulk, encode

OK, PONG, NULL = b"+OK\r\n", b"+PONG\r\n", b"$-1\r\n"


class ServedTest(KvstoreTest):
    def setUp(self):
        super().setUp()
        self.server = self.start("--keys", 200)  # snapshots still contend for the lock, but briefly
        self.client = self.connect(self.server)

    def tearDown(self):
        self.assertEqual(self.connect(self.server).ask(b"PING"), PONG)
        self.assert_stops_cleanly(self.server)


class Commands(ServedTest):
    def test_set_get_del(self):
        ask = self.client.ask
        self.assertEqual(ask(b"GET", b"a"), NULL)
        self.assertEqual([ask(b"SET", b"a", b"1"), ask(b"set", b"a", b"2"), ask(b"sEt", b"b", b"")], [OK] * 3)
        self.assertEqual([ask(b"get", b"a"), ask(b"GET", b"b"), ask(b"GET", b"A")], [bulk(b"2"), bulk(b""), NULL])
        self.assertEqual(ask(b"DEL", b"a", b"b", b"a", b"c"), b":2\r\n")
        self.assertEqual(ask(b"GET", b"a"), NULL)
        self.assertEqual(ask(b"GET", b"preloaded:199"), bulk(b"199"))

    def test_ping_echo_config(self):
        self.assertEqual(self.client.ask(b"PING", b"hello"), bulk(b"hello"))
        self.assertEqual(self.client.ask(b"ECHO", b"hello"), bulk(b"hello"))
        self.assertEqual(self.client.ask(b"config", b"get", b"appendonly"), encode(b"appendonly", b"no"))
        self.assertEqual(self.client.ask(b"CONFIG", b"GET", b"other"), encode())

    def test_any_bytes_in_keys_and_values(self):
        key, value = b"\0\r\n\xff", bytes(range(256)) * 4096
        self.assertEqual(self.client.ask(b"SET", key, value), OK)
        self.assertTrue(self.client.ask(b"GET", key) == bulk(value))

    def test_inline_commands(self):
        self.client.send(b"set 'a key' \"a\\tvalue\"\r\n\r\nGET \"a key\"\n")
        self.assertEqual([self.client.reply(), self.client.reply()], [OK, bulk(b"a\tvalue")])

    def test_a_command_that_trickles_in(self):
        for byte in encode(b"ECHO", b"slowly"):
            self.client.send(bytes([byte]))
        self.assertEqual(self.client.reply(), bulk(b"slowly"))

    def test_pipelines_of_many_clients_keep_their_order(self):
        def converse(client, key):
            values = [b"%d" % index for index in range(500)]
            client.send(b"".join(encode(b"SET", key, value) + encode(b"GET", key) for value in values))
            self.assertEqual([client.reply() + client.reply() for _ in values], [OK + bulk(each) for each in values])

        clients = [self.connect(self.server) for _ in range(16)]
        with ThreadPoolExecutor(len(clients)) as pool:
            list(pool.map(converse, clients, [b"key%d" % index for index in range(len(clients))]))

    def test_replies_reach_a_client_that_has_finished_sending(self):
        self.client.send(b"PING\r\n" * 3 + b"*2\r\n$3\r\nGET")
        self.client.socket.shutdown(socket.SHUT_WR)
        self.assertEqual(self.client.input.read(), PONG * 3)


class BadClients(ServedTest):
    def assert_refused(self, data, why):
        client = self.connect(self.server)
        client.send(b"PING\r\n" + data)
        self.assertEqual(client.input.read(), PONG + b"-ERR Protocol error: " + why + b"\r\n")
        self.assertEqual(self.client.ask(b"PING"), PONG)

    def peak_memory_mib(self):
        with open(f"/proc/{self.server.process.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM:")) // 1024

    def test_a_wrong_command_keeps_its_connection(self):
        ask = self.client.ask
        self.assertEqual(ask(b"FLY\r\n+OK"), b"-ERR unknown command 'FLY??+OK'\r\n")
        self.assertEqual(ask(b"x" * 10_000), b"-ERR unknown command '" + b"x" * 64 + b"'\r\n")
        for name, count in (b"GET", 0), (b"get", 2), (b"SET", 1), (b"SET", 3), (b"DEL", 0), (b"CONFIG", 1):
            self.assertEqual(ask(name, *[b"a"] * count), b"-ERR wrong number of arguments for '%s' command\r\n" % name)
        self.assertEqual(ask(b"PING"), PONG)

    def test_malformed_commands(self):
        self.assert_refused(b"*abc\r\n", b"invalid multibulk length")
        self.assert_refused(b"*1\r\n$-5\r\n", b"invalid bulk length")
        self.assert_refused(b"*1\r\nPING\r\n", b"expected '$'")
        self.assert_refused(b'GET "open\r\nSET after error\r\n', b"unbalanced quotes in request")
        self.assertEqual(self.client.ask(b"GET", b"after"), NULL)

    def test_oversized_commands_are_refused_on_sight(self):
        self.assert_refused(b"*2147483647\r\n", b"too many arguments")
        self.assert_refused(b"*2\r\n$3\r\nGET\r\n$99999999999\r\n", b"command too large")

    def test_the_error_reaches_a_client_that_goes_on_sending(self):
        self.assert_refused(encode(b"SET", b"key", b"x" * (17 << 20)), b"command too large")
        self.assert_refused(b"x" * (1 << 20), b"too big inline request")

    def test_clients_that_announce_much_or_read_nothing_take_little_memory(self):
        self.assertEqual(self.client.ask(b"SET", b"big", b"x" * (1 << 20)), OK)
        before = self.peak_memory_mib()
        for _ in range(32):
            announcer = self.connect(self.server)
            announcer.send(b"PING\r\n*1\r\n$16000000\r\nx")
            self.assertEqual(announcer.reply(), PONG)
        self.client.send(b"GET big\r\n" * 1000)
        self.assertEqual(self.client.input.read(1), b"$")
        self.assertLess(self.peak_memory_mib() - before, 200)  # unbounded, they would take 500 and 1,000

    def test_a_reset_in_the_middle_of_a_reply(self):
        self.assertEqual(self.client.ask(b"SET", b"big", b"x" * (1 << 20)), OK)
        self.client.send(b"GET big\r\n" * 100)
        self.assertEqual(self.client.input.read(1), b"$")
        self.client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.client.close()
        self.assertEqual(self.connect(self.server).ask(b"DEL", b"big"), b":1\r\n")


class RedisTools(ServedTest):
    def cli(self, *arguments, stdin=b""):
        return self.output_of(self.server.redis("redis-cli", *arguments, stdin=stdin))

    def test_redis_cli(self):
        self.assertEqual(self.cli("set", "a key", "a value"), b"OK\n")
        self.assertEqual(self.cli("get", "a key"), b"a value\n")
        self.assertEqual(self.cli(stdin=b'ping\ndel "a key"\nget "a key"\n'), b"PONG\n1\n\n")
        self.assertIn(b"command too large", self.cli("-x", "set", "key", stdin=b"x" * (17 << 20)))

    def test_redis_cli_pipe(self):
        data = b"".join(encode(b"SET", b"key%d" % index, b"%d" % index) for index in range(5000))
        self.assertIn(b"errors: 0, replies: 5000", self.cli("--pipe", stdin=data))
        self.assertEqual(self.client.ask(b"GET", b"key4999"), bulk(b"4999"))

    def test_redis_cli_on_a_terminal(self):
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        termios.tcsetwinsize(terminal, (24, 80))
        command = ["redis-cli", "-h", HOST, "-p", str(self.server.port)]
        environment = {**os.environ, "TERM": "xterm", "HOME": str(self.folder), "REDISCLI_HISTFILE": os.devnull}
        cli = self.enterContext(subprocess.Popen(command, stdin=terminal, stdout=terminal, env=environment))
        self.addCleanup(cli.kill)

        def expect(pattern):
            screen = b""
            while pattern not in screen:
                self.assertTrue(select.select([keyboard], [], [], TIME_OUT)[0], screen)
                screen += os.read(keyboard, 4096)

        expect(b"%d> " % self.server.port)
        os.write(keyboard, b"get preloaded:7\r")
        expect(b'"7"')

    def test_redis_benchmark(self):
        for depth in 1, 16:
            flags = ["-t", "ping,set,get", "-n", 1600, "-c", 20, "-P", depth, "-d", 100, "--csv"]
            ended = self.server.redis("redis-benchmark", *flags)
            names = [line.split(b",")[0] for line in self.output_of(ended).splitlines()[1:]]
            self.assertEqual(names, [b'"PING_INLINE"', b'"PING_MBULK"', b'"SET"', b'"GET"'])
            self.assertEqual(ended.stderr, b"")
        self.assertTrue(self.client.ask(b"GET", b"key:__rand_int__").startswith(b"$100\r\n"))


if __name__ == "__main__":
    unittest.main()
