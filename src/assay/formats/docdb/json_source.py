"""JSON text with comments: its tree, where a node of it stands, and which node each comment belongs to.

The standard library parses, for speed. Tokens are walked only to place a fault or to keep comments.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self

from assay import AssayError
from assay.files import json_faults
from assay.files.json_text import Number, skip_space
from assay.formats.docdb import templates
from assay.protocols.mongo.bson import MAX_DEPTH

Path = tuple[str | int, ...]
Side = Literal["above", "beside", "inside", "below"]

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_COMMENT = r"//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"
_STRING_OR_COMMENT = re.compile(f"{_STRING}|{_COMMENT}")
_TOKEN = re.compile(rf"{_STRING}|{_COMMENT}|[\[\]{{}}]|[^\s\[\]{{}},:/]+")


class Members(list[tuple[str, Any]]):
    """An object as it was written, duplicates included."""


class Fault(Exception):
    """Something wrong at the node that `indexes` lead to, each counting among an object's or array's children."""

    def __init__(self, message: str, remedy: str, *indexes: int) -> None:
        self.message, self.remedy, self.indexes = message, remedy, indexes

    def inside(self, *indexes: int) -> Self:
        self.indexes = (*indexes, *self.indexes)
        return self


@dataclass(frozen=True, slots=True)
class Comment:
    text: str
    path: Path
    side: Side


_DECODER = json.JSONDecoder(
    object_pairs_hook=Members, parse_float=Number, parse_int=Number, parse_constant=json_faults.refuse_constant
)
_SKIPPER = json.JSONDecoder(parse_int=str)


class JsonSource:
    """With a `database`, the text is a template."""

    def __init__(self, text: str, shown: str, database: str | None = None) -> None:
        self._text, self.shown, self._database = text, shown, database
        self._has_comments = False
        self._json = _STRING_OR_COMMENT.sub(self._blanked, text) if "//" in text or "/*" in text else text
        if database is not None:
            templates.check(self._json, shown)
            self._json = templates.expanded(self._json, database)
        self.root = self._parse(self._json)

    def error(self, fault: Fault) -> AssayError:
        nodes = (start for event, start, _, indexes in self._walk() if event == "node" and indexes == fault.indexes)
        return self._error_at(next(nodes), fault.message, fault.remedy)

    def places_of(self, spelling: re.Pattern[str]) -> Iterator[tuple[Path, int]]:
        """The path and line of each value that is spelled so in the file."""
        line, counted = 1, 0
        for event, position, path, _ in self._walk() if spelling.search(self._text) else ():
            if event == "end" and spelling.fullmatch(self._text, self._text.rfind('"', 0, position - 1), position):
                line, counted = line + self._text.count("\n", counted, position), position
                yield path, line

    def member_lines(self) -> list[int]:
        """The line of each name in the root, which must be an object."""
        text, lines, line, counted = self._json, [], 1, 0
        position = skip_space(text, 0)
        for _ in self.root:
            position = skip_space(text, position + 1)
            line += text.count("\n", counted, position)
            counted = position
            lines.append(line)
            colon = skip_space(text, _SKIPPER.raw_decode(text, position)[1])
            position = skip_space(text, _SKIPPER.raw_decode(text, skip_space(text, colon + 1))[1])
        return lines

    def comments(self) -> list[Comment]:
        if not self._has_comments:
            return []
        found: list[Comment] = []
        waiting: list[str] = []
        ended: Path | None = None
        looked_at = 0
        for event, position, path, _ in self._walk():
            if event == "end":
                ended, looked_at = path, position
            elif event in ("node", "close"):
                found += (Comment(text, path, "above" if event == "node" else "inside") for text in waiting)
                waiting, ended = [], None
            elif ended is not None and self._text.find("\n", looked_at, position) < 0:
                found.append(Comment(event, ended, "beside"))
                looked_at = position
            else:
                waiting.append(event)
                ended = None
        return found + [Comment(text, (), "below") for text in waiting]

    def _walk(self) -> Iterator[tuple[str, int, Path, tuple[int, ...]]]:
        """Events with their position, path and indexes. An event is node, close, end, or the text of a comment."""
        path: Path = ()
        indexes: tuple[int, ...] = ()
        brackets: list[str] = []
        counts: list[int] = []
        is_named = False
        for found in _TOKEN.finditer(self._text):
            token = found[0]
            if token[0] == "/":
                yield token.rstrip(), found.start(), path, indexes
                continue
            if token in ("]", "}"):
                brackets.pop()
                counts.pop()
                yield "close", found.start(), path, indexes
            elif is_named:
                is_named = False
            else:
                if brackets:
                    is_named = brackets[-1] == "{"
                    path, indexes = (*path, self._name(token) if is_named else counts[-1]), (*indexes, counts[-1])
                    counts[-1] += 1
                yield "node", found.start(), path, indexes
            if token in ("[", "{"):
                brackets.append(token)
                counts.append(0)
            elif not is_named:
                yield "end", found.end(), path, indexes
                path, indexes = path[:-1], indexes[:-1]

    def _name(self, token: str) -> str:
        return str(json.loads(token if self._database is None else templates.expanded(token, self._database)))

    def _blanked(self, found: re.Match[str]) -> str:
        token = found[0]
        if token[0] == '"':
            return token
        if token[1] == "*" and not token.endswith("*/", 2):
            raise self._error_at(found.start(), "this comment never ends", "close it with */")
        self._has_comments = True
        return "\n".join(" " * len(line) for line in token.split("\n"))

    def _parse(self, text: str) -> Any:
        if skip_space(text, 0) == len(text):
            raise json_faults.empty(self.shown)
        try:
            return _DECODER.decode(text)
        except json.JSONDecodeError as error:
            raise json_faults.bad_syntax(text, self.shown, error) from None
        except json_faults.NotFinite:
            problem = json_faults.not_finite(text, self.shown).problem
            remedy = 'write it like {"$numberDouble": "NaN"}'
            raise AssayError(problem.message, problem.path, problem.line, problem.column, remedy) from None
        except RecursionError:
            raise json_faults.too_deep(text, self.shown, MAX_DEPTH) from None

    def _error_at(self, position: int, message: str, remedy: str) -> AssayError:
        return json_faults.error_at(self._text, position, self.shown, message, remedy)
