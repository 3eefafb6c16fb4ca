"""Work on a server outside a run. It is done in a worker, so no way of ending assay leaves a process behind."""

import select
from collections.abc import Callable
from typing import TypeVar, cast

from assay.model.problems import AssayError
from assay.process.channel import Channel
from assay.process.fork_server import ForkServer
from assay.process.interrupts import Cancelled, Interrupts
from assay.process.supervisor import Supervisor

Value = TypeVar("Value")


def run_guarded(job: Callable[[Supervisor], Value]) -> Value:
    """If we are interrupted or killed, the job gets `Cancelled`. It shares our stdout and stderr, but not stdin."""
    with ForkServer(job) as fork_server:
        channel = fork_server.spawn(_work)[1]
        try:
            poll = select.poll()
            poll.register(channel, select.POLLIN)
            while (messages := channel.receive()) == []:
                poll.poll()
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
