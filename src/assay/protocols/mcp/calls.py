"""A call, which may take several requests, and the way in which several calls share one thread.

Whatever has to wait is written as a flow: a generator that yields what it waits for, and for how long.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from assay.protocols.mcp.protocol import Json
from assay.protocols.mcp.transport import TimeLimit

T = TypeVar("T")
Condition = Callable[[], object]
Flow = Generator[tuple[Condition, TimeLimit], None, T]
# Takes in messages until the condition holds or time runs out.
Serve = Callable[[Condition, TimeLimit], bool]


class Reply(NamedTuple):
    """The answer to a request: a result or an error."""

    result: Json | None
    error: Json | None


class Cancel(NamedTuple):
    """When to cancel a call. With neither field, as soon as it is sent."""

    after_s: float = 0
    at_progress: bool = False


class CallFailed(Exception):
    """A call did not go as it was meant to, though the connection is sound."""


@dataclass(slots=True)
class Call:
    """What to ask and how, and afterwards what came of it."""

    method: str
    params: Json | None
    timeout_s: float | None = None
    wants_progress: bool = False
    follows_task: bool = False
    """If the server makes a task of it, the reply is the task's result."""
    task: Json | None = None
    """The options of the task that it must become."""
    cancel: Cancel | None = None

    reply: Reply | None = None
    """None if it was cancelled, or has a `failure`."""
    failure: str | None = None
    progress: list[Json] = field(default_factory=list)
    """The params of its progress notifications, in order."""
    has_all_progress: bool = True
    """False if there was more than is kept."""
    task_state: Json | None = None
    """What the server last said of its task."""
    took_s: float = 0


def earlier(first: TimeLimit, second: TimeLimit) -> TimeLimit:
    return first if first.end <= second.end else second


def run_flow(flow: Flow[T], serve: Serve) -> T:
    try:
        while True:
            serve(*next(flow))
    except StopIteration as end:
        result: T = end.value
        return result
    finally:
        flow.close()


def together(flows: Sequence[Flow[None]]) -> Flow[None]:
    """One flow that runs several. Each has sent its first request before anything is waited for."""
    try:
        waits = {flow: wait for flow in flows if (wait := next(flow, None))}
        while waits:
            soonest = min((limit for _, limit in waits.values()), key=lambda limit: limit.end)
            yield lambda: any(done() for done, _ in waits.values()), soonest
            for flow, (done, limit) in list(waits.items()):
                if not (done() or limit.has_passed()):
                    continue
                if wait := next(flow, None):
                    waits[flow] = wait
                else:
                    del waits[flow]
    finally:
        for flow in flows:
            flow.close()
