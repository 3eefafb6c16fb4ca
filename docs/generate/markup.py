"""Markdown from help texts and docstrings, which are plain text apart from their `code`."""

import re
import textwrap
from collections.abc import Iterable, Sequence


def escaped(text: str) -> str:
    pieces = re.split(r"(`[^`]*`)", " ".join(text.split()))
    return "".join(piece if piece.startswith("`") else re.sub(r"([\\*<\[])", r"\\\1", piece) for piece in pieces)


def paragraph(markdown: str) -> str:
    return textwrap.fill(markdown, 120, break_long_words=False, break_on_hyphens=False)


def prose(text: str) -> list[str]:
    """click begins a paragraph whose lines must stay as they are with a backspace."""
    parts = [part for part in text.split("\n\n") if part.strip()]
    return [code(part.lstrip("\b\n"), "text") if part.startswith("\b") else paragraph(escaped(part)) for part in parts]


def code(text: str, language: str) -> str:
    return f"```{language}\n{text}\n```"


def table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in (titles, ["---"] * len(titles), *rows)]
    return "\n".join(f"| {line} |" for line in lines)
