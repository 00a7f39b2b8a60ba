"""Runs the soak in one process after another, on each back end and kind of stack, and checks each trace."""

import argparse
import itertools
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SECONDS_IN = {"ms": 0.001, "": 1.0, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0}
PATIENCE_SECONDS = 300


def duration(text: str) -> float:
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?([a-z]*)", text.strip().lower())
    if not found or found[2] not in SECONDS_IN:
        raise argparse.ArgumentTypeError(f"'{text}' is not a time such as 90s, 20m or 1h")
    return float(found[1]) * SECONDS_IN[found[2]]


def run(variables: dict[str, str], command: list[str], seconds: float) -> str | None:
    """Gives what the command printed. If it fails, shows that and how to repeat it, and gives None."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("LDB_")} | variables
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        try:
            done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=errors, text=True,
                                  timeout=seconds + PATIENCE_SECONDS)
            if done.returncode == 0:
                return done.stdout
            ending = f"{done.stdout}It ended with status {done.returncode}"
        except subprocess.TimeoutExpired:
            ending = "It did not end"
        errors.seek(0)
        words = [f"{key}={value}" for key, value in variables.items()] + command
        print(f"{errors.read()}{ending}:\n  {shlex.join(words)}", file=sys.stderr)
    return None


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run soak", description=__doc__)
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--time", type=duration, default="20m", help="in all; by default 20m")
    parser.add_argument("--each", type=duration, default="5s", help="for one process; by default 5s")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="by default a new one")
    chosen = parser.parse_args()

    ldbprof = str(chosen.build / "profiler/cli/ldbprof")
    programs = [path for kind in ("guarded", "linked") if (path := chosen.build / f"tests/soak/soak_{kind}").exists()]
    if not programs:
        parser.error(f"there is no soak program in {chosen.build}")
    # The switch takes other paths without the profiler, so that gets its turn too.
    mixes = list(itertools.product((True, False), programs, ("uring", "epoll")))
    folder = Path(tempfile.mkdtemp(prefix="ldb-soak-"))
    trace = str(folder / "trace.ldb")
    totals = [0, 0, 0]
    checked = 0

    end = time.monotonic() + chosen.time
    for turn, (is_profiled, program, back_end) in enumerate(itertools.cycle(mixes)):
        if turn >= len(mixes) and time.monotonic() >= end:
            break
        variables = {"LDB_IO": back_end, "LDB_PROF": ldbprof}
        if is_profiled:
            variables |= {"LDB_PROFILE": "1", "LDB_OUTPUT": trace}
        said = run(variables, [str(program), str(chosen.seed + turn), str(chosen.each)], chosen.each)
        if said is None or (is_profiled and run({}, [ldbprof, "check", trace], 0) is None):
            return 1
        Path(trace).unlink(missing_ok=True)
        checked += is_profiled
        totals = [total + int(count) for total, count in zip(totals, re.findall(r"\d+", said), strict=True)]
        print(f"seed {chosen.seed + turn}, {program.name}, {back_end}{', profiled' * is_profiled}: {said}", end="",
              flush=True)

    shutil.rmtree(folder)
    print(f"soak: no failure in {totals[0]} runtimes, {totals[1]} scenes, {totals[2]} faults and {checked} traces")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
