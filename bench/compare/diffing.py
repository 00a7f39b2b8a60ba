"""How often `ldbprof diff` alarms between unchanged runs, and how often it finds a planted slowdown.

Each trial records a baseline, an unchanged run and a slowed one. Their order rotates, and so does the slowed stage.
"""

import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from measurement import TIME_LIMIT_SECONDS, Measurement, MeasurementError, Method, Sample, environment_for
from programs import path_of
from row import Row

TRIALS = 40
MANY_BASELINES = 12
COARSE_NS = 100_000  # a resolution that misses most of the stages
STAGES = {
    "ledger": ("derive_key", "sign_receipt", "accrue_interest", "solve_yield", "checksum_entry"),
    "search": ("parse_query", "find_keys", "checksum_record", "rank_results", "render_page"),
}


def run(command: list[str], environment: dict[str, str] | None, statuses: tuple[int, ...]) -> str:
    try:
        ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=TIME_LIMIT_SECONDS)
    except (OSError, subprocess.SubprocessError) as error:
        raise MeasurementError(str(error)) from error
    if ended.returncode not in statuses:
        raise MeasurementError(f"{Path(command[0]).name}: exit status {ended.returncode}: {ended.stderr.strip()}")
    return ended.stdout


def is_found(deviations: list[dict[str, object]], stage: str) -> bool:
    """Only if the first deviation blames that stage."""
    first = deviations[0] if deviations else {}
    path = first.get("path")
    last = path[-1].rpartition("::")[2] if isinstance(path, list) and path else ""
    return last == stage and first["origin"] == "internal" and first["change"] == "slower"


def take_trials(measurement: Measurement, build: Path) -> Sample:
    stages, ldbprof = STAGES[measurement.benchmark], str(build / "profiler/cli/ldbprof")
    with tempfile.TemporaryDirectory(prefix="ldb-bench-") as name:
        folder = Path(name)
        environment = environment_for(measurement, folder) | {"LDB_WORKERS": str(measurement.workers)}
        roles = ["base", "same", "slow"]
        for trial in range(TRIALS):
            for turn in range(len(roles)):
                role = roles[(trial + turn) % len(roles)]
                planted = [stages[trial % len(stages)]] if role == "slow" else []
                seed = str(len(roles) * trial + turn)
                run([str(path_of(measurement.program, build)), seed, *planted], environment, (0,))
                # A model is read much faster than a trace, and most of them are read many times.
                run([ldbprof, "diff", f"{folder}/trace.ldb", "--save", f"{folder}/{role}{trial}"], None, (0,))

        counts: Counter[str] = Counter()
        for trial in range(TRIALS):
            for prefix, baselines in ("", 1), ("many_", MANY_BASELINES):
                bases = [f"{folder}/base{(trial - back) % TRIALS}" for back in range(baselines)]
                same, slow = (
                    json.loads(run([ldbprof, "diff", *bases, f"{folder}/{role}{trial}", "--json"], None, (0, 1)))
                    for role in ("same", "slow")
                )
                counts[f"{prefix}alarms_percent"] += bool(same["deviations"])
                counts[f"{prefix}missed_percent"] += not is_found(slow["deviations"], stages[trial % len(stages)])
                counts[f"{prefix}coarse_percent"] += (slow["resolution_ns"] or 0) > COARSE_NS
    return {counter: 100 * count / TRIALS for counter, count in counts.items()}


def rows_for(service: str, build: str) -> list[Row]:
    trials = Measurement(f"{service}_{build}", service, profiled=True, method=Method.DIFF)
    rows = [
        Row(f"diff: {service}, {build}{title}, {what}", trials, counter=f"{prefix}{what}_percent", max_figure=target)
        for prefix, title in (("", ""), ("many_", f", {MANY_BASELINES} baselines"))
        for what, target in (("alarms", 5), ("missed", 10))
    ]
    remark = "comparisons in which other processes had taken the scanner's CPU, so that short calls were not timed"
    coarse = Row(f"diff: {service}, {build}, coarse", trials, counter="coarse_percent", remark=remark)
    return [*rows, coarse] if build == "calls" else rows


DIFF_ROWS = [*rows_for("ledger", "calls"), *rows_for("ledger", "zones"), *rows_for("search", "calls")]
