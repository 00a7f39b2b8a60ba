"""What `ldbprof report` costs."""

import json
import os
import resource
import subprocess
import time
from pathlib import Path

MEMORY_CAP_BYTES = 2**30
CPU_CAP_SECONDS = 120


def confine() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP_SECONDS, CPU_CAP_SECONDS))


def time_report(ldbprof: Path, trace: Path) -> dict[str, float]:
    """On one core, within 1 GiB of address space. "second_ns" is the time for each second of the trace."""
    began = time.monotonic_ns()
    with subprocess.Popen([ldbprof, "report", trace, "--json"], stdout=subprocess.PIPE, preexec_fn=confine) as process:
        output = process.stdout.read() if process.stdout else b""
        _, status, usage = os.wait4(process.pid, 0)
    took_ns = time.monotonic_ns() - began
    if status != 0:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), process.args)
    report = json.loads(output)
    return {
        "events": report["events"],
        "event_ns": took_ns / report["events"],
        "second_ns": took_ns * 1e9 / report["duration_ns"],
        "report_bytes": usage.ru_maxrss * 1024,
    }
