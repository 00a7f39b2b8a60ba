"""The programs that take part, and how to get those that Meson does not always build."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

GO_SOURCES = Path(__file__).resolve().parent.parent / "go"
OLDEST_GO = (1, 22)  # older ones, such as Debian 12's, are too far behind to be a fair rival


class Unavailable(Exception):
    """This machine cannot have the program. Its figures are left out, which is no error."""


class BuildError(Exception):
    pass


@dataclass(frozen=True)
class Program:
    title: str
    # Given the build folder and the program's path, makes sure of the program. It may give a version to report.
    prepare: Callable[[Path, Path], str | None] = lambda build, path: None
    launcher: tuple[str, ...] = ()  # what runs it, in a temporary folder
    path: str = ""  # within the build folder, if it is not bench/bench_NAME
    variables: tuple[tuple[str, str], ...] = ()


def path_of(program: str, build: Path) -> Path:
    return build / (PROGRAMS[program].path or f"bench/bench_{program}")


def version_of_go(go: str) -> str:
    """Raises Unavailable unless it will do as a peer."""
    try:
        said = subprocess.run([go, "version"], env=go_environment(), capture_output=True, text=True, timeout=60).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(f"cannot run {go}: {error}") from error
    match = re.search(r"\bgo((\d+)\.(\d+)\S*)", said)
    if not match:
        raise Unavailable(f"`{go} version` names no version of Go")
    if (int(match[2]), int(match[3])) < OLDEST_GO:
        raise Unavailable(f"{go} is Go {match[1]}, which is too old to be a fair peer")
    return match[1]


def go_environment() -> dict[str, str]:
    """Go's defaults, whatever the user has set for other work. It fetches no other toolchain."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GO")}
    return {**environment, "GOENV": "off", "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}


def find_go(build: Path) -> tuple[str, str]:
    """The command and its version: from $GO, PATH or an earlier install, or else newly installed."""
    prefix = build.resolve() / "peers" / "go"
    installed = str(prefix / "bin" / "go")
    for go in filter(None, [os.environ.get("GO"), shutil.which("go"), shutil.which(installed)]):
        try:
            return go, version_of_go(go)
        except Unavailable as refusal:
            print(f"bench: {refusal}", file=sys.stderr)

    install = ["micromamba", "create", "-y", "-p", str(prefix), "-c", "conda-forge", "go-nocgo"]
    advice = f"Put Go {OLDEST_GO[0]}.{OLDEST_GO[1]} or later on PATH, or name it in $GO, or run: {' '.join(install)}"
    if not shutil.which("micromamba"):
        raise Unavailable(f"found no Go that is new enough, and no micromamba to install one. {advice}")
    print(f"bench: installing Go into {prefix}", file=sys.stderr)
    ended = subprocess.run(install, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if ended.returncode != 0:
        print(ended.stdout.decode(errors="replace"), file=sys.stderr)
        raise Unavailable(f"micromamba could not install Go. {advice}")
    return installed, version_of_go(installed)


def build_go(build: Path, path: Path) -> str:
    go, version = find_go(build)
    command = [go, "build", "-o", str(path), *map(str, sorted(GO_SOURCES.glob("*.go")))]
    environment = {**go_environment(), "GOCACHE": str(build.resolve() / "peers" / "go-cache")}
    ended = subprocess.run(command, env=environment, capture_output=True, text=True)
    if ended.returncode != 0:
        raise BuildError(f"{go} could not build {GO_SOURCES}: {ended.stderr.strip()}")
    return version


def require_linked_stacks(build: Path, path: Path) -> None:
    if not path.exists():
        raise Unavailable("this build has no linked stacks. Configure it with -Dlinked_stacks=enabled to see why")


def require_xray(build: Path, path: Path) -> None:
    if not path.exists():
        raise Unavailable("this build has no XRay. Install clang-19 and libclang-rt-19-dev, and configure it again")


def require_uftrace(build: Path, path: Path) -> None:
    if not path.exists() or not shutil.which("uftrace"):
        raise Unavailable("it needs the packages uftrace and g++")


def require_wrk() -> None:
    if not shutil.which("wrk"):
        raise Unavailable("it needs the package wrk")
    if not Path("/proc/self/io").exists():
        raise Unavailable("this kernel has no /proc/PID/io, by which wrk's requests are counted")


def require_knot(build: Path, path: Path) -> None:
    require_wrk()
    if not path.exists():
        raise Unavailable("this build has no knot. Configure it with -Dexamples=true")


def require_kvstore(build: Path, path: Path) -> None:
    if not shutil.which("redis-benchmark"):
        raise Unavailable("it needs the package redis-tools")
    if not path.exists():
        raise Unavailable("this build has no kvstore. Configure it with -Dexamples=true")


def find_nginx() -> str:
    if nginx := shutil.which("nginx") or shutil.which("/usr/sbin/nginx"):
        return nginx
    raise Unavailable("it needs the package nginx-light")


def require_nginx(build: Path, path: Path) -> str:
    require_wrk()
    return subprocess.run([find_nginx(), "-v"], capture_output=True, text=True).stderr.strip().rpartition("/")[2]


def require_redis(build: Path, path: Path) -> str:
    if not shutil.which("redis-server"):
        raise Unavailable("it needs the package redis-server")
    said = subprocess.run(["redis-server", "--version"], capture_output=True, text=True).stdout
    return said.partition("v=")[2].partition(" ")[0]


def require_state_threads(build: Path, path: Path) -> None:
    if not path.exists():
        raise Unavailable("this build has no State Threads. Install libst-dev, and configure it again")


def under(policy: str, path: str, prepare: Callable[[Path, Path], None] = require_linked_stacks) -> Program:
    return Program(f"ldb, {policy}", prepare, path=path, variables=(("LDB_SCHED", policy),))


FLIGHT = (("LDB_PROFILE", "flight"),)
PROFILED = (("LDB_PROFILE", "1"),)

PROGRAMS = {
    "ldb": Program("ldb, guarded"),
    "ldb_linked": Program("ldb, linked", require_linked_stacks),
    "boost_fiber": Program("Boost.Fiber"),
    "fcontext": Program("fcontext"),
    "go": Program("Go", build_go),
    "state_threads": Program("State Threads", require_state_threads),
    "ldb_server": Program("ldb, guarded", path="bench/servers/bench_ldb_server"),
    "ldb_server_linked": Program("ldb, linked", require_linked_stacks, path="bench/servers/bench_ldb_server_linked"),
    "uring_server": Program("bare io_uring", path="bench/servers/bench_uring_server"),
    "go_server": Program("Go", build_go, path="bench/bench_go"),
    "latency_client": Program("the latency client", path="bench/servers/bench_latency_client"),
    "redis": Program("Redis", require_redis),
    "knot_profiled": Program("knot, profiled", require_knot, path="examples/knot", variables=PROFILED),
    "kvstore_profiled": Program("kvstore, profiled", require_kvstore, path="examples/kvstore", variables=PROFILED),
    "frames_off": Program("frames=off", require_linked_stacks),
    "frames_on": Program("frames=on", require_linked_stacks),
    "frames_scan": Program("frames=scan", require_linked_stacks),
    "xray": Program("XRay, FDR", require_xray),
    "uftrace": Program("uftrace", require_uftrace, ("uftrace", "record", "--no-libcall", "--no-event")),
    "graph": under("graph", "bench/bench_loads"),
    "fifo": under("fifo", "bench/bench_loads"),
    "ledger_calls": Program("ledger, ldb-c++", require_linked_stacks, path="bench/diff/bench_ledger_calls"),
    "ledger_zones": Program("ledger, plain", path="bench/diff/bench_ledger_zones"),
    "search_calls": Program("search, ldb-c++", require_linked_stacks, path="bench/diff/bench_search_calls"),
    "pthreads": Program("pthreads"),
    "server_graph": under("graph", "bench/bench_overload_server"),
    "server_fifo": under("fifo", "bench/bench_overload_server"),
    "overload_client": Program("the open-loop client"),
    "knot": Program("knot", require_knot, path="examples/knot"),
    "knot_graph": under("graph", "examples/knot", require_knot),
    "knot_fifo": under("fifo", "examples/knot", require_knot),
    "knot_pthreads": Program("knot_pthreads", require_knot, path="examples/knot_pthreads"),
    "nginx": Program("nginx", require_nginx),
    "knot_flight": Program("knot, flight", require_knot, path="examples/knot", variables=FLIGHT),
    "kvstore": Program("kvstore", require_kvstore, path="examples/kvstore"),
    "kvstore_flight": Program("kvstore, flight", require_kvstore, path="examples/kvstore", variables=FLIGHT),
    "always_on": Program("ldb-c++", require_linked_stacks, path="bench/always_on/bench_always_on"),
    "always_on_plain": Program("plain", path="bench/always_on/bench_always_on_plain"),
}
