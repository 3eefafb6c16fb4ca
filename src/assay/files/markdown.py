"""Markdown in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

from assay.files.terminal import one_line

_LONGEST_SPAN = 300
_LONGEST_BLOCK = 16_000


def table(heads: Sequence[str], rows: Iterable[Sequence[str]], alignment: str) -> str:
    lines = [heads, [":--", *[alignment] * (len(heads) - 1)], *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines) + "\n"


def short(text: str) -> str:
    return one_line(text if len(text) <= _LONGEST_SPAN else text[:_LONGEST_SPAN] + "...")


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    text = short(text)
    ticks, pad = _ticks(text, 1), " " * ("`" in text)
    return f"{ticks}{pad}{text}{pad}{ticks}" if text else ""


def fenced(lines: Iterable[str]) -> str:
    text = "\n".join(lines)
    text = text if len(text) <= _LONGEST_BLOCK else text[:_LONGEST_BLOCK] + "\n..."
    ticks = _ticks(text, 3)
    return f"{ticks}text\n{text}\n{ticks}\n\n"
