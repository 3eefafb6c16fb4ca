"""A whole run, with the totals and each target's score that follow from its results."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal

from assay.model.measurements import MeasurementHistory
from assay.model.problems import Problem
from assay.model.results import Key, Result
from assay.model.specs import Job, Masked, Mode, Suite
from assay.model.status import FAILED, GOOD, ExitStatus, Status

SuiteStatus = Literal["pending", "running", "completed", "error"]


def iso_time(seconds: float) -> str:
    """A Unix time as reports write it, in UTC and to the second."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


@dataclass(frozen=True, slots=True)
class PlainPass:
    """A pass at the first attempt, in brief. A list of many cases need not read or build each one's whole result."""

    id: str
    name: str
    format: str
    suite: str
    target: str | None
    started: float
    duration_ms: float

    status: ClassVar[Status] = Status.PASS
    bad: ClassVar[bool] = False
    is_fixture: ClassVar[bool] = False
    is_broken_fixture: ClassVar[bool] = False

    def as_result(self) -> Result:
        case = self.id, self.name, self.format, self.suite, self.target
        return Result(*case, self.status, started=self.started, duration_ms=self.duration_ms)


def _counted(results: Iterable[Result | PlainPass]) -> Counter[str]:
    counts = Counter(result.status for result in results)
    return Counter({status.value: count for status, count in counts.items()})


@dataclass(frozen=True, slots=True)
class SuiteState:
    """How a suite stands. `completed` means that it ran, whatever the verdicts; `error` that it could not."""

    suite: Suite
    status: SuiteStatus
    last_run: str | None
    counts: Counter[str]


def suite_states(
    suites: Iterable[Suite], results: Iterable[Result | PlainPass], waiting: Counter[str], running: frozenset[str]
) -> list[SuiteState]:
    """Each suite's state. `waiting` counts its cases without a result; `running` names those that a live run holds."""
    by_suite: defaultdict[str, list[Result | PlainPass]] = defaultdict(list)
    for result in results:
        by_suite[result.suite].append(result)
    states = []
    for suite in suites:
        own = by_suite[suite.path]
        counts = _counted(own)
        if waiting[suite.path]:
            counts["not_run"] = waiting[suite.path]
        status: SuiteStatus = "completed"
        if suite.error or any(result.is_broken_fixture for result in own):
            status = "error"
        elif suite.path in running:
            status = "running"
        elif not own or counts["not_run"] or counts[Status.CANCELLED]:
            status = "pending"
        newest = max((result.started for result in own), default=0.0)
        states.append(SuiteState(suite, status, iso_time(newest) if newest else None, counts))
    return states


@dataclass(eq=False, repr=False)
class Report:
    """What a run found. `results` holds one final result for each selected case and target.

    While the run goes on, only its session writes to it.
    """

    run_id: str
    root: str
    started: float
    mode: Mode
    parallelism: int
    suites: Sequence[Suite]
    targets: Sequence[str] = ()
    results: list[Result] = field(default_factory=list)
    retried: list[Result] = field(default_factory=list)
    """Attempts that a retry replaced."""
    masked: list[Masked] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    duration_ms: float = 0.0
    signal: int | None = None
    """The signal that interrupted the run."""
    shard: tuple[int, int] | None = None
    places: dict[str, tuple[str, int | None]] = field(default_factory=dict)
    """The path and line of each bad case, by its id."""
    history: dict[Key, str] = field(default_factory=dict)
    """The recent verdicts of the cases that they show to be flaky, as `assay.model.results` spells them."""
    measurement_history: dict[Key, MeasurementHistory] = field(default_factory=dict)
    """For each case and numeric measurement that has two values or more: the run's id, its start and the value.

    The oldest comes first, and this run's last. A live run has it only if it writes a JSON or HTML report.
    """
    files: list[tuple[str, str]] = field(default_factory=list)
    """The kind and path of each report that was written of this run."""
    notes: list[str] = field(default_factory=list)
    rerun_options: Sequence[str] = ()
    """The run's options without which a case might end differently, as words of a command."""
    reasons_to_run: Mapping[Key, str] = field(default_factory=dict)
    """Under `--only changed`, why each case that was not reused had to run."""
    sources: Sequence[str] = ()
    """The JSON reports that it was read from, if it is no run of this workspace."""

    @property
    def counts(self) -> Counter[str]:
        return _counted(self.results)

    @cached_property
    def suite_states(self) -> list[SuiteState]:
        return suite_states(self.suites, self.results, Counter(), frozenset())

    @property
    def exit_code(self) -> int:
        if self.signal is not None:
            return 128 + self.signal
        if self.errors:
            return ExitStatus.BAD_INPUT.value
        if any(result.bad for result in self.results if result.status not in GOOD):
            return ExitStatus.BAD_CASE.value
        if any(result.good and not result.is_fixture for result in self.results):
            return ExitStatus.GOOD.value
        return ExitStatus.NOTHING_RAN.value

    @property
    def status(self) -> Literal["success", "failure", "error"]:
        code = self.exit_code
        if code == ExitStatus.GOOD:
            return "success"
        if code == ExitStatus.BAD_CASE and not any(result.is_broken_fixture for result in self.results):
            return "failure"
        return "error"

    def summary(self) -> dict[str, object]:
        counts = self.counts
        return {
            "run_id": self.run_id,
            "timestamp": iso_time(self.started),
            "started": self.started,
            "targets": list(self.targets),
            "shard": self.shard,
            "signal": self.signal,
            "suites": [suite.path for suite in self.suites],
            "mode": self.mode,
            "parallelism": self.parallelism,
            "total_scenarios": len(self.results),
            "passed": sum(counts[status] for status in GOOD),
            "failed": counts[Status.FAIL] + counts[Status.DIFF],
            "errors": counts[Status.ERROR],
            "timeouts": counts[Status.TIMEOUT],
            "skipped": counts[Status.SKIP],
            "blocked": counts[Status.BLOCKED],
            "cancelled": counts[Status.CANCELLED],
            "flaky": sum(result.flaky for result in self.results),
            "reused": sum(result.reused for result in self.results),
            "duration_ms": round(self.duration_ms),
            "status": self.status,
            "exit_code": self.exit_code,
        }


Grade = Literal["passed", "known", "failed", "not_run", "empty"]


@dataclass(slots=True)
class Score:
    """Cases that passed, out of all that were not skipped."""

    passed: int = 0
    known: int = 0
    """Expected failures: good for the run, but the target did not pass them."""
    failed: int = 0
    not_run: int = 0
    """Blocked, cancelled or never run."""
    skipped: int = 0
    broken: int = 0
    """Services and fixtures that failed. They are not cases, but they spoil the grade."""

    def add(self, result: Result) -> None:
        if result.is_fixture:
            self.broken += result.bad
        elif result.status is Status.PASS:
            self.passed += 1
        elif result.status in GOOD:
            self.known += 1
        elif result.status in FAILED:
            self.failed += 1
        elif result.status is Status.SKIP:
            self.skipped += 1
        else:
            self.not_run += 1

    @property
    def total(self) -> int:
        return self.passed + self.known + self.failed + self.not_run

    @property
    def percent(self) -> int | None:
        """Rounded down, so that 100 means every case."""
        return 100 * self.passed // self.total if self.total else None

    @property
    def grade(self) -> Grade:
        if self.failed or self.broken:
            return "failed"
        if self.not_run:
            return "not_run"
        if self.known:
            return "known"
        return "passed" if self.passed else "empty"


class Matrix:
    """A score for each suite's path and target, and one for each target."""

    def __init__(self, targets: Iterable[str | None], results: Iterable[Result], not_run: Iterable[Job] = ()) -> None:
        self.totals = defaultdict[str | None, Score](Score, {target: Score() for target in targets})
        self.cells = defaultdict[tuple[str, str | None], Score](Score)
        for result in results:
            # A fixture of the whole run belongs to no column.
            if result.target is not None or not result.is_fixture:
                self.cells[result.suite, result.target].add(result)
                self.totals[result.target].add(result)
        for spec, target in not_run:
            self.cells[spec.suite, target].not_run += 1
            self.totals[target].not_run += 1
