"""Starts a server that takes no configuration file, with one worker, on the first CPU."""

import os
import socket
from contextlib import ExitStack
from pathlib import Path

from measurement import Measurement, environment_for
from programs import path_of
from servers import Server, started, wait_until


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def launch(measurement: Measurement, build: Path, folder: Path, stack: ExitStack, protocol: str = "http") -> Server:
    """It ends with `stack`. knot serves FOLDER/root, and a plain server speaks the protocol."""
    name, log, cpu = measurement.program, folder / "server.log", min(os.sched_getaffinity(0))
    if name == "redis":
        port = free_port()
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--appendonly", "no"]
        server = Server(stack.enter_context(started(command, log, cpu=cpu)), log)
        wait_until(lambda: server.process.poll() is not None or "Ready to accept" in log.read_text(), "Redis was ready")
        server.require_alive()
        server.port = port
        return server

    if name.startswith("knot"):
        arguments = ["--port", "0", str(folder / "root")]
    elif name.startswith("kvstore"):
        arguments = ["--port", "0", "--snapshot=off"]
    else:
        arguments = [f"--serve={protocol}"]
    command = [str(path_of(name, build.resolve())), *arguments]
    environment = environment_for(measurement, folder) | {"LDB_WORKERS": "1"}
    server = Server(stack.enter_context(started(command, log, environment, cpu=cpu)), log)
    server.await_port()
    return server
