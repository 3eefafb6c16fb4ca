"""Tunnels to a target's service, so that its loopback ports answer on every worker's machine.

The bytes travel over Dask's own connections, with their TLS, so the service listens nowhere new.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import re
from collections.abc import Collection
from typing import Any

from distributed.comm.core import connect
from distributed.core import Status

from assay.model.request import Target
from assay.process.servers import address_of, is_this_machine

_CHUNK_BYTES = 1 << 18
_HANDLER = "assay-tunnel"
_LOOPBACK_PORT = re.compile(r"\b(?:127\.0\.0\.1|0\.0\.0\.0|localhost):(\d{1,5})\b")


def service_ports(target: Target | None) -> set[int] | None:
    """The loopback ports that a target names. None if its cases may reach its service in some other local way."""
    if not (target and target.service and (address := address_of(target.service.ready_url))):
        return None
    ports = set(map(int, _LOOPBACK_PORT.findall(f"{target.service.ready_url} {target.env} {target.settings}")))
    host, port = address
    return None if is_this_machine(host) and port not in ports else ports


class Tunnels:
    """One agent's listening ends. Any agent's worker can be the far end."""

    def __init__(self, worker: Any) -> None:
        self._worker = worker
        self._servers: dict[int, asyncio.Server] = {}
        worker.handlers[_HANDLER] = _far_end

    async def open(self, far_address: str, ports: Collection[int]) -> None:
        """Raises OSError if a port is taken here: a case would then test whatever listens there."""
        for port in ports:
            if port not in self._servers:
                serve = functools.partial(self._near_end, far_address, port)
                self._servers[port] = await asyncio.start_server(serve, "127.0.0.1", port)

    def close(self) -> None:
        while self._servers:
            self._servers.popitem()[1].close()

    async def _near_end(
        self, far_address: str, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError):
            comm = await connect(far_address, **self._worker.connection_args)  # type: ignore[no-untyped-call]
            await comm.write({"op": _HANDLER, "port": port, "reply": False})
            await _relay(comm, reader, writer)


async def _far_end(comm: Any, port: int) -> Status:
    try:
        reader, writer = await asyncio.open_connection("localhost", port)
    except OSError:
        comm.abort()
    else:
        with contextlib.closing(writer):
            await _relay(comm, reader, writer)
    return Status.dont_reply


async def _relay(comm: Any, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Copy both ways until both have ended, or one breaks. An empty message is the end of one way."""

    async def outwards() -> None:
        while data := await reader.read(_CHUNK_BYTES):
            await comm.write(data)
        await comm.write(b"")

    async def inwards() -> None:
        while data := await comm.read():
            writer.write(data)
            await writer.drain()
        writer.write_eof()

    try:
        async with asyncio.TaskGroup() as group:
            group.create_task(outwards())
            group.create_task(inwards())
    except* OSError:
        comm.abort()
    else:
        await comm.close()
