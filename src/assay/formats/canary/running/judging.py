"""Judging a case: by its script's exit code, or by what a function or a plugin says in Canary's words."""

import re
from collections.abc import Sequence

from assay import GOOD, Status, TestCase, Verdict
from assay.formats.canary.declarations import OUTCOMES
from assay.process.interrupts import STOPPED_EXIT_CODES
from assay.process.launch import describe_exit

DIFF_CODE = 64
_STATUS_BY_WORD = {outcome: status for status, outcome in OUTCOMES.items()}
_STATUS_BY_WORD |= {"BROKEN": Status.ERROR, "INVALID": Status.ERROR, "INTERRUPTED": Status.CANCELLED}
_STATUS_BY_WORD |= {"PASS": Status.PASS, "FAIL": Status.FAIL, "NOTRUN": Status.SKIP, "ABORTED": Status.CANCELLED}


def judge_exit(code: int, expected: int | None, skip_codes: Sequence[int] = (80,)) -> Verdict:
    """The verdict of an exit code. `expected` is what `xfail` or `xdiff` asks for: -1 is any code but 0."""
    ended = describe_exit(code)
    if code in skip_codes and code != expected:
        return Verdict(Status.SKIP, ended)
    if expected is None:
        if code == 0:
            return Verdict(Status.PASS)
        if code == DIFF_CODE:
            return Verdict(Status.DIFF, ended)
        return Verdict(Status.FAIL, ended)
    if expected < 0 and code in STOPPED_EXIT_CODES:
        return Verdict(Status.FAIL, f"{ended}: it was stopped, which is not the failure expected")
    if code == expected or (expected < 0 and code):
        return Verdict(Status.XDIFF if expected == DIFF_CODE else Status.XFAIL, f"{ended}, as expected")
    if expected < 0:
        wish = "fail"
    elif expected == DIFF_CODE:
        wish = "diff"
    else:
        wish = f"exit with status {expected}"
    return Verdict(Status.FAIL, f"was expected to {wish}, but {ended}")


def what_is_missing(code: int, output: str) -> str | None:
    """The script's last words, if they say that it lacks a module or a program."""
    *before, last = output.rstrip().rsplit("\n", 4)
    if code == 1 and re.match(r"ModuleNotFoundError: |FileNotFoundError: .* is not on PATH$", last):
        return last
    # These functions of `subprocess` and `os` start a program.
    was_starting = any(line.endswith((", in _execute_child", ", in _execvpe")) for line in before)
    if code == 1 and was_starting and last.startswith(("FileNotFoundError: ", "PermissionError: ")):
        return last
    if code == 1 and re.match(r"subprocess\.CalledProcessError: .* exit status 127\.$", last):
        return last
    if code == 127:
        return last or "a program was not found"
    return None


def overrule(case: TestCase, word: str, reason: str) -> None:
    status = _STATUS_BY_WORD.get(word.upper())
    if status is None:
        case.set_status(Status.ERROR, f"{word!r} is not an outcome: use one of {', '.join(_STATUS_BY_WORD)}")
    # A case that has yet to run must not pass by this alone.
    elif case.status is not None or status not in GOOD:
        case.set_status(status, reason)
