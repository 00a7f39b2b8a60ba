"""What is measured, against what, and the targets."""

import os

from always_on_plan import ALWAYS_ON_ROWS
from diffing import DIFF_ROWS
from load_plan import LOAD_ROWS
from measurement import Measurement
from row import Row
from scheduler_plan import SCHEDULER_ROWS
from server_plan import SERVER_ROWS


def beside_guarded(benchmark: str) -> tuple[Measurement, Measurement]:
    return Measurement("ldb_linked", benchmark), Measurement("ldb", benchmark)


def beside_go(benchmark: str, needs_gib: float) -> tuple[Measurement, Measurement]:
    return Measurement("ldb_linked", benchmark, needs_gib=needs_gib), Measurement("go", benchmark, needs_gib=needs_gib)


MILLION_PARKED = Measurement("ldb_linked", "formatted_and_parked/1000000", needs_gib=1.5)
RECURSION, GO_RECURSION = beside_go("deep_recursion/default", needs_gib=0.5)
FEW_BUFFERS = beside_go("big_buffers/10000", needs_gib=0.5)
MANY_BUFFERS = beside_go("big_buffers/100000", needs_gib=0.5)

STACK_ROWS = [
    Row(
        "stacks: a thread of 1M, beside Go",
        MILLION_PARKED,
        Measurement("go", "formatted_and_parked/1000000", needs_gib=3.5),
        counter="bytes",
        max_ratio=0.5,
    ),
    Row(
        "stacks: a thread of 1M",
        MILLION_PARKED,
        Measurement("ldb", "formatted_and_parked/100000", needs_gib=1),
        counter="bytes",
        remark="guarded stacks run 100,000 threads, as a million would take 5 GB or more",
    ),
    Row(
        "stacks: 100 MB deep, peak",
        RECURSION,
        GO_RECURSION,
        counter="peak_bytes",
        remark="a guarded stack of the default size overflows",
    ),
    Row("stacks: 100 MB deep, 3 s later", RECURSION, GO_RECURSION, counter="left_bytes", max_figure=5e6),
    Row(
        "stacks: 100 MB deep, Go's GC forced",
        RECURSION,
        Measurement("go", "deep_recursion/collected", needs_gib=0.5),
        counter="left_bytes",
        remark="Go calls debug.FreeOSMemory() four times a second, and ldb is left alone",
    ),
    Row("stacks: 1 MB buffer, each of 10k", *FEW_BUFFERS, counter="thread_ns"),
    Row("stacks: 1 MB buffer, each of 100k", *MANY_BUFFERS, counter="thread_ns"),
    Row(
        "stacks: 1 MB buffer, peak of 100k",
        *MANY_BUFFERS,
        counter="peak_bytes",
        max_figure=300e6,
        remark="Go cannot keep the buffer on its stacks, and takes it from a sync.Pool. Guarded stacks cannot run this:"
        " they overflow, or if made larger, keep 1 MB for each thread",
    ),
    Row("stacks: 1 MB buffer, 100k to 10k", MANY_BUFFERS[0], FEW_BUFFERS[0], counter="thread_ns", max_ratio=1.25),
    Row(
        "stacks: a call that links a chunk",
        Measurement("ldb_linked", "linking_call"),
        Measurement("fcontext", "jump"),
        max_ratio=2.2,
    ),
    Row("stacks: map<int,string>, a key", *beside_guarded("map/plain"), max_ratio=1.2),
    Row("stacks: map<int,string>, yielding", *beside_guarded("map/yielding")),
]


def frame_rows(level: str) -> list[Row]:
    """The level `scan` has no targets. One worker leaves a CPU spare; one for each CPU leaves none."""
    program = f"frames_{level}"

    def target(limit: float) -> float | None:
        return limit if level == "on" else None

    def slowdown(work: str, profiled: bool, limit: float | None) -> Row:
        name = f"frames: {work}, {'profiled' if profiled else 'not profiled'}, {level}"
        ours = Measurement(program, work, profiled=profiled)
        theirs = Measurement("frames_off", work, takes_turns_with=ours)
        return Row(name, ours, theirs, counter="turn_ns", max_ratio=limit)

    def beside(tracer: str) -> Row:
        ours, theirs = Measurement(program, "call_cost", profiled=True), Measurement(tracer, "call_cost")
        return Row(f"frames: a call, {level}, to {tracer}", ours, theirs, counter="added_ns", max_ratio=target(0.01))

    short = Measurement(program, "planted/20", profiled=True)
    long = Measurement(program, "planted/1000", workers=len(os.sched_getaffinity(0)), profiled=True)
    return [
        slowdown("map", False, target(1.02)),
        slowdown("map", True, target(1.05)),
        slowdown("json", False, None),
        slowdown("json", True, target(1.12)),
        beside("xray"),
        beside("uftrace"),
        Row(f"frames: 20 us calls missed, {level}", short, counter="missed_percent", max_figure=target(2)),
        Row(f"frames: their p99 error, {level}", short, counter="error_ticks", max_figure=target(1)),
        Row(f"frames: 1 ms, no spare CPU, missed, {level}", long, counter="missed_percent", max_figure=target(2)),
        Row(f"frames: their p99 error, no spare CPU, {level}", long, counter="error_ticks"),
    ]


def store_word(kind: str, words_between_locks: int) -> Measurement:
    return Measurement("frames_off", f"store_word/{kind}/{words_between_locks}")


CLOCK_READS = Measurement("frames_off", "two_clock_reads")
ZONE = Measurement("frames_off", "empty_zone", profiled=True)
PRECISE_ZONE = Measurement("frames_off", "empty_zone", profiled=True, variables=(("LDB_CLOCK", "precise"),))

ZONE_ROWS = [
    Row("zones: empty, to two clock reads", ZONE, CLOCK_READS, max_ratio=1.3),
    Row("zones: the same, precise", PRECISE_ZONE, CLOCK_READS),
    Row("zones: empty, not profiled", Measurement("frames_off", "empty_zone"), max_figure=1),
    Row("zones: plain to combining stores", store_word("plain", 1_000_000), store_word("combining", 1_000_000)),
    Row("zones: the same, among locks", store_word("plain", 16), store_word("combining", 16)),
]


def report_of(server: str, thousands: int) -> Measurement:
    roomy = (("LDB_BUFFER", "256M"),)
    return Measurement("ldb", f"trace/{server}/{thousands}", profiled=True, reported=True, variables=roomy)


def report_rows(title: str, server: str, thousands: int) -> list[Row]:
    long, short = report_of(server, thousands), report_of(server, thousands // 10)
    return [
        Row(f"report: an event, {title}", long, counter="event_ns", max_figure=100),
        Row(f"report: 10x longer, {title}", long, short, counter="event_ns", max_ratio=1.25),
        Row(f"report: a second, {title}", long, counter="second_ns"),
        Row(f"report: memory, {title}", long, counter="report_bytes", max_figure=2**30),
    ]


REPORT_ROWS = [
    *report_rows("50M events", "server", 8400),
    *report_rows("lock, 4,000", "lock", 2500),
    *report_rows("semaphore, 4,000", "semaphore", 2500),
]

ROWS = SCHEDULER_ROWS + SERVER_ROWS + STACK_ROWS + frame_rows("on") + frame_rows("scan") + ZONE_ROWS + REPORT_ROWS
ROWS += LOAD_ROWS + ALWAYS_ON_ROWS + DIFF_ROWS
