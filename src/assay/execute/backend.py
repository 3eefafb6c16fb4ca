"""Back ends, the places where cases run: what the dispatcher needs of one, and the one for this machine."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol, TypeVar

from assay.execute.messages import (
    Alive,
    Configure,
    Continue,
    Done,
    FixtureDone,
    FixtureStarted,
    FromWorker,
    Lost,
    Stop,
    Task,
    ToWorker,
    Update,
)
from assay.execute.resources import Demand
from assay.execute.scheduler import SHORT_MS
from assay.execute.worker import serve, serve_observed
from assay.model.events import Running
from assay.process.channel import Channel
from assay.process.fork_server import ForkServer
from assay.process.interrupts import OVERRUN_ALLOWANCE_S, OVERRUN_SIGNAL

# How long a fixture may work in a worker's own code, outside any case.
FIXTURE_SILENCE_S = 300.0
# The same, once the run is being stopped.
CANCELLED_SILENCE_S = 10.0


class BatchPolicy(NamedTuple):
    """How short cases are batched. The dearer it is to send a batch, the larger they are."""

    first: int
    most: int
    quick_s: float
    """While batches take less than this, they grow."""
    hold_s: float = 0.0
    """For so long a worker keeps the whole of a batch, even if a case of it is slow."""
    short_ms: float = SHORT_MS
    """A case that took longer than this last time goes out alone."""
    least_share: float = 0.0
    """No batch is smaller than this share of what batches have grown by: a tiny one may cost more than it saves."""


class Handle:
    """Stands for whatever performs one task at a time."""

    def __init__(self) -> None:
        self.busy = False
        """From `submit` until the back end has said that the task is done."""
        self.fixture: FixtureStarted | None = None
        self.silence_timeout_s = FIXTURE_SILENCE_S
        """How long it may be silent before it counts as stuck."""
        self.queued = False
        """Its task has yet to begin. `TaskStarted` says when it does."""


H = TypeVar("H", bound=Handle)


class Backend(Protocol[H]):
    """This machine, or a cluster. `H` is its kind of handle on a worker."""

    batch_policy: BatchPolicy

    @property
    def slots(self) -> int:
        """How many cases can run at once."""

    @property
    def capacity(self) -> int:
        """How many batches may be out at once."""

    def start_worker(self) -> H: ...

    def submit(self, worker: H, task: Task, /, demand: Demand | None = None) -> None: ...

    def retire(self, workers: Sequence[H]) -> Sequence[H]:
        """Have idle workers tear down their fixtures and exit. Gives those whose `Lost` is to be awaited."""

    def cancel(self) -> None:
        """End the cases that are running. Their teardown still runs."""

    def kill(self) -> None:
        """End everything at once."""

    def receive(self, timeout_s: float, *, everyone: bool) -> Iterator[tuple[H, Update]]:
        """What has been said. A task ends with `Done` or `Lost`."""

    def tick(self) -> Sequence[Running]:
        """Look after whatever has a time limit. Gives what is being waited for, other than cases."""

    def close(self) -> None: ...


class LocalWorker(Handle):
    """The coordinator's handle on one worker process."""

    def __init__(self, pid: int, channel: Channel) -> None:
        super().__init__()
        self.pid = pid
        self.channel = channel
        self.last_heard = time.monotonic()
        self.told_to_stop = False
        self.has_stopped = False
        self.interrupted_for_silence = False
        self.killed_for_silence = False

    def signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, number)


class LocalBackend:
    """Worker processes on this machine, and the watch that is kept on them."""

    batch_policy = BatchPolicy(first=1, most=256, quick_s=0.08)

    def __init__(self, fork_server: ForkServer, setup: Configure) -> None:
        self.slots = self.capacity = setup.request.jobs
        self._fork_server = fork_server
        self._setup = setup
        self._workers: dict[int, LocalWorker] = {}
        self._unsent: set[LocalWorker] = set()
        self._poll = select.poll()
        self._started = 0
        self._fixture_silence_s = FIXTURE_SILENCE_S

    def start_worker(self) -> LocalWorker:
        worker = LocalWorker(*self._fork_server.spawn(serve_observed if self._setup.request.observes else serve))
        self._workers[worker.channel.fileno()] = worker
        self._poll.register(worker.channel, select.POLLIN)
        self._started += 1
        self._post(worker, self._setup._replace(worker=self._started))
        return worker

    def submit(self, worker: LocalWorker, task: Task, demand: Demand | None = None) -> None:
        worker.busy = True
        worker.silence_timeout_s = FIXTURE_SILENCE_S
        self._post(worker, task)

    def resume(self, worker: LocalWorker) -> None:
        self._post(worker, Continue())

    def retire(self, workers: Sequence[LocalWorker]) -> Sequence[LocalWorker]:
        for worker in workers:
            worker.told_to_stop = True
            worker.silence_timeout_s = FIXTURE_SILENCE_S
            self._post(worker, Stop())
        return workers

    def wake_for(self, channel: Channel) -> None:
        """Have `receive` return as soon as this channel's bell rings too."""
        self._poll.register(channel, select.POLLIN)

    def _post(self, worker: LocalWorker, message: ToWorker) -> None:
        # Never wait for a worker: it may be waiting for us, or stuck.
        worker.last_heard = time.monotonic()
        if not worker.channel.post(message):
            self._unsent.add(worker)

    def cancel(self) -> None:
        """End the cases that are running. Their teardown still runs."""
        self._fixture_silence_s = CANCELLED_SILENCE_S
        for worker in self._workers.values():
            if worker.busy:
                worker.silence_timeout_s = min(worker.silence_timeout_s, CANCELLED_SILENCE_S)
                worker.last_heard = time.monotonic()
                worker.signal(signal.SIGTERM)

    def kill(self) -> None:
        """End every worker at once. The fork server ends what they leave."""
        for worker in self._workers.values():
            worker.signal(signal.SIGKILL)

    def receive(self, timeout_s: float, *, everyone: bool) -> Iterator[tuple[LocalWorker, Update]]:
        """What the workers that rang, or `everyone`, have said. A worker's last message is always `Lost`."""
        if self._unsent:
            self._unsent = {worker for worker in self._unsent if not worker.channel.flush()}
            timeout_s = 0.001
        if everyone:
            descriptors = list(self._workers)
        else:
            descriptors = [descriptor for descriptor, _ in self._poll.poll(timeout_s * 1000)]
        for descriptor in descriptors:
            if worker := self._workers.get(descriptor):
                for update in self._read(worker):
                    yield worker, update

    def _read(self, worker: LocalWorker) -> Iterator[Update]:
        messages: list[FromWorker] | None = worker.channel.receive()
        if messages is None:
            self._forget(worker)
            yield Lost(orderly=worker.has_stopped, overran=worker.killed_for_silence)
            return
        if messages:
            worker.last_heard = time.monotonic()
            worker.interrupted_for_silence = False
        for message in messages:
            match message:
                case Stop():
                    worker.has_stopped = True
                case FixtureStarted():
                    worker.fixture = message
                case FixtureDone():
                    worker.fixture = None
                case Alive():
                    pass
                case Done():
                    worker.busy = False
                    yield message
                case _:
                    yield message

    def _forget(self, worker: LocalWorker) -> None:
        del self._workers[worker.channel.fileno()]
        self._unsent.discard(worker)
        self._poll.unregister(worker.channel)
        worker.channel.close()

    def tick(self) -> Sequence[Running]:
        for worker in self._workers.values():
            if worker.busy or worker.told_to_stop:
                self._check_silence(worker)
        return ()

    def _check_silence(self, worker: LocalWorker) -> None:
        """Interrupt a worker that is stuck in its own code, and kill one that even that does not reach."""
        silent_s = time.monotonic() - worker.last_heard
        if worker.interrupted_for_silence:
            if silent_s > OVERRUN_ALLOWANCE_S:
                worker.killed_for_silence = True
                worker.signal(signal.SIGKILL)
            return
        timeout_s = worker.silence_timeout_s
        if worker.fixture:
            timeout_s = max(timeout_s, self._fixture_silence_s)
        if silent_s > timeout_s + OVERRUN_ALLOWANCE_S:
            worker.last_heard = time.monotonic()
            worker.interrupted_for_silence = True
            worker.signal(OVERRUN_SIGNAL)

    def close(self) -> None:
        for worker in self._workers.values():
            worker.channel.close()
        self._workers.clear()
        self._fork_server.close()
