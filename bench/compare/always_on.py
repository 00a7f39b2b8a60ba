"""The recordings that stay on: what an adaptive trace keeps of a full one, and whether a flight recording grows."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

from measurement import TIME_LIMIT_SECONDS, Measurement, MeasurementError, Sample, environment_for
from programs import path_of


def output_of(command: list[str], folder: Path, environment: dict[str, str] | None = None) -> str:
    try:
        done = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True,
                              timeout=TIME_LIMIT_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise MeasurementError(str(error)) from error
    if done.returncode != 0:
        raise MeasurementError(f"exit status {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def run_load(measurement: Measurement, build: Path, folder: Path, mode: str) -> str:
    settings = {"LDB_PROFILE": mode, "LDB_OUTPUT": "trace.ldb", "LDB_PROF": "/bin/true",
                "LDB_WORKERS": str(measurement.workers)}
    command = [str(path_of(measurement.program, build.resolve())), *measurement.benchmark.split("/")]
    return output_of(command, folder, environment_for(measurement, folder) | settings)


def compare_modes(measurement: Measurement, build: Path, folder: Path) -> Sample:
    ldbprof = str(build.resolve() / "profiler/cli/ldbprof")
    sizes, first_causes = [], []
    for mode in "1", "adaptive":
        run_load(measurement, build, folder, mode)
        sizes.append((folder / "trace.ldb").stat().st_size)
        report = json.loads(output_of([ldbprof, "report", "trace.ldb", "--json"], folder))
        first_causes.append([(each["function"], each["kind"]) for each in report["causes"][:1]])
    agree = first_causes[0] == first_causes[1] and first_causes[0] != []
    return {"size_percent": 100 * sizes[1] / sizes[0], "other_cause_percent": 0 if agree else 100}


def watch_churn(measurement: Measurement, build: Path, folder: Path) -> Sample:
    """The growth is from the first quarter's end, by when the buffer is full, to the most after that."""
    sizes = [1024 * int(each) for each in re.findall(r"(\d+) KiB", run_load(measurement, build, folder, "flight"))]
    later = sizes[len(sizes) // 4:]
    return {"peak_bytes": max(sizes), "growth_bytes": max(later) - later[0]}


def take(measurement: Measurement, build: Path) -> Sample:
    with tempfile.TemporaryDirectory(prefix="ldb-bench-") as folder:
        method = watch_churn if measurement.benchmark.startswith("churn") else compare_modes
        return method(measurement, build, Path(folder))
