"""What the tests with other people's tools share: getting those tools, and writing traces to the nanosecond."""

import os
import shutil
import struct
import subprocess
import sys
import tempfile
import unittest
import zlib
from pathlib import Path

SKIPPED = 77  # to Meson
INSTALL_SECONDS = 300
RUN_SECONDS = 240

SPAWN, SWITCH, WAKE, ACQUIRE, RELEASE, REQUEST_BEGIN, REQUEST_END = 1, 2, 3, 4, 5, 6, 9
EXIT, LOCK, CONDITION = 2, 6, 8

AWKWARD_NAME = b'a"b\n;<script>\x1b[2J\xff'
AWKWARD_TEXT = r'a"b\n;<script>\x1b[2J\xff'


def skip(reason):
    print(f"skipped: {reason}")
    sys.exit(SKIPPED)


def from_conda_forge(name, pattern, *request):
    """The path that matches `pattern` in a package, which is installed into the build folder once."""
    prefix = Path(os.environ["BUILD_ROOT"]).resolve() / "test-tools" / name
    finished = prefix / "installed"
    if not finished.exists():
        if not shutil.which("micromamba"):
            skip(f"there is no micromamba to install {request[-1]} from conda-forge")
        shutil.rmtree(prefix, ignore_errors=True)
        command = ["micromamba", "create", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", *request]
        try:
            subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=INSTALL_SECONDS)
        except subprocess.SubprocessError as error:
            said = (error.stderr or b"").decode(errors="replace")
            skip(f"micromamba could not install {request[-1]}: {error}\n{said}")
        finished.touch()
    return next(prefix.glob(pattern))


def numbers(*values):
    encoded = bytearray()
    for value in values:
        while value > 127:
            encoded.append(value & 127 | 128)
            value >>= 7
        encoded.append(value)
    return encoded


def text(value):
    return numbers(len(value)) + value


def block(kind, payload):
    header = struct.pack("<III", kind, len(payload), zlib.crc32(payload))
    return header + struct.pack("<I", zlib.crc32(header)) + payload


class Trace:
    """As docs/trace-format.md has it. Names count from 1, and the events must fit one block."""

    def __init__(self, *names):
        self.names = names
        self.now = 0
        self.events = bytearray()
        self.zones = bytearray()
        self.objects = {}

    def add(self, time, kind, worker=0, detail=0, name=0, thread=0, other=0, object=0):
        all_but_site = 0x7B
        step = object - self.objects.get(kind, 0)
        zigzag = 2 * step if step >= 0 else -2 * step - 1
        self.events += numbers(kind, all_but_site, time - self.now, worker, detail, name, thread, other, zigzag)
        self.now = time
        self.objects[kind] = object

    def add_zone(self, thread, name, start, end):
        self.zones += numbers(thread, 0, 2, 2 * name, start, 2 * name + 1, end - start)

    def __bytes__(self):
        return b"".join([
            b"\x89LDB\r\n\x1a\n" + struct.pack("<I", 1),
            block(1, text(AWKWARD_NAME) + numbers(4711, 0, 2) + text(b"epoll") + numbers(1_000_000)),
            block(3, numbers(1) + b"".join(map(text, self.names))),
            block(8, self.zones),
            block(5, numbers(0, 0) + self.events),
            block(7, numbers(self.now, 0)),
        ])


def long_hold():
    """Request 1 waits from 2,003 ns to 5,000,007 ns for a lock. Everything has the awkward name."""
    trace = Trace(AWKWARD_NAME)
    for worker, thread in enumerate([1, 2]):
        trace.add(1000, SPAWN, worker, name=1, thread=thread)
        trace.add(1000, SWITCH, worker, other=thread)
    trace.add(1001, ACQUIRE, 0, name=1, thread=1, object=64)
    trace.add(2003, REQUEST_BEGIN, 1, name=1, thread=2, object=1)
    trace.add(2003, SWITCH, 1, LOCK, name=1, thread=2, object=64)
    trace.add_zone(1, 1, 3001, 4002)
    trace.add(5_000_007, RELEASE, 0, thread=1, object=64)
    trace.add(5_000_007, WAKE, 0, thread=2, other=1)
    trace.add(5_000_007, SWITCH, 1, other=2)
    trace.add(5_000_009, REQUEST_END, 1, thread=2, object=1)
    trace.add(5_000_010, SWITCH, 1, EXIT, thread=2)
    return trace


class ExportTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def output_of(self, *command, **options):
        ended = subprocess.run(command, capture_output=True, text=True, timeout=RUN_SECONDS, **options)
        self.assertEqual(ended.returncode, 0, ended.stderr)
        return ended.stdout

    def ldbprof(self, command, trace, *flags):
        path = self.folder / "run.ldb"
        path.write_bytes(bytes(trace))
        return self.output_of(os.environ["LDBPROF"], command, path, *flags)

    def export(self, trace, name, *flags):
        self.ldbprof("export", trace, "-o", self.folder / name, *flags)
        return self.folder / name
