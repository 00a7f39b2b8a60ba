"""Latency under an open load, at a share of what the last server of the company can do.

Each server has one worker and the first CPU. The client has the last. The servers take turns in short spells.
"""

import json
import os
import statistics
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from launching import launch
from measurement import TIME_LIMIT_SECONDS, Measurement, MeasurementError, Sample
from programs import path_of
from servers import Server

CONNECTIONS = 100
LAPS = 5
SPELL_SECONDS = 0.4
PAGE_BYTES = 1024

REQUESTS = {
    "echo": "x" * 64,
    "set": "*3\r\n$3\r\nSET\r\n$3\r\nkey\r\n$5\r\nvalue\r\n",
    "page": "GET /1.html HTTP/1.1\r\nHost: localhost\r\n\r\n",
}


def load(server: Server, request: str, rate: float, build: Path) -> Sample:
    """At the rate zero the load is closed, and gives the capacity."""
    command = [str(path_of("latency_client", build)), *map(str, (server.port, CONNECTIONS, rate, SPELL_SECONDS))]
    cpu = max(os.sched_getaffinity(0))
    done = subprocess.run([*command, REQUESTS[request]], capture_output=True, text=True, timeout=TIME_LIMIT_SECONDS,
                          preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
    server.require_alive()
    if done.returncode != 0:
        raise MeasurementError(f"the client failed: {done.stderr.strip()}")
    return {name: float(value) for name, value in json.loads(done.stdout).items()}


def take_in_spells(measurements: list[Measurement], build: Path) -> list[Sample]:
    """The benchmark's name is "REQUEST/PERCENT". Each figure is the median of the spells'."""
    request, percent = measurements[0].benchmark.split("/")
    try:
        with ExitStack() as stack:
            servers = []
            for each in measurements:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ldb-bench-")))
                (folder / "root").mkdir()
                (folder / "root/1.html").write_bytes(b"x" * PAGE_BYTES)
                os.utime(folder / "root/1.html", (1e9, 1e9))  # a new file's answers grow by a field
                servers.append(launch(each, build, folder, stack, protocol="echo"))
                load(servers[-1], request, 0, build)  # to warm it up
            capacity = statistics.median(load(servers[-1], request, 0, build)["requests_per_second"] for _ in range(3))

            spells: list[list[Sample]] = [[] for _ in servers]
            for lap in range(LAPS):
                for turn in range(len(servers)):
                    index = (lap + turn) % len(servers)
                    spells[index].append(load(servers[index], request, capacity * int(percent) / 100, build))
    except (OSError, subprocess.TimeoutExpired) as error:
        raise MeasurementError(str(error)) from error
    return [{name: statistics.median(spell[name] for spell in own) for name in own[0]} for own in spells]
