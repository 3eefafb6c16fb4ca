"""The plan file: what it is made of, and how it is read and written. It lists recorded steps under `lessons`."""

from __future__ import annotations

import itertools
import os
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, get_args

import yaml

from assay import EMPTY, AssayError, suggestion
from assay.files.paths import refuse_misnamed
from assay.files.text import decode, read_bytes
from assay.files.yaml_text import bad_yaml
from assay.formats.desktop.outcome import Decision
from assay.formats.desktop.run.interpreter import SentenceKind
from assay.formats.desktop.scenario import Call, Sentence, Step

OPEN_APP = "open_app"
"""No tool of a server: with {name}, it opens a configured application."""
POINTS = {"at": ("x", "y"), "to": ("endX", "endY")}
HANDLES = ("handle", "windowHandle")
ELEMENT, FOCUS = "elementId", "focus"


Topic = Literal["precondition", "step", "action", "arguments", "condition", "verification", "criterion"]
"""An `action` is one sentence of a step. A `step` stands for all of its actions that have no lesson of their own, and
is replayed in place of the first. `arguments` are those that an explicit call leaves open."""

VERSION = 1

_HEADER = "# How assay replays this scenario's prose. Written by a language model: review it as you would code.\n"
_REMEDY = "correct it, restore it from version control, or delete the plan and record it again"
_LARGEST = 4 << 20
_TOP = {"version": int, "steps": dict, "lessons": list}
_ENTRY = {"for": str, "text": str, "nth": int, "step": str, "step_nth": int}
_CALL = {"tool": str, "arguments": dict, "targets": dict, "fails": bool}
_TARGET = {"app": str, "window": str, "window_nth": int, "monitor": int, "role": str, "name": str}
_TYPE_NAMES = {int: "a whole number", str: "text", list: "a list", dict: "a mapping", bool: "true or false"}


class PlannedCall(NamedTuple):
    tool: str
    arguments: Mapping[str, Any]
    targets: Mapping[str, Mapping[str, Any]] = EMPTY
    """In place of handles, element ids and pixels, which do not outlast a run."""
    fails: bool = False
    """The sentence asks for a call that the tool refuses."""


class RecordedStep(NamedTuple):
    calls: tuple[PlannedCall, ...] = ()
    checks: tuple[str, ...] = ()
    """Phrasebook sentences. All must hold, after the calls."""
    by_picture: bool = False
    """Something is left that only a picture decides."""


class StepResolver(Protocol):
    """The Lesson is None where nothing worth keeping was learnt."""

    def do(self, step: Step, sentence: Sentence) -> tuple[Decision, RecordedStep | None]: ...

    def decide(self, sentence: Sentence, kind: SentenceKind) -> tuple[Decision, RecordedStep | None]:
        """A precondition may be brought about by calls first."""

    def resolve(self, step: Step, call: Call, unresolved: Mapping[str, str]) -> dict[str, Any] | None: ...


_ENTRY |= {"calls": list, "checks": list, "by_picture": bool, "written_by": str}
_TARGET |= {"nth": int, "offset": list}


class PlanKey(NamedTuple):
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
    if not os.path.lexists(path):
        refuse_misnamed(path, shown)
        return PlanFile(None, {}, {}, [])
    content = read_bytes(path, shown, _LARGEST)
    text = decode(content, shown)
    try:
        return _PlanReader(text, shown).plan(content)
    except yaml.YAMLError as error:
        raise bad_yaml(text, shown, error) from None
    except RecursionError:
        raise AssayError("it is nested too deeply to be a plan", shown, help=_REMEDY) from None


def format_plan(titles: Mapping[int, str], entries: Mapping[PlanKey, PlanEntry], comments: Sequence[str] = ()) -> str:
    head = _as_lines(comments) + _dump({"version": VERSION, "steps": dict(titles)})
    lessons = [_as_lines(entry.comments) + _dump([_entry_data(key, entry)]) for key, entry in entries.items()]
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
                yield (before.end_mark.line if follows else after.start_mark.line) + 1, line.strip()


def call_in_a_line(call: PlannedCall) -> str:
    return _dump(_Inline(_call_data(call))).strip()


class _Inline(dict[str, Any]):
    pass


class _PlanDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _PlanDumper, text: str) -> yaml.Node:
    # YAML takes these for line ends, which only an escape keeps.
    style = '"' if any(mark in text for mark in "\x85\u2028\u2029") else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_PlanDumper.add_representer(str, _represent_text)
_PlanDumper.add_representer(_Inline, lambda dumper, data: dumper.represent_mapping("tag:yaml.org,2002:map", data, True))


def _dump(data: object) -> str:
    return yaml.dump(data, Dumper=_PlanDumper, sort_keys=False, allow_unicode=True, width=1 << 20)


def _entry_data(key: PlanKey, entry: PlanEntry) -> dict[str, Any]:
    recorded = entry.recorded
    data = {"for": key.topic, "text": key.text, "nth": key.nth > 1 and key.nth, "step": key.step}
    data |= {"step_nth": key.step_nth > 1 and key.step_nth, "calls": [*map(_call_data, recorded.calls)]}
    data |= {"checks": list(recorded.checks), "by_picture": recorded.by_picture}
    # Last and required, so that a file cut short cannot lose a check unnoticed.
    return {name: value for name, value in data.items() if value} | {"written_by": entry.written_by}


def _call_data(call: PlannedCall) -> dict[str, Any]:
    targets = {name: _Inline(target) for name, target in call.targets.items()}
    data = {"tool": call.tool, "arguments": _Inline(call.arguments), "targets": targets, "fails": call.fails}
    return {name: value for name, value in data.items() if value}


class _PlanReader:
    def __init__(self, text: str, shown: str) -> None:
        self._text = text
        self._shown = shown
        self._lines: dict[int, int] = {}
        """By the id of a list or mapping."""
        self._key_lines: dict[tuple[int, object], int] = {}
        self._seen: set[int] = set()
        self._loader = yaml.SafeLoader(text)

    def plan(self, content: bytes) -> PlanFile:
        node = self._loader.get_single_node()
        top = self._value(node) if node else None
        if not isinstance(top, dict):
            raise self._error("this is no plan: it should begin with `version: 1`", top)
        if type(version := top.get("version")) is int and version > VERSION:
            message = f"this plan has version {version}, and this assay reads up to {VERSION}"
            raise self._error(message, top, "version", "upgrade assay")
        self._fields(top, "a plan", _TOP, *_TOP)
        if not all(type(number) is int and type(title) is str for number, title in top["steps"].items()):
            raise self._error("`steps` must give a title for each step's number", top, "steps")
        entries: dict[PlanKey, PlanEntry] = {}
        lessons = list(self._items(top, "lessons", dict))
        first_lines = [self._lines[id(data)] for data in lessons]
        above_all, *of_lessons = comments = [list[str]() for _ in range(len(lessons) + 1)]
        for line, comment in _comments(self._text):
            comments[bisect_right(first_lines, line)].append(comment)
        for data, its_comments in zip(lessons, of_lessons, strict=True):
            key, entry = self._entry(data)
            entry = entry._replace(comments=tuple(its_comments))
            if entries.setdefault(key, entry) is not entry:
                raise self._error("a second lesson for the same text", data)
        return PlanFile(content, top["steps"], entries, above_all)

    def _entry(self, data: dict[str, Any]) -> tuple[PlanKey, PlanEntry]:
        self._fields(data, "a lesson", _ENTRY, "for", "written_by")
        if (topic := data["for"]) not in get_args(Topic):
            raise self._error(f"`for` must be one of {', '.join(get_args(Topic))}", data, "for")
        needed = {"precondition": ("text",), "criterion": ("text",), "step": ("step",)}.get(topic, ("text", "step"))
        self._fields(data, "this lesson", _ENTRY, *needed)
        calls = tuple(map(self._call, self._items(data, "calls", dict)))
        recorded = RecordedStep(calls, tuple(self._items(data, "checks", str)), data.get("by_picture", False))
        text, step = (normalize(data.get(name, "")) for name in ("text", "step"))
        return PlanKey(topic, text, step, data.get("step_nth", 1), data.get("nth", 1)), PlanEntry(
            recorded, data["written_by"]
        )

    def _call(self, data: dict[str, Any]) -> PlannedCall:
        self._fields(data, "a call", _CALL, "tool")
        targets = data.get("targets", {})
        self._fields(targets, "`targets`", dict.fromkeys((*POINTS, *HANDLES, ELEMENT, FOCUS), dict))
        for name, target in targets.items():
            self._fields(target, "a target", _TARGET, *(["role"] if name == ELEMENT or "name" in target else []))
            places = ("app", "window", *(["monitor"] if name in POINTS else []))
            if len(target.keys() & {"app", "window", "monitor"}) != 1 or not target.keys() & places:
                raise self._error(f"a target needs one of {', '.join(places)}", target)
            if [*map(type, target.get("offset", (0, 0)))] != [int, int]:
                raise self._error("`offset` must be two whole numbers", target, "offset")
        return PlannedCall(data["tool"], data.get("arguments", {}), targets, data.get("fails", False))

    def _fields(self, data: dict[str, Any], what: str, types: Mapping[str, type], *required: str) -> None:
        for name, value in data.items():
            if name not in types:
                raise self._error(f"{what} has no field {name!r}", data, name, suggestion(str(name), types, _REMEDY))
            if type(value) is not types[name]:
                raise self._error(f"`{name}` must be {_TYPE_NAMES[types[name]]}", data, name)
            if type(value) is int and name != "monitor" and value < 1:
                raise self._error(f"`{name}` counts from 1", data, name)
        if missing := next((name for name in required if name not in data), None):
            raise self._error(f"{what} lacks `{missing}`; was the file cut short?", data)

    def _items(self, data: dict[str, Any], name: str, kind: type) -> Iterator[Any]:
        for item in data.get(name, ()):
            if type(item) is not kind:
                raise self._error(f"each of `{name}` must be {_TYPE_NAMES[kind]}", data, name)
            yield item

    def _value(self, node: yaml.Node) -> Any:
        """As JSON would hold it, noting the lines."""
        line = node.start_mark.line + 1
        if id(node) in self._seen:
            raise AssayError("a plan has no YAML aliases", self._shown, line, help="write the value out")
        self._seen.add(id(node))
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item) for item in node.value]
        if isinstance(node, yaml.ScalarNode):
            is_plain = node.tag.rpartition(":")[2] in ("int", "float", "bool", "null")
            try:
                return self._loader.construct_object(node) if is_plain else node.value
            except (ValueError, KeyError, IndexError):
                raise AssayError("this value cannot be read", self._shown, line, help="put it in quotes") from None
        data: dict[Any, Any] = {}
        self._lines[id(data)] = line
        for key_node, item in node.value:
            key, line = self._value(key_node), key_node.start_mark.line + 1
            if not isinstance(key, str | int) or key in data:
                raise AssayError("this key is repeated, or is no name", self._shown, line, help=_REMEDY)
            self._key_lines[id(data), key] = line
            data[key] = self._value(item)
        return data

    def _error(self, message: str, data: object, key: object = None, remedy: str = _REMEDY) -> AssayError:
        line = self._key_lines.get((id(data), key)) or self._lines.get(id(data), 1)
        return AssayError(message, self._shown, line, help=remedy)
