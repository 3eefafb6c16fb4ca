"""What a test script declares, and under which conditions. `reading/` produces this, and `expanding/` takes it."""

import fnmatch
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from assay import ALWAYS, FAILED, WHEN_GOOD, AssayError, Status, suggestion
from assay.compare.expressions import Expression, parse_comparisons, parse_expression
from assay.files.paths import check_glob

# Clauses that must all hold, each as a key (options, testname, platforms, keywords or parameters) and its expression.
When = tuple[tuple[str, str], ...]
# The key of a clause that users cannot write. Its text is one test name, whatever quotes or stars that holds.
EXACT_NAME = "exact name"


class DirectivePlace(NamedTuple):
    """Where a directive stands, for messages. An included file's path differs from the script's."""

    path: str
    line: int


class ParameterTable(NamedTuple):
    """One `parameterize`: a value for each name in each row."""

    names: tuple[str, ...]
    rows: Sequence[tuple[Any, ...]]
    spellings: Sequence[tuple[str, ...]] | None = None
    """How each value reads in a case's name, where that is not how Canary would print it."""
    staged: bool = False
    """Its rows are ordered stages in one directory, and its first name is `stage`."""
    dependencies: Sequence[Sequence["Directive"]] = ()
    """For each row, the `depends_on` directives that hold for it alone."""


class DependencyPattern(NamedTuple):
    """One dependency, before substitution and before its pattern is split into words."""

    pattern: str
    accepts: tuple[Status, ...]
    expects: str | int = "+"


class Asset(NamedTuple):
    source: str
    """Relative to the script; may be a glob."""
    name: str | None = None
    """What it is called in the case's directory, if not by its own name."""


class Composite(NamedTuple):
    flag: str | None = None
    script: str | None = None
    accepts: tuple[Status, ...] = (Status.PASS,)


class Baseline(NamedTuple):
    """Either `source` and `destination`, or `flag`. In a `.vvt` file, a flag without a hyphen is a script's name."""

    source: str | None = None
    destination: str | None = None
    flag: str | None = None


class Directive(NamedTuple):
    """`value` by kind. Where a directive takes several things, there is one Directive for each.

    name, keyword, owner, source_file, set_id, execution_path, description, preload: str
    parameterize: ParameterTable             depends_on: DependencyPattern
    copy, link, sources: Asset               composite: Composite
    baseline: Baseline                       artifact: assay.model.specs.Artifact
    timeout: float, in seconds               cpus, gpus, nodes: int
    exclusive: True                          enable: bool
    skip: str, the reason                    expect_exit: int; -1 is any but 0, and 64 is xdiff
    attributes: Mapping[str, Any]            load_module: the name, and a folder for MODULEPATH or None
    setup, teardown: str, the name of a function in the script
    types_differ: True, for a table of a `.vvt` file whose values have other types in the other dialect
    """

    kind: str
    value: Any
    when: When
    place: DirectivePlace


@dataclass
class Declarations:
    directives: list[Directive] = field(default_factory=list)
    resource_names: Mapping[str, str] = field(default_factory=dict)
    """Parameters that ask for a resource under another name, as `np` does for `cpus`."""
    is_bare: bool = False
    """It is a `.pyt` file without directives, which may be there only for others to depend on."""
    dialect: str | None = None
    """That of a `.vvt` file, and None for any other."""
    platform: str | None = None
    """What vvtest calls this machine, under its dialect."""
    files: list[str] = field(default_factory=list)
    """Other files, absolute, that were read for these declarations. A change in one changes the cases."""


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
    """A `when=` as clauses. Raises AssayError, without a place, for an unknown key or a bad expression."""
    if given is None:
        return ()
    if not isinstance(given, str | Mapping):
        raise AssayError(f"a condition is text or a dict, not {given!r}", help="write it like when='options=mpi'")
    written = _split(given) if isinstance(given, str) else given.items()
    clauses = []
    for spelled, text in written:
        key = _OTHER_SPELLINGS.get(spelled, spelled)
        if key not in _KEYS:
            remedy = suggestion(str(key), _KEYS, f"use one of {', '.join(_KEYS)}")
            raise AssayError(f"a condition cannot ask about {spelled!r}", help=remedy)
        if not isinstance(text, str):
            raise AssayError(f"the condition on {key} must be text, not {text!r}")
        if key == "parameters":
            parse_comparisons(text)
        else:
            _expression(text)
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


def condition_holds(
    when: When,
    *,
    options: Sequence[str] = (),
    testname: str = "",
    keywords: Sequence[str] = (),
    parameters: Mapping[str, Any] | None = None,
    loose: bool = False,
    each_alone: bool = False,
    platform: str | None = None,
) -> bool:
    """`loose` and `each_alone` are as for `parse_comparisons`. `platform` replaces Canary's names."""
    for key, text in when:
        if key == "parameters":
            met = parse_comparisons(text, each_alone=each_alone)(parameters or {}, loose=loose)
        elif key == "platforms":
            met = _among(text.lower(), [platform.lower(), "any"]) if platform else _on_platform(text)
        elif key == "keywords":
            met = _among(text.lower(), [keyword.lower() for keyword in keywords])
        elif key == "options":
            met = _among(text, options)
        elif key == EXACT_NAME:
            met = text == testname
        else:
            met = _among(text, [testname])
        if not met:
            return False
    return True


def possible_names(when: When) -> set[str] | None:
    """The only test names under which a condition can hold, or None if it may hold under any."""
    for key, text in when:
        if key == EXACT_NAME:
            return {text}
        if key == "testname" and not any(sign in text for sign in "*?["):
            words: set[str] = set()
            holds_for_others = parse_expression(text, _WORD, words.add)(lambda word: False)
            if not holds_for_others:
                return words
    return None


def spell_condition(when: When) -> str:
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
