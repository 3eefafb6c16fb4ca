"""A case of a suite, and the keys that it may have beside its request and response."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from assay import AssayError, suggestion
from assay.files.durations import parse_duration
from assay.files.json_text import Members
from assay.files.validation import FLAG, Choice, Either, Limited, ListOf, MapOf, Record, Shape
from assay.formats.docdb.conditions import TOPOLOGIES, VERSION_RANGE, Requires
from assay.formats.docdb.paths import covers, steps_of, text_of
from assay.formats.docdb.saved import SAVED, is_reference, references_in


@dataclass(frozen=True, slots=True)
class Case:
    name: str
    request: dict[str, Any]
    response: dict[str, Any]
    line: int = 1
    tags: tuple[str, ...] = ()
    requires: Requires | None = None
    timeout: str = ""
    session: str = ""
    follow: bool = False
    save: Mapping[str, str] = field(default_factory=dict)
    """For each name, the path of its value in the reply."""
    unordered: tuple[str, ...] = ()
    extra_fields: bool | tuple[str, ...] = False


def _is_path(text: str) -> bool:
    try:
        steps_of(text)
    except ValueError:
        return False
    return True


def _is_a_time(text: str) -> bool:
    try:
        return parse_duration(text) > 0
    except ValueError:
        return False


_WORD = Limited("a word", [str], re.compile(r"[\w.:/+-]+").fullmatch)
_DOCUMENT = Shape('a document, like {"name": "value"}', Members)
_PATHS = ListOf(Limited("a path, like cursor.firstBatch[].tags", [str], _is_path), noun="a list of paths")
_ONE_PLACE = Limited(
    "the path of one value, like cursor.firstBatch[0]._id",
    [str],
    lambda text: _is_path(text) and None not in steps_of(text),
)
_REQUIRES = Record(
    "`requires`",
    {
        "version": Limited('a range, like ">=7.0,<9"', [str], VERSION_RANGE.fullmatch),
        "topology": Either(Choice(*TOPOLOGIES), ListOf(Choice(*TOPOLOGIES))),
    },
)
CASE = Record(
    "a case",
    {
        "request": _DOCUMENT,
        "response": _DOCUMENT,
        "tags": ListOf(_WORD, may_be_empty=True, noun="a list of words"),
        "requires": _REQUIRES,
        "timeout": Limited('a time, like "5s"', [str], _is_a_time),
        "session": _WORD,
        "follow": FLAG,
        "save": MapOf(_WORD, _ONE_PLACE),
        "unordered": _PATHS,
        "extra_fields": Either(FLAG, _PATHS),
    },
    required=["request", "response"],
)


def options_in(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The optional arguments of Case, from keys that fit CASE."""
    options = {key: value for key, value in fields.items() if key not in ("request", "response")}
    if requires := options.get("requires"):
        topology = requires.get("topology", ())
        topologies = (topology,) if isinstance(topology, str) else tuple(topology)
        options["requires"] = Requires(requires.get("version", ""), topologies)
    return {key: tuple(value) if type(value) is list else value for key, value in options.items()}


def options_json(case: Case) -> dict[str, Any]:
    """The optional keys that are set, in their canonical order."""
    requires = case.requires and _set_ones({"version": case.requires.version, "topology": case.requires.topology})
    return _set_ones(
        {
            "tags": case.tags,
            "requires": requires,
            "timeout": case.timeout,
            "session": case.session,
            "follow": case.follow,
            "save": dict(case.save),
            "unordered": case.unordered,
            "extra_fields": case.extra_fields,
        }
    )


def _set_ones(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: list(value) if type(value) is tuple else value for key, value in fields.items() if value}


def check_steps(cases: Iterable[Case], shown: str) -> None:
    """Refuse keys that contradict each other, and a reference to what no earlier case saves."""
    names: set[str] = set()
    for case in cases:
        check_keys(case, shown)
        _refuse(_bad_reference(case, names), case, shown)
        names.update(case.save)


def check_keys(case: Case, shown: str) -> None:
    _refuse(_contradiction(case), case, shown)


def _refuse(fault: tuple[str, str] | None, case: Case, shown: str) -> None:
    if fault:
        complaint, remedy = fault
        raise AssayError(f"the case {case.name[:80]!r} {complaint}", shown, case.line, help=remedy)


def _contradiction(case: Case) -> tuple[str, str] | None:
    if case.session and "lsid" in case.request:
        return "has both `session` and an lsid", "keep one of them"
    if case.follow and case.request.get("tailable") is True:
        return "follows a tailable cursor, which never ends", "save cursor.id, and write each getMore as a case"
    extra = () if isinstance(case.extra_fields, bool) else case.extra_fields
    for text in (*case.unordered, *extra):
        steps = steps_of(text)
        for array in (steps[:length] for length, step in enumerate(steps) if type(step) is int):
            if any(covers(steps_of(unordered), array) for unordered in case.unordered):
                return f"counts the items of {text_of(array)}, which is unordered, in {text}", "write [] for each item"
    return None


def _bad_reference(case: Case, names: set[str]) -> tuple[str, str] | None:
    if is_reference(case.request) or is_reference(case.response):
        return f"has {SAVED} for a whole request or response", "use it as the value of a field"
    for reference in references_in([case.request, case.response]):
        name = reference[SAVED]
        if len(reference) > 1 or not isinstance(name, str):
            return f"has a {SAVED} that is not just a name", f'write it like {{"{SAVED}": "id"}}'
        if name not in names:
            remedy = 'add "save": {"NAME": "PATH"} to a case whose name sorts before this one'
            return f"uses {name[:80]!r}, which no earlier case saves", suggestion(name, sorted(names), remedy)
    return None
