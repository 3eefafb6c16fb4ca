"""A line diff of two texts or documents, and the words that differ in a pair of its lines."""

import difflib
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from assay.compare.excerpts import ABSENT, common_prefix_length, excerpt, fitted
from assay.files.json_text import parse_json
from assay.model.problems import AssayError

CONTEXT_LINES = 3
MAX_DIFF_LINES = 400
# difflib's time grows with the square of this.
MAX_COMPARED_LINES = 2000
MAX_LINE_CHARACTERS = 1000
# A document that is no longer than this reads well on one line.
_WIDTH = 100
_LEAD_IN = 40
_MAX_EMBEDDED_JSON = 1 << 20
_WORD = re.compile(r"\w+|\s+|.")

Span = tuple[int, int]


def diff_of(expected: Any, actual: Any) -> str:
    """A unified diff, or nothing if each value reads well on one line.

    A line begins with ` `, `-` (expected) or `+` (actual); with `@` for a position; or with `\\` for a remark.
    """
    documents = embedded_document(expected), embedded_document(actual)
    is_embedded = documents[0] is not expected or documents[1] is not actual
    if is_embedded or any(map(_is_long_document, documents)):
        sides = [list(itertools.islice(_document_lines(side), MAX_COMPARED_LINES + 1)) for side in documents]
        if diff := unified_diff(*sides):
            return diff
    if any(type(side) is str and "\n" in side.rstrip("\n") for side in (expected, actual)):
        return _text_diff(expected, actual)
    return ""


def document_text(value: Any) -> str:
    """A JSON value laid out for reading: what fits a line stays on one."""
    lines = list(itertools.islice(_document_lines(value), MAX_COMPARED_LINES + 1))
    if len(lines) > MAX_COMPARED_LINES:
        lines[-1] = "[... the rest is left out ...]"
    return "\n".join(lines)


def embedded_document(value: Any) -> Any:
    """The document that a string holds, as a tool's reply often does, or else the value itself."""
    if type(value) is not str or len(value) > _MAX_EMBEDDED_JSON or not value.startswith(("{", "[")):
        return value
    try:
        documents = parse_json(value, "")
    except AssayError:
        return value
    return documents[0] if len(documents) == 1 else value


def _is_long_document(value: Any) -> bool:
    return type(value) in (dict, list) and fitted(value, _WIDTH) is None


def _document_lines(value: Any, indent: str = "", label: str = "", comma: str = "") -> Iterator[str]:
    if value is ABSENT:
        return
    if not value or not _is_long_document(value):
        yield f"{indent}{label}{fitted(value, MAX_LINE_CHARACTERS) or excerpt(value)}{comma}"
        return
    is_object = type(value) is dict
    opening, closing = "{}" if is_object else "[]"
    yield f"{indent}{label}{opening}"
    for count, member in enumerate(value, 1):
        own_comma = "," if count < len(value) else ""
        if is_object:
            yield from _document_lines(value[member], indent + "  ", f"{excerpt(str(member))}: ", own_comma)
        else:
            yield from _document_lines(member, indent + "  ", "", own_comma)
    yield f"{indent}{closing}{comma}"


def _text_diff(expected: Any, actual: Any) -> str:
    diff = unified_diff(_text_lines(expected), _text_lines(actual))
    if type(expected) is str and type(actual) is str and expected.endswith("\n") != actual.endswith("\n"):
        side = "expected" if expected.endswith("\n") else "actual"
        diff += f"\n\\ only the {side} text ends with a line break"
    return diff.lstrip("\n")


def _text_lines(value: Any) -> list[str]:
    if type(value) is not str:
        return list(itertools.islice(_document_lines(value), MAX_COMPARED_LINES + 1))
    # A carriage return would not be seen.
    return value.replace("\r", "\\r").removesuffix("\n").split("\n")


def unified_diff(expected: Sequence[str], actual: Sequence[str], *, first_line: int = 1) -> str:
    """A diff of bounded size, for `Difference.diff`. Lines have no line ends, and are numbered from `first_line`."""
    alike = sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, expected, actual)))
    if alike == len(expected) == len(actual):
        return ""
    start = max(alike - CONTEXT_LINES, 0)
    stop = start + MAX_COMPARED_LINES
    lines = list(_hunks(expected[start:stop], actual[start:stop], start + first_line - 1))
    if len(lines) > MAX_DIFF_LINES:
        lines[MAX_DIFF_LINES:] = ["\\ the diff is cut here; the rest is in the test's file and the case's output"]
    elif max(len(expected), len(actual)) > stop:
        last = stop + first_line - 1
        lines.append(f"\\ lines past {last:,} are not in this diff; they are in the test's file and the case's output")
    return "\n".join(lines)


def _hunks(expected: Sequence[str], actual: Sequence[str], offset: int) -> Iterator[str]:
    for hunk in difflib.SequenceMatcher(None, expected, actual).get_grouped_opcodes(CONTEXT_LINES):
        _, first, _, second, _ = hunk[0]
        if expected and actual:
            yield f"@@ -{offset + first + 1} +{offset + second + 1} @@"
        for tag, start, stop, other_start, other_stop in hunk:
            removed, added = expected[start:stop], actual[other_start:other_stop]
            if tag == "equal":
                yield from (" " + _cut(line, "") for line in removed)
                continue
            for sign, own, others in (("-", removed, added), ("+", added, removed)):
                counterparts = itertools.chain(others, itertools.repeat(""))
                yield from (sign + _cut(line, other) for line, other in zip(own, counterparts, strict=False))


def _cut(line: str, counterpart: str) -> str:
    """Of a very long line, the part where it begins to differ."""
    if max(len(line), len(counterpart)) <= MAX_LINE_CHARACTERS:
        return line
    start = max(common_prefix_length(line, counterpart) - _LEAD_IN, 0)
    stop = start + MAX_LINE_CHARACTERS
    before = f"[{start:,} characters] " if start else ""
    after = f" [{len(line) - stop:,} more characters]" if stop < len(line) else ""
    return before + line[start:stop] + after


def changed_words(lines: Sequence[str]) -> dict[int, list[Span]]:
    """For the lines of a diff that were edited rather than replaced: by a line's index, the spans that changed."""
    spans = {}
    signs = "".join(line[:1] or " " for line in lines)
    for block in re.finditer(r"(-+)(\++)", signs):
        for removed, added in zip(range(*block.span(1)), range(*block.span(2)), strict=False):
            if pair := _changed_spans(lines[removed][1:], lines[added][1:]):
                spans[removed], spans[added] = pair
    return spans


def _changed_spans(first: str, second: str) -> tuple[list[Span], list[Span]] | None:
    """Positions count the sign that begins a line. None if the two have too little in common."""
    words = _WORD.findall(first), _WORD.findall(second)
    starts = [list(itertools.accumulate(map(len, side), initial=1)) for side in words]
    removed, added = [], []
    kept = 0
    for tag, start, stop, other_start, other_stop in difflib.SequenceMatcher(None, *words).get_opcodes():
        if tag == "equal":
            kept += starts[0][stop] - starts[0][start]
            continue
        if stop > start:
            removed.append((starts[0][start], starts[0][stop]))
        if other_stop > other_start:
            added.append((starts[1][other_start], starts[1][other_stop]))
    return (removed, added) if 3 * kept >= min(len(first), len(second)) else None
