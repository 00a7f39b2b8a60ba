"""What is measured, against what, and the targets."""

import os

from always_on_plan import ALWAYS_ON_ROWS
from diffing import DIFF_ROWS
from load_plan import LOAD_ROWS
from measurement import Measurement
from row import Row

# Boost.Fiber's best ordinary configuration for each workload and number of workers. To time another, run
# BUILD/bench/bench_boost_fiber --workers=N --benchmark_filter=REGEX.
#
# - Stacks. The pool beats malloc, but is not safe across workers. protected_fixedsize_stack, the only kind with a
#   guard as ldb's have, makes three system calls a fiber and stops at about 32,000 fibers.
# - Launch. On one worker `dispatch` is the faster in spawn and join, and in Skynet, where it takes 5 GiB. `post` takes
#   16 GiB there and over twice the time, though it wins the second run. On two workers `post` is as fast or faster.
# - Channels. The unbuffered one is no slower, and has the meaning of the ldb channel that it is compared with.
# - Memory. Its spin lock seeds a generator from a 5 KB std::random_device on the stack, so a fiber that waits touches
#   one page more than it needs. Smaller stacks changed the figure by 3%.
BOOST_FIBER_BEST = {
    ("yield", 1): "post_pool",
    ("yield", 2): "post_heap",
    ("spawn_join", 1): "dispatch_pool",
    ("spawn_join", 2): "post_heap",
    ("channel", 1): "post_pool",
    ("channel", 2): "post_heap",
    ("skynet", 1): "dispatch_pool",
    ("skynet", 2): "post_heap",
    ("parked_memory", 1): "post_heap",
}
BOOST_FIBER_NEEDS_GIB = {"skynet": 6.0, "parked_memory": 1.5}

GIB_FOR_EACH_THREAD = 5000 / 2**30


def beside_boost_fiber(workload: str, workers: int) -> tuple[Measurement, Measurement]:
    benchmark = f"{workload}/{BOOST_FIBER_BEST[workload, workers]}"
    return (
        Measurement("ldb", f"{workload}/default", workers),
        Measurement("boost_fiber", benchmark, workers, needs_gib=BOOST_FIBER_NEEDS_GIB.get(workload, 0)),
    )


def timers(count: int) -> Measurement:
    return Measurement("ldb", f"timers/{count}", needs_gib=count * GIB_FOR_EACH_THREAD)


def beside_guarded(benchmark: str) -> tuple[Measurement, Measurement]:
    return Measurement("ldb_linked", benchmark), Measurement("ldb", benchmark)


def beside_go(benchmark: str, needs_gib: float) -> tuple[Measurement, Measurement]:
    return Measurement("ldb_linked", benchmark, needs_gib=needs_gib), Measurement("go", benchmark, needs_gib=needs_gib)


MILLION_PARKED = Measurement("ldb_linked", "formatted_and_parked/1000000", needs_gib=1.5)
RECURSION, GO_RECURSION = beside_go("deep_recursion/default", needs_gib=0.5)
FEW_BUFFERS = beside_go("big_buffers/10000", needs_gib=0.5)
MANY_BUFFERS = beside_go("big_buffers/100000", needs_gib=0.5)

SCHEDULER_ROWS = [
    Row("yield, 100 threads, 1 worker", *beside_boost_fiber("yield", 1), max_ratio=1.0),
    Row("yield, 100 threads, 2 workers", *beside_boost_fiber("yield", 2), max_ratio=1.0),
    Row("spawn and join, 1 worker", *beside_boost_fiber("spawn_join", 1), max_ratio=0.3),
    Row("spawn and join, 2 workers", *beside_boost_fiber("spawn_join", 2), max_ratio=0.3),
    Row("channel round trip, 1 worker", *beside_boost_fiber("channel", 1), max_ratio=0.7),
    Row("channel round trip, 2 workers", *beside_boost_fiber("channel", 2), max_ratio=0.3),
    Row("Skynet 1M, 1 worker", *beside_boost_fiber("skynet", 1), counter="first_ns", max_ratio=0.05),
    Row("Skynet 1M, 2 workers", *beside_boost_fiber("skynet", 2), counter="first_ns", max_ratio=0.05),
    Row("Skynet 1M again, 1 worker", *beside_boost_fiber("skynet", 1), counter="second_ns"),
    Row("Skynet 1M again, 2 workers", *beside_boost_fiber("skynet", 2), counter="second_ns"),
    Row("memory a thread, 100k parked", *beside_boost_fiber("parked_memory", 1), counter="bytes", max_figure=4800),
    Row("timer, 10k pending", timers(10_000), counter="timer_ns"),
    Row("timer, 100k pending", timers(100_000), counter="timer_ns"),
    Row("timer, 1M pending", timers(1_000_000), counter="timer_ns"),
    Row(
        "profiling, added to a switch",
        Measurement("ldb", "recorded_yield", profiled=True),
        baseline=Measurement("ldb", "recorded_yield"),
    ),
    Row(
        "profiling, a switch, 2 workers",
        Measurement("ldb", "recorded_yield", workers=2, profiled=True),
        baseline=Measurement("ldb", "recorded_yield", workers=2),
    ),
]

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
    Row("stacks: yield, 100 threads", *beside_guarded("yield/default")),
    Row("stacks: spawn and join", *beside_guarded("spawn_join/default")),
    Row("stacks: channel round trip", *beside_guarded("channel/default")),
    Row("stacks: Skynet 1M", *beside_guarded("skynet/default"), counter="first_ns"),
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

ROWS = SCHEDULER_ROWS + STACK_ROWS + frame_rows("on") + frame_rows("scan") + ZONE_ROWS + REPORT_ROWS + LOAD_ROWS
ROWS += ALWAYS_ON_ROWS + DIFF_ROWS
