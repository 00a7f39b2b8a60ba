"""Key-value servers under redis-benchmark, in short alternating spells, so that each meets the same noise.

Each server has one worker and the first CPU, for all of its kernel threads. redis-benchmark has the last CPU.
"""

import os
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from launching import launch
from measurement import TIME_LIMIT_SECONDS, Measurement, MeasurementError, Sample

LAPS = 8
ROUND_TRIPS_IN_A_SPELL = 15_000  # for each command
COMMANDS = ("set", "get")
KEYS = 10_000


class Contestant:
    """The benchmark's name is "CONNECTIONS/PIPELINE"."""

    def __init__(self, measurement: Measurement, build: Path, stack: ExitStack) -> None:
        self.connections, self.pipeline = map(int, measurement.benchmark.split("/"))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ldb-bench-")))
        self.server = launch(measurement, build, folder, stack)
        self.requests, self.seconds = 0, 0.0
        self.run_spell()  # fills the table
        self.requests, self.seconds = 0, 0.0

    def run_spell(self) -> None:
        requests = ROUND_TRIPS_IN_A_SPELL * self.pipeline
        command = ["redis-benchmark", "-h", "127.0.0.1", "-p", str(self.server.port), "-q", "-t", ",".join(COMMANDS)]
        command += ["-n", str(requests), "-c", str(self.connections), "-P", str(self.pipeline), "-r", str(KEYS)]
        cpu = max(os.sched_getaffinity(0))
        began = time.monotonic()
        done = subprocess.run(command, capture_output=True, text=True, timeout=TIME_LIMIT_SECONDS,
                              preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
        self.server.require_alive()
        if done.returncode != 0 or done.stdout.count("requests per second") != len(COMMANDS):
            raise MeasurementError(f"not every request succeeded: {done.stdout} {done.stderr}")
        self.seconds += time.monotonic() - began
        self.requests += requests * len(COMMANDS)


def take_in_spells(measurements: list[Measurement], build: Path) -> list[Sample]:
    """A server's CPU time between its spells counts too, for a recorder may work after the load has gone."""
    try:
        with ExitStack() as stack:
            contestants = [Contestant(each, build, stack) for each in measurements]
            before = [each.server.costs() for each in contestants]
            for lap in range(LAPS):
                first = lap % len(contestants)
                for each in contestants[first:] + contestants[:first]:
                    each.run_spell()
            samples = [
                each.server.costs_since(costs, each.requests) | {"requests_per_second": each.requests / each.seconds}
                for each, costs in zip(contestants, before)
            ]
    except (OSError, subprocess.TimeoutExpired) as error:
        raise MeasurementError(str(error)) from error
    return samples
