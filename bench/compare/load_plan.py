"""The rows about load: the resource-aware policy, knot, and many threads."""

from measurement import Measurement, Method
from overload import BOUNDS, KILLED_AT_BYTES, LOADS, MEASURED_SECONDS, counter_at
from row import Row

BURST_LIMIT_BYTES = 256 * 2**20
BURST_NEEDS_GIB = 6.0  # if every buffer is held at once
FAR_LIMIT = (("LDB_MEMORY_LIMIT", "16G"),)


def burst(program: str, benchmark: str, limit_name: str) -> Measurement:
    limit = ((limit_name, str(BURST_LIMIT_BYTES)),)
    return Measurement(program, benchmark, workers=2, needs_gib=BURST_NEEDS_GIB, variables=limit, watches_memory=True)


GRAPH_BURST = burst("graph", "burst/20000", "LDB_MEMORY_LIMIT")
BURST_PEERS = {
    "fifo": burst("fifo", "burst/20000", "LDB_MEMORY_LIMIT"),
    "Go": burst("go", "burst/heap", "GOMEMLIMIT"),
    "Go, pooled": burst("go", "burst/pool", "GOMEMLIMIT"),
}


def burst_rows(title: str, peer: Measurement) -> list[Row]:
    return [
        Row(f"burst: peak, to {title}", GRAPH_BURST, peer, counter="peak_bytes", max_figure=1.25 * BURST_LIMIT_BYTES),
        Row(f"burst: time, to {title}", GRAPH_BURST, peer, max_ratio=1.0 if title == "fifo" else None),
    ]


def overloaded(bound: str) -> tuple[Measurement, Measurement]:
    return (
        Measurement("server_graph", bound, method=Method.OVERLOAD),
        Measurement("server_fifo", bound, method=Method.OVERLOAD),
    )


def overload_rows(bound: str) -> list[Row]:
    def row(title: str, counter: str, limit: float | None = None, remark: str = "") -> Row:
        return Row(f"overload: {bound}, {title}", *overloaded(bound), counter=counter, max_figure=limit, remark=remark)

    capacity = f"1x is {BOUNDS[bound].capacity_per_second():,.0f} requests a second, which would fill the whole limit"
    return [
        *(row(f"at {load:g}x", counter_at(load, "per_second"), remark=capacity if load == 1 else "") for load in LOADS),
        row("below peak", "shortfall_percent", 10, "the worst rate from 1x up, against the best at any load"),
        row("deaths", "died_count", 0, "the loads under which it crashed, or was killed at 1.25x its memory limit"),
        row("failures", "failed_count", 0),
        row("peak memory", "peak_bytes", KILLED_AT_BYTES),
        row(
            f"wait at {LOADS[-1]:g}x",
            counter_at(LOADS[-1], "wait_ns"),
            remark=f"the median, over {MEASURED_SECONDS:g} s. Clients wait in the listener's queue, and do not give up",
        ),
        row("client late", "late_percent", 1),
        row("client's CPU", "client_cpu_percent"),
    ]


def served(program: str, load: str) -> Measurement:
    return Measurement(program, load, method=Method.WRK, company=("knot", "knot_pthreads", "nginx"))


def served_under(program: str) -> Measurement:
    company = "knot_graph", "knot_fifo"
    return Measurement(program, "small/1000", variables=FAR_LIMIT, method=Method.WRK, company=company)


GRAPH_YIELD = Measurement("graph", "yield_in_turns", variables=FAR_LIMIT)
FIFO_YIELD = Measurement("fifo", "yield_in_turns", variables=FAR_LIMIT, takes_turns_with=GRAPH_YIELD)

POLICY_ROWS = [
    Row(
        "policy: knot's CPU a request",
        served_under("knot_graph"),
        served_under("knot_fifo"),
        counter="request_cpu_ns",
        max_ratio=1.03,
    ),
    Row("policy: a yield", GRAPH_YIELD, FIFO_YIELD, counter="turn_ns", max_ratio=1.10),
]

KNOT_PEERS = {"knot_pthreads": ("pthreads", 0.65), "nginx": ("nginx", 1.0)}  # each with its title and the target
KNOT_LOADS = {"100": "small/100", "1,000": "small/1000", "10,000": "small/10000", "100 KiB": "large/100"}


def knot_rows(title: str, load: str) -> list[Row]:
    rows = []
    for peer, (name, target) in KNOT_PEERS.items():
        pair = served("knot", load), served(peer, load)
        limit = target if load.startswith("small") else None
        rows.append(Row(f"knot: {title}, CPU, to {name}", *pair, counter="request_cpu_ns", max_ratio=limit))
        rows.append(Row(f"knot: {title}, rate, to {name}", *pair, counter="requests_per_second"))
    return rows


THREAD_COUNTS = [10**power for power in range(2, 7)]
MOST_KERNEL_THREADS = 10_000


def scaled(program: str, threads: int) -> Measurement:
    return Measurement(program, f"scaling/{threads}", workers=2, needs_gib=threads * 4000 / 2**30)


def scaling_rows(threads: int) -> list[Row]:
    ours, fewest = scaled("graph", threads), THREAD_COUNTS[0]
    peers: dict[str, tuple[Measurement, float | None]] = {"Go": (scaled("go", threads), None)}
    if threads <= MOST_KERNEL_THREADS:
        peers["pthreads"] = scaled("pthreads", threads), None
    if threads > fewest:
        peers[f"{fewest} threads"] = scaled("graph", fewest), 4.0
    return [
        Row(f"scaling: {threads:,}, to {title}", ours, peer, counter="item_ns", max_ratio=limit)
        for title, (peer, limit) in peers.items()
    ]


LOAD_ROWS = [
    *(row for title, peer in BURST_PEERS.items() for row in burst_rows(title, peer)),
    *(row for bound in BOUNDS for row in overload_rows(bound)),
    *POLICY_ROWS,
    *(row for title, load in KNOT_LOADS.items() for row in knot_rows(title, load)),
    *(row for threads in THREAD_COUNTS for row in scaling_rows(threads)),
]
