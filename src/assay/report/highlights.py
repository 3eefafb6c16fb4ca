"""What is worth picking out of a run: the slowest cases, the flaky ones, and failures that are all the same."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping

from assay.files.terminal import plural
from assay.model.problems import Problem
from assay.model.results import RETRIED, Key, Result, changes
from assay.model.status import Status


def slowest_of(results: Iterable[Result], count: int) -> list[Result]:
    timed = (result for result in results if result.duration_ms and not result.is_fixture)
    return heapq.nlargest(count, timed, key=lambda result: result.duration_ms)


def flaky_of(results: Iterable[Result], history: Mapping[Key, str]) -> list[tuple[Result, str]]:
    """Each with the grounds for calling it so."""
    found = []
    for result in results:
        letters = history.get(result.key, "")
        if letters or result.flaky:
            why = "passed on a retry"
            if changes(letters) > 1:
                why = f"changed verdict {changes(letters)} times in {len(letters)} runs"
            elif len(letters) > 1:
                why += f" in {letters.count(RETRIED)} of {len(letters)} runs"
            found.append((result, why))
    return found


def bad_of(results: Iterable[Result]) -> tuple[list[Result], list[list[Result]]]:
    """The bad results that each have their own story, and those that were not run, grouped by target and cause."""
    own = []
    unrun = defaultdict[tuple[str | None, Status, str], list[Result]](list)
    for result in results:
        if result.bad and result.status in (Status.BLOCKED, Status.CANCELLED):
            unrun[result.target, result.status, result.reason].append(result)
        elif result.bad:
            own.append(result)
    return own, sorted(unrun.values(), key=len, reverse=True)


def warnings_of(results: Iterable[Result]) -> list[Problem]:
    """The cases' warnings, each under its case's name."""
    return [Problem(f"{result.label}: {warning}") for result in results for warning in result.warnings]


def group_label(group: list[Result]) -> str:
    first = group[0]
    return first.label if len(group) == 1 else plural(len(group), "case") + f" [{first.target}]" * bool(first.target)
