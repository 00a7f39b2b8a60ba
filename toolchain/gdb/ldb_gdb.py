"""gdb commands for ldb's threads, in a live process or a core file. Load them with `source`, and see `help ldb`.

They only read. To show a parked thread, an unwinder passes its saved registers off as those of the caller of a kernel
thread's innermost frame. So the rest of gdb works on its frames, and no register is written, which a core would refuse.
"""

import os
import re
import struct
from dataclasses import dataclass
from typing import Any, BinaryIO, Iterator

import gdb  # type: ignore[import]
import gdb.unwinder  # type: ignore[import]

WORD = 8
PAGE = 4096

# As in sched/debugger_view.cpp.
VIEW_VERSION = 1
VIEW_FIELDS = ("version first_worker switch_resumes words_pushed_by_switch id context state slot waits_in waits_at "
               "spawn_site notes awaited_object awaited_name").split()
REASON_COUNT = 32

# As in the trace format, and in sched/wait_slot.hpp.
YIELD, JOIN, LOCK, SHARED_LOCK = 3, 5, 6, 7
PARKED_BIT = 4

SAVED_REGISTERS = ["r12", "r13", "r14", "r15", "rbx", "rbp"]  # just below the address at which a context resumes
MOST_WORDS_IN_A_CONTEXT = 12
LONGEST_NAME = 256
USUAL_LIMIT = 200
MOST_FRAMES_SEARCHED = 64
LIBRARY_FUNCTION = re.compile(r"(ldb::|std::|ldb_|__)")


def read(address: int, size: int = WORD) -> int:
    return int.from_bytes(gdb.selected_inferior().read_memory(address, size), "little")


def text_at(address: int, size: int = LONGEST_NAME) -> str:
    letters = bytearray()
    while len(letters) < min(size, LONGEST_NAME) and (letter := read(address + len(letters), 1)):
        letters.append(letter)
    return letters.decode(errors="replace")


def quoted(name: str) -> str:
    return '"' + "".join(each if each.isprintable() and each not in '"\\' else ascii(each)[1:-1].replace('"', '\\"')
                         for each in name) + '"'


@dataclass
class Thread:
    id: int
    record: int
    worker: tuple[int, int] | None  # the index and the kernel thread of the one that it is running on


class Runtime:
    """The process as it is now."""

    def __init__(self) -> None:
        try:
            address = int(gdb.parse_and_eval("(unsigned long) &ldb_debugger_view"))
        except gdb.error as error:
            raise gdb.GdbError("This program has not loaded ldb, or its symbols have been stripped.") from error
        if gdb.selected_thread() is None:
            raise gdb.GdbError("There is no process and no core file.")
        self.view = {name: read(address + WORD * index) for index, name in enumerate(VIEW_FIELDS)}
        self.reasons = address + WORD * len(VIEW_FIELDS)
        if self.view["version"] != VIEW_VERSION:
            raise gdb.GdbError("This script is of another version of ldb than the program.")

    def field(self, thread: Thread, name: str, size: int = WORD) -> int:
        return read(thread.record + self.view[name], size)

    def threads(self) -> list[Thread]:
        running, firsts = {}, []
        for entry in linked_from(self.view["first_worker"]):
            index, kernel_thread, first, current = (read(entry + WORD * place) for place in range(1, 5))
            running[read(current)] = index, kernel_thread
            firsts.append(read(first))
        records = {record for first in firsts for record in linked_from(first)}
        found = [Thread(read(record + self.view["id"]), record, running.get(record)) for record in records]
        return sorted(found, key=lambda each: each.id)

    def thread(self, word: str) -> Thread:
        for each in self.threads():
            if str(each.id) == word:
                return each
        raise gdb.GdbError(f"There is no ldb thread {quoted(word)}. For the ids, use: ldb threads")

    def name(self, thread: Thread) -> str:
        notes = self.field(thread, "notes")
        return quoted(text_at(read(notes), read(notes + WORD))) if notes and read(notes + WORD) else ""

    def state(self, thread: Thread) -> str:
        if thread.worker is not None:
            return f"running on worker {thread.worker[0]}"
        if not self.field(thread, "state"):
            return "not started"
        why = self.field(thread, "waits_in", 1)
        if not YIELD < why < REASON_COUNT or not (self.field(thread, "slot", 4) & PARKED_BIT or why == JOIN):
            return "runnable"
        words = "waiting in " + text_at(read(self.reasons + WORD * why))
        try:
            point = self.field(thread, "waits_at")
            awaited, name = read(point + self.view["awaited_object"]), read(point + self.view["awaited_name"])
            words += " " + quoted(text_at(name)) if name else ""
            if why == JOIN and awaited:
                words += f" for thread {awaited}"
            if why in (LOCK, SHARED_LOCK) and read(awaited):
                words += f", held by thread {read(awaited)}"
        except gdb.MemoryError:
            pass  # it was being woken
        return words

    def registers(self, thread: Thread) -> dict[str, int]:
        """As they will be when the thread's switch returns."""
        if not self.field(thread, "state"):
            site = gdb.find_pc_line(self.field(thread, "spawn_site") - 1)
            place = f" It was spawned at {site.symtab.filename}:{site.line}." if site.symtab else ""
            raise gdb.GdbError(f"Thread {thread.id} has not started, so it has no stack.{place}")
        context = self.field(thread, "context")
        for slot in range(context + WORD * len(SAVED_REGISTERS), context + WORD * MOST_WORDS_IN_A_CONTEXT, WORD):
            if read(slot) == self.view["switch_resumes"]:
                saved = {name: read(slot + WORD * (index - len(SAVED_REGISTERS)))
                         for index, name in enumerate(SAVED_REGISTERS)}
                returns = slot + WORD * (1 + self.view["words_pushed_by_switch"])
                return saved | {"rip": read(returns), "rsp": returns + WORD}
        raise gdb.GdbError(f"Thread {thread.id} is in the middle of a switch, on one of gdb's own threads.")


def linked_from(first: int) -> Iterator[int]:
    """Of a list or a ring whose nodes begin with their link. The process may have stopped while changing it."""
    seen = {0}
    while first not in seen:
        seen.add(first)
        yield first
        first = read(first)


@dataclass
class FrameId:
    sp: Any
    pc: Any


class Graft(gdb.unwinder.Unwinder):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("ldb")
        self.registers: dict[str, int] = {}
        self.host_stack = 0

    def __call__(self, pending: Any) -> Any:
        if not self.registers or int(pending.read_register("rsp")) != self.host_stack:
            return None
        pointer = pending.read_register("rsp").type

        def value(number: int) -> Any:
            return gdb.Value(number.to_bytes(WORD, "little"), pointer)

        # An id below the thread's frames, or gdb would take the stack for corrupt.
        caller = pending.create_unwind_info(FrameId(value(self.registers["rsp"] - WORD), pending.read_register("rip")))
        for name, number in self.registers.items():
            caller.add_saved_register(name, value(number))
        return caller

    def remove(self, _event: Any = None) -> None:
        if self.registers:
            self.registers = {}
            gdb.invalidate_cached_frames()

    def show(self, runtime: Runtime, thread: Thread) -> Any:
        """Gives the thread's innermost frame."""
        self.remove()
        if thread.worker is not None:
            for each in gdb.selected_inferior().threads():
                if each.ptid[1] == thread.worker[1]:
                    each.switch()
                    return gdb.newest_frame()
            raise gdb.GdbError(f"Thread {thread.id} runs on the kernel thread {thread.worker[1]}, which gdb lacks.")
        registers = runtime.registers(thread)
        self.host_stack = int(gdb.newest_frame().read_register("rsp"))
        self.registers = registers
        gdb.invalidate_cached_frames()
        frame = gdb.newest_frame()
        while int(frame.read_register("rsp")) == self.host_stack:
            frame = frame.older()
        return frame


GRAFT = Graft()


def users_frame(innermost: Any) -> Any:
    frame = innermost
    for _ in range(MOST_FRAMES_SEARCHED):
        if frame is None:
            break
        source = frame.find_sal().symtab
        is_library = not source or re.search(r"^/usr/include/|/include/ldb/|(^|/)sysdeps/", source.filename)
        if not is_library and not LIBRARY_FUNCTION.match(frame.name() or "__") and not gdb.solib_name(frame.pc()):
            return frame
        frame = frame.older()
    return None


class KeptSelection:
    def __enter__(self) -> None:
        self.kept = gdb.selected_thread(), gdb.selected_frame().level(), GRAFT.registers, GRAFT.host_stack

    def __exit__(self, *_: Any) -> None:
        thread, level, GRAFT.registers, GRAFT.host_stack = self.kept
        thread.switch()
        gdb.invalidate_cached_frames()
        gdb.execute(f"select-frame {level}")


def place_of(runtime: Runtime, thread: Thread) -> str:
    try:
        frame = users_frame(GRAFT.show(runtime, thread))
    except (gdb.GdbError, gdb.error):
        return ""
    if frame is None:
        return ""
    line = frame.find_sal()
    return f"{frame.name()} at {line.symtab.filename.rpartition('/')[2]}:{line.line}"


class Ldb(gdb.Command):  # type: ignore[misc]
    """Look at ldb's threads."""


class Threads(gdb.Command):  # type: ignore[misc]
    """List ldb's threads, with what each waits for and where.
Usage: ldb threads [COUNT | all]
Without an argument it lists the first 200."""

    def invoke(self, argument: str, _from_terminal: bool) -> None:
        if not re.fullmatch(r"(\d+|all)?", argument, re.ASCII):
            raise gdb.GdbError("Usage: ldb threads [COUNT | all]")
        runtime = Runtime()
        threads = runtime.threads()
        shown = threads if argument == "all" else threads[:int(argument or USUAL_LIMIT)]
        with KeptSelection():
            rows = [(str(each.id), runtime.name(each), runtime.state(each), place_of(runtime, each)) for each in shown]
        rows.insert(0, ("Id", "Name", "State", "Where"))
        widths = [max(map(len, column)) for column in zip(*rows)]
        for row in rows:
            gdb.write("  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() + "\n")
        if len(shown) < len(threads):
            gdb.write(f"and {len(threads) - len(shown)} more; use: ldb threads all\n")


class Backtrace(gdb.Command):  # type: ignore[misc]
    """Print an ldb thread's backtrace. With `full`, print its locals too.
Usage: ldb backtrace ID [full]"""

    def invoke(self, argument: str, _from_terminal: bool) -> None:
        words = argument.split()
        if not words or words[1:] not in ([], ["full"]):
            raise gdb.GdbError("Usage: ldb backtrace ID [full]")
        runtime = Runtime()
        with KeptSelection():
            level = GRAFT.show(runtime, runtime.thread(words[0])).level()
            text = gdb.execute(" ".join(["backtrace", *words[1:]]), to_string=True)
        first = re.search(rf"^#{level} ", text, re.MULTILINE)
        gdb.write(text[first.start() if first else 0:])


class Select(gdb.Command):  # type: ignore[misc]
    """Select an ldb thread's frames, for `backtrace`, `up`, `info locals` and `print`.
Usage: ldb thread [ID]
A parked thread's frames stand above one that is not its own.
Without an id, go back to the kernel thread's frames. Do so before you step."""

    def invoke(self, argument: str, _from_terminal: bool) -> None:
        if argument:
            runtime = Runtime()
            innermost = GRAFT.show(runtime, runtime.thread(argument))
            (users_frame(innermost) or innermost).select()
        else:
            GRAFT.remove()
        gdb.execute("frame")


def writable_segments(core: BinaryIO) -> list[tuple[int, ...]]:
    """The offset in the file, the address and the size of each."""
    loadable, writable = 1, 2
    table, entry_size, count = struct.unpack("<32xQ14xHH", core.read(58))
    core.seek(table)
    entries = [struct.unpack_from("<IIQQ8xQ", core.read(entry_size)) for _ in range(count)]
    return [entry[2:] for entry in entries if entry[0] == loadable and entry[1] & writable]


def bytes_at(address: int, size: int) -> bytes | None:
    try:
        return bytes(gdb.selected_inferior().read_memory(address, size))
    except gdb.MemoryError:
        return None


class Core(gdb.Command):  # type: ignore[misc]
    """Save a core file that has the threads' stacks.
Usage: ldb core FILE
gdb's own command gives up on a mapping at its first guard page, and ldb's stacks lie between such pages."""

    def invoke(self, argument: str, _from_terminal: bool) -> None:
        if not argument:
            raise gdb.GdbError("Usage: ldb core FILE")
        GRAFT.remove()
        gdb.execute(f"generate-core-file {argument}")
        piece = 256 * PAGE
        with open(os.path.expanduser(argument), "r+b") as core:
            for offset, address, size in writable_segments(core):
                failures = (at for at in range(0, size, piece) if not bytes_at(address + at, min(piece, size - at)))
                for at in range(next(failures, size), size, PAGE):
                    page = bytes_at(address + at, PAGE)
                    if page and page.count(0) < PAGE:
                        core.seek(offset + at)
                        core.write(page)


gdb.unwinder.register_unwinder(None, GRAFT, replace=True)
gdb.events.cont.connect(GRAFT.remove)
gdb.events.exited.connect(GRAFT.remove)
Ldb("ldb", gdb.COMMAND_STACK, gdb.COMPLETE_COMMAND, True)
Threads("ldb threads", gdb.COMMAND_STACK)
Backtrace("ldb backtrace", gdb.COMMAND_STACK)
Backtrace("ldb bt", gdb.COMMAND_STACK)
Select("ldb thread", gdb.COMMAND_STACK)
Core("ldb core", gdb.COMMAND_FILES, gdb.COMPLETE_FILENAME)
