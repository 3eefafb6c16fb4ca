"""What changed between two runs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from assay.files.durations import show_duration
from assay.files.terminal import Styler, one_line, plural
from assay.model.measurements import is_number, numbers_in
from assay.model.problems import Problem
from assay.model.report import Report
from assay.model.results import Result
from assay.model.status import FAILED, ExitStatus, Status
from assay.report.causes import causes_of
from assay.report.result_text import first_line
from assay.report.summary import run_title, verdict

# Below either of these, a difference in time is taken for noise.
SLOWER_BY_FACTOR = 1.5
SLOWER_BY_MS = 250
# Below this share of its earlier value, so is a change in a measurement.
MOVED_BY = 0.05
_FIXABLE = FAILED | {Status.XFAIL, Status.XDIFF}


class Change(NamedTuple):
    label: str
    how: str
    detail: str = ""


@dataclass
class RunComparison:
    before: Report
    after: Report
    newly_failing: list[Change] = field(default_factory=list)
    fixed: list[Change] = field(default_factory=list)
    changed: list[Change] = field(default_factory=list)
    slower: list[Change] = field(default_factory=list)
    moved: list[Change] = field(default_factory=list)
    """Measurements, the largest relative change first."""
    added: list[Change] = field(default_factory=list)
    gone: list[Change] = field(default_factory=list)
    causes: list[Change] = field(default_factory=list)
    """Those that are new, have grown or shrunk, or are fixed."""
    still_failing: int = 0
    errors: list[Problem] = field(default_factory=list)
    """The targets of which nothing could be compared."""

    @property
    def is_conclusive(self) -> bool:
        """A later run that is incomplete, empty or without its services cannot show that nothing broke."""
        return self.after.status != "error" and not self.errors

    @property
    def exit_code(self) -> int:
        """The status to exit with, which is never better than the later run's own."""
        if self.errors and self.after.status != "error":
            return ExitStatus.BAD_INPUT
        return self.after.exit_code


def compare(before: Report, after: Report) -> RunComparison:
    found = RunComparison(before, after, causes=_changed_causes(before, after))
    found.moved = _moved_measurements(before, after)
    earlier = {_key(result): result for result in before.results}
    slower = []
    for new in after.results:
        old = earlier.pop(_key(new), None)
        change = Change(new.label, f"{old.status if old else 'new'} -> {new.status}", first_line(new.reason))
        if _is_newly_failing(old, new):
            found.newly_failing.append(change)
        elif old is None:
            found.added.append(Change(new.label, new.status.value))
        elif new.bad:
            found.still_failing += 1
        elif new.status is Status.PASS and old.status in _FIXABLE:
            found.fixed.append(change)
        elif old.status is not new.status:
            found.changed.append(change)
        elif new.good and new.duration_ms >= max(old.duration_ms * SLOWER_BY_FACTOR, old.duration_ms + SLOWER_BY_MS):
            slower.append((old, new))
    for old, new in sorted(slower, key=lambda pair: pair[0].duration_ms - pair[1].duration_ms):
        how = f"{show_duration(old.duration_ms / 1000)} -> {show_duration(new.duration_ms / 1000)}"
        found.slower.append(Change(new.label, how))
    masks = {(entry.spec.format, entry.spec.name): entry.reason for entry in after.masked}
    for old in earlier.values():
        found.gone.append(Change(old.label, f"was {old.status}", masks.get((old.format, old.name), "")))
    if after.results:
        found.errors = list(_lost_targets(before, after))
    return found


def _changed_causes(before: Report, after: Report) -> list[Change]:
    earlier = {cause.id: cause for cause in causes_of(before)}
    new, grown, shrunk, ended = [], [], [], []
    for cause in causes_of(after):
        old = earlier.pop(cause.id, None)
        if old is None:
            new.append(Change(cause.summary, f"new, {plural(cause.count, 'case')}"))
        elif cause.count > old.count:
            grown.append(Change(cause.summary, f"grown, {old.count} -> {cause.count}"))
        elif cause.count < old.count:
            shrunk.append(Change(cause.summary, f"shrunk, {old.count} -> {cause.count}"))
    passing = {_key(result) for result in after.results if result.status is Status.PASS}
    for old in earlier.values():
        cases = [result for result in old.results if not result.is_fixture] or old.results
        passed = sum(_key(result) in passing for result in cases)
        # A cause is fixed only where its cases were seen to pass. They may be left out, or fail earlier now.
        if passed == len(cases):
            ended.append(Change(old.summary, f"fixed, {plural(old.count, 'case')}"))
        else:
            ended.append(Change(old.summary, "not seen", f"{passed} of its {plural(len(cases), 'case')} passed"))
    return [*new, *grown, *shrunk, *ended]


def _moved_measurements(before: Report, after: Report) -> list[Change]:
    earlier = {_key(result): result.measurements for result in before.results if result.measurements}
    moves = []
    for result in after.results:
        for name, old in numbers_in(earlier.get(_key(result), {})).items():
            label = f"{result.label}: {name}"
            new = result.measurements.get(name)
            if is_number(new):
                share = _relative_change(old, result.measurements[name])
                if abs(share) >= MOVED_BY:
                    percent = f"{share:+.0%}" if math.isfinite(share) else ""
                    moves.append((abs(share), Change(label, f"{old:g} -> {new:g}", percent)))
            elif name in result.measurements:
                moves.append((math.inf, Change(label, f"{old:g} -> no finite number")))
            elif result.good:
                moves.append((math.inf, Change(label, f"{old:g} -> missing")))
    moves.sort(key=lambda move: (-move[0], move[1]))
    return [change for _, change in moves]


def _relative_change(old: float, new: float) -> float:
    if old == new:
        return 0.0
    return (float(new) - old) / abs(old) if old else math.inf


def _is_newly_failing(old: Result | None, new: Result) -> bool:
    if old is None or not old.bad:
        return new.bad
    # One that was only blocked or cancelled was not known to fail.
    return new.status in FAILED and old.status not in FAILED


def _lost_targets(before: Report, after: Report) -> Iterator[Problem]:
    """A case may be deleted on purpose. When all of a target's are gone, the later run has not looked."""
    judged = {_key(result) for result in after.results if result.good or result.bad}
    earlier = [result for result in before.results if (result.good or result.bad) and not result.is_fixture]
    kept = {result.target for result in earlier if _key(result) in judged}
    for target in dict.fromkeys(result.target for result in earlier if result.target not in kept):
        where = f"on the target {target}" if target else "without a target"
        message = f"the later run judged none of the cases that the earlier one ran {where}"
        yield Problem(message, help="compare runs of the same targets and selection")


def _key(result: Result) -> tuple[str, str, str | None]:
    return result.format, result.name, result.target


def comparison_lines(comparison: RunComparison, styler: Styler, limit: int | None) -> Iterator[str]:
    for word, report in (("before", comparison.before), ("after", comparison.after)):
        yield f"{styler(f'{word:<6}', 'bold')}  {styler(run_title(report), 'dim')}"
        yield f"{'':<6}  {verdict(report, styler)}"
    if comparison.causes:
        yield from ("", styler("causes", "bold"))
        yield from _change_lines(comparison.causes, "bold", styler, limit)
    sections = [
        ("newly failing", "red", comparison.newly_failing),
        ("fixed", "green", comparison.fixed),
        ("otherwise changed", "yellow", comparison.changed),
        ("slower", "yellow", comparison.slower),
        ("moved", "yellow", comparison.moved),
        ("added", "cyan", comparison.added),
        ("gone", "magenta", comparison.gone),
    ]
    for title, colour, changes in sections:
        if changes:
            yield from ("", styler(title, colour, "bold"))
            yield from _change_lines(changes, colour, styler, limit)
    counts = [styler(f"{len(changes)} {title}", colour) for title, colour, changes in sections if changes]
    if not comparison.newly_failing:
        if comparison.is_conclusive:
            counts.insert(0, "nothing newly failing")
        else:
            counts.insert(0, styler("the later run is incomplete or empty", "red"))
    if comparison.still_failing:
        counts.append(styler(f"{comparison.still_failing} still failing", "red"))
    yield from ("", ", ".join(counts))


def _change_lines(changes: list[Change], colour: str, styler: Styler, limit: int | None) -> Iterator[str]:
    shown = changes[:limit]
    width = max(len(change.how) for change in shown)
    for label, how, detail in shown:
        line = f"  {styler(how.ljust(width), colour)}  {one_line(label)}"
        if detail:
            line += styler(f"  {one_line(detail)}", "dim")
        yield line
    if len(changes) > len(shown):
        yield styler(f"  and {len(changes) - len(shown)} more; -v lists all", "dim")
