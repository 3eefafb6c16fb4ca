"""Calling code outside a run, in a worker process, so that no way of ending assay leaves a process behind."""

import math
import os
import pickle
import select
import signal
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

from assay.model.problems import AssayError
from assay.process.capture import Log
from assay.process.channel import Channel
from assay.process.fork_server import ForkServer, exit_after
from assay.process.interrupts import Cancelled, Interrupts
from assay.process.launch import describe_exit
from assay.process.processes import Processes
from assay.process.supervisor import Supervisor

# Picklable, and given the means to run processes of its own.
Call = Callable[[Processes], Any]

Value = TypeVar("Value")


class Outcome(NamedTuple):
    value: Any
    failure: str | None
    """Why there is no value."""
    output: str


def call_isolated(fork_server: ForkServer, calls: Sequence[Call], jobs: int, timeout_s: float) -> list[Outcome]:
    """Call code that may exit, print, hang or crash: each call in a fork of its own, with a deadline.

    They are made `jobs` at a time. The outcomes are in the order of the calls.
    """
    outcomes = [Outcome(None, "its worker process died", "")] * len(calls)
    waiting = deque(range(len(calls)))
    busy: dict[int, tuple[Channel, int]] = {}
    poll = select.poll()

    def give_work(channel: Channel) -> None:
        index = waiting.popleft()
        busy[channel.fileno()] = channel, index
        poll.register(channel, select.POLLIN)
        channel.send((calls[index], timeout_s))

    try:
        while waiting or busy:
            while waiting and len(busy) < jobs:
                _, channel = fork_server.spawn(_serve)
                give_work(channel)
            for descriptor, _ in poll.poll():
                channel, index = busy[descriptor]
                messages = channel.receive()
                if messages == []:
                    continue
                del busy[descriptor]
                poll.unregister(descriptor)
                if messages:
                    pickled, failure, output = messages[0]
                    value = None if failure else pickle.loads(pickled)
                    outcomes[index] = Outcome(value, failure, output)
                if messages and waiting:
                    give_work(channel)
                else:
                    channel.close()
    finally:
        for channel, _ in busy.values():
            channel.close()
    return outcomes


def _serve(channel: Channel, inherited: object) -> None:
    interrupts = Interrupts()
    supervisor = Supervisor(interrupts)
    while supervisor.wait_for(channel.fileno(), select.POLLIN, math.inf, cancellable=False):
        messages = channel.receive()
        if messages is None:
            return
        for call, timeout_s in messages:
            processes = Processes(supervisor)
            try:
                with interrupts(cancellable=True):
                    reply = _call_in_fork(processes, call, timeout_s)
            except Cancelled:
                return
            finally:
                processes.close()
            channel.send(reply)


def _call_in_fork(processes: Processes, call: Call, timeout_s: float) -> tuple[bytes, str | None, str]:
    with os.fdopen(anonymous_file("answer"), "w+b") as answer:

        def be_the_child(streams: tuple[int, int, int]) -> None:
            os.setsid()
            for number, descriptor in enumerate(streams):
                os.dup2(descriptor, number)
            sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
            own = Processes(Supervisor(Interrupts()))
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            pickle.dump(call(own), answer, pickle.HIGHEST_PROTOCOL)
            answer.flush()

        def fork(streams: tuple[int, int, int]) -> int:
            pid = os.fork()
            if pid == 0:
                exit_after(lambda: be_the_child(streams))
            return pid

        child = processes.adopt(fork, os.devnull, Log(), merge_stderr=True)
        processes.finish(child, timeout_s if timeout_s > 0 else math.inf, may_leave_processes=True)
        answer.seek(0)
        pickled = answer.read()
    failure = None
    if child.timed_out:
        failure = f"it was still running after {timeout_s:g} s"
    elif child.exit_code or not pickled:
        failure = f"it {describe_exit(child.exit_code or 0)}"
    return pickled, failure, child.stdout.text()


def anonymous_file(name: str) -> int:
    """A descriptor. Neither macOS nor conda-forge's Python can keep the file in memory."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create(name)
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def run_guarded(job: Callable[[Supervisor], Value]) -> Value:
    """Do work that starts processes of its own, such as on a server.

    If we are interrupted or killed, the job gets `Cancelled`. It shares our stdout and stderr, but not stdin.
    """
    with ForkServer(job) as fork_server:
        _, channel = fork_server.spawn(_work)
        try:
            messages = channel.receive_blocking()
        finally:
            channel.close()
    if messages is None:
        raise AssayError("the worker process that ran the server died")
    if isinstance(messages[0], AssayError):
        raise messages[0]
    return cast(Value, messages[0])


def _work(channel: Channel, job: Callable[[Supervisor], object]) -> None:
    interrupts = Interrupts()
    try:
        with interrupts(cancellable=True):
            outcome = job(Supervisor(interrupts))
    except Cancelled:
        return
    except AssayError as error:
        outcome = error
    channel.send(outcome)
