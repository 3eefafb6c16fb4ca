"""The plan file: what it is made of, and how it is read and written. It lists recorded steps under `lessons`."""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args

import yaml

from assay import AssayError
from assay.files.located import Map, Origin, Seq, new_map, new_seq
from assay.files.paths import refuse_misnamed
from assay.files.text import decode, read_bytes
from assay.files.validation import FLAG, INTEGER, MAPPING, TEXT, Choice, Limited, ListOf, MapOf, Record, validate
from assay.files.variables import mapped
from assay.files.yaml_text import bad_yaml

OPEN_APP = "open_app"
WAIT = "wait"
"""No tool of a server: with {name}, it opens a configured application."""
POINTS = {"at": ("x", "y"), "to": ("endX", "endY")}
HANDLES = ("handle", "windowHandle")
ELEMENT, FOCUS = "elementId", "focus"


Topic = Literal["precondition", "step", "action", "arguments", "condition", "verification", "criterion"]
"""An `action` is one sentence of a step. A `step` stands for all of its actions that have no lesson of their own, and
is replayed in place of the first. `arguments` are those that an explicit call leaves open."""

Standing = Literal["proposed", "accepted", "trusted"]
"""A person has `accepted` a lesson. A `trusted` one was written by a model that assay.toml trusted at the time."""

VERSION = 2

_HEADER = "# How assay replays this scenario's prose. Written by a language model: review it as you would code.\n"
_REMEDY = "correct it, restore it from version control, or delete the plan and record it again"
_LARGEST = 4 << 20

_FROM_ONE = Limited("a whole number from 1 up", [int], lambda number: number >= 1)
_OFFSET = Limited("two whole numbers", [Seq], lambda offset: [type(each) for each in offset] == [int, int])
_FRACTION = Limited(
    "two numbers from 0 to 1",
    [Seq],
    lambda pair: len(pair) == 2 and all(type(each) in (int, float) and 0 <= each <= 1 for each in pair),
)
_TARGET = Record(
    "a target",
    {
        "app": TEXT,
        "window": TEXT,
        "window_nth": _FROM_ONE,
        "monitor": INTEGER,
        "role": TEXT,
        "name": TEXT,
        "label": TEXT,
        "container": TEXT,
        "right_of": TEXT,
        "nth": _FROM_ONE,
        "offset": _OFFSET,
        "fraction": _FRACTION,
    },
)
_TARGETS = Record("`targets`", dict.fromkeys((*POINTS, *HANDLES, ELEMENT, FOCUS), _TARGET), may_be_empty=True)
_CALL = Record("a call", {"tool": TEXT, "arguments": MAPPING, "targets": _TARGETS, "fails": FLAG}, required=["tool"])
_ENTRY = Record(
    "a lesson",
    {
        "for": Choice(*get_args(Topic)),
        "text": TEXT,
        "nth": _FROM_ONE,
        "step": TEXT,
        "step_nth": _FROM_ONE,
        "calls": ListOf(_CALL, may_be_empty=True),
        "checks": ListOf(TEXT, may_be_empty=True),
        "by_picture": FLAG,
        "remark": FLAG,
        "always": FLAG,
        "accepted": TEXT,
        "trusted": TEXT,
        "written_by": TEXT,
    },
    required=["for", "written_by"],
)
_PLAN = Record(
    "a plan",
    {"version": _FROM_ONE, "steps": MapOf(INTEGER, TEXT), "lessons": ListOf(_ENTRY, may_be_empty=True)},
    required=["version", "steps", "lessons"],
)
_KEY_FIELDS = {"precondition": ("text",), "criterion": ("text",), "step": ("step",)}


class PlannedCall(NamedTuple):
    tool: str
    arguments: Mapping[str, Any]
    targets: Mapping[str, Mapping[str, Any]] = {}
    """In place of handles, element ids and pixels, which do not outlast a run."""
    fails: bool = False
    """The sentence asks for a call that the tool refuses."""


class RecordedStep(NamedTuple):
    """What a plan keeps for one sentence: the calls to make, and the checks that must then hold."""

    calls: tuple[PlannedCall, ...] = ()
    checks: tuple[str, ...] = ()
    """Phrasebook sentences. All must hold, after the calls."""
    by_picture: bool = False
    """From version 1: the whole desktop must match a baseline."""
    remark: bool = False
    """The sentence asks for nothing to be done or checked."""
    always: bool = False
    """A precondition's calls are made even if its checks hold already."""


class PlanKey(NamedTuple):
    """The text that a recorded step is for."""

    topic: Topic
    text: str
    step: str = ""
    """Its source, without its number."""
    step_nth: int = 1
    """Among the steps that read the same."""
    nth: int = 1


class PlanEntry(NamedTuple):
    recorded: RecordedStep
    written_by: str
    comments: tuple[str, ...] = ()
    """What a person wrote in or above it."""
    standing: Standing = "proposed"


class PlanFile(NamedTuple):
    content: bytes | None
    titles: dict[int, str]
    """The steps' titles when it was written."""
    entries: dict[PlanKey, PlanEntry]
    comments: list[str]
    """Those above all lessons."""


def normalize(text: str) -> str:
    """As a key has it, without what an editor may change unseen."""
    lines = unicodedata.normalize("NFC", text).replace("\u00a0", " ").splitlines()
    return "\n".join(filter(None, map(str.strip, lines)))


def read_plan_file(path: str, shown: str) -> PlanFile:
    """The plan at `path`, or an empty one if there is no file. A damaged one raises AssayError."""
    if not os.path.lexists(path):
        refuse_misnamed(path, shown)
        return PlanFile(None, {}, {}, [])
    content = read_bytes(path, shown, _LARGEST)
    text = decode(content, shown)
    try:
        top = _PlanLoader(text, Origin(path, shown)).document()
    except yaml.YAMLError as error:
        raise bad_yaml(text, shown, error) from None
    except RecursionError:
        raise AssayError("it is nested too deeply to be a plan", shown, help=_REMEDY) from None
    if not isinstance(top, Map):
        raise AssayError("this is no plan: it should begin with `version: 2`", shown, 1, help=_REMEDY)
    version = top.get("version")
    if type(version) is int and version > VERSION:
        message = f"this plan has version {version}, and this assay reads up to {VERSION}"
        raise top.error("version", message, "upgrade assay")
    validate(top, _PLAN, shown)

    first_lines = [data.line for data in top["lessons"]]
    comments: list[list[str]] = [[] for _ in range(len(first_lines) + 1)]
    for line, comment in _comments(text):
        comments[bisect_right(first_lines, line)].append(comment)
    entries: dict[PlanKey, PlanEntry] = {}
    for data, its_comments in zip(top["lessons"], comments[1:], strict=True):
        key = _read_key(data)
        if key in entries:
            raise data.error(None, "a second lesson for the same text", _REMEDY)
        calls = tuple(_read_call(call) for call in data.get("calls", ()))
        flags = {name: data.get(name, False) for name in ("by_picture", "remark", "always")}
        recorded = RecordedStep(calls, tuple(data.get("checks", ())), **flags)
        # Version 1 had no proposals: a plan was reviewed as a file.
        standing = "accepted" if version == 1 else _read_standing(data, digest_of(key, recorded))
        entries[key] = PlanEntry(recorded, data["written_by"], tuple(its_comments), standing)
    return PlanFile(content, dict(top["steps"]), entries, comments[0])


def digest_of(key: PlanKey, recorded: RecordedStep) -> str:
    """Of a sentence and its lesson. Plans hold it, so it must come out the same in every release."""
    # The first pass makes every key a text, so that they can be sorted.
    content = json.dumps(json.loads(json.dumps(_lesson_data(key, recorded))), sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()[:16]


def _read_standing(data: Map, digest: str) -> Standing:
    if data.get("accepted") == digest:
        return "accepted"
    return "trusted" if data.get("trusted") == digest else "proposed"


def _read_key(data: Map) -> PlanKey:
    for name in _KEY_FIELDS.get(data["for"], ("text", "step")):
        if name not in data:
            raise data.error(None, f"this lesson must have `{name}`", _REMEDY)
    return PlanKey(
        topic=data["for"],
        text=normalize(data.get("text", "")),
        step=normalize(data.get("step", "")),
        step_nth=data.get("step_nth", 1),
        nth=data.get("nth", 1),
    )


def _read_call(data: Map) -> PlannedCall:
    targets = data.get("targets", {})
    for name, target in targets.items():
        if "role" not in target and (name == ELEMENT or target.keys() & {"name", "label", "container", "right_of"}):
            raise target.error(None, "a target must have `role`", _REMEDY)
        allowed = ("app", "window", "monitor") if name in POINTS else ("app", "window")
        given = [place for place in ("app", "window", "monitor") if place in target]
        if len(given) != 1 or given[0] not in allowed:
            raise target.error(None, f"a target needs one of {', '.join(allowed)}", _REMEDY)
    arguments = mapped(data.get("arguments", {}), str)
    return PlannedCall(data["tool"], arguments, mapped(targets, str), data.get("fails", False))


class _PlanLoader:
    """Reads a plan as located data, by the rules of YAML 1.1.

    Plans are written by those rules, where a bare `1e3` is text. `read_yaml` would make a number of it.
    """

    def __init__(self, text: str, origin: Origin) -> None:
        self._loader = yaml.SafeLoader(text)
        self._origin = origin
        self._seen: set[yaml.Node] = set()

    def document(self) -> Any:
        node = self._loader.get_single_node()
        return self._value(node) if node else None

    def _value(self, node: yaml.Node) -> Any:
        if node in self._seen:
            raise self._error(node, "a plan has no YAML aliases", "write the value out")
        self._seen.add(node)
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node)
        if isinstance(node, yaml.SequenceNode):
            items = [self._value(item) for item in node.value]
            return new_seq(items, self._origin, [_line_of(item) for item in node.value])
        members: dict[Any, Any] = {}
        lines: dict[Any, int] = {}
        for key_node, item in node.value:
            key = self._value(key_node)
            if not isinstance(key, str | int) or key in members:
                raise self._error(key_node, "this key is repeated, or is no name", _REMEDY)
            lines[key] = _line_of(key_node)
            members[key] = self._value(item)
        return new_map(members, self._origin, _line_of(node), lines)

    def _scalar(self, node: yaml.ScalarNode) -> Any:
        """As JSON would hold it, so a date is text."""
        if node.tag.rpartition(":")[2] not in ("int", "float", "bool", "null"):
            return node.value
        try:
            return self._loader.construct_object(node)
        except (ValueError, KeyError, IndexError):
            raise self._error(node, "this value cannot be read", "put it in quotes") from None

    def _error(self, node: yaml.Node, message: str, remedy: str) -> AssayError:
        return AssayError(message, self._origin.shown, _line_of(node), help=remedy)


def _line_of(node: yaml.Node) -> int:
    return node.start_mark.line + 1


def format_plan(titles: Mapping[int, str], entries: Mapping[PlanKey, PlanEntry], comments: Sequence[str] = ()) -> str:
    head = _as_lines(comments) + _dump({"version": VERSION, "steps": dict(titles)})
    lessons = [_as_lines(entry.comments) + _dump([_entry_data(key, entry)]) for key, entry in entries.items()]
    if not lessons:
        return f"{_HEADER}{head}lessons: []\n"
    return f"{_HEADER}{head}lessons:\n" + "\n".join(lessons)


def _as_lines(comments: Sequence[str]) -> str:
    return "".join(f"{comment}\n" for comment in comments)


def _comments(text: str) -> Iterator[tuple[int, str]]:
    """Each with the line that it is about: its own if it follows something, else the next that holds something."""
    for before, after in itertools.pairwise(yaml.scan(text, yaml.SafeLoader)):
        gap = text[before.end_mark.index : after.start_mark.index]
        for number, line in enumerate(gap.split("\n")):
            if line.strip().startswith("#") and line.strip() != _HEADER.strip():
                follows = number == 0 and before.end_mark.column > 0
                mark = before.end_mark if follows else after.start_mark
                yield mark.line + 1, line.strip()


def call_in_a_line(call: PlannedCall) -> str:
    return _dump(_Inline(_call_data(call))).strip()


class _Inline(dict[str, Any]):
    pass


class _PlanDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _PlanDumper, text: str) -> yaml.Node:
    style = None
    if any(mark in text for mark in "\x85\u2028\u2029"):
        # YAML takes these for line ends, which only an escape keeps.
        style = '"'
    elif "\n" in text:
        style = "|"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_PlanDumper.add_representer(str, _represent_text)
_PlanDumper.add_representer(_Inline, lambda dumper, data: dumper.represent_mapping("tag:yaml.org,2002:map", data, True))


def _dump(data: object) -> str:
    return yaml.dump(data, Dumper=_PlanDumper, sort_keys=False, allow_unicode=True, width=1 << 20)


def _entry_data(key: PlanKey, entry: PlanEntry) -> dict[str, Any]:
    data = _lesson_data(key, entry.recorded)
    if entry.standing != "proposed":
        data[entry.standing] = digest_of(key, entry.recorded)
    # Last and required, so that a file cut short cannot lose a check unnoticed.
    return data | {"written_by": entry.written_by}


def _lesson_data(key: PlanKey, recorded: RecordedStep) -> dict[str, Any]:
    data = {
        "for": key.topic,
        "text": key.text,
        "nth": key.nth if key.nth > 1 else None,
        "step": key.step,
        "step_nth": key.step_nth if key.step_nth > 1 else None,
        "always": recorded.always,
        "calls": [_call_data(call) for call in recorded.calls],
        "checks": list(recorded.checks),
        "by_picture": recorded.by_picture,
        "remark": recorded.remark,
    }
    return {name: value for name, value in data.items() if value}


def _call_data(call: PlannedCall) -> dict[str, Any]:
    targets = {name: _Inline(target) for name, target in call.targets.items()}
    data = {"tool": call.tool, "arguments": _Inline(call.arguments), "targets": targets, "fails": call.fails}
    return {name: value for name, value in data.items() if value}
