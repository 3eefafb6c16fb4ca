"""What a session tells its listeners, in order. Listeners change no result."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from assay.model.observations import Observation
from assay.model.problems import Problem
from assay.model.report import Report
from assay.model.results import Result
from assay.model.specs import Job, Plan


class RunStarted(NamedTuple):
    report: Report
    """Filled in as the run goes."""
    plan: Plan
    jobs: Sequence[Job]


class CaseFinished(NamedTuple):
    result: Result
    final: bool
    """False if the case will be tried again."""


class Notice(NamedTuple):
    problem: Problem
    is_error: bool = False


class Observed(NamedTuple):
    observation: Observation


class Running(NamedTuple):
    label: str
    seconds: float


class Tick(NamedTuple):
    """Sent about ten times a second: the moment to redraw, or to write out a batch."""

    running: Sequence[Running]


class RunEnding(NamedTuple):
    """Every case has its result. The last moment to write files, and to report that one could not be."""

    report: Report


class RunFinished(NamedTuple):
    report: Report


Event = RunStarted | CaseFinished | Notice | Observed | Tick | RunEnding | RunFinished
"""What a listener is given during a run."""
Listener = Callable[[Event], None]
