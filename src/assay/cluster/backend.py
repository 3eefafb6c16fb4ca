"""The cluster back end: each batch is a Dask task, and each case is counted once however often that is run."""

from __future__ import annotations

import dataclasses
import os
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from distributed import KilledWorker

from assay.cluster import messages
from assay.cluster.dask_connection import DaskConnection, Disconnected, Envelope
from assay.cluster.file_sync import FileSync
from assay.cluster.messages import AgentMessage, BundleItem, MessageBundle
from assay.cluster.opening import OpenCluster
from assay.cluster.placement import Placement
from assay.cluster.service_reach import ServiceReach, TunnelsTried
from assay.cluster.tasks import MAX_LOSSES, Submissions, TaskState, rebalance
from assay.cluster.workers import AgentStarter, WorkerInfo, WorkerRegistry
from assay.execute.backend import BatchPolicy, Handle
from assay.execute.messages import (
    Batch,
    Configure,
    Done,
    Halt,
    HostFixture,
    Lost,
    News,
    RecordingEnded,
    Returned,
    Task,
    TaskStarted,
    TearDownGroup,
    Update,
)
from assay.execute.resources import Demand
from assay.execute.scheduler import SharedFixture
from assay.model.events import Running
from assay.model.problems import AssayError, Problem
from assay.model.resources import NODES
from assay.model.results import Result
from assay.model.specs import TARGET_SERVICE
from assay.model.status import Status

_STOPPED = Done(failure="the run was stopped")
_NO_HANDLE = Handle()


class ClusterBackend:
    """Decides what happens next to each task. A handle stands for one task, not for a process."""

    batch_policy = BatchPolicy(first=64, most=512, quick_s=0.6, hold_s=1.0, short_ms=250, least_share=1 / 8)

    def __init__(self, cluster: OpenCluster, file_sync: FileSync, configure: Configure, plugins: Sequence[str]) -> None:
        self._connection = DaskConnection(cluster.client, f"assay-{os.urandom(6).hex()}")
        self._file_sync = file_sync
        self._jobs = configure.request.jobs
        self._updates: deque[tuple[Handle, Update]] = deque()
        starter = AgentStarter(self._connection, cluster.request, file_sync, configure, plugins)
        self._registry = WorkerRegistry(starter, cluster, self._announce, self._on_loss)
        self._placement = Placement(cluster.request)
        self._services = ServiceReach(self._connection, configure.request, self._announce)
        self._tasks: dict[Handle, TaskState] = {}
        """Batches and teardowns, until they end."""
        self._hosts: dict[Handle, TaskState] = {}
        """Shared fixtures, until they are torn down."""
        self._submissions = Submissions(self._connection)
        self._decoder = MessageDecoder(file_sync, self._announce)
        self._fixture_host: WorkerInfo | None = None
        self._fixture_outcomes: dict[SharedFixture, Done] = {}
        self._retiring: dict[WorkerInfo, Handle] = {}
        self._cancelled = False
        self._killed = False
        self._retired = False
        self._halted = False

    @property
    def slots(self) -> int:
        return min(self._registry.slots, self._jobs)

    @property
    def capacity(self) -> int:
        if self._jobs < self._registry.slots:
            return self._jobs
        # The next batch waits at the worker, so that no slot is idle for a round trip.
        return 2 * self._registry.slots

    def start_worker(self) -> Handle:
        return Handle()

    def submit(self, handle: Handle, task: Task, demand: Demand | None = None) -> None:
        handle.busy = True
        handle.queued = True
        if demand:
            # The coordinator keeps these itself.
            demand = demand._replace(locks=(), exclusive=False)
        state = TaskState(handle, task, demand)
        self._placement.size(state)
        if isinstance(task, HostFixture):
            self._hosts[handle] = state
        else:
            self._tasks[handle] = state
        if self._killed:
            self._finish(state, Lost())
        else:
            self._submit(state)

    def _announce(self, message: News | Halt) -> None:
        if isinstance(message, Halt):
            # What follows from the first cause, or says it again for each worker, is no news.
            if self._halted:
                return
            self._halted = True
        self._updates.append((_NO_HANDLE, message))

    # Submitting tasks

    def _unsubmitted(self) -> list[TaskState]:
        """The tasks that wait for a worker or for shared fixtures. A lost fixture is set up again only if needed."""
        needed = any(state.task.shared for state in self._tasks.values()) or any(host.busy for host in self._hosts)
        hosts = [state for state in self._hosts.values() if needed and state.hosted not in self._fixture_outcomes]
        return [state for state in (*hosts, *self._tasks.values()) if state.submission_id is None]

    def _eligible(self, state: TaskState) -> list[WorkerInfo]:
        return [worker for worker in self._registry.open if self._may_use(state, worker)]

    def _may_use(self, state: TaskState, worker: WorkerInfo) -> bool:
        return self._placement.is_open_to(state, worker) and self._suits(state, worker)

    def _suits(self, state: TaskState, worker: WorkerInfo) -> bool:
        """Whether the task could start there, once no other has the worker reserved."""
        if worker.is_dismissed or not self._placement.is_of_its_size(state, worker):
            return False
        host = self._fixture_host_for(state)
        if host and not (worker.shares_fixtures_with(host) or self._services.reaches(state, worker, host)):
            return False
        return worker.fits(state.demand)

    def _is_starved(self, state: TaskState) -> bool:
        """Whether it waits for workers to come, and not only for its turn."""
        workers = self._registry.open
        if sum(len(worker.nodes) for worker in workers) < state.span:
            return True
        return not any(self._suits(state, worker) for worker in workers)

    def _fixture_host_for(self, state: TaskState) -> WorkerInfo | None:
        return self._fixture_host if state.task.shared else None

    def _submit(self, state: TaskState) -> None:
        """Submit a task if its shared fixtures and a worker for it are there. Otherwise it is tried again later."""
        keys = [state.key_of(fixture) for fixture in state.task.shared]
        if not all(key in self._fixture_outcomes for key in keys):
            return
        for key in keys:
            if failure := self._fixture_outcomes[key].failure:
                self._give_up(state, Status.BLOCKED, failure)
                return
        if self._fixture_host and TARGET_SERVICE in state.task.shared:
            contact = self._fixture_outcomes[state.key_of(TARGET_SERVICE)].value
            self._services.extend(state, contact, self._fixture_host, self._registry.open)
        if isinstance(state.task, HostFixture):
            self._submit_fixture(state)
        elif state.span > 1:
            self._submit_to_several_nodes(state)
        elif eligible := self._eligible(state):
            is_restricted = state.task.shared or len(eligible) < len(self._registry.open)
            self._submissions.submit_to_dask(state, eligible if is_restricted else None)
        elif state.demand and self._will_never_fit(state, state.demand):
            needs = ", ".join(f"{n.count * n.slots} {n.type}" for n in state.demand.needs if n.type != NODES)
            where = "beside its shared fixtures" if state.task.shared else "of the cluster"
            self._give_up(state, Status.ERROR, f"needs {needs}, which no worker {where} has")

    def _will_never_fit(self, state: TaskState, demand: Demand) -> bool:
        if self._services.is_opening or not self._is_starved(state):
            return False
        return self._registry.will_never_fit(demand, self._fixture_host_for(state))

    def _submit_to_several_nodes(self, state: TaskState) -> None:
        if not state.reserved:
            busy = {other.worker for other in self._tasks.values()}
            idle = [worker for worker in self._registry.open if worker not in busy]
            self._placement.reserve(state, [worker for worker in idle if self._suits(state, worker)], idle)
        if state.reserved:
            self._submissions.submit_to_dask(state, state.reserved[:1])

    def _submit_fixture(self, state: TaskState) -> None:
        """A shared fixture is no Dask task: it goes straight to the one worker that holds them all."""
        self._fixture_host = self._fixture_host or self._registry.best_fixture_host()
        if self._fixture_host is None:
            return
        permit = self._permit(state, self._fixture_host)
        command = messages.RunTask(self._submissions.issue(state), pickle.dumps(state.task), pickle.dumps(permit))
        self._connection.tell(self._fixture_host.address, command)

    def _permit(self, state: TaskState, worker: WorkerInfo) -> messages.StartPermit:
        task, demand = state.task, state.demand
        packed_files = None
        if isinstance(task, Batch) and not worker.machine_info.sees_our_files:
            packed_files = self._file_sync.pack_for(task, tree_is_shared=self._registry.shares_our_files())
        if demand:
            demand = demand._replace(exclusive=state.losses >= MAX_LOSSES - 1)
        host = self._fixture_host_for(state)
        return messages.StartPermit(
            demand=demand,
            shared={fixture: self._fixture_outcomes[state.key_of(fixture)].value for fixture in task.shared},
            first=state.start(worker),
            end=state.end,
            again=state.again,
            in_step=state.losses > 0,
            packed_files=packed_files,
            after_pids=self._registry.lost_guards(worker) if state.again else (),
            fixture_host_pid=host.machine_info.pid if host and worker.is_on(host.machine_info) else None,
            shares=state.shares,
        )

    def _give_up(self, state: TaskState, status: Status, reason: str) -> None:
        task = state.task
        if isinstance(task, HostFixture):
            self._finish_setup(state, Done(failure=reason))
            return
        if isinstance(task, Batch):
            reason = f"not run: {reason}"
            for spec in task.specs[state.answered : state.end]:
                result = Result.of(spec, task.target, status, reason, attempt=task.attempt, started=time.time())
                self._updates.append((state.handle, result))
        self._finish(state, Done())

    def _finish(self, state: TaskState, message: Done | Lost) -> None:
        self._submissions.withdraw(state)
        if self._hosts.pop(state.handle, None):
            self._fixture_outcomes.setdefault(state.hosted, Done(failure="a shared fixture failed"))
        self._tasks.pop(state.handle, None)
        self._placement.release(state)
        state.handle.busy = False
        self._updates.append((state.handle, message))

    def _finish_setup(self, state: TaskState, done: Done) -> None:
        self._fixture_outcomes[state.hosted] = done
        state.losses = 0
        # The dispatcher does not hear of a fixture that is set up again after a loss.
        if state.handle.busy:
            state.handle.busy = False
            self._updates.append((state.handle, done))

    # Hearing from the cluster

    def receive(self, timeout_s: float, *, everyone: bool) -> Iterator[tuple[Handle, Update]]:
        for event in self._connection.events(0 if self._updates else timeout_s):
            if isinstance(event, Envelope):
                self._read(event)
            elif isinstance(event, Disconnected):
                self._announce(Halt(Problem(f"the cluster's scheduler was lost: {event.why}"), "the cluster was lost"))
                self.kill()
            elif isinstance(event, TunnelsTried):
                self._services.handle_event(event)
            else:
                self._registry.handle_event(event)
            while self._updates:
                yield self._updates.popleft()
        for state in self._unsubmitted():
            self._submit(state)
        while self._updates:
            yield self._updates.popleft()

    def _read(self, envelope: Envelope) -> None:
        bundle: messages.MessageBundle = pickle.loads(envelope.bundle)
        worker = self._registry.sender(envelope.address, envelope.guard_pid)
        if worker is None:
            for submission_id, message in bundle.items:
                if submission_id and isinstance(message, messages.StartRequest):
                    self._connection.answer_start_request(envelope.address, submission_id, None)
            return
        for submission_id, message in self._decoder.open(bundle, worker):
            state = self._submissions.task_of(submission_id) if submission_id else None
            if submission_id is None:
                self._on_worker_message(worker, message)
            elif isinstance(message, messages.StartRequest):
                self._on_start_request(worker, submission_id, state)
            elif state and state.worker is worker:
                self._on_progress(worker, state, message)

    def _on_worker_message(self, worker: WorkerInfo, message: AgentMessage) -> None:
        if isinstance(message, messages.GuardLost):
            self._registry.lose(worker)
        elif isinstance(message, messages.Retired) and worker in self._retiring:
            self._updates.append((self._retiring.pop(worker), Lost(orderly=True)))
        elif isinstance(message, messages.Retired) and worker.is_dismissed and not self._retired:
            self._registry.dismiss(worker)
        elif isinstance(message, messages.IdleWorkerLost):
            handle = Handle()
            handle.fixture = message.fixture
            self._updates.append((handle, message.lost))
        elif isinstance(message, News):
            self._announce(message)

    def _on_start_request(self, worker: WorkerInfo, submission_id: str, state: TaskState | None) -> None:
        if state and state.worker is worker:
            self._interrupt(state)
        elif state and state.worker:
            # Dask has noticed the loss before we have.
            self._registry.lose(state.worker)
        permit = None
        if state and not self._may_use(state, worker):
            self._submissions.withdraw(state)
        elif state and state.submission_id == submission_id:
            try:
                permit = self._permit(state, worker)
            except AssayError as error:
                self._give_up(state, Status.ERROR, str(error))
        self._connection.answer_start_request(worker.address, submission_id, permit)

    def _on_progress(self, worker: WorkerInfo, state: TaskState, message: AgentMessage) -> None:
        if state.aborted:
            if isinstance(message, Done | Lost):
                self._submissions.withdraw(state)
                self._interrupt(state, lost=False)
        elif isinstance(message, messages.FixtureHostLost):
            if self._fixture_host:
                self._registry.lose(self._fixture_host)
        elif isinstance(message, Result) and not message.is_fixture:
            if state.count_result():
                self._updates.append((state.handle, self._decoder.numbered(message, worker)))
        elif isinstance(message, Returned):
            self._updates.append((state.handle, Returned(state.give_back(message.size))))
        elif isinstance(message, Done) and isinstance(state.task, HostFixture):
            self._finish_setup(state, message)
        elif isinstance(message, Done | Lost):
            self._finish(state, message)
        elif isinstance(message, TaskStarted):
            state.began = True
            state.handle.queued = False
            self._updates.append((state.handle, message))
        elif isinstance(message, News):
            self._updates.append((state.handle, message))

    # Losses

    def _on_loss(self, worker: WorkerInfo) -> None:
        self._connection.abandon(worker.address)
        if leaving := self._retiring.pop(worker, None):
            self._updates.append((leaving, Lost(orderly=True)))
        was_fixture_host = worker is self._fixture_host
        if was_fixture_host:
            self._lose_fixture_host()
            self._services.close_all()
        had_tunnels = self._services.forget(worker)
        for state in list(self._tasks.values()):
            if state.worker is worker:
                self._interrupt(state)
            elif state.worker and state.task.shared and (was_fixture_host or had_tunnels):
                state.aborted = True
                self._connection.tell(state.worker.address, messages.Abort(state.submission_id or ""))
            # Dask does not look again at a task without a worker when a worker gains resources.
            placeable = any(other.times_listed > 1 for other in self._eligible(state))
            if not state.worker and (not placeable or state.is_restricted or state.reserved):
                self._submissions.withdraw(state)
                self._placement.release(state)

    def _lose_fixture_host(self) -> None:
        self._fixture_host = None
        for state in list(self._hosts.values()):
            outcome = self._fixture_outcomes.get(state.hosted)
            self._submissions.withdraw(state)
            if outcome and not outcome.failure:
                del self._fixture_outcomes[state.hosted]
            if self._retired and not state.handle.queued:
                self._finish(state, Lost(orderly=True))
            elif state.worker:
                self._interrupt(state, lost=outcome is None)

    def _interrupt(self, state: TaskState, *, lost: bool = True) -> None:
        state.interrupt(lost=lost)
        self._placement.release(state)
        if self._cancelled:
            self._drop(state)
        elif state.has_nothing_left:
            self._finish(state, Done())
        elif state.losses >= MAX_LOSSES:
            self._finish(state, Lost(cause=f"{MAX_LOSSES} cluster workers in a row died while running it"))

    def _drop(self, state: TaskState) -> None:
        if isinstance(state.task, HostFixture):
            self._submissions.withdraw(state)
            self._finish_setup(state, _STOPPED)
        else:
            self._finish(state, Done())

    def tick(self) -> Sequence[Running]:
        self._withdraw_abandoned()
        for state, worker in rebalance(self._tasks.values(), self._registry.open, self._may_use):
            self._submissions.withdraw(state)
            self._submissions.submit_to_dask(state, [worker])
            state.moved_to = worker
        waiting = self._unsubmitted()
        if self._cancelled:
            for state in waiting:
                self._drop(state)
            return self._registry.watch(starved=False)
        self._adjust_jobs()
        return self._registry.watch(starved=any(map(self._is_starved, waiting)))

    def _adjust_jobs(self) -> None:
        """Have the batch jobs that tasks want, and give up the idle ones."""
        for job_size in {state.job_size for state in self._tasks.values()}:
            self._registry.recall(job_size)
        for worker in self._placement.idle_workers(self._tasks.values(), self._registry.open):
            if not worker.is_dismissed:
                worker.is_dismissed = True
                self._connection.tell(worker.address, messages.Retire(None))

    def _withdraw_abandoned(self) -> None:
        """Dask gives up on a task that was at a few lost workers, even if it was only waiting there."""
        for state in list(self._tasks.values()):
            if state.worker or state.future is None or not state.future.done():
                continue
            if state.future.status == "error":
                error = state.future.exception()
                if not isinstance(error, KilledWorker):
                    self._announce(Halt(Problem(f"Dask could not run a batch: {error!r}"), "the cluster failed"))
            self._submissions.withdraw(state)

    # The end of the run

    def retire(self, workers: Sequence[Handle]) -> Sequence[Handle]:
        if not self._retired:
            self._retired = True
            if not self._killed:
                self._retiring = {worker: Handle() for worker in self._registry.open}
            for worker in self._retiring:
                self._connection.tell(worker.address, messages.Retire(None))
            return list(self._retiring.values())
        for state in (self._hosts[handle] for handle in workers if handle in self._hosts):
            if state.worker and state.submission_id:
                self._connection.tell(state.worker.address, messages.Retire(state.submission_id))
            else:
                self._finish(state, Lost(orderly=True))
        return workers

    def cancel(self) -> None:
        self._cancelled = True
        for worker in self._registry.open:
            self._connection.tell(worker.address, messages.Cancel())
        for state in list(self._tasks.values()):
            if not (state.worker or isinstance(state.task, TearDownGroup)):
                self._drop(state)

    def kill(self) -> None:
        self._killed = True
        for worker in self._registry.open:
            self._connection.tell(worker.address, messages.Kill())
        for state in (*self._tasks.values(), *self._hosts.values()):
            if state.handle in self._tasks and not state.worker:
                self._finish(state, Done())
            else:
                self._finish(state, Lost(cause="the run lost touch with its worker"))
        self._updates.extend((handle, Lost()) for handle in self._retiring.values())
        self._retiring = {}

    def close(self) -> None:
        self._submissions.withdraw_all()
        self._connection.close(self._registry.addresses, patient=not self._killed)


class MessageDecoder:
    """Opens what a worker sends: its files are stored, and its messages put in the coordinator's terms."""

    def __init__(self, file_sync: FileSync, announce: Callable[[Problem | Halt], None]) -> None:
        self._file_sync = file_sync
        self._announce = announce
        self._worker_numbers: dict[tuple[WorkerInfo, int], int] = {}
        self._unstored: dict[WorkerInfo, AssayError] = {}

    def open(self, bundle: MessageBundle, sender: WorkerInfo) -> Iterator[BundleItem]:
        """Each message, after its submission id."""
        for submission_id, message in self._with_files(bundle, sender):
            if isinstance(message, RecordingEnded) and sender in self._unstored:
                # Its file may have travelled ahead of it, with those that could not be stored.
                message = message._replace(failure=f"its files did not come back: {self._unstored[sender]}")
            if not sender.machine_info.sees_our_files and isinstance(message, Result | Problem | RecordingEnded):
                message = self._file_sync.to_local_paths(message)
            yield submission_id, message

    def numbered(self, result: Result, sender: WorkerInfo) -> Result:
        """Each agent counts its worker processes from 1."""
        if result.worker is None:
            return result
        number = self._worker_numbers.setdefault((sender, result.worker), len(self._worker_numbers) + 1)
        return result if number == result.worker else dataclasses.replace(result, worker=number)

    def _with_files(self, bundle: MessageBundle, sender: WorkerInfo) -> Sequence[BundleItem]:
        """The messages, once their files are stored. No result stands without those: its dependents need them."""
        if not bundle.packed_files:
            return bundle.items
        try:
            warnings = self._file_sync.receive(bundle.packed_files)
        except AssayError as error:
            self._unstored[sender] = error
            if not any(isinstance(message, Result | RecordingEnded) for _, message in bundle.items):
                self._announce(Halt(error.problem, "a worker's files could not be received"))
            return [(submission_id, _without_files(message, error)) for submission_id, message in bundle.items]
        for warning in warnings:
            self._announce(warning)
        return bundle.items


def _without_files(message: AgentMessage, error: AssayError) -> AgentMessage:
    if not isinstance(message, Result):
        return message
    reason = f"its files did not come back: {error}"
    return dataclasses.replace(message, status=Status.ERROR, reason=reason, inexcusable=True)
