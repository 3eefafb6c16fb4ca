"""Every way a case can end, and the exit statuses that follow from them."""

from enum import IntEnum, StrEnum


class Status(StrEnum):
    """How a case ended."""

    PASS = "pass"
    XFAIL = "xfail"
    XDIFF = "xdiff"
    SKIP = "skip"
    FAIL = "fail"
    DIFF = "diff"
    ERROR = "error"
    TIMEOUT = "timeout"
    CANCELLED = "cancelled"
    BLOCKED = "blocked"


GOOD = frozenset({Status.PASS, Status.XFAIL, Status.XDIFF})
"""The case ran and ended as expected."""

FAILED = frozenset({Status.FAIL, Status.DIFF, Status.ERROR, Status.TIMEOUT})
"""The case ran and went wrong, as opposed to never having had its chance."""


class ExitStatus(IntEnum):
    """What the `assay` command exits with."""

    GOOD = 0
    BAD_CASE = 1
    BAD_INPUT = 2
    NOTHING_RAN = 5
