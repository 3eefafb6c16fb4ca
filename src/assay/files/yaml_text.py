"""Reading YAML 1.2 as located data, or saying which mistake was probably made.

It is built from the parser's events: PyYAML's own constructor is many times slower, reads `no` and `12:30` by the
rules of YAML 1.1, and lets a repeated key replace the first.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent, StreamEndEvent

from assay.files.json_text import given_twice, number
from assay.files.located import MAX_DEPTH, Expander, Map, Origin, Seq, new_map, new_seq, too_deep
from assay.model.problems import AssayError

_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_WORDS = {
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("null", "Null", "NULL", "~", ""), None),
}
# Digits after a leading zero stay text: 1.1 reads 010 as eight, 1.2 as ten, and its writer meant neither.
_NUMBER = re.compile(r"(?:\+|(-))?(?=\.?[0-9])(0|[1-9][0-9]*|)(\.[0-9]*)?([eE][-+]?[0-9]+)?")
_OTHER_BASE = re.compile(r"0x[0-9a-fA-F]{1,400}|0o[0-7]{1,400}")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_NO_TAGS = "put text that starts with ! in quotes; another file is read with {$file: PATH}"
_TEXT_TAGS = ("tag:yaml.org,2002:str", "!")


def read_yaml(text: str, origin: Origin, expander: Expander) -> Any:
    """The one document in `text`, or None if there is none."""
    try:
        return _Builder(text, origin, expander).document()
    except yaml.YAMLError as error:
        raise bad_yaml(text, origin.shown, error) from None
    except UnicodeDecodeError:
        # The C parser lets through %-escapes that Python cannot decode, and then gives no place.
        tag = re.search(r"(?i)%[c-f][0-9a-f]%", text)
        line = text.count("\n", 0, tag.start() if tag else 0) + 1
        raise AssayError("a YAML tag has %-escapes that are not UTF-8", origin.shown, line, help=_NO_TAGS) from None


class _Builder:
    """Makes values of the parser's events."""

    def __init__(self, text: str, origin: Origin, expander: Expander) -> None:
        self._next: Any = _PARSER(text).get_event
        self._origin = origin
        self._expander = expander
        self._anchors: dict[str, tuple[Any, int]] = {}
        """Each value, with its size if it were written out."""
        self._last_end: Any = None
        """The event that closed the latest list or mapping."""

    def document(self) -> Any:
        self._next()  # The stream's start.
        if type(self._next()) is StreamEndEvent:
            return None
        top = self._value(self._next(), 0)
        self._next()  # The document's end.
        for start in self._events_until(StreamEndEvent):
            is_empty = getattr(self._next(), "value", None) == ""
            if not is_empty:
                raise self._error(start, "a second YAML document begins here", "give it a file of its own")
            self._next()
        return top

    def _events_until(self, end: type) -> Iterator[Any]:
        while True:
            event = self._next()
            if type(event) is end:
                self._last_end = event
                return
            yield event

    def _error(self, event: Any, message: str, remedy: str) -> AssayError:
        return AssayError(message, self._origin.shown, event.start_mark.line + 1, help=remedy)

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is AliasEvent:
            return self._alias(event, depth)
        if event.tag and not (kind is ScalarEvent and event.tag in _TEXT_TAGS):
            raise self._error(event, f"the YAML tag {event.tag!r} is not supported", _NO_TAGS)
        copied = self._expander.copied
        if kind is ScalarEvent:
            value = event.value if event.style or event.tag else self._plain(event)
        elif depth >= MAX_DEPTH:
            raise too_deep(self._origin, event.start_mark.line + 1)
        elif kind is MappingStartEvent:
            value = self._mapping(event, depth + 1)
        else:
            value = self._sequence(depth + 1)
        if event.anchor:
            end = event if kind is ScalarEvent else self._last_end
            written = end.end_mark.index - event.start_mark.index
            self._anchors[event.anchor] = value, written + self._expander.copied - copied
        return value

    def _plain(self, event: Any) -> Any:
        text = event.value
        if text in _WORDS:
            return _WORDS[text]
        if text[0] in "\u201c\u201e\u2018" and text[-1] in "\u201d\u201c\u2019":
            remedy = "use straight quotes, around these too if they are meant"
            raise self._error(event, f"typographic quotes ({text[0]}) do not quote", remedy)
        if text[0] not in "0123456789+-.":
            return text
        if found := _NUMBER.fullmatch(text):
            sign, whole, fraction, exponent = found.groups("")
            if fraction == ".":
                fraction = ".0"
            return number(f"{sign}{whole or 0}{fraction}{exponent}")
        if _NOT_FINITE.fullmatch(text):
            raise self._error(event, f"{text} is not a JSON number", "put it in quotes if it is text")
        return int(text, 0) if _OTHER_BASE.fullmatch(text) else text

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            remedy = f"mark a value with &{event.anchor} first, or put text that starts with * in quotes"
            raise self._error(event, f"the alias *{event.anchor} stands for nothing that ends above it", remedy)
        value, size = self._anchors[event.anchor]
        return self._expander.copy(value, size, depth, self._origin, event.start_mark.line + 1)

    def _sequence(self, depth: int) -> Seq:
        items, lines = [], []
        for event in self._events_until(SequenceEndEvent):
            lines.append(event.start_mark.line + 1)
            items.append(self._value(event, depth))
        return new_seq(items, self._origin, lines)

    def _mapping(self, start: Any, depth: int) -> Any:
        items: dict[str, Any] = {}
        lines: dict[str, int] = {}
        merges = False
        for event in self._events_until(MappingEndEvent):
            kind = type(event)
            if kind is not ScalarEvent:
                raise self._error(event, "a key must be text", "put it in quotes")
            key, mark = event.value, event.start_mark
            if key in lines:
                raise given_twice(key, lines[key], self._origin.shown, mark.line + 1, mark.column + 1)
            if key == "<<" and not event.style:
                merges = True
            lines[key] = mark.line + 1
            item = self._next()
            if start.flow_style and item.end_mark.index == event.end_mark.index:
                # `{text: a, b}` would otherwise expect "a", and `{a:1}` would have the key "a:1".
                remedy = "put text that has a comma in quotes, and a space after each colon"
                raise self._error(event, f"{key!r} is read as a key without a value", remedy)
            items[key] = self._value(item, depth)
        if merges:
            self._merge(items, lines)
        mapping = new_map(items, self._origin, start.start_mark.line + 1, lines)
        return self._expander.expand(mapping, depth)

    def _merge(self, items: dict[str, Any], lines: dict[str, int]) -> None:
        bases, line = items.pop("<<"), lines.pop("<<")
        if type(bases) is not Seq:
            bases = [bases]
        for base in bases:
            if type(base) is not Map:
                raise AssayError("`<<` merges only mappings", self._origin.shown, line, help="write `<<: *name`")
            for key in base:
                items.setdefault(key, base[key])
                lines.setdefault(key, base.lines[key] if base.origin is self._origin else line)


def bad_yaml(text: str, shown: str, error: yaml.YAMLError) -> AssayError:
    if isinstance(error, yaml.MarkedYAMLError):
        return _bad_syntax(text, shown, error)
    assert isinstance(error, yaml.reader.ReaderError)
    character = error.character if isinstance(error.character, int) else ord(error.character)
    line = text.count("\n", 0, max(text.find(chr(character)), 0)) + 1
    message = f"not valid YAML: an invisible character (U+{character:04X})"
    return AssayError(message, shown, line, help="remove it, or write it as an escape in quotes")


def _bad_syntax(text: str, shown: str, error: yaml.MarkedYAMLError) -> AssayError:
    line = column = 0
    if error.problem_mark:
        line, column = error.problem_mark.line, error.problem_mark.column
    rows = text.split("\n")
    row = rows[min(line, len(rows) - 1)]
    cause, remedy = str(error.problem), "indent with spaces, and quote text that has : or # in it"
    if error.context and error.context_mark and error.context_mark.line != line:
        cause += f" ({error.context} that begins on line {error.context_mark.line + 1})"
    if re.match(r" *\t", row):
        cause, remedy = "a tab in the indentation", "indent with spaces"
    elif row[column:].startswith("\t") and not row[column:].strip():
        cause, remedy = "a tab at the end of the line", "remove it"
    elif row.startswith("```"):
        cause, remedy = "a Markdown code fence", "remove this line and the closing one"
    elif spaced := re.search(r"(?m)(?:^ *-?|:)\u00a0", text):
        position = spaced.end() - 1
        line = text.count("\n", 0, position)
        column = position - text.rfind("\n", 0, position) - 1
        cause, remedy = "a non-breaking space (U+00A0)", "replace it with a plain space"
    elif conflict := re.search(r"^<{7} ", text, re.MULTILINE):
        line, column = text.count("\n", 0, conflict.start()), 0
        cause, remedy = "a merge conflict marker", "resolve the conflict"
    elif row[max(column - 1, 0) :].startswith("${"):
        remedy = 'inside [] and {}, put a variable in quotes: "${name}"'
    return AssayError(f"not valid YAML: {cause}", shown, line + 1, column + 1, remedy)
