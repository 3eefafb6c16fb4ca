"""The JSON decoder with positions, and data that knows the file and line of each key and item.

`json_text` gives the values and refuses a bad text. With its `Span`, a caller can point at a value or rewrite it in
place. `Map` and `Seq` are frozen, and pickle as plain frozen data; `yaml_text` reads YAML into them too.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from assay.files.json_text import STRING, end_of_value, parse_json
from assay.model.problems import AssayError
from assay.model.records import FrozenDict

MAX_DEPTH = 100
MAX_COPIED = 32_000_000
# In a valid text, commas and colons say nothing more.
_TOKEN = re.compile(rf"{STRING}|[\[\]{{}}]|[-+.\w]+")


@dataclass(slots=True)
class Span:
    """A value from `start` to `end`. In an object, its `key` stands from `lead` to `key_end`."""

    lead: int
    start: int
    end: int
    key: str = ""
    key_end: int = 0
    children: list["Span"] = field(default_factory=list)


def spans_of(text: str, depth: int | None = None) -> list[Span]:
    """One span for each value in a text that `parse_json` accepts. A repeated key has a span each time.

    With a `depth`, only so many levels of children are listed, which is many times faster.
    """
    top = Span(0, 0, len(text))
    parents = [top]
    key: re.Match[str] | None = None
    position = 0
    while token := _TOKEN.search(text, position):
        start, position = token.span()
        parent = parents[-1]
        if text[start] in "]}":
            parents.pop().end = position
            continue
        if key is None and parent is not top and text[parent.start] == "{":
            key = token
            continue
        span = Span(start, start, position)
        parent.children.append(span)
        if key:
            span.lead, span.key_end = key.span()
            span.key = json.loads(key[0]) if "\\" in key[0] else key[0][1:-1]
            key = None
        if text[start] not in "[{":
            continue
        if depth is None or len(parents) <= depth:
            parents.append(span)
        else:
            span.end = position = end_of_value(text, start)
    return top.children


class LineCounter:
    """The lines of positions in a text. They must be asked for in rising order, which keeps the time linear."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0
        self._line = 1

    def line_at(self, position: int) -> int:
        self._line += self._text.count("\n", self._position, position)
        self._position = position
        return self._line


class Origin(NamedTuple):
    """A file, by its absolute path and as messages name it."""

    file: str
    shown: str


class Map(FrozenDict):
    """A mapping, with its own `line` and the `lines` of its keys."""

    __slots__ = ("line", "lines", "origin")
    origin: Origin
    line: int
    lines: dict[str, int]

    def error(self, key: str | None, message: str, help: str) -> AssayError:
        """An error at the key's line, or without a key at the mapping's."""
        return AssayError(message, self.origin.shown, self.lines.get(key or "", self.line), help=help)


class Seq(tuple[Any, ...]):
    """A list, with the `lines` of its items."""

    origin: Origin
    lines: list[int]

    def error(self, index: int, message: str, help: str) -> AssayError:
        return AssayError(message, self.origin.shown, self.lines[index], help=help)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)


def new_map(items: dict[str, Any], origin: Origin, line: int, lines: dict[str, int]) -> Map:
    made = Map(items)
    made.origin, made.line, made.lines = origin, line, lines
    return made


def new_seq(items: list[Any], origin: Origin, lines: list[int]) -> Seq:
    made = Seq(items)
    made.origin, made.lines = origin, lines
    return made


class Expander:
    """Bounds what aliases stand for: a few lines that repeat each other could fill any memory.

    A subclass may give `{$file: PATH}` a meaning.
    """

    def __init__(self) -> None:
        self.copied = 0
        """How many characters aliases and shared files would add if they were written out."""
        self._heights: dict[int, tuple[int, Any]] = {}

    def expand(self, mapping: Map, depth: int) -> Any:
        """What a mapping that was just read stands for."""
        if "$file" in mapping or "$$file" in mapping:
            return self.include(mapping, depth)
        return mapping

    def include(self, holder: Map, depth: int) -> Any:
        return holder

    def copy(self, value: Any, size: int, depth: int, origin: Origin, line: int) -> Any:
        """Account for one more use of a value."""
        self.copied += size
        if self.copied > MAX_COPIED:
            message = f"aliases and shared files stand for more than {MAX_COPIED:,} characters"
            raise AssayError(message, origin.shown, line, help="repeat less, or split the file")
        if depth + self._height(value) > MAX_DEPTH:
            raise too_deep(origin, line)
        return value

    def _height(self, value: Any) -> int:
        if not isinstance(value, Map | Seq):
            return 0
        if id(value) not in self._heights:
            inner = value.values() if isinstance(value, Map) else value
            # The value is kept so that its id stays its own.
            self._heights[id(value)] = 1 + max(map(self._height, inner), default=0), value
        return self._heights[id(value)][0]


def read_json(text: str, origin: Origin, expander: Expander) -> Any:
    """The one JSON value in `text`. No key may be given twice."""
    values = parse_json(text, origin.shown, MAX_DEPTH, unique_keys=True)
    spans = spans_of(text)
    counter = LineCounter(text)

    def located(value: Any, span: Span, depth: int) -> Any:
        if type(value) is dict:
            return expander.expand(mapping(value, span, depth + 1), depth + 1)
        if type(value) is list:
            return sequence(value, span, depth + 1)
        return value

    def mapping(value: dict[str, Any], span: Span, depth: int) -> Map:
        line = counter.line_at(span.start)
        items, lines = {}, {}
        for child in span.children:
            lines[child.key] = counter.line_at(child.lead)
            items[child.key] = located(value[child.key], child, depth)
        return new_map(items, origin, line, lines)

    def sequence(value: list[Any], span: Span, depth: int) -> Seq:
        items, lines = [], []
        for item, child in zip(value, span.children, strict=True):
            lines.append(counter.line_at(child.start))
            items.append(located(item, child, depth))
        return new_seq(items, origin, lines)

    top = located(values[0], spans[0], 0)
    if len(spans) > 1:
        line = counter.line_at(spans[1].start)
        raise AssayError("a second JSON value begins here", origin.shown, line, help="put them in one object")
    return top


def too_deep(origin: Origin, line: int) -> AssayError:
    return AssayError(f"values are nested deeper than {MAX_DEPTH} levels", origin.shown, line, help="flatten them")
