"""Counting a report's results by feature and target, and what changed since earlier results."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from assay.model.report import Report
from assay.model.results import Result
from assay.model.status import FAILED, GOOD, Status
from assay.report.merging import Case, case_of

OUTCOMES = ("passed", "failed", "known failure", "blocked", "skipped", "not run")
PASSED, FAILED_CASE, KNOWN, BLOCKED, SKIPPED, NOT_RUN = OUTCOMES
TAG, SUITE = "tag", "suite"


def outcome_of(result: Result | None) -> str:
    if result is None or result.status is Status.CANCELLED:
        return NOT_RUN
    # A pass that is still listed as a known failure makes the run red, but the target did pass.
    if Status.PASS in (result.status, result.unlisted_status):
        return PASSED
    if result.status in GOOD:
        return KNOWN
    if result.status in FAILED and not result.untried:
        return FAILED_CASE
    return SKIPPED if result.status is Status.SKIP else BLOCKED


@dataclass(slots=True)
class Tally:
    """How some cases ended on one target. All of them count, so leaving a case out never raises the share."""

    outcomes: Counter[str] = field(default_factory=Counter)
    gained: int = 0
    lost: int = 0

    @property
    def passed(self) -> int:
        return self.outcomes[PASSED]

    @property
    def total(self) -> int:
        return self.outcomes.total()

    @property
    def percent(self) -> int:
        """Rounded down, so that 100 means every case."""
        return 100 * self.passed // self.total

    @property
    def is_settled(self) -> bool:
        return self.passed == self.total and not self.gained


class Change(NamedTuple):
    name: str
    before: str
    after: str


@dataclass(slots=True)
class Column:
    """One target."""

    target: str | None
    overall: Tally = field(default_factory=Tally)
    versions: list[str] = field(default_factory=list)
    failed_fixtures: int = 0
    earlier_start: float = 0.0
    compared: int = 0
    """How many cases ran both now and in the earlier run."""
    gained: list[Change] = field(default_factory=list)
    lost: list[Change] = field(default_factory=list)


Rows = Mapping[str, Sequence[Tally]]
"""By feature, a tally for each column."""


@dataclass(slots=True)
class Scoreboard:
    columns: list[Column]
    dimensions: dict[str, Rows]
    first_start: float
    last_start: float
    left_out: int
    """Cases that the selection left out for every target."""
    is_complete: bool
    """False if the run was interrupted, or had errors that may have kept cases from it."""


def scoreboard_of(report: Report, earlier: Mapping[str | None, Report]) -> Scoreboard:
    """`earlier` has the run to compare with, for each target that has one."""
    results = by_target(report.results)
    cases = _features_by_case(report)
    targets = list(dict.fromkeys([*report.targets, *results]))
    rows = defaultdict[str, dict[str, list[Tally]]](dict)
    columns = []
    for index, target in enumerate(targets):
        own = results.get(target, {})
        column = _column(target, report, earlier.get(target))
        before = by_target(earlier[target].results).get(target, {}) if target in earlier else {}
        for case, features in cases.items():
            tallies = [column.overall]
            for dimension, names in features.items():
                for name in dict.fromkeys(names):
                    if name not in rows[dimension]:
                        rows[dimension][name] = [Tally() for _ in targets]
                    tallies.append(rows[dimension][name][index])
            _count(Change(case[1], outcome_of(before.get(case)), outcome_of(own.get(case))), tallies, column)
        columns.append(column)
    starts = [result.started for result in report.results if result.started] or [report.started]
    return Scoreboard(
        columns=columns,
        dimensions={dimension: _sorted(rows[dimension]) for dimension in sorted(rows, key=_dimension_order)},
        first_start=min(starts),
        last_start=max(starts),
        left_out=len(report.masked),
        is_complete=not (report.errors or report.signal),
    )


def by_target(results: Iterable[Result]) -> dict[str | None, dict[Case, Result]]:
    """Those of cases, not of fixtures."""
    found = defaultdict[str | None, dict[Case, Result]](dict)
    for result in results:
        if not result.is_fixture:
            found[result.target][case_of(result)] = result
    return found


def _features_by_case(report: Report) -> dict[Case, Mapping[str, Sequence[str]]]:
    """A case is in the same rows for every target, though one of its results may not say which."""
    results = [result for result in report.results if not result.is_fixture]
    cases: dict[Case, dict[str, Sequence[str]]] = {case_of(result): {} for result in results}
    for result in results:
        cases[case_of(result)] |= result.features
        if result.tags:
            cases[case_of(result)][TAG] = result.tags
    if any(cases.values()):
        return dict(cases)
    names = {suite.path: suite.name for suite in report.suites}
    return {case_of(result): {SUITE: [names.get(result.suite, "other")]} for result in results}


def _column(target: str | None, report: Report, earlier: Report | None) -> Column:
    own = [result for result in report.results if result.target == target]
    versions = {result.details.get("target_version") for result in own}
    return Column(
        target,
        versions=sorted(version for version in versions if version and isinstance(version, str)),
        failed_fixtures=sum(result.is_fixture for result in own),
        earlier_start=earlier.started if earlier else 0.0,
    )


def _count(change: Change, tallies: Sequence[Tally], column: Column) -> None:
    ran_in_both = NOT_RUN not in (change.before, change.after)
    is_gain = ran_in_both and change.after == PASSED != change.before
    is_loss = ran_in_both and change.before == PASSED != change.after
    column.compared += ran_in_both
    if is_gain:
        column.gained.append(change)
    if is_loss:
        column.lost.append(change)
    for tally in tallies:
        tally.outcomes[change.after] += 1
        tally.gained += is_gain
        tally.lost += is_loss


def _sorted(rows: Rows) -> Rows:
    return {name: rows[name] for name in sorted(rows, key=str.casefold)}


def _dimension_order(dimension: str) -> tuple[bool, bool, str]:
    """Tags come last, and single words such as `command` before qualified ones such as `BSON type`."""
    return dimension == TAG, " " in dimension, dimension
