"""Standing between a stdio client and its server: every byte is passed on, and every message is noted."""

import contextlib
import os
import select
import sys
import threading
import time
from collections.abc import Callable

from assay.formats.mcp.exchange import Exchange
from assay.formats.mcp.http_bridge import HttpBridge
from assay.process.capture import Log
from assay.process.http_client import HttpAddress
from assay.process.interrupts import Cancelled
from assay.process.launch import describe_exit, launch as start_program
from assay.process.processes import Processes
from assay.process.supervisor import TICK_S, Supervisor
from assay.protocols.mcp.server import Launch

# How long a server may go on answering after the client's last word.
_WIND_DOWN_S = 5.0
_LONGEST_LINE = 64 << 20


class _LineTap(Log):
    """Hands a stream's bytes to `pass_on` as they come, and its whole lines to `note`."""

    def __init__(self, note: Callable[[bytes], None], pass_on: Callable[[bytes], object]) -> None:
        super().__init__()
        self._note = note
        self._pass_on = pass_on
        self._begun = bytearray()

    def write(self, chunk: bytes) -> None:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            self._note(bytes(self._begun + end))
            self._begun.clear()
        if len(self._begun) < _LONGEST_LINE:
            self._begun += rest
        self._pass_on(chunk)


def relay(launch: Launch, supervisor: Supervisor, client: int, exchange: Exchange, save: Callable[[], None]) -> bool:
    """Until either side ends, or we are told to. False if the server failed. `client` is its output's descriptor."""
    # A signal then ends a wait, and never a message half noted or a file half written.
    supervisor.interrupts.shielded += 1
    if launch.url:
        return _relay_to_url(launch, supervisor, client, exchange, save)
    with contextlib.closing(Processes(supervisor)) as processes:
        server = processes.adopt(
            lambda streams: start_program(launch.command, launch.env, launch.cwd, (streams[0], streams[1], 2)),
            None,
            _LineTap(exchange.server_said, _tell_client),
            merge_stderr=True,
        )
        from_client = _LineTap(exchange.client_said, lambda chunk: processes.write(server, chunk))
        with contextlib.suppress(Cancelled):
            _read_client(supervisor, client, from_client, lambda: server.exit_code is not None)
            if server.exit_code is None:
                processes.close_stdin(server)
                if not processes.wait(lambda: server.exit_code is not None, _WIND_DOWN_S):
                    exchange.warn("the server did not exit on end of input, for which the test will fail")
        if server.exit_code:
            exchange.warn(f"the server {describe_exit(server.exit_code)}")
        # Before the server is ended, which may take longer than the client waits.
        save()
        return not server.exit_code


def _relay_to_url(
    launch: Launch, supervisor: Supervisor, client: int, exchange: Exchange, save: Callable[[], None]
) -> bool:
    turn = threading.Lock()

    def from_server(line: bytes, is_its_own: bool) -> None:
        with turn:
            if is_its_own:
                exchange.server_said(line)
            _tell_client(line + b"\n")

    def to_server(line: bytes) -> None:
        with turn:
            exchange.client_said(line)
        bridge.send(line)

    bridge = HttpBridge(HttpAddress(launch.url or "", launch.headers), from_server)
    with contextlib.suppress(Cancelled):
        _read_client(supervisor, client, _LineTap(to_server, len), lambda: False)
        supervisor.wait(bridge.is_idle, time.monotonic() + _WIND_DOWN_S)
    with turn:
        for failure in bridge.failures:
            exchange.warn(failure)
        save()
    bridge.close()
    return not bridge.failures


def _read_client(supervisor: Supervisor, client: int, tap: _LineTap, server_has_gone: Callable[[], bool]) -> None:
    while not server_has_gone():
        if supervisor.wait_for(client, select.POLLIN, time.monotonic() + TICK_S):
            try:
                chunk = os.read(client, 1 << 16)
            except BlockingIOError:
                continue
            except OSError:
                return
            if not chunk:
                return
            tap.write(chunk)


def _tell_client(data: bytes) -> None:
    rest, descriptor = memoryview(data), sys.stdout.fileno()
    # A client that has gone is found out by its end of input.
    with contextlib.suppress(OSError):
        while rest:
            try:
                rest = rest[os.write(descriptor, rest) :]
            except BlockingIOError:
                select.select([], [descriptor], [])
