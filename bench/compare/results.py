"""Turns samples into each row's medians, spreads and verdict, as a table or as JSON."""

import statistics
import textwrap
from dataclasses import asdict, dataclass, field

from measurement import Measurement, Sample
from programs import PROGRAMS
from row import Row

COLUMNS = 120


@dataclass(frozen=True)
class Spread:
    median: float
    least: float
    most: float


@dataclass
class Result:
    row: Row
    runs: int
    ldb: Spread | None
    peer: Spread | None
    ratio: Spread | None
    notes: list[str] = field(default_factory=list)

    def met(self) -> bool | None:
        """None without a target, or without the figure that it is about."""
        if self.row.max_ratio is not None and self.ratio is not None:
            return self.ratio.median <= self.row.max_ratio
        if self.row.max_figure is not None and self.ldb is not None:
            return self.ldb.median <= self.row.max_figure
        return None


def spread_of(values: list[float]) -> Spread | None:
    return Spread(statistics.median(values), min(values), max(values)) if values else None


def summarize(row: Row, samples: dict[Measurement, list[Sample]], problems: dict[Measurement, str]) -> Result:
    def figures(measurement: Measurement | None) -> list[float]:
        return [sample[row.counter] for sample in samples.get(measurement, [])] if measurement else []

    def less(measurement: Measurement | None, baseline: Measurement | None) -> list[float]:
        if baseline is None:
            return figures(measurement)
        return [figure - base for figure, base in zip(figures(measurement), figures(baseline))]

    # Figures are paired by round, so that a slow spell of the machine falls on both sides of a ratio.
    ours, theirs = less(row.ldb, row.baseline), less(row.peer, row.peer_baseline)
    ratios = [figure / peer for figure, peer in zip(ours, theirs) if peer > 0]  # memory may fall below its start

    notes = [f"{each}: {problems[each]}" for each in row.measurements() if each in problems]
    if row.remark:
        notes.append(row.remark)
    lost_events = sum(sample.get("lost_events", 0) for sample in samples.get(row.ldb, []))
    if lost_events:
        notes.append(f"the recorder dropped {lost_events:,.0f} events, which costs less than keeping them")
    runs = min(len(ours), len(theirs)) or len(ours)
    return Result(row, runs, spread_of(ours), spread_of(theirs), spread_of(ratios), notes)


def units_for(counter: str) -> list[tuple[str, float]]:
    """The largest first. A counter's name ends in its unit."""
    for suffix, unit in {"_percent": "%", "_ticks": "ticks", "_per_second": "/s"}.items():
        if counter.endswith(suffix):
            return [(unit, 1)]
    return [("MB", 1e6), ("B", 1)] if counter.endswith("bytes") else [("ms", 1e6), ("ns", 1)]


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def amount_text(value: float, counter: str) -> str:
    if counter.endswith("_count"):
        return f"{value:,.0f}"
    units = units_for(counter)
    unit, scale = next((each for each in units if abs(value) >= each[1]), units[-1])
    return f"{number(value / scale)} {unit}"


def figure_text(spread: Spread | None, counter: str) -> str:
    """The median, and how far from it the furthest run was."""
    if spread is None:
        return ""
    furthest = max(spread.most - spread.median, spread.median - spread.least)
    text = amount_text(spread.median, counter)
    return f"{text} ~{furthest / abs(spread.median):.0%}" if furthest and spread.median else text


def ratio_text(spread: Spread | None) -> str:
    return f"{number(spread.median)}x ({number(spread.least)}-{number(spread.most)})" if spread else ""


def target_text(result: Result) -> str:
    verdict = {True: "met", False: "MISSED", None: "not measured"}[result.met()]
    if result.row.max_ratio is not None:
        return f"{result.row.max_ratio}x, {verdict}"
    if result.row.max_figure is not None:
        return f"{amount_text(result.row.max_figure, result.row.counter)}, {verdict}"
    return ""


def wrapped(text: str) -> str:
    return textwrap.fill(text, COLUMNS, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False)


def section(titles: tuple[str, str], results: list[Result]) -> str:
    lines = [["", "runs", *titles, "ratio" if titles[1] else "", "target, at most"]]
    for result in results:
        figures = [figure_text(spread, result.row.counter) for spread in (result.ldb, result.peer)]
        lines.append([result.row.name, str(result.runs), *figures, ratio_text(result.ratio), target_text(result)])
    widths = [max(map(len, column)) for column in zip(*lines)]
    table = ["  ".join(cell.ljust(width) for cell, width in zip(line, widths)).rstrip() for line in lines]
    notes = [wrapped(f"  * {result.row.name}: {note}") for result in results for note in result.notes]
    return "\n".join(table + notes)


def as_table(results: list[Result], absent: dict[str, str] | None = None) -> str:
    """A section for each pair of programs, so that more peers make it longer and no wider."""
    by_titles: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        ours, peer = result.row.ldb, result.row.peer
        titles = PROGRAMS[ours.program].title, PROGRAMS[peer.program].title if peer else ""
        by_titles.setdefault(titles, []).append(result)
    legend = "Medians. After a figure, ~ says how far off its furthest run was. A ratio has its least and its most."
    sections = [section(titles, members) for titles, members in by_titles.items()]
    absences = [wrapped(f"{PROGRAMS[name].title}: {why}") for name, why in (absent or {}).items()]
    return "\n\n".join([legend, *sections, *absences])


def as_json(result: Result) -> dict[str, object]:
    return {**asdict(result), "met": result.met()}
