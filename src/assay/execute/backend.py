"""What the dispatcher needs of the place where cases run: this machine, or a cluster."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from assay.execute.messages import Alive, AtFixture, Batch, Configure, FixtureDone, Go, Lost, Rest, Stop, Task
from assay.execute.resources import Demand
from assay.execute.scheduler import SHORT_MS
from assay.execute.worker import serve
from assay.model.events import Running
from assay.process.channel import Channel
from assay.process.fork_server import ForkServer
from assay.process.interrupts import OVERRUN_ALLOWANCE_S, OVERRUN_SIGNAL

# How long a fixture may work in a worker's own code, outside any case.
FIXTURE_SILENCE_S = 300.0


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
        self.errand: Any = None
        """Whatever the dispatcher attached to the task in hand. None while idle."""
        self.fixture: AtFixture | None = None
        self.patience_s = FIXTURE_SILENCE_S
        """How long it may be silent before it counts as stuck."""
        self.queued = False
        """Its task has yet to begin. `Began` says when it does."""


H = TypeVar("H", bound=Handle)


class Backend(Protocol[H]):
    batch_policy: BatchPolicy

    @property
    def slots(self) -> int:
        """How many cases can run at once."""

    @property
    def capacity(self) -> int:
        """How many batches may be out at once."""

    def start_worker(self) -> H: ...

    def submit(self, worker: H, task: Task, errand: object, demand: Demand | None = None) -> None: ...

    def retire(self, workers: Sequence[H]) -> Sequence[H]:
        """Have idle workers tear down their fixtures and exit. Gives those whose `Lost` is to be awaited."""

    def cancel(self) -> None:
        """End the cases that are running. Their teardown still runs."""

    def kill(self) -> None:
        """End everything at once."""

    def receive(self, timeout_s: float, *, everyone: bool) -> Iterator[tuple[H, Any]]:
        """What has been said. A task ends with `Done` or `Lost`."""

    def tick(self) -> Sequence[Running]:
        """Look after whatever has a time limit. Gives what is being waited for, other than cases."""

    def close(self) -> None: ...


CANCELLED_SILENCE_S = 10.0
_LARGE_GROUP = 100


def _is_a_large_new_group(batch: Batch) -> bool:
    is_new = batch.attempt == 1 and not (batch.again or batch.in_step)
    return is_new and len(batch.specs) > _LARGE_GROUP and batch.specs[0].group is not None


class Worker(Handle):
    """The coordinator's handle on one worker process."""

    def __init__(self, pid: int, channel: Channel) -> None:
        super().__init__()
        self.pid = pid
        self.channel = channel
        self.stopping = False
        self.heard = time.monotonic()
        self.warned = self.killed = self.stopped = False

    def signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, number)


class LocalBackend:
    batch_policy = BatchPolicy(first=1, most=256, quick_s=0.08)

    def __init__(self, fork_server: ForkServer, setup: Configure) -> None:
        self.slots = self.capacity = setup.request.jobs
        self._fork_server = fork_server
        self._setup = setup
        self._workers: dict[int, Worker] = {}
        self._unsent: set[Worker] = set()
        self._poll = select.poll()
        self._started = 0
        self._fixture_patience_s = FIXTURE_SILENCE_S

    def start_worker(self) -> Worker:
        worker = Worker(*self._fork_server.spawn(serve))
        self._workers[worker.channel.fileno()] = worker
        self._poll.register(worker.channel, select.POLLIN)
        self._started += 1
        self._post(worker, self._setup._replace(worker=self._started))
        return worker

    def submit(self, worker: Worker, task: Task, errand: object, demand: Demand | None = None) -> None:
        worker.errand = errand
        worker.patience_s = FIXTURE_SILENCE_S
        if isinstance(task, Batch) and _is_a_large_new_group(task):
            # The first case starts the group's fixtures, and the others travel meanwhile.
            self._post(worker, task._replace(specs=task.specs[:1], has_rest=True))
            self._post(worker, Rest(task.specs[1:]))
        else:
            self._post(worker, task)

    def resume(self, worker: Worker) -> None:
        self._post(worker, Go())

    def retire(self, workers: Sequence[Worker]) -> Sequence[Worker]:
        for worker in workers:
            worker.stopping = True
            worker.patience_s = FIXTURE_SILENCE_S
            self._post(worker, Stop())
        return workers

    def wake_for(self, channel: Channel) -> None:
        """Have `receive` return as soon as this channel's bell rings too."""
        self._poll.register(channel, select.POLLIN)

    def _post(self, worker: Worker, message: object) -> None:
        # Never wait for a worker: it may be waiting for us, or stuck.
        worker.heard = time.monotonic()
        if not worker.channel.post(message):
            self._unsent.add(worker)

    def cancel(self) -> None:
        """End the cases that are running. Their teardown still runs."""
        self._fixture_patience_s = CANCELLED_SILENCE_S
        for worker in self._workers.values():
            if worker.errand is not None:
                worker.patience_s = min(worker.patience_s, CANCELLED_SILENCE_S)
                worker.heard = time.monotonic()
                worker.signal(signal.SIGTERM)

    def kill(self) -> None:
        """End every worker at once. The warden ends what they leave."""
        for worker in self._workers.values():
            worker.signal(signal.SIGKILL)

    def receive(self, timeout_s: float, *, everyone: bool) -> Iterator[tuple[Worker, Any]]:
        """What the workers that rang, or `everyone`, have said. A worker's last message is always `Lost`."""
        if self._unsent:
            self._unsent = {worker for worker in self._unsent if not worker.channel.flush()}
            timeout_s = 0.001
        for descriptor in (
            list(self._workers) if everyone else [ready for ready, _ in self._poll.poll(timeout_s * 1000)]
        ):
            if (worker := self._workers.get(descriptor)) is None:
                continue
            messages = worker.channel.receive()
            if messages != []:
                worker.heard, worker.warned = time.monotonic(), False
            if messages is None:
                del self._workers[descriptor]
                self._unsent.discard(worker)
                self._poll.unregister(descriptor)
                worker.channel.close()
                yield worker, Lost(worker.stopped, worker.killed)
            for message in messages or ():
                if type(message) is Stop:
                    worker.stopped = True
                elif type(message) is AtFixture:
                    worker.fixture = message
                elif type(message) is FixtureDone:
                    worker.fixture = None
                elif type(message) is not Alive:
                    yield worker, message

    def tick(self) -> Sequence[Running]:
        """Interrupt a worker that is stuck in its own code, and kill one that even that does not reach."""
        now = time.monotonic()
        for worker in self._workers.values():
            if worker.errand is None and not worker.stopping:
                continue
            patience_s = max(worker.patience_s, self._fixture_patience_s if worker.fixture else 0)
            if worker.warned and now - worker.heard > OVERRUN_ALLOWANCE_S:
                worker.killed = True
                worker.signal(signal.SIGKILL)
            elif not worker.warned and now - worker.heard > patience_s + OVERRUN_ALLOWANCE_S:
                worker.heard, worker.warned = now, True
                worker.signal(OVERRUN_SIGNAL)
        return ()

    def close(self) -> None:
        for worker in self._workers.values():
            worker.channel.close()
        self._workers.clear()
        self._fork_server.close()
