"""Measures ldb beside its peers. Every run is a fresh process, and the runtimes take turns, round after round."""

import argparse
import json
import os
import platform
import re
import signal
import sys
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import always_on
import diffing
import key_value
import latency
import overload
import plots
import web
from measurement import Measurement, MeasurementError, Method, Sample, available_gib, take, take_in_turns
from plan import ROWS
from programs import PROGRAMS, BuildError, Unavailable, path_of
from results import as_json, as_table, summarize
from row import Row

DEFAULT_ROUNDS = 5
BUDGET_SECONDS = 20  # a row that has taken this long sits out the remaining default rounds


class Session:
    def __init__(self, build: Path) -> None:
        self.build = build
        self.samples: dict[Measurement, list[Sample]] = defaultdict(list)
        self.seconds: dict[Measurement, float] = defaultdict(float)
        self.problems: dict[Measurement, str] = {}
        self.absent: dict[str, str] = {}  # why, for each program that cannot run
        self.versions: dict[str, str] = {}
        self.failed = False

    def prepare(self, rows: list[Row]) -> None:
        measurements = [each for row in rows for each in row.measurements()]
        for name in sorted({name for each in measurements for name in (each.program, *each.company)}):
            try:
                if version := PROGRAMS[name].prepare(self.build, path_of(name, self.build)):
                    self.versions[name] = version
            except Unavailable as reason:
                self.absent[name] = f"missing: {reason}"
            except BuildError as error:
                self.absent[name] = f"FAILED: {error}"
                self.failed = True

    def measure(self, measurement: Measurement) -> None:
        if measurement.program in self.absent:
            return
        if measurement.needs_gib > available_gib():
            self.problems[measurement] = f"skipped, as it needs {measurement.needs_gib:.1f} GiB of free memory"
            return
        company = [replace(measurement, program=name) for name in measurement.company if name not in self.absent]
        began = time.monotonic()
        try:
            for each, sample in self.samples_with(measurement, company):
                self.samples[each].append(sample)
        except MeasurementError as error:
            self.problems |= {each: f"FAILED: {error}" for each in company or [measurement]}
            self.failed = True
        for each in company or [measurement]:
            # A row has two of a company, and is charged the run once.
            self.seconds[each] += (time.monotonic() - began) / (2 if company else 1)

    def samples_with(self, measurement: Measurement, company: list[Measurement]) -> list[tuple[Measurement, Sample]]:
        """Its own, and those of whatever shares its run."""
        if measurement.method == Method.ALWAYS_ON:
            return [(measurement, always_on.take(measurement, self.build))]
        if measurement.method == Method.REDIS:
            return list(zip(company, key_value.take_in_spells(company, self.build)))
        if measurement.method == Method.WRK:
            return list(zip(company, web.take_in_spells(company, self.build)))
        if measurement.method == Method.LATENCY:
            return list(zip(company, latency.take_in_spells(company, self.build)))
        if measurement.method == Method.OVERLOAD:
            return [(measurement, overload.sweep(measurement, self.build))]
        if measurement.method == Method.DIFF:
            return [(measurement, diffing.take_trials(measurement, self.build))]
        if partner := measurement.takes_turns_with:
            return list(zip((measurement, partner), take_in_turns(measurement, partner, self.build)))
        return [(measurement, take(measurement, self.build))]

    def run_round(self, rows: list[Row], index: int) -> None:
        for row in rows:
            # Neither side always goes first. Rows that read two counters of one measurement share its run.
            in_turns = [each for each in row.measurements() if each.takes_turns_with]
            for measurement in in_turns or row.measurements()[:: -1 if index % 2 else 1]:
                if measurement not in self.problems and len(self.samples[measurement]) == index:
                    self.measure(measurement)

    def within_budget(self, row: Row) -> bool:
        return sum(self.seconds[measurement] for measurement in row.measurements()) < BUDGET_SECONDS


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpus = len(os.sched_getaffinity(0))
    return f"{model[1] if model else platform.machine()}, {cpus} CPUs, Linux {platform.release()}"


def parse_arguments() -> tuple[argparse.Namespace, list[Row]]:
    parser = argparse.ArgumentParser(
        prog="./run bench", description=__doc__, epilog="A missed target is reported; only a failed run is an error."
    )
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--filter", default="", metavar="REGEX", help="measure only the rows whose names match")
    parser.add_argument(
        "--repetitions",
        type=int,
        metavar="N",
        help=f"runs of every row (default: {DEFAULT_ROUNDS}, but none more once a row has taken {BUDGET_SECONDS} s)",
    )
    parser.add_argument("--json", type=argparse.FileType("w"), metavar="FILE", help="also write the results there")
    parser.add_argument("--plots", type=Path, metavar="FOLDER", help="also draw the ratios and the loads there")
    parser.add_argument("--list", action="store_true", help="print the rows and their commands, and measure nothing")
    arguments = parser.parse_args()
    if arguments.repetitions is not None and arguments.repetitions < 1:
        parser.error("--repetitions takes a number from 1 up")
    try:
        rows = [row for row in ROWS if re.search(arguments.filter, row.full_name(), re.IGNORECASE)]
    except re.error as error:
        parser.error(f"--filter is not a regular expression: {error}")
    if not rows:
        parser.error(f"no row matches '{arguments.filter}'; --list shows them all")
    return arguments, rows


def main() -> int:
    arguments, rows = parse_arguments()
    if arguments.list:
        for row in rows:
            print(row.full_name(), *row.measurements(), sep="\n    ")
        return 0

    if arguments.plots:
        plots.require_gnuplot()
    session = Session(arguments.build)
    session.prepare(rows)

    # Boost.Fiber's spinning workers suffer far more than ldb's from sharing a core, which would flatter ldb.
    print("Keep the machine otherwise idle, or the ratios mean little.", file=sys.stderr)
    rounds = arguments.repetitions or DEFAULT_ROUNDS
    for index in range(rounds):
        print(f"round {index + 1} of {rounds}", file=sys.stderr)
        session.run_round([row for row in rows if arguments.repetitions or session.within_budget(row)], index)

    results = [summarize(row, session.samples, session.problems) for row in rows]
    versions = {f"{PROGRAMS[name].title} {version}" for name, version in session.versions.items()}
    setting = ", ".join([machine(), *sorted(versions)])
    print(f"\n{setting}\n\n{as_table(results, session.absent)}")
    if arguments.json:
        with arguments.json as file:
            about = {"machine": machine(), "versions": session.versions, "absent": session.absent}
            json.dump({**about, "rows": [as_json(result) for result in results]}, file, indent=2)
    if arguments.plots:
        drawn = plots.draw(session.samples, arguments.plots, results)
        print("drew", ", ".join(map(str, drawn)) or "nothing, as none of these rows has a plot", file=sys.stderr)
    return 1 if session.failed else 0


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # so that `--list | head` ends quietly
    for ending in signal.SIGTERM, signal.SIGHUP:
        signal.signal(ending, lambda number, _: sys.exit(128 + number))  # so that the servers are stopped
    try:
        sys.exit(main())
    except plots.PlotError as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
