"""Open-loop load on a server that is short of memory or of descriptors, from under its capacity to far over it.

There is no cgroup, so the driver plays the container: it kills a server whose resident memory has passed the limit by
a quarter. That server completes nothing for the rest of that load. Each load gets a fresh server.
"""

import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from measurement import Measurement, MeasurementError, Sample, environment_for
from programs import path_of
from servers import PATIENCE_SECONDS, POLL_SECONDS, Server, started

LOADS = (0.5, 1, 2, 3, 4)  # times the capacity
WARM_UP_SECONDS = 1.0
MEASURED_SECONDS = 3.0
HOLD_MILLISECONDS = 80
BUFFER_BYTES = 2**20
MEMORY_LIMIT_BYTES = 128 * 2**20
KILLED_AT_BYTES = MEMORY_LIMIT_BYTES * 5 // 4
DESCRIPTOR_LIMIT = 256


@dataclass(frozen=True)
class Bound:
    handlers: int  # that would fit at once, if the server needed nothing else
    held: tuple[str, str]  # as the server takes it
    descriptors: int | None = None

    def capacity_per_second(self) -> float:
        return self.handlers * 1000 / HOLD_MILLISECONDS


BOUNDS = {
    "memory": Bound(MEMORY_LIMIT_BYTES // BUFFER_BYTES, ("buffer", str(BUFFER_BYTES))),
    "descriptors": Bound(DESCRIPTOR_LIMIT // 2, ("file", "held"), DESCRIPTOR_LIMIT),  # a socket and a file each
}


def counter_at(load: float, name: str) -> str:
    return f"at_{load:g}x_{name}"


def offer(measurement: Measurement, load: float, build: Path, folder: Path) -> Sample:
    """The client's counts, and what became of the server."""
    bound = BOUNDS[measurement.benchmark]
    (folder / "held").write_text("a file for handlers to hold\n")
    log = folder / "server.log"
    command = [str(path_of(measurement.program, build.resolve())), str(HOLD_MILLISECONDS), *bound.held]
    settings = {"LDB_WORKERS": str(measurement.workers), "LDB_MEMORY_LIMIT": str(MEMORY_LIMIT_BYTES)}
    with started(command, log, environment_for(measurement, folder) | settings, bound.descriptors) as process:
        server = Server(process, log)
        server.await_port()
        arguments = server.port, load * bound.capacity_per_second(), WARM_UP_SECONDS, MEASURED_SECONDS
        command = [str(path_of("overload_client", build.resolve())), *map(str, arguments)]
        with started(command, folder / "client.log") as client:
            peak_bytes = watch(server, client)
        said = (folder / "client.log").read_text()
        if client.returncode != 0:
            raise MeasurementError(f"the client ended with status {client.returncode}: {said}")
        counts: Sample = json.loads(said)
        return counts | {"peak_bytes": peak_bytes, "died": int(process.poll() is not None)}


def watch(server: Server, client: "subprocess.Popen[bytes]") -> int:
    """Until the client ends. Gives the server's peak of resident memory."""
    peak_bytes = 0
    give_up = time.monotonic() + WARM_UP_SECONDS + MEASURED_SECONDS + PATIENCE_SECONDS
    while client.poll() is None and time.monotonic() < give_up:
        if server.process.poll() is None:
            peak_bytes = max(peak_bytes, server.peak_bytes())
            if peak_bytes > KILLED_AT_BYTES:
                server.process.kill()
                server.process.wait()
        time.sleep(POLL_SECONDS)
    return peak_bytes


def combine(runs: dict[float, Sample]) -> Sample:
    """The counters of a whole sweep, from those of each load."""
    rates = {load: run["completed"] / MEASURED_SECONDS for load, run in runs.items()}
    peak, worst = max(rates.values()), min(rate for load, rate in rates.items() if load >= 1)
    sample = {counter_at(load, "per_second"): rate for load, rate in rates.items()}
    sample |= {counter_at(load, "wait_ns"): run["median_wait_ns"] for load, run in runs.items()}
    return sample | {
        "shortfall_percent": 100 * (1 - worst / peak) if peak else 100,
        "died_count": sum(run["died"] for run in runs.values()),
        "failed_count": sum(run["failed"] for run in runs.values()),
        "peak_bytes": max(run["peak_bytes"] for run in runs.values()),
        "late_percent": max(100 * run["late"] / max(run["offered"], 1) for run in runs.values()),
        "client_cpu_percent": max(run["cpu_percent"] for run in runs.values()),
    }


def sweep(measurement: Measurement, build: Path) -> Sample:
    runs = {}
    for load in LOADS:
        with tempfile.TemporaryDirectory(prefix="ldb-bench-") as folder:
            try:
                runs[load] = offer(measurement, load, build, Path(folder))
            except OSError as error:
                raise MeasurementError(str(error)) from error
    return combine(runs)
