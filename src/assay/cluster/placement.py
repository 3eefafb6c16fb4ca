"""Which workers a task may use: those of its size of job and, for a case of several nodes, those reserved for it."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Collection, Sequence

from assay.cluster.tasks import TaskState
from assay.cluster.workers import WorkerInfo
from assay.execute.resources import Allocation, Demand, LockPool, ResourcePool
from assay.model.resources import ClusterRequest, Node

# An idle job is given up soon if another waits, perhaps for its very nodes. Otherwise its next case may be near.
_IDLE_WHILE_WANTED_S = 0.5
_IDLE_S = 60.0


class Sizes:
    """For each demand, the size of job that runs it and its number of nodes."""

    def __init__(self, cluster: ClusterRequest) -> None:
        self._cluster = cluster
        self._known: dict[Demand, tuple[int, int]] = {}

    def of(self, demand: Demand | None) -> tuple[int, int]:
        """An index into the cluster's `job_sizes`, or 0 where it has none; and the number of nodes."""
        if demand is None:
            return 0, 1
        if demand not in self._known:
            self._known[demand] = self._find(demand)
        return self._known[demand]

    def _find(self, demand: Demand) -> tuple[int, int]:
        choices: list[Sequence[Node]] = [size.nodes for size in self._cluster.job_sizes]
        if self._cluster.kind == "allocation":
            choices = [self._cluster.nodes]
        for index, nodes in enumerate(choices):
            if allocation := ResourcePool(nodes).acquire(demand):
                return index, max(len({share.node for share in allocation.shares}), 1)
        return 0, 1


class JobPool(LockPool):
    """Lets out only so many tasks for each size of job, so that those whose job is queued hold up no others."""

    def __init__(self, cluster: ClusterRequest) -> None:
        super().__init__()
        self._sizes = Sizes(cluster)
        self._most = [2 * len(size.names) * sum(size.resources["cpus"].values()) for size in cluster.job_sizes]
        self._out: Counter[int] = Counter()

    def acquire(self, demand: Demand) -> Allocation | None:
        index, _ = self._sizes.of(demand)
        if self._out[index] >= self._most[index]:
            return None
        allocation = super().acquire(demand)
        if allocation:
            self._out[index] += 1
        return allocation

    def release(self, allocation: Allocation) -> None:
        index, _ = self._sizes.of(allocation.demand)
        self._out[index] -= 1
        super().release(allocation)


class Placement:
    """A case of several nodes waits until enough workers are idle, reserves them, and starts on the first."""

    def __init__(self, cluster: ClusterRequest) -> None:
        self._cluster = cluster
        self._sizes = Sizes(cluster)
        self._size_of_job = {name: index for index, size in enumerate(cluster.job_sizes) for name in size.names}
        self._holders: dict[WorkerInfo, TaskState] = {}
        self._last_wanted: dict[int, float] = {}

    def size(self, state: TaskState) -> None:
        state.job_size, state.span = self._sizes.of(state.demand)
        if state.span > 1:
            # No one worker has all that, so neither Dask nor a guard counts it.
            state.spanning_demand = state.demand
            state.demand = None

    def is_of_its_size(self, state: TaskState, worker: WorkerInfo) -> bool:
        return self._size_of_job.get(worker.machine_info.name, 0) == state.job_size

    def is_open_to(self, state: TaskState, worker: WorkerInfo) -> bool:
        if state.span > 1:
            return worker in state.reserved[:1]
        return worker not in self._holders

    def reserve(self, state: TaskState, leaders: Sequence[WorkerInfo], workers: Sequence[WorkerInfo]) -> None:
        """Reserve nodes among `workers`, if enough are not reserved yet. The case can start on any of `leaders`."""
        assert state.spanning_demand
        leaders = [worker for worker in leaders if worker not in self._holders]
        if not leaders:
            return
        # A job's one worker stands for all its nodes. In an allocation each node has its own.
        team = leaders[:1]
        if self._cluster.kind == "allocation":
            team = [worker for worker in dict.fromkeys((*leaders, *workers)) if worker not in self._holders]
        owners = {node.id: worker for worker in team for node in worker.nodes}
        if len(owners) < state.span:
            return
        allocation = ResourcePool([node for worker in team for node in worker.nodes]).acquire(state.spanning_demand)
        if allocation is None:
            return
        chosen = [owners[share.node] for share in allocation.shares]
        leader = next((worker for worker in chosen if worker in leaders), leaders[0])
        state.reserved = list(dict.fromkeys((leader, *chosen)))
        state.shares = sorted(allocation.shares, key=lambda share: share.node != leader.node.id)
        self._holders |= dict.fromkeys(state.reserved, state)

    def release(self, state: TaskState) -> None:
        for worker in state.reserved:
            del self._holders[worker]
        state.reserved = []

    def idle_workers(self, states: Collection[TaskState], workers: Sequence[WorkerInfo]) -> list[WorkerInfo]:
        """Those whose size of job no task has wanted for a while, though the run goes on."""
        if len(self._cluster.job_sizes) < 2 or not states:
            return []
        now = time.monotonic()
        wanted = {state.job_size for state in states}
        self._last_wanted |= dict.fromkeys(wanted, now)
        sizes = {worker: self._size_of_job[worker.machine_info.name] for worker in workers}
        patience_s = _IDLE_S if wanted <= set(sizes.values()) else _IDLE_WHILE_WANTED_S
        return [worker for worker in workers if now - self._last_wanted.setdefault(sizes[worker], now) > patience_s]
