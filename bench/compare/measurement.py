"""One run of one benchmark, in a process of its own.

A runtime takes part through a program, BUILD/bench/bench_NAME, that accepts --workers=N and --benchmark_filter, and
writes Google Benchmark's JSON to the file that --benchmark_out names. programs.py lists them.
"""

import json
import os
import re
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from planted import PREFIX, score_trace
from programs import PROGRAMS, path_of
from reporting import time_report

MIN_SECONDS = 0.3  # for which Google Benchmark repeats a short operation
TURN_SECONDS = 0.025
TIME_LIMIT_SECONDS = 180
WATCH_SECONDS = 0.01
RESIDENT_PREFIX = "resident_bytes_at_ms_"
NANOSECONDS_IN = {"ns": 1.0, "us": 1e3, "ms": 1e6, "s": 1e9}

# Variables that would take a runtime from its defaults.
SETTINGS = ("LDB_", "BENCHMARK_", "MIMALLOC_", "GO")

# "time_ns" for one iteration, and the benchmark's own counters.
Sample = dict[str, float]


class MeasurementError(Exception):
    pass


class Method(str, Enum):
    BENCHMARK = "benchmark"  # the program measures itself
    ALWAYS_ON = "LDB_PROFILE"  # always_on.py
    REDIS = "redis-benchmark"  # key_value.py
    LATENCY = "an open load"  # latency.py
    OVERLOAD = "overload"  # overload.py
    WRK = "wrk"  # web.py
    DIFF = "diff"  # diffing.py


@dataclass(frozen=True)
class Measurement:
    program: str
    benchmark: str
    workers: int = 1
    profiled: bool = False
    reported: bool = False  # the figures are those of ldbprof report, on its trace
    needs_gib: float = 0  # of memory, at its peak
    variables: tuple[tuple[str, str], ...] = ()
    takes_turns_with: "Measurement | None" = None  # which is then measured in the same run
    watches_memory: bool = False  # the sample also has the resident memory over time, under RESIDENT_PREFIX
    method: Method = Method.BENCHMARK
    company: tuple[str, ...] = ()  # the servers that alternate under load in one run, this one among them

    def settings(self) -> tuple[tuple[str, str], ...]:
        return PROGRAMS[self.program].variables + self.variables

    def __str__(self) -> str:
        prefix = "LDB_PROFILE=1 " if self.profiled else ""
        prefix += "".join(f"{name}={value} " for name, value in self.settings())
        name = self.program if self.program in ("nginx", "redis") else path_of(self.program, Path()).name
        if self.method != Method.BENCHMARK:
            return f"{prefix}{name} under {self.method.value}, {self.benchmark}"
        return f"{prefix}{name} --workers={self.workers} --benchmark_filter=^{self.benchmark}/"


def available_gib() -> float:
    """What the machine has free, or less if a container's limit leaves less."""
    match = re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())
    available = int(match[1]) * 1024 if match else 0
    limit = Path("/sys/fs/cgroup/memory.max")
    if limit.exists() and limit.read_text().strip().isdigit():
        available = min(available, int(limit.read_text()))
    return available / 2**30


def environment_for(measurement: Measurement, folder: Path) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(SETTINGS)}
    if measurement.profiled:
        # `true` stands in for ldbprof, whose report at exit would only add to the wait.
        environment.update(LDB_PROFILE="1", LDB_OUTPUT=str(folder / "trace.ldb"), LDB_PROF="/bin/true")
    return environment | dict(measurement.settings())


def sample_from(report: str) -> Sample:
    results = json.loads(report)["benchmarks"]
    if len(results) != 1:
        raise MeasurementError(f"the filter matched {len(results)} benchmarks, not one")
    result = results[0]
    if result.get("error_occurred"):
        raise MeasurementError(result["error_message"])
    sample = {name: float(value) for name, value in result.items() if isinstance(value, (int, float))}
    sample["time_ns"] = result["real_time"] * NANOSECONDS_IN[result["time_unit"]]
    return sample


class Run:
    """A started measurement. Leaving it ends the process, whatever its state."""

    def __init__(self, measurement: Measurement, build: Path) -> None:
        self.measurement = measurement
        self.build = build
        self.temporary = tempfile.TemporaryDirectory(prefix="ldb-bench-")
        self.folder = Path(self.temporary.name)
        command = [
            *PROGRAMS[measurement.program].launcher,
            str(path_of(measurement.program, build.resolve())),
            f"--workers={measurement.workers}",
            f"--benchmark_filter=^{measurement.benchmark}/",
            f"--benchmark_min_time={MIN_SECONDS}",
            f"--benchmark_out={self.folder / 'report.json'}",
        ]
        environment = environment_for(measurement, self.folder)
        try:
            self.process = subprocess.Popen(
                command, env=environment, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
            )
        except OSError as error:
            self.temporary.cleanup()
            raise MeasurementError(str(error)) from error

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *_: object) -> None:
        with self.temporary, self.process:
            self.process.kill()

    def watch_memory(self) -> Sample:
        """Until the process ends."""
        began, readings = time.monotonic(), {}
        while self.process.poll() is None and (seconds := time.monotonic() - began) < TIME_LIMIT_SECONDS:
            pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
            if pages > 0:  # or else it is ending
                readings[f"{RESIDENT_PREFIX}{seconds * 1e3:.0f}"] = float(pages * os.sysconf("SC_PAGESIZE"))
            time.sleep(WATCH_SECONDS)
        return readings

    def finish(self) -> Sample:
        try:
            _, errors = self.process.communicate(timeout=TIME_LIMIT_SECONDS)
        except subprocess.TimeoutExpired as error:
            raise MeasurementError(str(error)) from error
        failure = MeasurementError(f"exit status {self.process.returncode}: {errors.strip()}")
        try:
            sample = sample_from((self.folder / "report.json").read_text())
        except (OSError, ValueError) as error:
            raise failure from error
        if self.process.returncode != 0:
            raise failure
        try:
            ldbprof, trace = self.build / "profiler/cli/ldbprof", self.folder / "trace.ldb"
            sample |= time_report(ldbprof, trace) if self.measurement.reported else score_trace(sample, ldbprof, trace)
        except (OSError, subprocess.SubprocessError) as error:
            raise MeasurementError(f"cannot read the trace: {error}") from error
        return {name: value for name, value in sample.items() if not name.startswith(PREFIX)}


def take(measurement: Measurement, build: Path) -> Sample:
    with Run(measurement, build) as run:
        readings = run.watch_memory() if measurement.watches_memory else {}
        return run.finish() | readings


def take_in_turns(first: Measurement, second: Measurement, build: Path) -> tuple[Sample, Sample]:
    """Runs both, with one stopped at any time. bench/frames/in_turns.hpp is the other side of this."""
    with Run(first, build) as one, Run(second, build) as other:
        running, stopped = one.process, other.process
        give_up = time.monotonic() + TIME_LIMIT_SECONDS
        while running.poll() is None and stopped.poll() is None and time.monotonic() < give_up:
            stopped.send_signal(signal.SIGSTOP)
            running.send_signal(signal.SIGCONT)
            time.sleep(TURN_SECONDS)
            running, stopped = stopped, running
        for process in running, stopped:
            process.send_signal(signal.SIGCONT)
        return one.finish(), other.finish()
