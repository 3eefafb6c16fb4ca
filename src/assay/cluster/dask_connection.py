"""The coordinator's calls to Dask. None of them waits: answers and news come back as events, in one queue."""

from __future__ import annotations

import asyncio
import contextlib
import pickle
import queue
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple

from distributed import Client

from assay.cluster import agent
from assay.cluster.messages import Command, StartPermit
from assay.process.fork_server import TEARDOWN_LIMIT_S

_LIST_WORKERS_EVERY_S = 0.2
_QUICK_CLOSE_S = 5.0
_OPENING_AT_ONCE = 8


class WorkerList(NamedTuple):
    """The workers that the scheduler has now."""

    addresses: frozenset[str]


class Envelope(NamedTuple):
    """A pickled `MessageBundle`, and who sent it."""

    address: str
    guard_pid: int
    bundle: bytes


class Unreachable(NamedTuple):
    """A call to this worker failed."""

    address: str


class Disconnected(NamedTuple):
    """The scheduler was lost."""

    why: str


class DaskConnection:
    """One run's use of a Dask client. `run` names its queue, its tasks and its resources."""

    def __init__(self, client: Client, run: str) -> None:
        self.client = client
        self.run = run
        self._dask: Any = client
        self._events: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._threads = ThreadPoolExecutor(_OPENING_AT_ONCE)
        self._background_calls: list[Future[None]] = []
        self._listening = self._start(self._listen())

    def _start(self, work: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(work, self._dask.loop.asyncio_loop)

    async def _listen(self) -> None:
        try:
            await self._dask.scheduler.queue_create(name=self.run)
            async with asyncio.TaskGroup() as group:
                group.create_task(self._read_envelopes())
                group.create_task(self._update_worker_list())
        except Exception as error:
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            self._events.put(Disconnected(str(cause) or type(cause).__name__))

    async def _read_envelopes(self) -> None:
        while True:
            records = [await self._dask.scheduler.queue_get(name=self.run)]
            while records:
                for record in records:
                    self._events.put(Envelope(*record["value"]))
                # One round trip for each message would cap the number of workers that can be heard.
                records = await self._dask.scheduler.queue_get(name=self.run, batch=True)

    async def _update_worker_list(self) -> None:
        while True:
            self._events.put(WorkerList(frozenset(await self._dask.scheduler.ncores())))
            await asyncio.sleep(_LIST_WORKERS_EVERY_S)

    def events(self, timeout_s: float) -> Iterator[Any]:
        """Those that have come by now, after waiting this long for the first."""
        try:
            yield self._events.get(timeout=max(timeout_s, 0))
        except queue.Empty:
            return
        for _ in range(self._events.qsize()):
            yield self._events.get()

    def in_background(self, work: Callable[[], object]) -> None:
        """Call `work` on another thread. What it returns is an event."""
        self._background_calls = [future for future in self._background_calls if not future.done()]
        self._background_calls.append(self._threads.submit(lambda: self._events.put(work())))

    def call(self, address: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Waits, so it is for background work only."""
        return self._dask.run(function, *arguments, workers=[address])[address]

    def submit(
        self, submission_id: str, task: bytes, resources: Mapping[str, float], among: Sequence[str] | None
    ) -> Any:
        return self._dask.submit(
            agent.perform,
            self.run,
            submission_id,
            task,
            key=f"{self.run}-{submission_id}",
            resources=resources,
            workers=among,
        )

    def tell(self, address: str, command: Command) -> None:
        self._start(self._send(address, agent.tell, pickle.dumps(command)))

    def answer_start_request(self, address: str, submission_id: str, permit: StartPermit | None) -> None:
        """Without a permit, the task ends at once."""
        pickled = pickle.dumps(permit) if permit else None
        self._start(self._send(address, agent.answer_start_request, submission_id, pickled))

    def close_tunnels(self, address: str) -> None:
        self._start(self._send(address, agent.close_tunnels))

    def abandon(self, address: str) -> None:
        self._start(self._stop_agents([address]))

    async def _send(self, address: str, function: Callable[..., Any], *arguments: Any) -> None:
        try:
            await self._dask.run(function, self.run, *arguments, workers=[address])
        except Exception:
            self._events.put(Unreachable(address))

    async def _stop_agents(self, addresses: Sequence[str]) -> None:
        with contextlib.suppress(Exception):
            await self._dask.run(agent.stop_agent, self.run, workers=list(addresses), on_error="ignore")

    def close(self, addresses: Sequence[str], *, patient: bool) -> None:
        """An agent that is missed here closes by itself once our client has gone."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        # An agent that is being opened would open after it was told to close.
        wait([future for future in self._background_calls if future.running()], _QUICK_CLOSE_S)
        with contextlib.suppress(Exception):
            if addresses:
                self._start(self._stop_agents(addresses)).result(TEARDOWN_LIMIT_S if patient else _QUICK_CLOSE_S)
        self._listening.cancel()
        with contextlib.suppress(Exception):
            self._dask._send_to_scheduler({"op": "queue_release", "name": self.run})
