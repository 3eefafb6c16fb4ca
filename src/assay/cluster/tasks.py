"""The coordinator's record of tasks: each one's progress, its submissions to Dask, and moving those that wait."""

from __future__ import annotations

import itertools
import pickle
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from assay.cluster.dask_connection import DaskConnection
from assay.cluster.workers import WorkerInfo, amounts, dask_resources
from assay.execute.backend import Handle
from assay.execute.messages import Batch, HostFixture, Task
from assay.execute.resources import Demand
from assay.execute.scheduler import SharedFixture
from assay.model.resources import Share
from assay.model.specs import FixtureOf, FixtureSpec, Scope

# After one loss a batch runs in step, after two with its worker to itself, and the third is put down to the case.
MAX_LOSSES = 3

_REBALANCE_AFTER_S = 0.5


class TaskState:
    """One task's progress, however often Dask runs it: what has been answered, and which case is under suspicion."""

    def __init__(self, handle: Handle, task: Task, demand: Demand | None) -> None:
        self.handle = handle
        self.task = task
        self.demand = demand
        self.job_size = 0
        """Which of the cluster's sizes of batch job runs it."""
        self.span = 1
        """Its number of nodes. With more than one it has the next three, and no `demand`."""
        self.spanning_demand: Demand | None = None
        self.reserved: list[WorkerInfo] = []
        self.shares: Sequence[Share] = ()
        self.is_restricted = False
        """Dask may give it only to some of the workers."""
        self.submission_id: str | None = None
        """None while it is not with Dask."""
        self.future: Any = None
        self.worker: WorkerInfo | None = None
        """Where it is running."""
        self.submitted = 0.0
        self.moved_to: WorkerInfo | None = None
        """The one worker that Dask may give it to, after it waited at another."""
        self.aborted = False
        """Its shared fixtures have gone, so it is being stopped, to be run again."""
        self.answered = 0
        self.end = len(task.specs) if isinstance(task, Batch) else 0
        self.losses = 0
        """Of workers, since a case was last answered."""
        self._culprit_unknown = False
        """The one loss came before it ran in step, so any case that is still to come may have caused it."""
        self.again = False
        self.began = False
        self._position = 0

    def key_of(self, fixture: FixtureSpec | FixtureOf) -> SharedFixture:
        if isinstance(fixture, FixtureOf):
            return fixture.fixture, fixture.target
        return fixture, self.task.target if fixture.scope is Scope.TARGET else None

    @property
    def hosted(self) -> SharedFixture:
        assert isinstance(self.task, HostFixture)
        return self.key_of(self.task.fixture)

    def start(self, worker: WorkerInfo) -> int:
        """Gives the first case to run. A group's last is replayed if need be, for the sake of its teardown."""
        self.worker = worker
        # A batch that is not in step may lose its worker before it has been heard to begin.
        self.began = not self.losses
        group = self.task.specs[0].group if isinstance(self.task, Batch) else None
        if group and group.stateful:
            self._position = 0
        else:
            last = max(self.end - 1, 0)
            self._position = min(self.answered, last)
        return self._position

    def interrupt(self, *, lost: bool) -> None:
        if lost and self.began:
            self._culprit_unknown = not self.losses
            self.losses += 1
        self.worker = None
        self.again = True
        self.aborted = False
        self.handle.queued = True

    def count_result(self) -> bool:
        """Count a result. False for a case that was answered before, and has only been replayed."""
        self._position += 1
        if self._position <= self.answered:
            return False
        self.answered = self._position
        self.losses = 1 if self._culprit_unknown else 0
        return True

    def give_back(self, size: int) -> int:
        size = min(size, self.end - self.answered)
        self.end -= size
        return size

    @property
    def has_nothing_left(self) -> bool:
        return isinstance(self.task, Batch) and self.answered == self.end and self.task.specs[0].group is None


class Submissions:
    """Each submission of a task has an id of its own, so what is heard of an earlier one is known to be stale."""

    def __init__(self, connection: DaskConnection) -> None:
        self._connection = connection
        self._valid: dict[str, TaskState] = {}
        self._numbers = itertools.count(1)

    def task_of(self, submission_id: str) -> TaskState | None:
        return self._valid.get(submission_id)

    def issue(self, state: TaskState) -> str:
        state.submission_id = str(next(self._numbers))
        self._valid[state.submission_id] = state
        return state.submission_id

    def submit_to_dask(self, state: TaskState, among: Sequence[WorkerInfo] | None) -> None:
        resources = dask_resources(self._connection.run, state.demand)
        addresses = [worker.address for worker in among] if among else None
        state.future = self._connection.submit(self.issue(state), pickle.dumps(state.task), resources, addresses)
        state.submitted = time.monotonic()
        state.is_restricted = bool(among)

    def withdraw(self, state: TaskState) -> None:
        """Dask forgets the task; and should it start it all the same, its submission id is refused."""
        self._valid.pop(state.submission_id or "", None)
        if state.future is not None:
            state.future.release()
        state.submission_id = state.future = state.moved_to = None

    def withdraw_all(self) -> None:
        for state in list(self._valid.values()):
            self.withdraw(state)


def rebalance(
    states: Collection[TaskState], workers: Sequence[WorkerInfo], may_use: Callable[[TaskState, WorkerInfo], bool]
) -> Iterator[tuple[TaskState, WorkerInfo]]:
    """The tasks that wait at one worker, each with another where it could start now.

    Dask steals only from a worker that has more tasks than threads, so it leaves one that waits for a gpu, or for
    several cpus, where it first put it.
    """
    since = time.monotonic() - _REBALANCE_AFTER_S
    waiting = [state for state in states if state.submission_id and not state.worker and state.submitted < since]
    if not waiting:
        return
    room = {worker: Counter({kind: worker.amount(kind) for kind in worker.node.resources}) for worker in workers}
    for state in states:
        place = state.worker
        if place is None and state.submitted >= since:
            place = state.moved_to
        if place and place in room:
            room[place].subtract(amounts(state.demand))
    spare = [worker for worker in workers if room[worker]["cpus"] > 0]
    for state in waiting:
        needed = amounts(state.demand)
        fitting = (worker for worker in spare if needed <= room[worker] and may_use(state, worker))
        if worker := next(fitting, None):
            room[worker].subtract(needed)
            # If it waits there already, another run has that worker, and it must keep its place in the queue.
            if worker is not state.moved_to:
                yield state, worker
