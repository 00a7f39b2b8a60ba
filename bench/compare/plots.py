"""Draws results as SVG files, with gnuplot. There is no background, and the colours suit white and dark."""

import shutil
import statistics
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import load_plan
from measurement import RESIDENT_PREFIX, Measurement, Sample
from overload import BOUNDS, LOADS, counter_at
from results import Result

Samples = dict[Measurement, list[Sample]]
Point = tuple[float, ...]

INK, GRID = "#7d8590", "#c07d8590"
COLOURS = ("#2f81f7", "#e06c1b", "#2ea06b", "#b064d8")  # ldb's is the first
MOST_POINTS = 120  # of a curve, to keep the file small

STYLE = f"""
set terminal svg size 640,340 font "sans-serif,13"
set border 3 linecolor rgb "{INK}"
set tics nomirror out scale 0.5 textcolor rgb "{INK}"
set grid ytics linetype 1 linecolor rgb "{GRID}"
set key above left Left reverse samplen 2 textcolor rgb "{INK}"
set yrange [0:*]
"""


class PlotError(Exception):
    pass


@dataclass(frozen=True)
class Series:
    title: str
    points: Sequence[Point]


def figures(samples: Samples, measurement: Measurement, counter: str, at: float, unit: float = 1) -> list[Point]:
    """One point with its median, least and most; or none."""
    values = [sample[counter] / unit for sample in samples.get(measurement, [])]
    return [(at, statistics.median(values), min(values), max(values))] if values else []


def script(labels: tuple[str, str], settings: str, styles: list[str], series: list[Series]) -> str | None:
    """Each series is drawn in each of the styles, and keeps its colour though another is absent. None without data."""
    lines = [STYLE, *(f'set {axis}label "{text}" textcolor rgb "{INK}"' for axis, text in zip("xy", labels)), settings]
    curves = []
    for index, each in enumerate(series):
        if not each.points:
            continue
        lines += [f"$data{index} << END", *(" ".join(f"{value:g}" for value in point) for point in each.points), "END"]
        for style in styles:
            title = f'title "{each.title}"' if style == styles[0] else "notitle"
            curves.append(f'$data{index} {style} linecolor rgb "{COLOURS[index]}" {title}')
    return "\n".join([*lines, "plot " + ", ".join(curves), ""]) if curves else None


# From the least to the most. gnuplot's own error bars paint a white disc behind each point.
SPREAD = "using 1:3:(0):($4-$3) with vectors nohead"
CURVE = ["using 1:2 with linespoints linewidth 2 pointtype 7 pointsize 0.6", SPREAD]


def memory_over_time(runs: list[Sample]) -> list[tuple[float, float]]:
    """Of the run with the median peak, in seconds and MiB. Thinning keeps the highest of each stretch."""
    if not runs:
        return []
    run = sorted(runs, key=lambda each: each["peak_bytes"])[len(runs) // 2]
    readings = {name.removeprefix(RESIDENT_PREFIX): run[name] for name in run if name.startswith(RESIDENT_PREFIX)}
    points = [(int(milliseconds) / 1e3, size / 2**20) for milliseconds, size in readings.items()]
    step = len(points) // MOST_POINTS + 1
    return [max(points[start:][:step], key=lambda point: point[1]) for start in range(0, len(points), step)]


def burst(samples: Samples) -> str | None:
    sides = {"ldb, graph": load_plan.GRAPH_BURST}
    sides |= {"ldb, fifo" if title == "fifo" else title: each for title, each in load_plan.BURST_PEERS.items()}
    limit = load_plan.BURST_LIMIT_BYTES / 2**20
    settings = f"""
        set yrange [32:8192]; set logscale y 2; set ytics (64, 256, 1024, 4096)
        set arrow from graph 0, first {limit} to graph 1, first {limit} nohead dashtype 2 linecolor rgb "{INK}"
        set label "the limit" at graph 1, first {limit} right offset 0,0.6 textcolor rgb "{INK}"
    """
    series = [Series(title, memory_over_time(samples.get(each, []))) for title, each in sides.items()]
    return script(("Seconds", "Resident memory, MiB"), settings, ["with lines linewidth 2"], series)


def overload(samples: Samples, bound: str) -> str | None:
    series = [
        Series(title, [point for at in LOADS for point in figures(samples, side, counter_at(at, "per_second"), at)])
        for title, side in zip(("ldb, graph", "ldb, fifo"), load_plan.overloaded(bound))
    ]
    labels = f"Offered load, against the capacity of a server bound by {bound}", "Completed requests a second"
    return script(labels, f'set xrange [0:{LOADS[-1] + 0.2}]; set format x "%gx"', CURVE, series)


def knot(samples: Samples) -> str | None:
    loads = {title: load for title, load in load_plan.KNOT_LOADS.items() if load.startswith("small")}
    programs = {"knot": "knot", "knot_pthreads": "knot on pthreads", "nginx": "nginx"}
    width = 1 / (len(programs) + 1)
    series = []
    for index, (program, title) in enumerate(programs.items()):
        points = []
        for group, load in enumerate(loads.values()):
            at = group + (index - (len(programs) - 1) / 2) * width
            points += figures(samples, load_plan.served(program, load), "request_cpu_ns", at, unit=1e3)
        series.append(Series(title, points))
    tics = ", ".join(f'"{title}" {group}' for group, title in enumerate(loads))
    settings = f"set xtics ({tics}); set xrange [-0.6:{len(loads) - 0.4}]; set boxwidth {0.9 * width}"
    styles = ["using 1:2 with boxes fill transparent solid 0.6", SPREAD]
    return script(("Connections", "Server CPU a request, µs"), settings, styles, series)


def scaling(samples: Samples) -> str | None:
    counts = load_plan.THREAD_COUNTS
    series = [
        Series(title, [point for at in counts for point in figures(samples, load_plan.scaled(name, at), "item_ns", at)])
        for name, title in {"graph": "ldb", "pthreads": "pthreads", "go": "Go"}.items()
    ]
    tics = ", ".join(f'"{count:,}" {count}' for count in counts)
    settings = f"set yrange [*:*]; set logscale xy; set xtics ({tics}); set xrange [{counts[0] / 1.5}:{counts[-1] * 2}]"
    return script(("Threads", "Time an item, ns"), settings, CURVE, series)


def ratios(results: Sequence[Result]) -> str | None:
    """A line for each ratio of costs, with its spread and its target."""
    drawn = [(each, each.ratio) for each in results if each.ratio and each.ratio.least > 0]
    drawn = [(each, ratio) for each, ratio in drawn if not each.row.counter.endswith("per_second")]
    titles = {True: "target met", False: "target missed", None: "no target"}
    series = [
        Series(title, [(ratio.median, -at, ratio.least, ratio.most) for at, (each, ratio) in enumerate(drawn)
                       if each.met() is verdict])
        for verdict, title in titles.items()
    ]
    names = [each.row.full_name().replace("%", "%%") for each, _ in drawn]  # gnuplot takes a label for a format
    settings = [
        f'set terminal svg size 900,{110 + 15 * len(drawn)} font "sans-serif,12" noenhanced',
        f"set yrange [{-len(drawn)}:1]; set logscale x; set xrange [*:*]; set offsets graph 0.02, graph 0.02, 0, 0",
        "set ytics (" + ", ".join(f'"{name}" {-at}' for at, name in enumerate(names)) + ") scale 0",
        "set xtics (0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.5, 1, 2, 5, 10); set lmargin at screen 0.45",
        f'set arrow from first 1, graph 0 to first 1, graph 1 nohead dashtype 2 linecolor rgb "{INK}"',
        *(
            f'set arrow from {target},{-at - 0.4} to {target},{-at + 0.4} nohead linewidth 2 linecolor rgb "{INK}"'
            for at, (each, _) in enumerate(drawn)
            if (target := each.row.max_ratio)
        ),
    ]
    styles = ["using 1:2 with points pointtype 7 pointsize 0.6", "using 3:2:($4-$3):(0) with vectors nohead"]
    return script(("Cost against the peer's; a bar marks the target", ""), "\n".join(settings), styles, series)


def require_gnuplot() -> None:
    if not shutil.which("gnuplot"):
        raise PlotError("plots need gnuplot. Install the package gnuplot-nox")


def draw(samples: Samples, folder: Path, results: Sequence[Result] = ()) -> list[Path]:
    """Writes each plot that has any data, and gives their paths."""
    scripts = {"burst": burst(samples), "knot": knot(samples), "scaling": scaling(samples), "ratios": ratios(results)}
    scripts |= {f"overload-{bound}": overload(samples, bound) for bound in BOUNDS}
    written = []
    for name, text in scripts.items():
        if text is None:
            continue
        path = folder / f"{name}.svg"
        try:
            drawn = subprocess.run(["gnuplot", "-d"], input=f"set encoding utf8\n{text}".encode(), capture_output=True)
            if drawn.returncode != 0:
                raise PlotError(f"gnuplot could not draw {path}: {drawn.stderr.decode().strip()}")
            folder.mkdir(parents=True, exist_ok=True)
            path.write_bytes(drawn.stdout)
        except OSError as error:
            raise PlotError(f"cannot draw {path}: {error}") from error
        written.append(path)
    return written
