"""The rows about switching, spawning and waiting, on each kind of stack."""

from dataclasses import dataclass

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
    ("yield_100k", 1): "post_pool",
    ("spawn_join", 1): "dispatch_pool",
    ("spawn_join", 2): "post_heap",
    ("channel", 1): "post_pool",
    ("channel", 2): "post_heap",
    ("skynet", 1): "dispatch_pool",
    ("skynet", 2): "post_heap",
    ("parked_memory", 1): "post_heap",
}
BOOST_FIBER_NEEDS_GIB = {"skynet": 6.0, "parked_memory": 1.5, "yield_100k": 1.5}

GIB_FOR_EACH_THREAD = 5000 / 2**30

STACKS = {"guarded": "ldb", "linked": "ldb_linked"}
PEER_TITLES = {"boost_fiber": "Boost.Fiber", "go": "Go", "state_threads": "State Threads", "pthreads": "pthreads"}
PEER_TITLES |= {"fcontext": "a bare loop"}
MANY_WORKERS = (8, 64)


@dataclass(frozen=True)
class Work:
    title: str
    workload: str
    workers: tuple[int, ...]
    targets: dict[str, float | None]  # for each peer
    counter: str = "time_ns"


WORKS = [
    Work("yield, 100 threads", "yield", (1, 2), {"boost_fiber": 0.8, "go": 0.25, "fcontext": None}),
    Work("yield, 100,000 threads", "yield_100k", (1,), {"boost_fiber": 0.4, "go": None}),
    Work("spawn and join", "spawn_join", (1, 2),
         {"state_threads": 0.7, "go": 0.25, "boost_fiber": 0.3, "pthreads": None}),
    Work("channel round trip", "channel", (1, 2), {"go": 0.35, "boost_fiber": 0.7}),
    Work("condition round trip", "condition", (1, 2), {"go": 0.35, "pthreads": None}),
    Work("mutex, uncontended", "mutex_alone", (1,), {"go": 1.1}),
    Work("mutex, 8 threads", "mutex_of_8", (2,), {"go": 1.0, "pthreads": None}),
    Work("Skynet 1M", "skynet", (1, 2), {"go": 0.12, "boost_fiber": 0.05}, "first_ns"),
    Work("sleep overshoot", "short_sleep", (1,), {"pthreads": 0.3, "go": None}, "overshoot_ns"),
]


def side(program: str, workload: str, workers: int = 1) -> Measurement:
    if program != "boost_fiber":
        return Measurement(program, f"{workload}/default", workers)
    benchmark = f"{workload}/{BOOST_FIBER_BEST[workload, workers]}"
    return Measurement(program, benchmark, workers, needs_gib=BOOST_FIBER_NEEDS_GIB.get(workload, 0))


def rows_of(work: Work, stacks: str) -> list[Row]:
    return [
        Row(
            f"{work.title}, {workers} worker{'s' * (workers > 1)}",
            side(STACKS[stacks], work.workload, workers),
            side(peer, work.workload, workers),
            counter=work.counter,
            max_ratio=target,
            sides=f"{stacks}, to {PEER_TITLES[peer]}",
        )
        for peer, target in work.targets.items()
        for workers in work.workers
        if workers == 1 or peer not in ("state_threads", "fcontext")  # these have one kernel thread
    ]


def worker_rows(stacks: str) -> list[Row]:
    """ldb beside itself. More workers than CPUs must not make anything collapse."""
    program = STACKS[stacks]
    crowded = [work for work in WORKS if 2 in work.workers] + [Work("fork and join", "fork_join", (2,), {})]
    return [
        Row("fork and join, 2 workers to 1", side(program, "fork_join", 2), side(program, "fork_join"),
            max_ratio=round(1 / 1.85, 3), sides=stacks),
        *(
            Row(f"workers: {work.title}, {workers} to 2", side(program, work.workload, workers),
                side(program, work.workload, 2), counter=work.counter, sides=stacks)
            for work in crowded
            for workers in MANY_WORKERS
        ),
    ]


def profiling_row(stacks: str) -> Row:
    return Row(
        "profiling, added to a switch",
        Measurement(STACKS[stacks], "recorded_yield", profiled=True),
        Measurement("go", "traced_yield"),
        baseline=Measurement(STACKS[stacks], "recorded_yield"),
        peer_baseline=side("go", "yield"),
        max_ratio=0.3,
        sides=f"{stacks}, to Go's tracer",
    )


def timers(count: int) -> Measurement:
    return Measurement("ldb", f"timers/{count}", needs_gib=count * GIB_FOR_EACH_THREAD)


SLEEP = side("ldb", "short_sleep")

SCHEDULER_ROWS = [
    *(row for stacks in STACKS for work in WORKS for row in rows_of(work, stacks)),
    *(row for stacks in STACKS for row in [*worker_rows(stacks), profiling_row(stacks)]),
    Row("profiling, a switch, 2 workers", Measurement("ldb", "recorded_yield", workers=2, profiled=True),
        baseline=Measurement("ldb", "recorded_yield", workers=2)),
    Row("fork and join, 2 workers to 1, Go", side("go", "fork_join", 2), side("go", "fork_join")),
    Row("sleep overshoot, no timer slack", SLEEP, Measurement("pthreads", "short_sleep/no_slack"),
        counter="overshoot_ns"),
    Row("sleep, CPU meanwhile", SLEEP, side("pthreads", "short_sleep"), counter="cpu_percent"),
    Row("memory a thread, 100k parked", side("ldb", "parked_memory"), side("boost_fiber", "parked_memory"),
        counter="bytes", max_figure=4800),
    Row("timer, 10k pending", timers(10_000), counter="timer_ns"),
    Row("timer, 100k pending", timers(100_000), counter="timer_ns"),
    Row("timer, 1M pending", timers(1_000_000), counter="timer_ns"),
]
