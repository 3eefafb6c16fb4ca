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
from collections.abc import Collection, Mapping
from typing import Any

from distributed import Reschedule, get_worker

from assay.cluster import messages
from assay.cluster.layout import SharedFilesProbe, sees_our_files
from assay.cluster.tls_errors import keep_tls_errors_apart
from assay.cluster.tunnels import Tunnels
from assay.cluster.variables import for_worker
from assay.execute.gpus import visible_gpus
from assay.execute.hosts import job_hosts
from assay.model.problems import Problem
from assay.process.channel import Channel
from assay.process.programs import PYTHON_FLAGS

_COORDINATOR_CHECK_S = 2.0
_GPU_NAMES = ("gpus", "gpu", "GPU", "GPUS")

_agents: dict[tuple[str, str], WorkerAgent] = {}


class WorkerAgent:
    """Starts one run's guard, and passes messages between it and the coordinator."""

    def __init__(self, worker: Any, run: str, client: str, env: Mapping[str, str]) -> None:
        self._worker = worker
        self._run = run
        self._loop = asyncio.get_running_loop()
        stream, their_stream = socket.socketpair()
        bell, their_bell = socket.socketpair()
        self._channel = Channel(stream, bell)
        with their_stream, their_bell:
            theirs = (their_stream.fileno(), their_bell.fileno())
            command = [sys.executable, *PYTHON_FLAGS, "-m", "assay.cluster.guard", *map(str, theirs)]
            # In a session of its own, so that it outlives whatever ends the worker's process group.
            self.guard = subprocess.Popen(
                command, env=env, stdin=subprocess.DEVNULL, pass_fds=theirs, start_new_session=True
            )
        self._heard: asyncio.Queue[Any] = asyncio.Queue()
        self._permits: dict[str, asyncio.Future[Any]] = {}
        self._endings: dict[str, asyncio.Future[Any]] = {}
        self.closed = False
        self.tunnels = Tunnels(worker)
        self._loop.add_reader(self._channel.fileno(), self._read)
        self._background_tasks = [self._loop.create_task(self._watch(client))]

    async def set_up(self, setup: bytes, resources: Mapping[str, float]) -> Problem | None:
        self.tell(setup)
        problem = await self._heard.get()
        if problem is None:
            self._background_tasks.append(self._loop.create_task(self._forward()))
            await self._worker.set_resources(**resources)
            return None
        await self.close()
        return problem if isinstance(problem, Problem) else Problem("assay's process died there as it started")

    def tell(self, command: messages.Command | bytes) -> None:
        if not (self.closed or self._channel.post(command)):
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

    async def _put(self, bundle: bytes) -> None:
        await self._worker.scheduler.queue_put(name=self._run, data=(self._worker.address, self.guard.pid, bundle))

    async def _say(self, submission_id: str | None, message: messages.AgentMessage) -> None:
        await self._put(pickle.dumps(messages.MessageBundle([(submission_id, message)])))

    async def _forward(self) -> None:
        # A message that could not be sent is missed by nobody only if the whole agent counts as lost.
        with contextlib.suppress(Exception):
            while True:
                output = await self._heard.get()
                if not isinstance(output, messages.GuardOutput):
                    break
                await self._put(output.bundle)
                for submission_id in output.in_step:
                    self.tell(messages.Proceed(submission_id))
                for submission_id in output.ended:
                    if ending := self._endings.pop(submission_id, None):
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

    async def perform(self, submission_id: str, task: bytes) -> None:
        answer = self._permits[submission_id] = self._loop.create_future()
        await self._say(submission_id, messages.StartRequest())
        permit = await answer
        if permit and not self.closed:
            ending = self._endings[submission_id] = self._loop.create_future()
            self.tell(messages.RunTask(submission_id, task, permit))
            await ending

    def answer_start_request(self, submission_id: str, permit: bytes | None) -> None:
        if answer := self._permits.pop(submission_id, None):
            answer.set_result(permit)

    def _shut(self) -> None:
        if self.closed:
            return
        self.closed = True
        self.tunnels.close()
        self._loop.remove_reader(self._channel.fileno())
        self._channel.close()
        self._heard.put_nowait(messages.GuardLost())
        for waiting in (*self._permits.values(), *self._endings.values()):
            waiting.set_result(None)
        self._permits.clear()
        self._endings.clear()

    async def close(self) -> None:
        """Returns once the guard, and so all that it started, has gone."""
        self._shut()
        while self.guard.poll() is None:
            await asyncio.sleep(0.005)
        key = self._worker.address, self._run
        if _agents.get(key) is self:
            del _agents[key]


def describe_machine(probe: SharedFilesProbe, dask_worker: Any) -> messages.MachineInfo:
    declared = {
        name: int(count) for name, count in dask_worker.state.total_resources.items() if not name.startswith("assay-")
    }
    gpu_ids = visible_gpus() or []
    gpus = next((declared[name] for name in _GPU_NAMES if name in declared), len(gpu_ids))
    others = {name: count for name, count in declared.items() if name not in _GPU_NAMES}
    counts = {"cpus": dask_worker.state.nthreads, **others, "gpus": gpus}
    return messages.MachineInfo(
        machine_id=_machine_id(),
        name=str(dask_worker.name),
        host=socket.gethostname(),
        pid=os.getpid(),
        sees_our_files=sees_our_files(probe),
        counts=counts,
        gpu_ids=gpu_ids,
        cpu_ids=list(map(str, sorted(os.sched_getaffinity(0)))) if hasattr(os, "sched_getaffinity") else [],
        job_hosts=job_hosts(),
    )


def _machine_id() -> str:
    try:
        with open("/proc/sys/kernel/random/boot_id") as boot:
            return " ".join((boot.read().strip(), os.readlink("/proc/self/ns/net"), os.readlink("/proc/self/ns/pid")))
    except OSError:
        return socket.gethostname()


async def start_agent(
    run: str,
    client: str,
    setup: bytes,
    variables: Mapping[str, str],
    resources: Mapping[str, float],
    dask_worker: Any,
) -> int | bytes:
    """Gives the guard's pid, or a pickled problem. The run's tasks need `resources`, so none comes here sooner."""
    await stop_agent(run, dask_worker)
    agent = WorkerAgent(dask_worker, run, client, for_worker(variables))
    _agents[dask_worker.address, run] = agent
    problem = await agent.set_up(setup, resources)
    return pickle.dumps(problem) if problem else agent.guard.pid


async def tell(run: str, command: bytes, dask_worker: Any) -> None:
    _agents[dask_worker.address, run].tell(command)


async def answer_start_request(run: str, submission_id: str, permit: bytes | None, dask_worker: Any) -> None:
    _agents[dask_worker.address, run].answer_start_request(submission_id, permit)


async def open_tunnels(run: str, far_address: str, ports: Collection[int], dask_worker: Any) -> None:
    await _agents[dask_worker.address, run].tunnels.open(far_address, ports)


async def close_tunnels(run: str, dask_worker: Any) -> None:
    _agents[dask_worker.address, run].tunnels.close()


async def stop_agent(run: str, dask_worker: Any) -> None:
    if agent := _agents.get((dask_worker.address, run)):
        await agent.close()


async def perform(run: str, submission_id: str, task: bytes) -> None:
    """The Dask task. Its results go by the run's queue as they happen, not in its return value."""
    agent = _agents.get((get_worker().address, run))
    if agent is None or agent.closed:
        await asyncio.sleep(0.2)
        raise Reschedule
    await agent.perform(submission_id, task)


def dask_setup(worker: Any) -> None:
    """Dask calls this first in each worker that we start, by `--preload`."""
    # Dask has no switch for this server, which asks for no certificate.
    worker.http_server.stop()
    keep_tls_errors_apart()


async def dask_teardown(worker: Any) -> None:
    """Once the worker has gone, Slurm kills what is left of its step. So the cases, and their ranks, end first."""
    await asyncio.gather(*(agent.close() for agent in list(_agents.values())))
