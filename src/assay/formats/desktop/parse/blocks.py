"""Markdown as a flat list of blocks with their lines. Scenarios give meaning to line breaks that CommonMark joins."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from assay import AssayError

MOST_CHARACTERS_IN_A_BLOCK = 200_000

_FENCE = re.compile(r"(`{3,}(?=[^`]*$)|~{3,})\s*(\S*)")
_HEADING = re.compile(r"(#{1,6})(?:\s+|(?=[A-Z]))(.*)")
_ITEM = re.compile(r"(?:[-*+•]|([0-9]{1,9})[.)])(?:\s+|$|(?=\[))(\[[ xX]?\](?!\()\s*)?(.*)")
_RULE = re.compile(r"[-*_= ]{3,}")
_LITERAL_OR_COMMENT = re.compile(r'`[^`]*`|"[^"]*"|<!--')
_LITERAL_OR_HARD_SPACE = re.compile(r'(`[^`]*`|"[^"]*")|\u00a0')
# What a following line never continues: a field of a call, or a parameter.
_COMPLETE = re.compile(r"[*_]*(MCP Tool|Tool|Action|Parameters|Save As|Save Metadata)[*_ ]*:|`\w+`\s*[:=]", re.I)
_OPENS = re.compile(r"(\*\*|__)[^*_]{1,60}(:\1|\1\s*[:(])|(Verify|Expected( Error)?|Then)\s*:|Call `", re.I)
_INVISIBLE = "\ufeff\u200b"


@dataclass(slots=True)
class Block:
    kind: Literal["heading", "item", "text", "row", "fence"]
    text: str
    line: int
    depth: int = 0
    """A heading's level; otherwise the indentation."""
    after_blank: bool = False
    numbered: bool = False
    checkbox: bool = False
    language: str = ""


def read_blocks(lines: list[str]) -> list[Block]:
    blocks: list[Block] = []
    numbered_lines = enumerate(lines, 1)
    blank, broken = True, False
    for number, raw in numbered_lines:
        raw = _without_comments(raw, number, numbered_lines).lstrip(_INVISIBLE)
        text = _LITERAL_OR_HARD_SPACE.sub(lambda found: found[1] or " ", raw).strip()
        if not text or _RULE.fullmatch(text):
            blank = True
            continue
        indent = len(raw[: len(raw) - len(raw.lstrip())].expandtabs(4))
        block = _block(text, number, indent, numbered_lines)
        if not blank and not broken and _continues(blocks[-1], block):
            blocks[-1].text += " " + block.text
        else:
            block.after_blank = blank
            blocks.append(block)
        if len(blocks[-1].text) > MOST_CHARACTERS_IN_A_BLOCK:
            message = f"this paragraph is longer than the limit of {MOST_CHARACTERS_IN_A_BLOCK} characters"
            raise AssayError(message, line=blocks[-1].line, help="split it")
        blank, broken = False, raw.endswith("  ") and block.kind != "item"
    return blocks


def _block(text: str, number: int, indent: int, following: Iterator[tuple[int, str]]) -> Block:
    if fence := _FENCE.match(text):
        return Block("fence", _code(fence[1], number, indent, following), number, indent, language=fence[2].lower())
    if heading := _HEADING.fullmatch(text):
        title = heading[2].rstrip("#").rstrip() if heading[2].rstrip("#").endswith(" ") else heading[2]
        return Block("heading", title, number, len(heading[1]))
    if item := _ITEM.fullmatch(text):
        return Block("item", item[3], number, indent, numbered=bool(item[1]), checkbox=bool(item[2]))
    return Block("row" if text.startswith("|") else "text", text, number, indent)


def _continues(last: Block, block: Block) -> bool:
    if block.kind != "text" or last.kind not in ("text", "item") or _OPENS.match(block.text):
        return False
    # Asked again for each line of a paragraph, so only its beginning is looked at.
    beginning = last.text[:200]
    if _COMPLETE.match(beginning):
        return last.text.endswith(",")
    is_plain = last.kind == "text" and not _OPENS.match(beginning)
    return not (is_plain and last.text.endswith(".") and block.text[0].isupper())


def _code(mark: str, start: int, indent: int, following: Iterator[tuple[int, str]]) -> str:
    code: list[str] = []
    for _, raw in following:
        if raw.strip().startswith(mark) and not raw.strip().strip(mark[0]):
            return "\n".join(code)
        code.append(raw[min(indent, len(raw) - len(raw.lstrip())) :])
    raise AssayError("this code fence is never closed", line=start, help=f"end it with a line of {mark}")


def _without_comments(raw: str, start: int, following: Iterator[tuple[int, str]]) -> str:
    if "<!--" not in raw:
        return raw
    kept, position = [], 0
    while found := _LITERAL_OR_COMMENT.search(raw, position):
        if found[0] != "<!--":
            kept.append(raw[position : found.end()])
            position = found.end()
            continue
        kept.append(raw[position : found.start()])
        position = found.end()
        while (end := raw.find("-->", position)) < 0:
            if (more := next(following, None)) is None:
                raise AssayError("this comment is never closed", line=start, help="end it with -->")
            raw, position = more[1], 0
        position = end + len("-->")
    return "".join([*kept, raw[position:]])
