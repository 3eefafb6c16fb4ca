"""All that runs inside a Dask worker: for each run, a link between its tasks and its guard process.

Nothing here blocks or runs a plugin's code, so the Dask worker goes on answering whatever the cases do.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Mapping
from typing import Any

from distributed import Reschedule, get_worker

from assay.cluster import messages
from assay.cluster.layout import Probe, sees_our_files
from assay.cluster.variables import for_worker
from assay.model.problems import Problem
from assay.process.channel import Channel
from assay.process.programs import PYTHON_FLAGS

_COORDINATOR_CHECK_S = 2.0
_GPU_NAMES = ("gpus", "gpu", "GPU", "GPUS")
_GPU_LISTS = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES")

_outposts: dict[tuple[str, str], _Outpost] = {}


class _Outpost:
    def __init__(self, worker: Any, run: str, client: str, env: Mapping[str, str]) -> None:
        self._worker = worker
        self._run = run
        self._loop = asyncio.get_running_loop()
        (stream, their_stream), (bell, their_bell) = socket.socketpair(), socket.socketpair()
        self._channel = Channel(stream, bell)
        with their_stream, their_bell:
            theirs = (their_stream.fileno(), their_bell.fileno())
            command = [sys.executable, *PYTHON_FLAGS, "-m", "assay.cluster.guard", *map(str, theirs)]
            # In a session of its own, so that it outlives whatever ends the worker's process group.
            self.guard = subprocess.Popen(
                command, env=env, stdin=subprocess.DEVNULL, pass_fds=theirs, start_new_session=True
            )
        self._heard: asyncio.Queue[Any] = asyncio.Queue()
        self._clearances: dict[str, asyncio.Future[Any]] = {}
        self._endings: dict[str, asyncio.Future[Any]] = {}
        self.closed = False
        self._loop.add_reader(self._channel.fileno(), self._read)
        self._chores = [self._loop.create_task(self._watch(client))]

    async def set_up(self, setup: bytes, resources: Mapping[str, float]) -> Problem | None:
        self.tell(setup)
        problem = await self._heard.get()
        if problem is None:
            self._chores.append(self._loop.create_task(self._forward()))
            await self._worker.set_resources(**resources)
            return None
        await self.close()
        return problem if isinstance(problem, Problem) else Problem("assay's process died there as it started")

    def tell(self, order: object) -> None:
        if not (self.closed or self._channel.post(order)):
            self._flush()

    def _flush(self) -> None:
        if not (self.closed or self._channel.flush()):
            self._loop.call_later(0.001, self._flush)

    def _read(self) -> None:
        while received := self._channel.receive():
            for message in received:
                self._heard.put_nowait(message)
        if received is None:
            self._loop.remove_reader(self._channel.fileno())
            self._heard.put_nowait(messages.GuardLost())

    async def _put(self, mail: bytes) -> None:
        await self._worker.scheduler.queue_put(name=self._run, data=(self._worker.address, self.guard.pid, mail))

    async def _say(self, ticket: str | None, message: object) -> None:
        await self._put(pickle.dumps(messages.Mail([(ticket, message)])))

    async def _forward(self) -> None:
        # Mail that could not be sent is missed by nobody only if the whole outpost counts as lost.
        with contextlib.suppress(Exception):
            while isinstance(post := await self._heard.get(), messages.Post):
                await self._put(post.mail)
                for ticket in post.in_step:
                    self.tell(messages.Proceed(ticket))
                for ticket in post.ended:
                    if ending := self._endings.pop(ticket, None):
                        ending.set_result(None)
        if not self.closed:
            self._shut()
            with contextlib.suppress(Exception):
                await self._say(None, messages.GuardLost())
            await self.close()

    async def _watch(self, client: str) -> None:
        """A cluster that is not ours outlives a killed coordinator, and must not keep its cases running."""
        while not self.closed:
            await asyncio.sleep(_COORDINATOR_CHECK_S)
            with contextlib.suppress(OSError):
                events = await self._worker.scheduler.events(topic=client)
                if not events or events[-1][1].get("action") == "remove-client":
                    await self.close()

    async def perform(self, ticket: str, task: bytes) -> None:
        answer = self._clearances[ticket] = self._loop.create_future()
        await self._say(ticket, messages.Asking())
        if (clearance := await answer) and not self.closed:
            ending = self._endings[ticket] = self._loop.create_future()
            self.tell(messages.Order(ticket, task, clearance))
            await ending

    def clear(self, ticket: str, clearance: bytes | None) -> None:
        if answer := self._clearances.pop(ticket, None):
            answer.set_result(clearance)

    def _shut(self) -> None:
        if self.closed:
            return
        self.closed = True
        self._loop.remove_reader(self._channel.fileno())
        self._channel.close()
        self._heard.put_nowait(messages.GuardLost())
        for waiting in (*self._clearances.values(), *self._endings.values()):
            waiting.set_result(None)
        self._clearances, self._endings = {}, {}

    async def close(self) -> None:
        """Returns once the guard, and so all that it started, has gone."""
        self._shut()
        while self.guard.poll() is None:
            await asyncio.sleep(0.005)
        if _outposts.get(key := (self._worker.address, self._run)) is self:
            del _outposts[key]


def survey(probe: Probe, dask_worker: Any) -> messages.Survey:
    declared = {
        name: int(count) for name, count in dask_worker.state.total_resources.items() if not name.startswith("assay-")
    }
    listed = next((os.environ[name] for name in _GPU_LISTS if name in os.environ), "")
    gpu_ids = [word for word in map(str.strip, listed.split(",")) if word not in ("", "-1", "NoDevFiles")]
    gpus = next((declared[name] for name in _GPU_NAMES if name in declared), len(gpu_ids))
    others = {name: count for name, count in declared.items() if name not in _GPU_NAMES}
    counts = {"cpus": dask_worker.state.nthreads, **others, "gpus": gpus}
    name, host = str(dask_worker.name), socket.gethostname()
    return messages.Survey(_machine(), name, host, os.getpid(), sees_our_files(probe), counts, gpu_ids)


def _machine() -> str:
    try:
        with open("/proc/sys/kernel/random/boot_id") as boot:
            return " ".join((boot.read().strip(), os.readlink("/proc/self/ns/net"), os.readlink("/proc/self/ns/pid")))
    except OSError:
        return socket.gethostname()


async def open_outpost(
    run: str,
    client: str,
    setup: bytes,
    variables: Mapping[str, str],
    resources: Mapping[str, float],
    dask_worker: Any,
) -> int | bytes:
    """Gives the guard's pid, or a pickled problem. The run's tasks need `resources`, so none comes here sooner."""
    await close_outpost(run, dask_worker)
    outpost = _outposts[dask_worker.address, run] = _Outpost(dask_worker, run, client, for_worker(variables))
    problem = await outpost.set_up(setup, resources)
    return pickle.dumps(problem) if problem else outpost.guard.pid


async def tell(run: str, order: bytes, dask_worker: Any) -> None:
    _outposts[dask_worker.address, run].tell(order)


async def clear(run: str, ticket: str, clearance: bytes | None, dask_worker: Any) -> None:
    _outposts[dask_worker.address, run].clear(ticket, clearance)


async def close_outpost(run: str, dask_worker: Any) -> None:
    if outpost := _outposts.get((dask_worker.address, run)):
        await outpost.close()


async def perform(run: str, ticket: str, task: bytes) -> None:
    """The Dask task. Its results go by the run's queue as they happen, not in its return value."""
    if (outpost := _outposts.get((get_worker().address, run))) is None or outpost.closed:
        await asyncio.sleep(0.2)
        raise Reschedule
    await outpost.perform(ticket, task)


def dask_setup(worker: Any) -> None:
    # Dask has no switch for this server, which asks for no certificate.
    worker.http_server.stop()
