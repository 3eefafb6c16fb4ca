"""The messages between the coordinator and a worker process, and what a back end adds to them."""

from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

from assay.model.observations import Observation
from assay.model.problems import Problem
from assay.model.records import EMPTY
from assay.model.request import Request
from assay.model.resources import Share
from assay.model.results import Result
from assay.model.specs import FixtureSpec, TestSpec


class Upstream(NamedTuple):
    """A dependency, and how it ended."""

    spec: TestSpec
    result: Result


class Served(NamedTuple):
    """The value of a shared fixture that keeps a server alive, and where cases ask after that server."""

    value: Any
    contact: tuple[int, str]


def plain_value(shared: Any) -> Any:
    return shared.value if isinstance(shared, Served) else shared


class Configure(NamedTuple):
    """A worker's first message."""

    request: Request
    run_directory: str
    worker: int
    shared: Mapping[str, Any] = EMPTY
    """What plugins gave to `session.share`."""
    began: float = 0.0
    """When the run did."""


class Batch(NamedTuple):
    """Cases to run in order: a group, or short cases that are independent of each other."""

    specs: Sequence[TestSpec]
    target: str | None
    attempt: int
    shares: Sequence[Share]
    shared: Mapping[Any, Any]
    """By FixtureSpec or FixtureOf, the values of run- and target-scoped fixtures."""
    upstream: Mapping[str, Upstream]
    stop_when_bad: bool
    earlier_directories: Mapping[str, str]
    """For some ids, the directory of an earlier run to work in."""
    judge_only: Container[str]
    """The ids of cases that nobody asked to have updated."""
    hold_s: float = 0.0
    """For so long no case is given back."""
    in_step: bool = False
    """Wait for `Continue` after each result and give nothing back, so that it is known which case was running when."""
    again: bool = False
    """These cases were cut short elsewhere, and may have left directories."""
    alone: bool = False
    """No other case runs meanwhile, so if the target's service goes down, that is the running case's doing."""
    unobserved: bool = False
    """Being observed was in the way of these cases."""


class HostFixture(NamedTuple):
    """Set up a run- or target-scoped fixture, and keep it until told to stop."""

    fixture: FixtureSpec
    spec: TestSpec
    target: str | None
    shared: Mapping[FixtureSpec, Any]


class TearDownGroup(NamedTuple):
    """Tear down the group fixtures of a case whose worker died."""

    spec: TestSpec
    target: str | None
    shared: Mapping[FixtureSpec, Any]


class Stop(NamedTuple):
    """Tear everything down and exit. The worker echoes it once it has."""


class Continue(NamedTuple):
    """The result has arrived: on to the next case of a batch that is run in step."""


class Alive(NamedTuple):
    """The worker is waiting for a process, which has a time limit of its own."""


class FixtureStarted(NamedTuple):
    """The worker is setting up or tearing down this fixture, until it sends `FixtureDone`."""

    name: str
    spec: TestSpec
    target: str | None


class FixtureDone(NamedTuple):
    """What follows is held to the case's time limit again."""


# In the details of a result on its way to the ledger: the token of the `RecordingEnded` that its pass awaits.
AWAITS_RECORDING = "awaits_recording"


class RecordingEnded(NamedTuple):
    """A recording that was put off is written now, or never will be. It may come before its case's result."""

    token: str
    case_id: str
    failure: str | None = None


class Returned(NamedTuple):
    """The last `size` cases of the batch will not be run here."""

    size: int


class Done(NamedTuple):
    """The task is over. For `HostFixture`, with the fixture's value or the reason why there is none."""

    value: Any = None
    failure: str | None = None
    spent: bool = False
    """The worker has been signalled or has overrun, and will run no more cases."""


class Lost(NamedTuple):
    """From the back end: the worker is gone."""

    orderly: bool = False
    """It was told to stop, and tore everything down first."""
    overran: bool = False
    """It was killed for not answering."""
    cause: str | None = None

    @property
    def reason(self) -> str:
        if self.cause:
            return self.cause
        return "its worker process stopped answering" if self.overran else "its worker process died"


class TaskStarted(NamedTuple):
    """From the back end: a task that had to wait its turn has begun."""


class Halt(NamedTuple):
    """From the back end: it can run nothing more."""

    problem: Problem
    reason: str


Task = Batch | HostFixture | TearDownGroup
ToWorker = Configure | Task | Continue | Stop
News = Result | Problem | Observation | RecordingEnded
FromWorker = News | Returned | Done | Alive | FixtureStarted | FixtureDone | Stop
# What a back end tells the dispatcher. A problem is a warning.
Update = News | Returned | Done | TaskStarted | Lost | Halt
