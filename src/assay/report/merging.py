"""Joining the reports of shards or separate jobs. Whatever is missing or in doubt keeps the whole from being green."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from assay.files.terminal import plural
from assay.model.problems import Problem
from assay.model.report import Report
from assay.model.results import Result
from assay.model.specs import OTHER_SHARD, Masked
from assay.model.status import FAILED, ExitStatus, Status

# Ids may differ between machines, and a minimal report has none: a case is its format and name.
Case = tuple[str, str]
_MOST_NAMED = 10


class Part(NamedTuple):
    name: str
    report: Report


def merge(parts: Sequence[Part]) -> Report:
    reports = [part.report for part in parts]
    first = reports[0]
    suites = {suite.path: suite for report in reports for suite in report.suites}
    suites |= {suite.path: suite for report in reports for suite in report.suites if suite.error}
    whole = Report(
        first.run_id + f"+{len(parts) - 1}" * (len(parts) > 1),
        first.root,
        min((report.started for report in reports if report.started), default=0.0),
        first.mode if all(report.mode == first.mode for report in reports) else "batch",
        sum(report.parallelism for report in reports),
        list(suites.values()) if len(parts) == 1 else sorted(suites.values(), key=lambda suite: suite.name),
        list(dict.fromkeys(target for report in reports for target in report.targets)),
        errors=list(dict.fromkeys(problem for report in reports for problem in report.errors)),
        warnings=list(dict.fromkeys(problem for report in reports for problem in report.warnings)),
        # What a note says of one part need not hold for the whole.
        notes=list(reports[0].notes) if len(reports) == 1 else [],
        # The longest, not the span: the parts may have run days apart.
        duration_ms=max(report.duration_ms for report in reports),
        signal=next((report.signal for report in reports if report.signal), None),
    )
    _join_results(parts, whole)
    whole.masked = _never_run(reports, whole)
    whole.errors += [*_missing_shards(reports)] or [*_missing_cases(reports, whole)]
    for name, report in parts if len(parts) > 1 else ():
        if report.signal:
            whole.errors.append(Problem("this part was interrupted", name))
        elif report.exit_code == ExitStatus.NOTHING_RAN and not report.shard:
            whole.errors.append(Problem("this part ran no case", name, help="leave it out, if that is as it should be"))
    return whole


def _badness(result: Result) -> tuple[bool, ...]:
    """A verdict says more than a skip."""
    return result.bad, result.status in FAILED, result.good, result.status is not Status.PASS, result.flaky


def _join_results(parts: Sequence[Part], whole: Report) -> None:
    chosen: dict[tuple[Case, str | None], tuple[int, Result]] = {}
    for index, (name, report) in enumerate(parts):
        for result in report.results:
            key = (result.format, result.name), result.target
            other_index, other = chosen.setdefault(key, (index, result))
            if _badness(result) > _badness(other):
                chosen[key] = index, result
            if result.status is not other.status:
                verdicts = f"{other.status} in {parts[other_index].name} and {result.status} in {name}"
                remedy = "give each job a target of its own to keep both"
                message = f"{result.label} is {verdicts}; {chosen[key][1].status} counts"
                whole.warnings.append(Problem(message, help=remedy))
    ids: dict[Case, str] = {}
    first_workers = [0]
    for _, report in parts:
        workers = (result.worker or 0 for result in (*report.results, *report.retried))
        first_workers.append(first_workers[-1] + max(workers, default=0) + 1)

    def adopted(index: int, result: Result) -> Result:
        identity = ids.setdefault((result.format, result.name), result.id)
        worker = None if result.worker is None else result.worker + first_workers[index]
        unchanged = (identity, worker) == (result.id, result.worker)
        return result if unchanged else replace(result, id=identity, worker=worker)

    for index, result in chosen.values():
        report = parts[index].report
        whole.results.append(kept := adopted(index, result))
        if result.id in report.places:
            whole.places[kept.id] = report.places[result.id]
        if result.key in report.history:
            whole.history[kept.key] = report.history[result.key]
    for index, (_, report) in enumerate(parts):
        for result in report.retried:
            if chosen.get(((result.format, result.name), result.target), (None,))[0] == index:
                whole.retried.append(adopted(index, result))
    if len(parts) > 1:
        whole.results.sort(key=lambda result: (not result.is_fixture, result.name))


def _never_run(reports: Sequence[Report], whole: Report) -> list[Masked]:
    """Each with the most telling of its reasons."""
    ran = {(result.format, result.name) for result in whole.results}
    masked: dict[Case, Masked] = {}
    for entry in (entry for report in reports for entry in report.masked):
        if (case := (entry.spec.format, entry.spec.name)) not in ran:
            masked[case] = min(masked.get(case, entry), entry, key=lambda e: (e.filtered, e.reason == OTHER_SHARD))
    return list(masked.values())


def _columns(report: Report) -> list[str | None]:
    return [*report.targets] or [None]


def _missing_shards(reports: Sequence[Report]) -> Iterator[Problem]:
    seen = defaultdict[tuple[str | None, int], set[int]](set)
    for report in reports:
        if report.shard:
            for target in _columns(report):
                seen[target, report.shard[1]].add(report.shard[0])
    for (target, count), indexes in seen.items():
        if absent := count - len(indexes):
            named = islice((f"{i}/{count}" for i in range(1, count + 1) if i not in indexes), _MOST_NAMED)
            which = ", ".join(named) + ", ..." * (absent > _MOST_NAMED) + f" of the target {target}" * bool(target)
            message = f"shard {which} is missing" if absent == 1 else f"shards {which} are missing"
            yield Problem(message, help="give the report of every shard")


def _missing_cases(reports: Sequence[Report], whole: Report) -> Iterator[Problem]:
    """The numbers can add up while the cases do not: shards of different commits, paths or filters."""
    left: set[tuple[Case, str | None]] = set()
    accounted = {((result.format, result.name), result.target) for result in whole.results}
    for report in reports:
        for entry in report.masked:
            keys = (((entry.spec.format, entry.spec.name), target) for target in _columns(report))
            if entry.reason == OTHER_SHARD:
                left.update(keys)
            elif not entry.filtered or entry.reason.startswith("left out by --only"):
                accounted.update(keys)
    if lost := left - accounted:
        example = min(name for (_, name), _ in lost)
        message = f"no shard ran {plural(len(lost), 'case')} that the others left to it, such as {example}"
        yield Problem(message, help="run every shard on the same files, with the same selection")
