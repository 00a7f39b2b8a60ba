"""One run of one benchmark, in a process of its own.

A runtime takes part through a program, BUILD/bench/bench_NAME, that accepts --workers=N and --benchmark_filter, and
writes Google Benchmark's JSON to the file that --benchmark_out names. programs.py lists them.
"""

import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from planted import PREFIX, score_trace
from programs import PROGRAMS, path_of

MIN_SECONDS = 0.3  # for which Google Benchmark repeats a short operation
TIME_LIMIT_SECONDS = 180
NANOSECONDS_IN = {"ns": 1.0, "us": 1e3, "ms": 1e6, "s": 1e9}

# Variables that would take a runtime from its defaults.
SETTINGS = ("LDB_", "BENCHMARK_", "MIMALLOC_", "GO")

# "time_ns" for one iteration, and the benchmark's own counters.
Sample = dict[str, float]


class MeasurementError(Exception):
    pass


@dataclass(frozen=True)
class Measurement:
    program: str
    benchmark: str
    workers: int = 1
    profiled: bool = False
    needs_gib: float = 0  # of memory, at its peak
    variables: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        prefix = "LDB_PROFILE=1 " if self.profiled else ""
        prefix += "".join(f"{name}={value} " for name, value in self.variables)
        return f"{prefix}bench_{self.program} --workers={self.workers} --benchmark_filter=^{self.benchmark}/"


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
    return environment | dict(measurement.variables)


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


def take(measurement: Measurement, build: Path) -> Sample:
    with tempfile.TemporaryDirectory(prefix="ldb-bench-") as folder:
        report = Path(folder) / "report.json"
        command = [
            *PROGRAMS[measurement.program].launcher,
            str(path_of(measurement.program, build.resolve())),
            f"--workers={measurement.workers}",
            f"--benchmark_filter=^{measurement.benchmark}/",
            f"--benchmark_min_time={MIN_SECONDS}",
            f"--benchmark_out={report}",
        ]
        environment = environment_for(measurement, Path(folder))
        try:
            ended = subprocess.run(
                command, env=environment, cwd=folder, capture_output=True, text=True, timeout=TIME_LIMIT_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise MeasurementError(str(error)) from error
        failure = MeasurementError(f"exit status {ended.returncode}: {ended.stderr.strip()}")
        try:
            sample = sample_from(report.read_text())
        except (OSError, ValueError) as error:
            raise failure from error
        if ended.returncode != 0:
            raise failure
        try:
            sample |= score_trace(sample, build / "profiler/cli/ldbprof", Path(folder) / "trace.ldb")
        except (OSError, subprocess.SubprocessError) as error:
            raise MeasurementError(f"cannot read the trace: {error}") from error
        return {name: value for name, value in sample.items() if not name.startswith(PREFIX)}
