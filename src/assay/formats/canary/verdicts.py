"""A verdict that a test's own function, or a plugin, gives in Canary's words."""

from assay import GOOD, Status, TestCase
from assay.formats.canary.conditions import OUTCOMES

_STATUS_BY_WORD = {outcome: status for status, outcome in OUTCOMES.items()}
_STATUS_BY_WORD |= {"BROKEN": Status.ERROR, "INVALID": Status.ERROR, "INTERRUPTED": Status.CANCELLED}
_STATUS_BY_WORD |= {"PASS": Status.PASS, "FAIL": Status.FAIL, "NOTRUN": Status.SKIP, "ABORTED": Status.CANCELLED}


def overrule(case: TestCase, word: str, reason: str) -> None:
    status = _STATUS_BY_WORD.get(word.upper())
    if status is None:
        case.set_status(Status.ERROR, f"{word!r} is not an outcome: use one of {', '.join(_STATUS_BY_WORD)}")
    # A case that has yet to run must not pass by this alone.
    elif case.status is not None or status not in GOOD:
        case.set_status(status, reason)
