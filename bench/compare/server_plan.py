"""The rows about servers: beside the floor, Go and Redis, and under the profiler."""

from measurement import Measurement, Method
from row import Row

PLAIN_SERVERS = {"guarded": "ldb_server", "linked": "ldb_server_linked"}
HTTP_PEERS = {"uring_server": ("io_uring", 1.1), "go_server": ("Go", 0.7)}  # each with its title and the target
KEY_VALUE_LOADS = {"kvstore": "50/1", "kvstore, -P 16": "50/16"}


def cost_rows(name: str, ours: Measurement, peer: Measurement, target: float, sides: str = "") -> list[Row]:
    return [
        Row(f"{name}, CPU", ours, peer, counter="request_cpu_ns", max_ratio=target, sides=sides),
        Row(f"{name}, rate", ours, peer, counter="requests_per_second", sides=sides),
    ]


def http_rows(connections: int) -> list[Row]:
    def served(program: str) -> Measurement:
        company = *PLAIN_SERVERS.values(), *HTTP_PEERS
        return Measurement(program, f"plain/{connections}", method=Method.WRK, company=company)

    return [
        row
        for stacks, ours in PLAIN_SERVERS.items()
        for peer, (title, target) in HTTP_PEERS.items()
        for row in cost_rows(f"http: {connections:,}", served(ours), served(peer), target, f"{stacks}, to {title}")
    ]


def pair(company: tuple[str, str], load: str, method: Method) -> tuple[Measurement, Measurement]:
    ours, peer = (Measurement(each, load, method=method, company=company) for each in company)
    return ours, peer


def echo_rows(stacks: str) -> list[Row]:
    def served(program: str) -> Measurement:
        return Measurement(program, "echo/70", method=Method.LATENCY, company=(*PLAIN_SERVERS.values(), "go_server"))

    ours, peer = served(PLAIN_SERVERS[stacks]), served("go_server")
    return [
        Row(f"echo: at 70% of Go's capacity, {title}", ours, peer, counter=counter, max_ratio=target, sides=stacks)
        for title, counter, target in (("p50", "p50_ns", None), ("p99", "p99_ns", None), ("p99.9", "p999_ns", 1.0))
    ]


def profiled_rows(title: str, server: str, load: str, method: Method, request: str | None) -> list[Row]:
    company = f"{server}_profiled", server
    ours, plain = pair(company, load, method)
    rows = [
        Row(f"profiled: {title}, workers' CPU", ours, plain, counter="workers_cpu_ns", max_ratio=1.05),
        Row(f"profiled: {title}, scanner's CPU", ours, counter="scanner_cpu_ns"),
        Row(f"profiled: {title}, drain's CPU", ours, counter="drain_cpu_ns"),
    ]
    if request:
        sides = pair(company, f"{request}/30", Method.LATENCY)
        rows.append(Row(f"profiled: {title}, p50 at 30% load", *sides, counter="p50_ns", max_ratio=1.05))
    return rows


SERVER_ROWS = [
    *(row for connections in (100, 1000, 10_000) for row in http_rows(connections)),
    *(
        row
        for title, load in KEY_VALUE_LOADS.items()
        for row in cost_rows(f"redis: {title}", *pair(("kvstore", "redis"), load, Method.REDIS), 0.9)
    ),
    *(row for stacks in PLAIN_SERVERS for row in echo_rows(stacks)),
    *profiled_rows("knot", "knot", "small/100", Method.WRK, "page"),
    *profiled_rows("kvstore", "kvstore", "50/1", Method.REDIS, "set"),
    *profiled_rows("kvstore, -P 16", "kvstore", "50/16", Method.REDIS, None),
]
