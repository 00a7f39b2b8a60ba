"""Scores a recording against the calls that its program planted."""

import json
import math
import subprocess
from pathlib import Path

PREFIX = "planted_"


def score(true_ns: dict[str, float], seen_ns: dict[str, float], tick_ns: float) -> dict[str, float]:
    """The share of the planted calls that the profile lacks, and the 99th percentile of the others' error."""
    errors = sorted(abs(seen_ns[name] - length) for name, length in true_ns.items() if name in seen_ns)
    p99 = errors[math.ceil(0.99 * len(errors)) - 1] if errors else math.inf
    return {"missed_percent": 100 * (1 - len(errors) / len(true_ns)), "error_ticks": p99 / tick_ns, "error_ns": p99}


def score_trace(counters: dict[str, float], ldbprof: Path, trace: Path) -> dict[str, float]:
    """Nothing for a run that planted no calls."""
    true_ns = {name: length for name, length in counters.items() if name.startswith(PREFIX)}
    if not true_ns:
        return {}
    command = [str(ldbprof), "functions", str(trace), "--json"]
    profile = json.loads(subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout)
    seen_ns = {each["name"].rpartition("::")[2]: each["max_ns"] for each in profile["functions"]}
    return score(true_ns, seen_ns, profile["resolution_ns"] / 2)
