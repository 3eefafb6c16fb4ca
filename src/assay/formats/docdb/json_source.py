"""A suite's or a fixture's JSON, which may have comments and templates, and the node that each comment belongs to."""

import heapq
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

from assay import AssayError
from assay.files.json_text import error_at, parse_json_as_written
from assay.files.located import LineCounter, Span, spans_of
from assay.formats.docdb import templates
from assay.protocols.mongo.bson import MAX_DEPTH

Path = tuple[str | int, ...]
Side = Literal["above", "beside", "inside", "below"]

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_COMMENT = r"//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"
_STRING_OR_COMMENT = re.compile(f"{_STRING}|{_COMMENT}")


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


class _Event(NamedTuple):
    """A node begins, its bracket closes, it ends, or a comment stands here."""

    position: int
    kind: Literal["node", "close", "end", "comment"]
    path: Path = ()
    text: str = ""


class JsonSource:
    """A text and its tree, `root`. With a `database`, the text is a template."""

    def __init__(self, text: str, shown: str, database: str | None = None) -> None:
        self.shown = shown
        self._text = text
        self._database = database
        self._comments: list[_Event] = []
        self._uncommented = text
        if "//" in text or "/*" in text:
            self._uncommented = _STRING_OR_COMMENT.sub(self._blank_comment, text)
        if database is not None:
            templates.check(self._uncommented, shown)
        self._json = self._expanded(self._uncommented)
        remedy = 'write it like {"$numberDouble": "NaN"}'
        self.root: Any = parse_json_as_written(self._json, shown, MAX_DEPTH, not_finite_remedy=remedy)

    def error(self, fault: Fault) -> AssayError:
        span = self._root_span()
        for index in fault.indexes:
            span = span.children[index]
        return error_at(self._text, span.lead, self.shown, fault.message, fault.remedy)

    def places_of(self, spelling: re.Pattern[str]) -> Iterator[tuple[Path, int]]:
        """The path and line of each string that is spelled so in the file."""
        if not spelling.search(self._text):
            return
        lines = LineCounter(self._text)
        for event in self._events():
            if event.kind == "end" and spelling.fullmatch(event.text):
                yield event.path, lines.line_at(event.position)

    def member_lines(self) -> list[int]:
        """The line of each name in the root, which must be an object."""
        lines = LineCounter(self._json)
        [root] = spans_of(self._json, depth=1)
        return [lines.line_at(member.lead) for member in root.children]

    def comments(self) -> list[Comment]:
        if not self._comments:
            return []
        found: list[Comment] = []
        waiting: list[str] = []
        ended: Path | None = None
        looked_at = 0
        for event in heapq.merge(self._events(), self._comments, key=lambda event: event.position):
            if event.kind == "end":
                ended, looked_at = event.path, event.position
            elif event.kind != "comment":
                side: Side = "above" if event.kind == "node" else "inside"
                found += (Comment(text, event.path, side) for text in waiting)
                waiting, ended = [], None
            elif ended is not None and self._text.find("\n", looked_at, event.position) < 0:
                found.append(Comment(event.text, ended, "beside"))
                looked_at = event.position
            else:
                waiting.append(event.text)
                ended = None
        return found + [Comment(text, (), "below") for text in waiting]

    def _root_span(self) -> Span:
        """With positions in the text as it is written."""
        return spans_of(templates.blanked(self._uncommented))[0]

    def _events(self) -> Iterator[_Event]:
        """In the order of the text. There is no recursion here, since the depth may not have been checked yet."""
        root = self._root_span()
        stack: list[tuple[Span, Path, Iterator[tuple[str | int, Span]]]] = [(root, (), self._children(root))]
        yield _Event(root.lead, "node")
        while stack:
            span, path, children = stack[-1]
            if following := next(children, None):
                step, child = following
                stack.append((child, (*path, step), self._children(child)))
                yield _Event(child.lead, "node", (*path, step))
                continue
            stack.pop()
            if self._text[span.start] in "[{":
                yield _Event(span.end - 1, "close", path)
                yield _Event(span.end, "end", path)
            else:
                yield _Event(span.end, "end", path, self._text[span.start : span.end])

    def _children(self, span: Span) -> Iterator[tuple[str | int, Span]]:
        for index, child in enumerate(span.children):
            if child.key_end:
                yield json.loads(self._expanded(self._text[child.lead : child.key_end])), child
            else:
                yield index, child

    def _expanded(self, text: str) -> str:
        return text if self._database is None else templates.expanded(text, self._database)

    def _blank_comment(self, found: re.Match[str]) -> str:
        token = found[0]
        if token[0] == '"':
            return token
        if token[1] == "*" and not token.endswith("*/", 2):
            raise error_at(self._text, found.start(), self.shown, "this comment never ends", "close it with */")
        self._comments.append(_Event(found.start(), "comment", text=token.rstrip()))
        return "\n".join(" " * len(line) for line in token.split("\n"))
