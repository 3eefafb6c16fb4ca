"""The coordinator's record of which machines have tunnels to which target's service."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from assay.cluster import agent
from assay.cluster.dask_connection import DaskConnection
from assay.cluster.tasks import TaskState
from assay.cluster.tunnels import service_ports
from assay.cluster.workers import WorkerInfo
from assay.execute.services import Contact
from assay.model.problems import Problem
from assay.model.request import Request
from assay.model.specs import TARGET_SERVICE

# A machine's id, and a target's name.
_Key = tuple[str, str | None]


class TunnelsTried(NamedTuple):
    key: _Key
    attempt: object
    failure: str | None


class ServiceReach:
    """A machine's workers share its loopback address, so one of them holds the tunnels for all."""

    def __init__(self, connection: DaskConnection, request: Request, warn: Callable[[Problem], None]) -> None:
        self._connection = connection
        self._warn = warn
        self._ports = {target.name: service_ports(target) for target in request.targets}
        self._holders: dict[_Key, WorkerInfo] = {}
        self._attempts: dict[_Key, object] = {}
        """Those that are still under way."""
        self._open: set[_Key] = set()

    @property
    def is_opening(self) -> bool:
        return bool(self._attempts)

    def reaches(self, state: TaskState, worker: WorkerInfo, host: WorkerInfo) -> bool:
        """Whether the task can run on another machine than that of its shared fixtures."""
        return (worker.machine_info.machine_id, state.task.target) in self._open and _may_leave(state, worker, host)

    def extend(self, state: TaskState, contact: Contact, host: WorkerInfo, workers: Sequence[WorkerInfo]) -> None:
        """Begin to open tunnels on each machine that lacks them, and where the task could run."""
        target = state.task.target
        ports = self._ports.get(target or "")
        if ports is None:
            return
        health_port, _ = contact
        for worker in workers:
            key = worker.machine_info.machine_id, target
            if key not in self._holders and not worker.is_on(host.machine_info) and _may_leave(state, worker, host):
                self._begin(key, worker, host, {*ports, health_port})

    def _begin(self, key: _Key, worker: WorkerInfo, host: WorkerInfo, ports: Collection[int]) -> None:
        # Those that a worker there holds already may have the same ports, if two targets take turns.
        worker = next((other for other in self._holders.values() if other.is_on(worker.machine_info)), worker)
        attempt = self._attempts[key] = object()
        self._holders[key] = worker

        def work() -> TunnelsTried:
            try:
                self._connection.call(worker.address, agent.open_tunnels, self._connection.run, host.address, ports)
            except Exception as error:
                return TunnelsTried(key, attempt, str(error))
            return TunnelsTried(key, attempt, None)

        self._connection.in_background(work)

    def handle_event(self, event: TunnelsTried) -> None:
        if self._attempts.get(event.key) is not event.attempt:
            return
        del self._attempts[event.key]
        if event.failure is None:
            self._open.add(event.key)
            return
        _, target = event.key
        node = self._holders[event.key].node.id
        self._warn(Problem(f"no case of {target} runs on {node}, which cannot reach its service: {event.failure}"))

    def forget(self, worker: WorkerInfo) -> bool:
        """Whether it held any."""
        keys = [key for key, holder in self._holders.items() if holder is worker]
        for key in keys:
            del self._holders[key]
            self._attempts.pop(key, None)
            self._open.discard(key)
        return bool(keys)

    def close_all(self) -> None:
        """The services have gone, and their next machine needs the ports."""
        for worker in set(self._holders.values()):
            self._connection.close_tunnels(worker.address)
            self.forget(worker)


def _may_leave(state: TaskState, worker: WorkerInfo, host: WorkerInfo) -> bool:
    """Other shared fixtures have no tunnels. And a service may use files, so a case leaves those only if it must."""
    if set(state.task.shared) != {TARGET_SERVICE}:
        return False
    shares_files = worker.machine_info.sees_our_files and host.machine_info.sees_our_files
    return shares_files or not host.fits(state.demand)
