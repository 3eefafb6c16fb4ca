"""The conditions of directives, and those on how a dependency ended."""

import fnmatch
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from assay import ALWAYS, EMPTY, FAILED, WHEN_GOOD, AssayError, Status, suggestion
from assay.compare.expressions import Expression, parse_comparisons, parse_expression
from assay.files.paths import check_glob
from assay.formats.canary.declarations import When

OUTCOMES = {
    Status.PASS: "SUCCESS",
    Status.XFAIL: "XFAIL",
    Status.XDIFF: "XDIFF",
    Status.SKIP: "SKIPPED",
    Status.FAIL: "FAILED",
    Status.DIFF: "DIFFED",
    Status.ERROR: "ERROR",
    Status.TIMEOUT: "TIMEOUT",
    Status.CANCELLED: "CANCELLED",
    Status.BLOCKED: "BLOCKED",
}
CATEGORIES = {
    **dict.fromkeys(WHEN_GOOD, "PASS"),
    **dict.fromkeys(FAILED, "FAIL"),
    Status.CANCELLED: "ABORTED",
    Status.SKIP: "NOTRUN",
    Status.BLOCKED: "NOTRUN",
}
_ACCEPTED: dict[str, tuple[Status, ...]] = {
    **{outcome.lower(): (status,) for status, outcome in OUTCOMES.items()},
    "on_success": WHEN_GOOD,
    "on_failure": tuple(sorted(FAILED)),
    "always": ALWAYS,
    "*": ALWAYS,
    "broken": (Status.ERROR,),
    "invalid": (Status.ERROR,),
    "interrupted": (Status.CANCELLED,),
}
_KEYS = ("options", "testname", "platforms", "keywords", "parameters")
_OTHER_SPELLINGS = {"option": "options", "parameter": "parameters", "platform": "platforms", "name": "testname"}
_CLAUSE = re.compile(r"""\s*(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"']+))(?=\s|$)""")
_WORD = r"[\w:+\-.\[\]\\/*?]+"


def accepted_statuses(word: str) -> tuple[Status, ...]:
    """The ends of a dependency that `on_success`, `always`, `diffed` and the like allow."""
    if isinstance(word, str) and word.lower() in _ACCEPTED:
        return _ACCEPTED[word.lower()]
    remedy = suggestion(str(word), _ACCEPTED, f"use one of {', '.join(_ACCEPTED)}")
    raise AssayError(f"{word!r} is not a result that a dependency can have", help=remedy)


def parse_when(given: str | Mapping[str, str] | None) -> When:
    """Raises AssayError, without a place, for an unknown key or an expression that does not parse."""
    if given is None:
        return ()
    if not isinstance(given, str | Mapping):
        raise AssayError(f"a condition is text or a dict, not {given!r}", help="write it like when='options=mpi'")
    clauses = []
    for spelled, text in _split(given) if isinstance(given, str) else given.items():
        key = _OTHER_SPELLINGS.get(spelled, spelled)
        if key not in _KEYS:
            remedy = suggestion(str(key), _KEYS, f"use one of {', '.join(_KEYS)}")
            raise AssayError(f"a condition cannot ask about {spelled!r}", help=remedy)
        if not isinstance(text, str):
            raise AssayError(f"the condition on {key} must be text, not {text!r}")
        (parse_comparisons if key == "parameters" else _expression)(text)
        clauses.append((key, text))
    return tuple(clauses)


def _split(text: str) -> Iterable[tuple[str, str]]:
    position = 0
    while match := _CLAUSE.match(text, position):
        yield match[1], match[match.lastindex or 0]
        position = match.end()
    if rest := text[position:].strip():
        remedy = "write KEY=VALUE, and quote a value that has blanks: options='mpi and not debug'"
        raise AssayError(f"in the condition {text[:200]!r}, {rest[:40]!r} is not KEY=VALUE", help=remedy)


def holds(
    when: When,
    *,
    options: Sequence[str] = (),
    testname: str = "",
    keywords: Sequence[str] = (),
    parameters: Mapping[str, Any] = EMPTY,
    loose: bool = False,
) -> bool:
    for key, text in when:
        if key == "parameters":
            met = parse_comparisons(text)(parameters, loose=loose)
        elif key == "platforms":
            met = _on_platform(text)
        elif key == "keywords":
            met = _among(text.lower(), [keyword.lower() for keyword in keywords])
        else:
            met = _among(text, options if key == "options" else (testname,))
        if not met:
            return False
    return True


def show(when: When) -> str:
    return " ".join(f"{key}={text!r}" for key, text in when)


@lru_cache(maxsize=1024)
def _expression(text: str) -> Expression:
    return parse_expression(text, _WORD, check_glob)


def _among(text: str, names: Sequence[str]) -> bool:
    return _expression(text)(lambda word: any(name == word or fnmatch.fnmatchcase(name, word) for name in names))


def _on_platform(text: str) -> bool:
    listed = os.environ.get("CANARY_PLATFORM", "").split(",")
    names = [sys.platform, *listed, *(os.environ.get(name, "") for name in ("SNLSYSTEM", "SNLCLUSTER", "SNLOS"))]
    names = [name.strip().lower() for name in names if name.strip()]
    return "any" in names or _among(text.lower(), [*names, "any"])
