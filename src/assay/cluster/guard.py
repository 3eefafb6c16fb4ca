"""The process that runs one run's cases beside one Dask worker, and ends them all when that worker's socket closes.

It is a small coordinator over the local back end, so cases meet the same fork server and workers as in a local run.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import socket
import sys
import tempfile
import time
from dataclasses import dataclass

from assay.cluster import messages
from assay.cluster.tree_copy import TreeCopy
from assay.cluster.variables import is_of_the_machine
from assay.execute.backend import LocalBackend, LocalWorker
from assay.execute.messages import Batch, Done, HostFixture, Lost, RecordingEnded, Task, TaskStarted, Update
from assay.execute.resources import Allocation, ResourcePool
from assay.files.exceptions import as_error
from assay.files.writing import remove_tree
from assay.model.results import Result
from assay.model.status import Status
from assay.plugins.manager import Plugins
from assay.process.channel import Channel
from assay.process.fork_server import ForkServer
from assay.process.interrupts import STOPPED_EXIT_CODES
from assay.process.tree import is_running

_TICK_S = 0.1
# A batch system ends a job's processes one by one, so a case may die of that a moment before we do. What looks like
# it is held back for this long: if we die meanwhile, the case counts as lost and runs again.
_HOLD_BACK_S = 2.0


@dataclass(eq=False)
class _AcceptedTask:
    """A task, from its arrival until it is done."""

    submission_id: str
    task: Task
    permit: messages.StartPermit
    allocation: Allocation | None = None
    worker: LocalWorker | None = None
    answered: int = 0


class _Guard:
    """Carries out the coordinator's commands, and bundles what the worker processes say."""

    def __init__(self, channel: Channel, setup: messages.GuardSetup, stack: contextlib.ExitStack) -> None:
        configure = setup.configure
        plugin_names = setup.plugins
        cwd = setup.cwd
        self._copy: TreeCopy | None = None
        if setup.tree is not None:
            folder = os.path.realpath(tempfile.mkdtemp(prefix="assay-copy-"))
            stack.callback(remove_tree, folder)
            self._copy = copy = TreeCopy(setup.probe, setup.tree, folder)
            stack.callback(copy.close)
            configure = copy.configure(configure)
            plugin_names = copy.move(plugin_names)
            cwd = copy.cwd
            _move_variables(copy)
        os.chdir(cwd)
        os.environ["PWD"] = cwd
        self._request = configure.request
        fork_server = ForkServer(Plugins(plugin_names, self._request.root).manager)
        self._backend = LocalBackend(fork_server, configure)
        stack.callback(self._backend.close)
        fork_server.start()
        self._backend.wake_for(channel)
        self._channel = channel
        self._pool = ResourcePool([setup.node])
        self._jobs: dict[str, _AcceptedTask] = {}
        self._waiting: list[_AcceptedTask] = []
        self._running: dict[LocalWorker, _AcceptedTask] = {}
        self._idle: list[LocalWorker] = []
        self._hosts: dict[LocalWorker, _AcceptedTask] = {}
        self._retiring: set[LocalWorker] = set()
        self._items: list[messages.BundleItem] = []
        self._ended: list[str] = []
        self._ended_tasks: list[Task] = []
        self._in_step: list[str] = []
        self._cancelled = False
        self._owes_retired = False
        self._silent_until = 0.0
        # Slurm sends this to all before it sends SIGTERM to any, so it also covers a case that then exits with 0.
        signal.signal(signal.SIGCONT, lambda number, frame: self._hold_back_messages())

    def _hold_back_messages(self) -> None:
        self._silent_until = time.monotonic() + _HOLD_BACK_S

    def serve(self) -> None:
        next_tick = time.monotonic()
        while (received := self._channel.receive()) is not None:
            for command in received:
                self._on_command(command)
            self._start_what_fits()
            if self._owes_retired and not self._retiring:
                self._owes_retired = False
                self._items.append((None, messages.Retired()))
            self._post()
            until_tick_s = next_tick - time.monotonic()
            for worker, message in self._backend.receive(until_tick_s, everyone=until_tick_s <= 0):
                self._on_message(worker, message)
            if until_tick_s <= 0:
                next_tick = time.monotonic() + _TICK_S
                self._backend.tick()

    def _on_command(self, command: messages.Command | bytes) -> None:
        """The coordinator's commands come pickled, and the agent's own as they are."""
        if isinstance(command, bytes):
            command = pickle.loads(command)
        match command:
            case messages.RunTask(submission_id, task, permit):
                self._accept(submission_id, pickle.loads(task), pickle.loads(permit))
            case messages.Proceed(submission_id) if submission_id in self._jobs:
                job = self._jobs[submission_id]
                if job.worker:
                    self._backend.resume(job.worker)
                else:
                    self._launch(job)
            case messages.Abort(submission_id) if submission_id in self._jobs:
                job = self._jobs[submission_id]
                if job.worker:
                    job.worker.signal(signal.SIGTERM)
                else:
                    self._end(job, Done())
            case messages.Cancel():
                self._cancelled = True
                self._backend.cancel()
                for job in list(self._jobs.values()):
                    if not job.worker:
                        self._end(job, Done(failure="the run was stopped"))
            case messages.Kill():
                self._backend.kill()
            case messages.Retire(None):
                self._retiring.update(self._backend.retire(self._idle))
                self._owes_retired = True
            case messages.Retire(submission_id):
                hosts = [worker for worker, job in self._hosts.items() if job.submission_id == submission_id]
                self._backend.retire(hosts)

    def _accept(self, submission_id: str, task: Task, permit: messages.StartPermit) -> None:
        task = task._replace(shared=permit.shared)
        if isinstance(task, Batch):
            specs = task.specs[permit.first : permit.end]
            task = task._replace(specs=specs, shares=permit.shares, again=permit.again, in_step=permit.in_step)
        job = self._jobs[submission_id] = _AcceptedTask(submission_id, task, permit)
        if self._cancelled and isinstance(task, Batch | HostFixture):
            self._end(job, Done(failure="the run was stopped"))
            return
        try:
            job.task = self._copy.prepare(task, permit.packed_files) if self._copy else task
        except Exception as error:
            self._end(job, Lost(cause=str(as_error(error, "its files could not be unpacked"))))
        else:
            self._waiting.append(job)

    def _start_what_fits(self) -> None:
        """Start waiting tasks in turn, so that one which needs the whole machine is not overtaken for ever."""
        while self._waiting:
            job = self._waiting[0]
            if any(map(is_running, job.permit.after_pids)):
                return
            if job.permit.demand:
                job.allocation = self._pool.acquire(job.permit.demand)
                if job.allocation is None:
                    return
            self._waiting.pop(0)
            self._items.append((job.submission_id, TaskStarted()))
            if job.permit.in_step:
                self._in_step.append(job.submission_id)
            else:
                self._launch(job)

    def _launch(self, job: _AcceptedTask) -> None:
        task = job.task
        if isinstance(task, HostFixture):
            worker = self._backend.start_worker()
            self._hosts[worker] = job
        else:
            worker = self._idle.pop() if self._idle else self._backend.start_worker()
        if isinstance(task, Batch) and job.allocation:
            task = task._replace(shares=job.allocation.shares)
        job.worker = worker
        self._running[worker] = job
        self._backend.submit(worker, task)
        self._await_next_case(job, worker)

    def _await_next_case(self, job: _AcceptedTask, worker: LocalWorker) -> None:
        if isinstance(job.task, Batch) and job.answered < len(job.task.specs) and not self._cancelled:
            worker.silence_timeout_s = self._request.limit_for(job.task.specs[job.answered])

    def _on_message(self, worker: LocalWorker, message: Update) -> None:
        job = self._running.get(worker)
        # A silence is not extended, or a stream of such cases would never be heard.
        if not self._silent_until and _seems_killed(message):
            self._hold_back_messages()
        if isinstance(message, Lost):
            self._on_lost(worker, message)
        elif isinstance(message, Done) and job:
            del self._running[worker]
            if message.spent:
                self._retiring.update(self._backend.retire([worker]))
            elif worker not in self._hosts:
                self._idle.append(worker)
            self._end(job, message._replace(spent=False))
        # A recording outlives the task of its case.
        elif job and not isinstance(message, RecordingEnded):
            self._relay(job, worker, message)
        else:
            self._items.append((None, message))

    def _relay(self, job: _AcceptedTask, worker: LocalWorker, message: Update) -> None:
        if isinstance(message, Result):
            # The coordinator hears of a lost fixture host later than the cases that were using it do.
            if not message.good and job.permit.fixture_host_pid and not is_running(job.permit.fixture_host_pid):
                self._items.append((job.submission_id, messages.FixtureHostLost()))
            if not message.is_fixture:
                job.answered += 1
                self._await_next_case(job, worker)
                if job.permit.in_step:
                    self._in_step.append(job.submission_id)
        self._items.append((job.submission_id, message))

    def _on_lost(self, worker: LocalWorker, lost: Lost) -> None:
        self._retiring.discard(worker)
        if worker in self._idle:
            self._idle.remove(worker)
        hosted = self._hosts.pop(worker, None)
        if job := self._running.pop(worker, None):
            self._end(job, lost)
        elif hosted:
            self._items.append((hosted.submission_id, lost))
            self._ended_tasks.append(hosted.task)
        elif not lost.orderly:
            self._items.append((None, messages.IdleWorkerLost(lost, worker.fixture)))

    def _end(self, job: _AcceptedTask, message: Done | Lost) -> None:
        del self._jobs[job.submission_id]
        if job in self._waiting:
            self._waiting.remove(job)
        if job.allocation:
            self._pool.release(job.allocation)
        self._items.append((job.submission_id, message))
        self._ended.append(job.submission_id)
        self._ended_tasks.append(job.task)

    def _post(self) -> None:
        if self._silent_until and (self._cancelled or time.monotonic() > self._silent_until):
            self._silent_until = 0.0
        if self._items and not self._silent_until:
            results = [message for _, message in self._items if isinstance(message, Result)]
            recorded = [message.case_id for _, message in self._items if isinstance(message, RecordingEnded)]
            packed_files = self._copy.pack_written(results, self._ended_tasks, recorded) if self._copy else None
            self._ended_tasks = []
            bundle = pickle.dumps(messages.MessageBundle(self._items, packed_files), pickle.HIGHEST_PROTOCOL)
            self._channel.send(messages.GuardOutput(bundle, self._ended, self._in_step))
            self._items = []
            self._ended = []
            self._in_step = []


def _seems_killed(message: Update) -> bool:
    if isinstance(message, Result):
        by_signal = message.exit_code in STOPPED_EXIT_CODES and message.status is not Status.TIMEOUT
        return by_signal or message.status is Status.CANCELLED
    return isinstance(message, Lost) and not (message.orderly or message.overran)


def _move_variables(copy: TreeCopy) -> None:
    """Move the paths in our variables. Otherwise `PYTHONPATH=$PWD/src` would find nothing here."""
    ours = {name: value for name, value in os.environ.items() if not is_of_the_machine(name)}
    os.environ.update(copy.move(ours))
    # Plugins are imported by this process, which has read PYTHONPATH already.
    searched = {*os.environ.get("PYTHONPATH", "").split(os.pathsep)}
    for index, folder in enumerate(sys.path):
        moved = copy.move(folder)
        if moved in searched:
            sys.path[index] = moved


def main() -> None:
    """Answers its `GuardSetup` with None, or with the problem that keeps it from serving."""
    stream, bell = (socket.socket(fileno=int(word)) for word in sys.argv[1:])
    for connection in (stream, bell):
        connection.set_inheritable(False)
        # The fork server must not hold these open, or the agent would not see this process die.
        os.register_at_fork(after_in_child=connection.close)
    channel = Channel(stream, bell)
    received = channel.receive_blocking()
    if received is None:
        return
    with contextlib.ExitStack() as stack:
        try:
            guard = _Guard(channel, pickle.loads(received[0]), stack)
        except Exception as error:
            channel.send(as_error(error, "the run could not be set up").problem)
            return
        channel.send(None)
        try:
            guard.serve()
        except Exception as error:
            problem = as_error(error, "a cluster worker failed").problem
            bundle = messages.MessageBundle([(None, problem)])
            channel.send(messages.GuardOutput(pickle.dumps(bundle), ended=(), in_step=()))


if __name__ == "__main__":
    main()
