"""Web servers under wrk, in short alternating spells, so that each meets the same noise.

Each server has one worker and shares the first CPU with the others. Each has its own wrk on the last CPU, which is
stopped between its spells. So connections last throughout, and making them is no part of any figure. A stopped wrk
reports nothing, so its requests are counted by its calls of write(), and checked against its report at the end.
"""

import os
import re
import shutil
import signal
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from launching import free_port, launch
from measurement import TIME_LIMIT_SECONDS, Measurement, MeasurementError, Sample
from programs import find_nginx
from servers import POLL_SECONDS, Server, most_descriptors, number_in, started, wait_until

ROUND_SECONDS = 4.0  # of spells, for all the servers together
SHORTEST_SPELL_SECONDS = 0.05
SPELL_SECONDS_FOR_EACH_CONNECTION = 50e-6  # so that each makes several requests in a spell
IDLE_SHARE = 0.05  # a server that uses less of its CPU has answered everything
SPARE_DESCRIPTORS = 200


@dataclass(frozen=True)
class Site:
    files: int
    file_bytes: int
    nginx_sending: str  # the fastest for this size


SITES = {
    "plain": Site(1, 0, ""),  # for the servers that have one answer, and read no file
    "small": Site(64, 2**10, "sendfile off;"),
    "large": Site(1, 100 * 2**10, "sendfile on; tcp_nopush on;"),
}

# The requests are made up beforehand, so that the script costs wrk little.
WRK_SCRIPT = """
local requests, turn = {}, 0
function init(arguments)
  for index = 1, tonumber(arguments[1]) do requests[index] = wrk.format("GET", "/" .. index .. ".html") end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
"""

# nginx closes idle connections when it is near worker_connections, so that has room to spare.
NGINX_CONFIGURATION = """
daemon off;
worker_processes 1;
pid nginx.pid;
events {{ worker_connections {connections}; multi_accept on; }}
http {{
  access_log off;
  open_file_cache max=1000 inactive=10m;
  keepalive_requests 1000000000;
  etag off;
  server_tokens off;
  default_type text/html;
  {sending}
  client_body_temp_path temporary; proxy_temp_path temporary; fastcgi_temp_path temporary;
  scgi_temp_path temporary; uwsgi_temp_path temporary;
  server {{ listen 127.0.0.1:{port} backlog=65535; root "{root}"; }}
}}
"""


class Contestant:
    """A server, and the wrk that loads it. Both end with `stack`."""

    def __init__(self, measurement: Measurement, build: Path, stack: ExitStack) -> None:
        site, connections = measurement.benchmark.split("/")
        self.site, self.connections = SITES[site], int(connections)
        if self.connections + SPARE_DESCRIPTORS > most_descriptors():
            raise MeasurementError(f"{connections} connections need more descriptors; raise `ulimit -Hn`")
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ldb-bench-")))
        self.root = self.folder / "root"
        self.root.mkdir()
        for index in range(1, self.site.files + 1):
            (self.root / f"{index}.html").write_bytes(b"x" * self.site.file_bytes)
        self.server = self.start_server(measurement, build, stack)
        self.start_wrk(stack)
        self.seconds = 0.0

    def start_server(self, measurement: Measurement, build: Path, stack: ExitStack) -> Server:
        if measurement.program != "nginx":
            return launch(measurement, build, self.folder, stack)
        log, cpu = self.folder / "server.log", min(os.sched_getaffinity(0))
        port, room = free_port(), 2 * self.connections + SPARE_DESCRIPTORS
        (self.folder / "nginx.conf").write_text(
            NGINX_CONFIGURATION.format(connections=room, sending=self.site.nginx_sending, port=port, root=self.root)
        )
        command = [find_nginx(), "-p", str(self.folder), "-c", "nginx.conf", "-e", "stderr"]
        server = Server(stack.enter_context(started(command, log, cpu=cpu)), log)
        server.await_worker()  # so the port is surely its own
        server.port = port
        return server

    def start_wrk(self, stack: ExitStack) -> None:
        (self.folder / "requests.lua").write_text(WRK_SCRIPT)
        limit = f"{TIME_LIMIT_SECONDS}s"
        command = [shutil.which("wrk") or "wrk", "-t1", f"-c{self.connections}", "-d", limit, "--timeout", limit]
        command += ["-s", "requests.lua", f"http://127.0.0.1:{self.server.port}/", str(self.site.files)]
        self.wrk = stack.enter_context(started(command, self.folder / "wrk.log", cpu=max(os.sched_getaffinity(0))))

        def is_warm() -> bool:
            self.require_alive()
            # Without these pauses a slow acceptor's queue overflows, and connections come back only after many seconds.
            self.pause()
            self.wrk.send_signal(signal.SIGCONT)
            return self.requests() >= 3 * self.connections and self.server.descriptors() > self.connections

        wait_until(is_warm, "the server had every connection")
        self.pause()

    def require_alive(self) -> None:
        self.server.require_alive()
        if self.wrk.poll() is not None:
            raise MeasurementError(f"wrk ended early: {(self.folder / 'wrk.log').read_text()}")

    def requests(self) -> int:
        return number_in(self.wrk.pid, "io", "syscw")

    def pause(self) -> float:
        """Stops wrk, and lets the server answer what it has. Gives the CPU seconds that this took it."""
        self.wrk.send_signal(signal.SIGSTOP)
        readings = [self.server.cpu_ns()]

        def is_idle() -> bool:
            time.sleep(POLL_SECONDS)
            readings.append(self.server.cpu_ns())
            return readings[-1] - readings[-2] < IDLE_SHARE * POLL_SECONDS * 1e9

        wait_until(is_idle, "the server was idle")
        return (readings[-1] - readings[0]) / 1e9

    def run_spell(self, seconds: float) -> None:
        self.require_alive()
        began = time.monotonic()
        self.wrk.send_signal(signal.SIGCONT)
        time.sleep(seconds)
        self.seconds += time.monotonic() - began
        self.seconds += self.pause()

    def finish(self) -> None:
        """Raises unless every request that was counted was a good one."""
        self.require_alive()
        counted = self.requests()
        self.wrk.send_signal(signal.SIGINT)
        self.wrk.send_signal(signal.SIGCONT)
        wait_until(lambda: self.wrk.poll() is not None, "wrk ended")
        check_report((self.folder / "wrk.log").read_text(), counted - self.connections)


def check_report(report: str, least_answered: int) -> None:
    answered = re.search(r"(\d+) requests in", report)
    if not answered or "Socket errors" in report or "Non-2xx" in report:
        raise MeasurementError(f"not every request succeeded: {report}")
    if int(answered[1]) < least_answered:
        raise MeasurementError(f"wrk had {answered[1]} answers, though it seemed to send {least_answered} requests")


def alternate(contestants: list[Contestant]) -> list[Sample]:
    spell = max(SHORTEST_SPELL_SECONDS, SPELL_SECONDS_FOR_EACH_CONNECTION * contestants[0].connections)
    before = [(each.requests(), each.server.costs()) for each in contestants]
    for lap in range(max(1, round(ROUND_SECONDS / spell / len(contestants)))):
        first = lap % len(contestants)
        for each in contestants[first:] + contestants[:first]:
            each.run_spell(spell)

    samples = []
    for each, (requests_before, costs) in zip(contestants, before):
        requests = each.requests() - requests_before
        if requests == 0:
            raise MeasurementError("a server answered nothing")
        samples.append(each.server.costs_since(costs, requests) | {"requests_per_second": requests / each.seconds})
    return samples


def take_in_spells(measurements: list[Measurement], build: Path) -> list[Sample]:
    try:
        with ExitStack() as stack:
            contestants = [Contestant(each, build, stack) for each in measurements]
            samples = alternate(contestants)
            for each in contestants:
                each.finish()
    except OSError as error:
        raise MeasurementError(str(error)) from error
    return samples
