"""The coordinator's calls to Dask. None of them waits: answers and news come back as events, in one queue."""

from __future__ import annotations

import asyncio
import contextlib
import pickle
import queue
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Any, NamedTuple

from assay.cluster import agent
from assay.process.fork_server import TEARDOWN_LIMIT_S

if TYPE_CHECKING:
    from distributed import Client

_ROSTER_S = 0.2
_HASTY_S = 5.0
_OPENING_AT_ONCE = 8


class Roster(NamedTuple):
    addresses: frozenset[str]


class Letter(NamedTuple):
    address: str
    guard_pid: int
    mail: bytes


class Unreachable(NamedTuple):
    address: str


class Disconnected(NamedTuple):
    why: str


class Link:
    def __init__(self, client: Client, run: str) -> None:
        self.client = client
        self.run = run
        self._dask: Any = client
        self._events: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._threads = ThreadPoolExecutor(_OPENING_AT_ONCE)
        self._in_hand: list[Future[None]] = []
        self._listening = self._start(self._listen())

    def _start(self, work: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(work, self._dask.loop.asyncio_loop)

    async def _listen(self) -> None:
        try:
            await self._dask.scheduler.queue_create(name=self.run)
            async with asyncio.TaskGroup() as group:
                group.create_task(self._read_letters())
                group.create_task(self._call_the_roll())
        except Exception as error:
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            self._events.put(Disconnected(str(cause) or type(cause).__name__))

    async def _read_letters(self) -> None:
        while True:
            records = [await self._dask.scheduler.queue_get(name=self.run)]
            while records:
                for record in records:
                    self._events.put(Letter(*record["value"]))
                # One round trip for each letter would cap the number of workers that can be heard.
                records = await self._dask.scheduler.queue_get(name=self.run, batch=True)

    async def _call_the_roll(self) -> None:
        while True:
            self._events.put(Roster(frozenset(await self._dask.scheduler.ncores())))
            await asyncio.sleep(_ROSTER_S)

    def events(self, timeout_s: float) -> Iterator[Any]:
        """Those that have come by now, after waiting this long for the first."""
        try:
            yield self._events.get(timeout=max(timeout_s, 0))
        except queue.Empty:
            return
        for _ in range(self._events.qsize()):
            yield self._events.get()

    def in_background(self, work: Callable[[], object]) -> None:
        """What `work` returns is an event."""
        self._in_hand = [future for future in self._in_hand if not future.done()]
        self._in_hand.append(self._threads.submit(lambda: self._events.put(work())))

    def call(self, address: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Waits, so it is for background work only."""
        return self._dask.run(function, *arguments, workers=[address])[address]

    def submit(self, ticket: str, task: bytes, resources: Mapping[str, float], among: Sequence[str] | None) -> Any:
        return self._dask.submit(
            agent.perform, self.run, ticket, task, key=f"{self.run}-{ticket}", resources=resources, workers=among
        )

    def tell(self, address: str, order: object) -> None:
        self._start(self._send(address, agent.tell, pickle.dumps(order)))

    def clear(self, address: str, ticket: str, clearance: object | None) -> None:
        self._start(self._send(address, agent.clear, ticket, clearance and pickle.dumps(clearance)))

    def abandon(self, address: str) -> None:
        self._start(self._close_outposts([address]))

    async def _send(self, address: str, function: Callable[..., Any], *arguments: Any) -> None:
        try:
            await self._dask.run(function, self.run, *arguments, workers=[address])
        except Exception:
            self._events.put(Unreachable(address))

    async def _close_outposts(self, addresses: Sequence[str]) -> None:
        with contextlib.suppress(Exception):
            await self._dask.run(agent.close_outpost, self.run, workers=list(addresses), on_error="ignore")

    def close(self, addresses: Sequence[str], *, patient: bool) -> None:
        """An outpost that is missed here closes by itself once our client has gone."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        # An outpost that is being opened would open after it was told to close.
        wait([future for future in self._in_hand if future.running()], _HASTY_S)
        with contextlib.suppress(Exception):
            if addresses:
                self._start(self._close_outposts(addresses)).result(TEARDOWN_LIMIT_S if patient else _HASTY_S)
        self._listening.cancel()
        with contextlib.suppress(Exception):
            self._dask._send_to_scheduler({"op": "queue_release", "name": self.run})
