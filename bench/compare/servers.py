"""A server that a benchmark starts on loopback, watches and stops."""

import os
import pwd
import re
import resource
import shutil
import signal
import stat
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from measurement import MeasurementError

PATIENCE_SECONDS = 30
POLL_SECONDS = 0.005
THREAD_KINDS = {"ldb-worker": "workers_cpu_ns", "ldb-scanner": "scanner_cpu_ns", "ldb-drain": "drain_cpu_ns"}


def wait_until(holds: Callable[[], object], claim: str) -> None:
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        if time.monotonic() > give_up:
            raise MeasurementError(f"waited {PATIENCE_SECONDS} s in vain until {claim}")
        time.sleep(POLL_SECONDS)


def most_descriptors() -> int:
    return resource.getrlimit(resource.RLIMIT_NOFILE)[1]


def number_in(pid: int, file: str, field: str) -> int:
    """From /proc. Zero if the field is not there, as with the memory of a process that has ended."""
    match = re.search(rf"^{field}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)
    return int(match[1]) if match else 0


def anyone_may_run(program: str) -> bool:
    path = Path(shutil.which(program) or program).resolve()
    return all(each.stat().st_mode & stat.S_IXOTH for each in (path, *path.parents))


@contextmanager
def started(
    command: list[str],
    log: Path,
    environment: dict[str, str] | None = None,
    descriptors: int | None = None,
    cpu: int | None = None,
) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs it in a process group of its own, which is killed on leaving. Root runs it as `nobody`, if that user can."""

    def confine() -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors or most_descriptors(),) * 2)
        if cpu is not None:
            os.sched_setaffinity(0, {cpu})

    user = pwd.getpwnam("nobody") if os.geteuid() == 0 and anyone_may_run(command[0]) else None
    if user:
        os.chown(log.parent, user.pw_uid, user.pw_gid)
    with log.open("w") as output:
        process = subprocess.Popen(
            command,
            env=environment,
            cwd=log.parent,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            preexec_fn=confine,
            start_new_session=True,
            user=user.pw_uid if user else None,
            group=user.pw_gid if user else None,
            extra_groups=[] if user else None,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Server:
    def __init__(self, process: "subprocess.Popen[bytes]", log: Path) -> None:
        self.process = process
        self.log = log
        self.pids = [process.pid]
        self.port = 0

    def require_alive(self) -> None:
        if self.process.poll() is not None:
            raise MeasurementError(f"a server ended with status {self.process.returncode}: {self.log.read_text()}")

    def await_port(self) -> None:
        """For a server that takes any free port, and names it."""

        def names_port() -> bool:
            self.require_alive()
            match = re.search(r"listening on 127\.0\.0\.1:(\d+)\n", self.log.read_text())
            self.port = int(match[1]) if match else 0
            return bool(match)

        wait_until(names_port, "the server named its port")

    def await_worker(self) -> None:
        """For a server that forks one worker, once it is listening."""

        def has_worker() -> bool:
            self.require_alive()
            for each in Path("/proc").glob("[0-9]*"):
                with suppress(OSError):  # it has ended meanwhile
                    if number_in(int(each.name), "status", "PPid") == self.process.pid:
                        self.pids.append(int(each.name))
            return len(self.pids) > 1

        wait_until(has_worker, "the server forked its worker")

    def cpu_ns(self) -> int:
        """User and system time, of every thread. The clock's id is what clock_getcpuclockid(3) gives."""
        return sum(time.clock_gettime_ns(~pid << 3 | 2) for pid in self.pids)

    def costs(self) -> dict[str, int]:
        """The CPU time of the whole server, and of each kind of ldb's kernel threads."""
        costs = dict.fromkeys(THREAD_KINDS.values(), 0)
        for task in Path(f"/proc/{self.process.pid}/task").iterdir():
            with suppress(OSError):  # it has ended meanwhile
                if counter := THREAD_KINDS.get((task / "comm").read_text().rstrip("-0123456789\n")):
                    costs[counter] += int((task / "schedstat").read_text().split()[0])
        return costs | {"request_cpu_ns": self.cpu_ns()}

    def costs_since(self, before: dict[str, int], requests: int) -> dict[str, float]:
        return {counter: (now - before[counter]) / requests for counter, now in self.costs().items()}

    def descriptors(self) -> int:
        return sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in self.pids)

    def peak_bytes(self) -> int:
        return number_in(self.process.pid, "status", "VmHWM") * 1024
