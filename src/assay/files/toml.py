"""Reading TOML so that every mistake has its line."""

import re
import tomllib
from collections.abc import Mapping
from typing import Any

from assay.files.durations import parse_duration
from assay.files.located import Map
from assay.files.paths import from_here
from assay.files.text import read_text
from assay.files.validation import COUNT, FLAG, NUMBERS, Limited, ListOf, Shape, ValidationError
from assay.model.measurements import is_number
from assay.model.problems import AssayError, suggestion


def _is_duration(value: object) -> bool:
    try:
        return parse_duration(str(value)) > 0
    except ValueError:
        return False


_DURATION = Limited('seconds above 0, or text such as "2m"', [*NUMBERS, str], _is_duration)
_NUMBER = Limited("a finite number", NUMBERS, is_number)
_TABLE = Shape("a table", Map)
_TEXT = Shape("text in quotes", str)
_TEXTS = ListOf(_TEXT, may_be_empty=True, noun='a list of texts, as in ["a", "b"]')


class Table:
    """A TOML table that checks each value as it is read, and knows which keys nobody asked for."""

    def __init__(self, data: Mapping[str, Any], place: tuple[str, ...], text: str, shown: str) -> None:
        self._data = data
        self._place = place
        self._text = text
        self._shown = shown
        self._asked: list[str] = []

    def names(self) -> list[str]:
        return list(self._data)

    def get(self, key: str, shape: Shape) -> Any:
        """The key's value, which must have the shape, or None."""
        self._asked.append(key)
        if key not in self._data:
            return None
        try:
            shape.check(self._data[key])
        except ValidationError as error:
            part = "has an item that " if error.path else ""
            raise self.error(key, part + error.complaint, error.remedy) from None
        return self._data[key]

    def table(self, key: str) -> "Table":
        return Table(self.get(key, _TABLE) or {}, (*self._place, key), self._text, self._shown)

    def text(self, key: str) -> str | None:
        value: str | None = self.get(key, _TEXT)
        return value

    def texts(self, key: str) -> list[str]:
        return self.get(key, _TEXTS) or []

    def text_or_texts(self, key: str) -> str | list[str]:
        if isinstance(self._data.get(key), str):
            return self.text(key) or ""
        return self.texts(key)

    def flag(self, key: str) -> bool:
        return bool(self.get(key, FLAG))

    def count(self, key: str) -> int | None:
        value: int | None = self.get(key, COUNT)
        return value

    def number(self, key: str) -> float | None:
        value: float | None = self.get(key, _NUMBER)
        return value

    def duration(self, key: str) -> float | None:
        value = self.get(key, _DURATION)
        return None if value is None else parse_duration(str(value))

    def refuse_the_rest(self) -> None:
        for key in self._data:
            if key not in self._asked:
                remedy = suggestion(key.lower(), self._asked, f"the keys here are {', '.join(self._asked)}")
                raise self.error(key, "is not a known key", remedy)

    def error(self, key: str, message: str, remedy: str | None = None) -> AssayError:
        return AssayError(f"{'.'.join((*self._place, key))} {message}", self._shown, self.line_of(key), help=remedy)

    def line_of(self, key: str) -> int:
        # tomllib keeps no positions: find each part of the key's path in turn.
        position = 0
        for part in (*self._place, key):
            spelling = re.compile(rf"^[^#\n]*?(?<![\w-])({re.escape(part)})[\"']?\s*[=.\]]", re.M)
            line_start = self._text.rfind("\n", 0, position) + 1
            if found := spelling.search(self._text, line_start):
                position = found.start(1)
        return self._text.count("\n", 0, position) + 1


def read_table(path: str) -> Table:
    """The top of a TOML file."""
    shown = from_here(path)
    text = read_text(path, shown)
    try:
        return Table(tomllib.loads(text), (), text, shown)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise _bad_toml(text, shown, str(error)) from None


def _bad_toml(text: str, shown: str, complaint: str) -> AssayError:
    if place := re.search(r" \(at line (\d+), column (\d+)\)", complaint):
        line, column = int(place[1]), int(place[2])
    else:
        line, column = text.rstrip().count("\n") + 1, None
    cause = complaint.partition(" (at ")[0]
    row = text.split("\n")[line - 1]
    return AssayError(f"not valid TOML: {cause}", shown, line, column, help=_remedy(row))


def _remedy(row: str) -> str:
    if odd := re.search("[\u00a0\u200b\u201c\u201d\u2018\u2019]", row):
        return f"this line has the character U+{ord(odd[0]):04X}: retype it with plain blanks and quotes"
    if row.startswith("```"):
        return "remove this Markdown fence"
    return 'write key = value, with text in "quotes"'
