"""The canonical form of a file: one item to a line, with comments put back beside what they were about."""

import re
from collections.abc import Iterable
from json.encoder import encode_basestring
from typing import Any

from assay.formats.docdb.json_source import Comment, Path, Side
from assay.formats.docdb.patterns import RULES
from assay.formats.docdb.templates import MARK, TEMPLATE

_ESCAPED = re.compile("[<>&\u2028\u2029]")
# In a suite, a brace before another would open a template.
_TEMPLATE_OPENING = re.compile(rf"\{{(?=\{{|{MARK})")
_ESCAPED_IN_SUITES = re.compile(f"{_ESCAPED.pattern}|{_TEMPLATE_OPENING.pattern}")


def laid_out(tree: Any, comments: Iterable[Comment] = (), *, is_suite: bool = False) -> str:
    """The text of plain JSON data, with a final newline."""
    layout = _layout_of(tree, comments, is_suite)
    layout.write(tree, (), "", "")
    layout.write_comments((), "below", "")
    return "\n".join(layout.lines) + "\n"


def case_laid_out(name: str, node: Any, comments: Iterable[Comment], *, is_last: bool) -> str:
    """One case's lines, as they stand in its suite."""
    layout = _layout_of({name: node}, comments, is_suite=True)
    layout.write(node, (name,), f"{layout.quoted(name)}: ", "" if is_last else ",")
    return "\n".join(layout.lines)


def around_cases(comments: Iterable[Comment]) -> tuple[str, str]:
    """The text before a suite's cases and after them, given the comments that belong to no case."""
    layout = _layout_of({}, comments, is_suite=True)
    layout.write_comments((), "above", "")
    before = "\n".join([*layout.lines, "{", ""])
    layout.lines = [""]
    layout.write_comments((), "inside", "  ")
    layout.lines.append(" ".join(["}", *layout.comments.get(((), "beside"), ())]))
    layout.write_comments((), "below", "")
    return before, "\n".join(layout.lines) + "\n"


def _layout_of(tree: Any, comments: Iterable[Comment], is_suite: bool) -> "_Layout":
    layout = _Layout(is_suite)
    for comment in comments:
        path = _surviving(comment.path, tree)
        side = comment.side if path == comment.path else "above"
        layout.comments.setdefault((path, side), []).append(comment.text)
    return layout


def _surviving(path: Path, node: Any) -> Path:
    for length, step in enumerate(path):
        is_field = type(node) is dict and step in node
        is_item = type(node) is list and step in range(len(node))
        if not (is_field or is_item):
            return path[:length]
        node = node[step]
    return path


class _Layout:
    def __init__(self, is_suite: bool) -> None:
        self.lines: list[str] = []
        self.comments: dict[tuple[Path, Side], list[str]] = {}
        self._is_suite = is_suite

    def write(self, node: Any, path: Path, label: str, comma: str) -> None:
        margin = "  " * len(path)
        self.write_comments(path, "above", margin)
        if type(node) is dict or type(node) is list:
            opening, closing = "{}" if type(node) is dict else "[]"
            self.lines.append(margin + label + opening)
            opened = len(self.lines)
            children = node.items() if type(node) is dict else enumerate(node)
            for index, (step, child) in enumerate(children, 1):
                name = f"{self.quoted(step)}: " if type(step) is str else ""
                self.write(child, (*path, step), name, "," if index < len(node) else "")
            self.write_comments(path, "inside", margin + "  ")
            if len(self.lines) > opened:
                self.lines.append(margin)
            self.lines[-1] += closing + comma
        else:
            self.write_comments(path, "inside", margin)
            self.lines.append(margin + label + self._scalar(node, path) + comma)
        if beside := self.comments.get((path, "beside")):
            self.lines[-1] += " " + " ".join(beside)

    def write_comments(self, path: Path, side: Side, margin: str) -> None:
        if self.comments:
            self.lines += [margin + text for text in self.comments.get((path, side), ())]

    def _scalar(self, node: str | int | None, path: Path) -> str:
        if isinstance(node, str):
            is_pattern = self._is_suite and path[1:2] == ("response",) and RULES.pattern(node)
            return self.quoted(node, is_pattern=bool(is_pattern))
        return "null" if node is None else str(node).lower()

    def quoted(self, text: str, *, is_pattern: bool = False) -> str:
        escaped = _ESCAPED_IN_SUITES if self._is_suite else _ESCAPED
        if is_pattern:
            escaped = _TEMPLATE_OPENING
        quoted = escaped.sub(lambda found: f"\\u{ord(found[0]):04x}", encode_basestring(text))
        return quoted.replace(MARK, TEMPLATE)
