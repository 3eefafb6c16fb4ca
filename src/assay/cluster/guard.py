"""The process that runs one run's cases beside one Dask worker, and ends them all when that worker's socket closes.

It is a small coordinator over the local back end, so cases meet the same warden and workers as in a local run.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import select
import signal
import socket
import sys
import tempfile
import time
from dataclasses import dataclass
from typing import Any

import psutil

from assay.cluster import messages
from assay.cluster.tree_copy import TreeCopy
from assay.cluster.variables import is_of_the_machine
from assay.execute.backend import LocalBackend, Worker
from assay.execute.messages import Batch, Began, Done, Host, Lost, Task
from assay.execute.resources import Allocation, ResourcePool
from assay.files.exceptions import as_error
from assay.files.writing import remove_tree
from assay.model.problems import Problem
from assay.model.results import Result
from assay.model.status import Status
from assay.plugins.manager import Plugins
from assay.process.channel import Channel
from assay.process.fork_server import ForkServer
from assay.process.interrupts import STOPPED_EXIT_CODES

_TICK_S = 0.1
# A batch system ends a job's processes one by one, so a case may die of that a moment before we do. What looks like
# it is held back for this long: if we die meanwhile, the case counts as lost and runs again.
_DOUBT_S = 2.0


@dataclass(eq=False)
class _Job:
    ticket: str
    task: Task
    clearance: messages.Clearance
    allocation: Allocation | None = None
    worker: Worker | None = None
    answered: int = 0


class _Guard:
    def __init__(self, channel: Channel, setup: messages.Setup, stack: contextlib.ExitStack) -> None:
        configure, names, cwd = setup.configure, setup.plugins, setup.cwd
        self._copy: TreeCopy | None = None
        if setup.tree is not None:
            folder = os.path.realpath(tempfile.mkdtemp(prefix="assay-copy-"))
            stack.callback(remove_tree, folder)
            self._copy = copy = TreeCopy(setup.probe, setup.tree, folder)
            stack.callback(copy.close)
            configure, names, cwd = copy.configure(configure), [copy.plugin(name) for name in names], copy.cwd
            _move_variables(copy)
        os.chdir(cwd)
        os.environ["PWD"] = cwd
        self._request = configure.request
        fork_server = ForkServer(Plugins(names, self._request.root).manager)
        self._backend = LocalBackend(fork_server, configure)
        stack.callback(self._backend.close)
        fork_server.start()
        self._backend.wake_for(channel)
        self._channel = channel
        self._pool = ResourcePool([setup.node])
        self._jobs: dict[str, _Job] = {}
        self._waiting: list[_Job] = []
        self._idle: list[Worker] = []
        self._hosts: dict[Worker, _Job] = {}
        self._retiring: set[Worker] = set()
        self._items: list[tuple[str | None, Any]] = []
        self._ended: list[str] = []
        self._ended_tasks: list[Task] = []
        self._in_step: list[str] = []
        self._cancelled = self._owes_retired = False
        self._silent_until = 0.0
        # Slurm sends this to all before it sends SIGTERM to any, so it also covers a case that then exits with 0.
        signal.signal(signal.SIGCONT, lambda number, frame: self._doubt())

    def _doubt(self) -> None:
        self._silent_until = time.monotonic() + _DOUBT_S

    def serve(self) -> None:
        next_tick = time.monotonic()
        while (received := self._channel.receive()) is not None:
            for order in received:
                self._obey(order)
            self._start_what_fits()
            if self._owes_retired and not self._retiring:
                self._owes_retired = False
                self._items.append((None, messages.Retired()))
            self._post()
            until_tick_s = next_tick - time.monotonic()
            for worker, message in self._backend.receive(until_tick_s, everyone=until_tick_s <= 0):
                self._hear(worker, message)
            if until_tick_s <= 0:
                next_tick = time.monotonic() + _TICK_S
                self._backend.tick()

    def _obey(self, order: Any) -> None:
        if isinstance(order, bytes):
            order = pickle.loads(order)
        match order:
            case messages.Order(ticket, task, clearance):
                self._accept(ticket, pickle.loads(task), pickle.loads(clearance))
            case messages.Proceed(ticket) if job := self._jobs.get(ticket):
                self._backend.resume(job.worker) if job.worker else self._launch(job)
            case messages.Abort(ticket) if job := self._jobs.get(ticket):
                job.worker.signal(signal.SIGTERM) if job.worker else self._end(job, Done())
            case messages.Cancel():
                self._cancelled = True
                self._backend.cancel()
                for job in [job for job in self._jobs.values() if not job.worker]:
                    self._end(job, Done(failure="the run was stopped"))
            case messages.Kill():
                self._backend.kill()
            case messages.Retire(None):
                self._retiring.update(self._backend.retire(self._idle))
                self._owes_retired = True
            case messages.Retire(ticket):
                self._backend.retire([worker for worker, job in self._hosts.items() if job.ticket == ticket])

    def _accept(self, ticket: str, task: Task, clearance: messages.Clearance) -> None:
        task = task._replace(shared=clearance.shared)
        if isinstance(task, Batch):
            specs = task.specs[clearance.first : clearance.end]
            task = task._replace(specs=specs, again=clearance.again, in_step=clearance.in_step)
        job = self._jobs[ticket] = _Job(ticket, task, clearance)
        if self._cancelled and isinstance(task, Batch | Host):
            self._end(job, Done(failure="the run was stopped"))
            return
        try:
            job.task = self._copy.prepare(task, clearance.parcel) if self._copy else task
        except Exception as error:
            self._end(job, Lost(False, False, str(as_error(error, "its files could not be unpacked"))))
        else:
            self._waiting.append(job)

    def _start_what_fits(self) -> None:
        """In turn, so that a job which needs the whole machine is not overtaken for ever."""
        while self._waiting:
            job = self._waiting[0]
            if any(map(_is_alive, job.clearance.after_pids)):
                return
            if job.clearance.demand and not (allocation := self._pool.acquire(job.clearance.demand)):
                return
            job.allocation = allocation if job.clearance.demand else None
            self._waiting.pop(0)
            self._items.append((job.ticket, Began()))
            self._in_step.append(job.ticket) if job.clearance.in_step else self._launch(job)

    def _launch(self, job: _Job) -> None:
        task, is_host = job.task, isinstance(job.task, Host)
        worker = job.worker = self._idle.pop() if self._idle and not is_host else self._backend.start_worker()
        if isinstance(task, Batch) and job.allocation:
            task = task._replace(shares=job.allocation.shares)
        if is_host:
            self._hosts[worker] = job
        self._backend.submit(worker, task, job)
        self._await_next_case(job, worker)

    def _await_next_case(self, job: _Job, worker: Worker) -> None:
        if isinstance(job.task, Batch) and job.answered < len(job.task.specs) and not self._cancelled:
            worker.patience_s = self._request.limit_for(job.task.specs[job.answered])

    def _hear(self, worker: Worker, message: Any) -> None:
        job: _Job | None = worker.errand
        # A silence is not extended, or a stream of such cases would never be heard.
        if not self._silent_until and _seems_killed(message):
            self._doubt()
        if isinstance(message, Lost):
            self._bury(worker, message)
        elif isinstance(message, Done) and job:
            worker.errand = None
            if message.spent:
                self._retiring.update(self._backend.retire([worker]))
            elif worker not in self._hosts:
                self._idle.append(worker)
            self._end(job, message._replace(spent=False))
        elif job:
            self._relay(job, worker, message)
        else:
            self._items.append((None, message))

    def _relay(self, job: _Job, worker: Worker, message: Any) -> None:
        if isinstance(message, Result):
            # The coordinator hears of a lost home later than the cases that were using it do.
            if not message.good and job.clearance.home_pid and not _is_alive(job.clearance.home_pid):
                self._items.append((job.ticket, messages.HomeLost()))
            if not message.is_fixture:
                job.answered += 1
                self._await_next_case(job, worker)
                if job.clearance.in_step:
                    self._in_step.append(job.ticket)
        self._items.append((job.ticket, message))

    def _bury(self, worker: Worker, lost: Lost) -> None:
        self._retiring.discard(worker)
        if worker in self._idle:
            self._idle.remove(worker)
        hosted = self._hosts.pop(worker, None)
        if worker.errand:
            self._end(worker.errand, lost)
        elif hosted:
            self._items.append((hosted.ticket, lost))
            self._ended_tasks.append(hosted.task)
        elif not lost.orderly:
            self._items.append((None, messages.Stray(lost, worker.fixture)))

    def _end(self, job: _Job, message: Done | Lost) -> None:
        del self._jobs[job.ticket]
        if job in self._waiting:
            self._waiting.remove(job)
        if job.allocation:
            self._pool.release(job.allocation)
        self._items.append((job.ticket, message))
        self._ended.append(job.ticket)
        self._ended_tasks.append(job.task)

    def _post(self) -> None:
        if self._silent_until and (self._cancelled or time.monotonic() > self._silent_until):
            self._silent_until = 0.0
        if self._items and not self._silent_until:
            results = [message for _, message in self._items if isinstance(message, Result)]
            parcel = self._copy.parcel_of(results, self._ended_tasks) if self._copy else None
            self._ended_tasks = []
            mail = pickle.dumps(messages.Mail(self._items, parcel), pickle.HIGHEST_PROTOCOL)
            self._channel.send(messages.Post(mail, self._ended, self._in_step))
            self._items, self._ended, self._in_step = [], [], []


def _seems_killed(message: object) -> bool:
    if isinstance(message, Result):
        by_signal = message.exit_code in STOPPED_EXIT_CODES and message.status is not Status.TIMEOUT
        return by_signal or message.status is Status.CANCELLED
    return isinstance(message, Lost) and not (message.orderly or message.overran)


def _move_variables(copy: TreeCopy) -> None:
    """Unmoved, `PYTHONPATH=$PWD/src` would find nothing here, or would test another checkout."""
    ours = {name: value for name, value in os.environ.items() if not is_of_the_machine(name)}
    os.environ.update(copy.move(ours))
    # Plugins are imported by this process, which has read PYTHONPATH already.
    searched = {*os.environ.get("PYTHONPATH", "").split(os.pathsep)}
    sys.path[:] = [moved if (moved := copy.move(folder)) in searched else folder for folder in sys.path]


def _is_alive(pid: int) -> bool:
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


def main() -> None:
    """Answers its `Setup` with None, or with the problem that keeps it from serving."""
    stream, bell = (socket.socket(fileno=int(word)) for word in sys.argv[1:])
    for connection in (stream, bell):
        connection.set_inheritable(False)
        # The warden must not hold these open, or the outpost would not see this process die.
        os.register_at_fork(after_in_child=connection.close)
    channel = Channel(stream, bell)
    while (received := channel.receive()) == []:
        select.select([channel], [], [])
    with contextlib.ExitStack() as stack:
        try:
            guard = received and _Guard(channel, pickle.loads(received[0]), stack)
        except Exception as error:
            channel.send(as_error(error, "the run could not be set up").problem)
            return
        if guard:
            channel.send(None)
            try:
                guard.serve()
            except Exception as error:
                problem: Problem = as_error(error, "a cluster worker failed").problem
                channel.send(messages.Post(pickle.dumps(messages.Mail([(None, problem)])), (), ()))


if __name__ == "__main__":
    main()
