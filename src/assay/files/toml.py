"""Reading TOML so that every mistake has its line."""

import re
from collections.abc import Mapping
from typing import Any

from assay.files.durations import parse_duration
from assay.files.paths import from_here
from assay.files.text import read_text
from assay.model.problems import AssayError, suggestion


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

    def _get(self, key: str, kind: type, wanted: str) -> Any:
        self._asked.append(key)
        value = self._data.get(key)
        if value is not None and type(value) is not kind:
            raise self.error(key, f"must be {wanted}")
        return value

    def table(self, key: str) -> "Table":
        return Table(self._get(key, dict, "a table") or {}, (*self._place, key), self._text, self._shown)

    def text(self, key: str) -> str | None:
        value: str | None = self._get(key, str, "text in quotes")
        return value

    def texts(self, key: str) -> list[str]:
        wanted = 'a list of texts, as in ["a", "b"]'
        values: list[str] = self._get(key, list, wanted) or []
        if not all(isinstance(value, str) for value in values):
            raise self.error(key, f"must be {wanted}")
        return values

    def text_or_texts(self, key: str) -> str | list[str]:
        return self.text(key) or "" if isinstance(self._data.get(key), str) else self.texts(key)

    def flag(self, key: str) -> bool:
        return bool(self._get(key, bool, "true or false"))

    def count(self, key: str) -> int | None:
        value: int | None = self._get(key, int, "a whole number")
        if value is not None and value < 0:
            raise self.error(key, "must not be negative")
        return value

    def duration(self, key: str) -> float | None:
        self._asked.append(key)
        if key not in self._data:
            return None
        try:
            if (seconds := parse_duration(str(self._data[key]))) > 0:
                return seconds
        except ValueError:
            pass
        raise self.error(key, 'must be seconds above 0, or text such as "2m"')

    def refuse_the_rest(self) -> None:
        for key in self._data:
            if key not in self._asked:
                remedy = suggestion(key.lower(), self._asked, f"the keys here are {', '.join(self._asked)}")
                raise self.error(key, "is not a known key", remedy)

    def error(self, key: str, message: str, remedy: str | None = None) -> AssayError:
        # tomllib keeps no positions: find each part of the key's path in turn.
        position = 0
        for part in (*self._place, key):
            found = re.compile(rf"^[^#\n]*?(?<![\w-])({re.escape(part)})[\"']?\s*[=.\]]", re.M)
            if match := found.search(self._text, self._text.rfind("\n", 0, position) + 1):
                position = match.start(1)
        line = self._text.count("\n", 0, position) + 1
        return AssayError(f"{'.'.join((*self._place, key))} {message}", self._shown, line, help=remedy)


def read_table(path: str) -> Table:
    """The top of a TOML file."""
    import tomllib

    shown = from_here(path)
    text = read_text(path, shown)
    try:
        return Table(tomllib.loads(text), (), text, shown)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        place = re.search(r" \(at line (\d+), column (\d+)\)", str(error))
        line, column = map(int, place.groups()) if place else (text.rstrip().count("\n") + 1, None)
        cause = str(error).partition(" (at ")[0]
        raise AssayError(
            f"not valid TOML: {cause}", shown, line, column, help=_toml_remedy(text.split("\n")[line - 1])
        ) from None


def _toml_remedy(line: str) -> str:
    if odd := next((sign for sign in line if sign in "\u00a0\u200b\u201c\u201d\u2018\u2019"), None):
        return f"this line has the character U+{ord(odd):04X}: retype it with plain blanks and quotes"
    return "remove this Markdown fence" if line.startswith("```") else 'write key = value, with text in "quotes"'
