"""What a target's known failures make of a result."""

import dataclasses

from assay.model.request import KnownFailure
from assay.model.results import Result
from assay.model.status import FAILED, Status

# What a shell, or `env` in a #! line, exits with if it cannot find or start a program.
_NOT_STARTED = (126, 127)


def describe(entry: KnownFailure, path: str) -> str:
    place = f"{path}:{entry.line}"
    return f"{place}: {entry.reason}" if entry.reason else place


def mark_needed(result: Result) -> str | None:
    """The mark that a line needs to excuse a case which gave no answer at all."""
    status = result.unlisted_status or result.status
    # Some formats call a death by signal `fail`; it is a crash all the same.
    if status is Status.FAIL and (result.exit_code or 0) < 0:
        return Status.ERROR.value
    return status.value if status in (Status.ERROR, Status.TIMEOUT) else None


def is_excusable(result: Result) -> bool:
    """Whether the case was really tried, so that its verdict speaks of the target."""
    not_started = result.exit_code in _NOT_STARTED and (result.unlisted_status or result.status) in FAILED
    return not (result.inexcusable or result.untried or not_started)


def apply_known_failure(result: Result, entry: KnownFailure, path: str) -> Result:
    """A wrong answer is excused. No answer at all, only where the line says so."""
    if not is_excusable(result):
        note = f"{path}:{entry.line} lists this case, but no line excuses a broken test, set-up, clean-up or service"
        return dataclasses.replace(result, warnings=(*result.warnings, note))
    status = result.status
    flaky = "flaky" in entry.marks
    mark = mark_needed(result)
    if mark in entry.marks or (mark is None and status in (Status.FAIL, Status.DIFF)):
        verdict = "known to be flaky" if flaky else "known failure"
        reason = f"{verdict} ({describe(entry, path)})"
        return dataclasses.replace(result, status=Status.XFAIL, reason=reason, unlisted_status=status)
    if status is Status.PASS and not flaky:
        remedy = "remove" if entry.pattern == result.name else f"remove or narrow the glob {entry.pattern!r} on"
        reason = f"passed, but is listed as a known failure: {remedy} line {entry.line} of {path}"
        return dataclasses.replace(result, status=Status.FAIL, reason=reason, unlisted_status=status)
    if mark:
        note = f"{path}:{entry.line} lists this case, but excuses this only if it begins `{mark}: `"
        return dataclasses.replace(result, warnings=(*result.warnings, note))
    return result
