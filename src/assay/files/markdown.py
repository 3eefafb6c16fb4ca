"""Markdown in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

from assay.files.terminal import one_line

_LONGEST_SPAN = 300
_LONGEST_BLOCK = 16_000


def table(heads: Sequence[str], rows: Iterable[Sequence[str]], alignment: str) -> str:
    """A table whose first column is aligned left, and the others by `alignment`, such as `--:`."""
    alignments = [":--"] + [alignment] * (len(heads) - 1)
    return "".join(map(_row, [heads, alignments, *rows])) + "\n"


def _row(cells: Sequence[str]) -> str:
    escaped = [cell.replace("|", "\\|") for cell in cells]
    return "| " + " | ".join(escaped) + " |\n"


def short(text: str) -> str:
    return one_line(text if len(text) <= _LONGEST_SPAN else text[:_LONGEST_SPAN] + "...")


def _ticks(text: str, least: int) -> str:
    """More backticks than stand in a row anywhere in the text."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(least, longest + 1)


def code(text: str) -> str:
    text = short(text)
    ticks = _ticks(text, 1)
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}" if text else ""


def fenced(lines: Iterable[str]) -> str:
    text = "\n".join(lines)
    if len(text) > _LONGEST_BLOCK:
        text = text[:_LONGEST_BLOCK] + "\n[... cut here; the JSON and HTML reports have the rest ...]"
    ticks = _ticks(text, 3)
    return f"{ticks}text\n{text}\n{ticks}\n\n"
