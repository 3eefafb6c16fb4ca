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
from assay.model.specs import OTHER_SHARD, Masked, TestSpec
from assay.model.status import FAILED, ExitStatus, Status

# Ids may differ between machines, and a minimal report has none: a case is its format and name.
Case = tuple[str, str]
CaseOnTarget = tuple[Case, str | None]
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
        run_id=first.run_id,
        root=first.root,
        started=min((report.started for report in reports if report.started), default=0.0),
        mode=first.mode if all(report.mode == first.mode for report in reports) else "batch",
        parallelism=sum(report.parallelism for report in reports),
        suites=list(suites.values()),
        targets=list(dict.fromkeys(target for report in reports for target in report.targets)),
        errors=list(dict.fromkeys(problem for report in reports for problem in report.errors)),
        warnings=list(dict.fromkeys(problem for report in reports for problem in report.warnings)),
        # The longest, not the span: the parts may have run days apart.
        duration_ms=max(report.duration_ms for report in reports),
        sources=[source for report in reports for source in report.sources],
        signal=next((report.signal for report in reports if report.signal), None),
    )
    _join_results(parts, whole)
    whole.masked = _never_run(reports, whole)
    # A missing shard explains its missing cases.
    whole.errors += list(_missing_shards(reports)) or list(_missing_cases(reports, whole))
    if len(parts) == 1:
        # What a note says of one part need not hold for several.
        whole.notes = list(first.notes)
        return whole
    whole.run_id += f"+{len(parts) - 1}"
    whole.suites = sorted(whole.suites, key=lambda suite: suite.name)
    whole.results.sort(key=lambda result: (not result.is_fixture, result.name))
    whole.errors += _doubtful_parts(parts)
    return whole


def _doubtful_parts(parts: Sequence[Part]) -> Iterator[Problem]:
    for name, report in parts:
        if report.signal:
            yield Problem("this part was interrupted", name)
        elif report.exit_code == ExitStatus.NOTHING_RAN and not report.shard:
            yield Problem("this part ran no case", name, help="leave it out, if that is as it should be")


def case_of(of: Result | TestSpec) -> Case:
    return of.format, of.name


def _badness(result: Result) -> tuple[bool, ...]:
    """Orders the results of one case: the greatest counts. A verdict says more than a skip."""
    return result.bad, result.status in FAILED, result.good, result.status is not Status.PASS, result.flaky


def _worst_results(parts: Sequence[Part]) -> tuple[dict[CaseOnTarget, tuple[int, Result]], list[Problem]]:
    """The result that counts for each case, with the index of its part, and a warning for each disagreement."""
    chosen: dict[CaseOnTarget, tuple[int, Result]] = {}
    warnings = []
    for index, (name, report) in enumerate(parts):
        for result in report.results:
            key = case_of(result), result.target
            other_index, other = chosen.setdefault(key, (index, result))
            if _badness(result) > _badness(other):
                chosen[key] = index, result
            if result.status is not other.status:
                verdicts = f"{other.status} in {parts[other_index].name} and {result.status} in {name}"
                message = f"{result.label} is {verdicts}; {chosen[key][1].status} counts"
                warnings.append(Problem(message, help="give each job a target of its own to keep both"))
    return chosen, warnings


def _join_results(parts: Sequence[Part], whole: Report) -> None:
    chosen, warnings = _worst_results(parts)
    whole.warnings += warnings
    ids: dict[Case, str] = {}
    first_workers = [0]
    for _, report in parts:
        workers = (result.worker or 0 for result in (*report.results, *report.retried))
        first_workers.append(first_workers[-1] + max(workers, default=0) + 1)

    def renumbered(index: int, result: Result) -> Result:
        """With one id for a case on every target, and a worker's number that no other part has."""
        identity = ids.setdefault(case_of(result), result.id)
        worker = None if result.worker is None else result.worker + first_workers[index]
        if (identity, worker) == (result.id, result.worker):
            return result
        return replace(result, id=identity, worker=worker)

    for index, result in chosen.values():
        report = parts[index].report
        kept = renumbered(index, result)
        whole.results.append(kept)
        if result.id in report.places:
            whole.places[kept.id] = report.places[result.id]
        if result.key in report.history:
            whole.history[kept.key] = report.history[result.key]
        if result.key in report.measurement_history:
            whole.measurement_history[kept.key] = report.measurement_history[result.key]
    part_of = {key: index for key, (index, _) in chosen.items()}
    for index, (_, report) in enumerate(parts):
        for result in report.retried:
            if part_of.get((case_of(result), result.target)) == index:
                whole.retried.append(renumbered(index, result))


def _never_run(reports: Sequence[Report], whole: Report) -> list[Masked]:
    """The cases that every part left out, each with the most telling of its reasons."""
    ran = set(map(case_of, whole.results))
    entries = defaultdict[Case, list[Masked]](list)
    for report in reports:
        for entry in report.masked:
            if case_of(entry.spec) not in ran:
                entries[case_of(entry.spec)].append(entry)
    return [min(own, key=lambda entry: (entry.filtered, entry.reason == OTHER_SHARD)) for own in entries.values()]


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
            names = (f"{index}/{count}" for index in range(1, count + 1) if index not in indexes)
            which = ", ".join(islice(names, _MOST_NAMED))
            if absent > _MOST_NAMED:
                which += ", ..."
            if target:
                which += f" of the target {target}"
            message = f"shard {which} is missing" if absent == 1 else f"shards {which} are missing"
            yield Problem(message, help="give the report of every shard")


def _missing_cases(reports: Sequence[Report], whole: Report) -> Iterator[Problem]:
    """The numbers can add up while the cases do not: shards of different commits, paths or filters."""
    left: set[CaseOnTarget] = set()
    accounted = {(case_of(result), result.target) for result in whole.results}
    for report in reports:
        for entry in report.masked:
            keys = [(case_of(entry.spec), target) for target in _columns(report)]
            if entry.reason == OTHER_SHARD:
                left.update(keys)
            elif not entry.filtered or entry.reason.startswith("left out by --only"):
                accounted.update(keys)
    if lost := left - accounted:
        example = min(name for (_, name), _ in lost)
        message = f"no shard ran {plural(len(lost), 'case')} that the others left to it, such as {example}"
        yield Problem(message, help="run every shard on the same files, with the same selection")
