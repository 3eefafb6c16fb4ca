"""The Steps and Cleanup sections: headed steps, or a numbered list."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from assay import AssayError
from assay.formats.desktop.reading.blocks import Block
from assay.formats.desktop.reading.parts import read_parts
from assay.formats.desktop.scenario import Step

STEP_HEADING = re.compile(r"\**Step\s+([0-9]{1,6})\b\**\s*[:.)\u2013\u2014-]?\**\s*(.*)", re.I)

# The word must stand apart: a step that checks "the optional field" is no optional step.
_MARK = r"^\**{0}(?:\**\s*(?::|$|[\u2013\u2014-]\s)\**\s*|\s(?=\())|\({0}\)\s*"
_CLEANUP = re.compile(_MARK.format("clean[ -]?up"), re.I)
_OPTIONAL = re.compile(_MARK.format("optional"), re.I)

Source = Callable[[int, int | None], str]
"""The text from one line up to another, or to the section's end."""


def read_steps(blocks: list[Block], source: Source) -> list[Step]:
    if any(block.kind == "heading" for block in blocks):
        return _headed(blocks, source, 0, cleanup=False)
    items = [block for block in blocks if block.kind == "item"]
    if blocks and not items:
        raise AssayError("this is no step", line=blocks[0].line, help="number it, or head it ### Step 1: TITLE")
    markers = [item for item in items if item.numbered] or items
    depth = min((item.depth for item in markers), default=0)
    return _split(blocks, {item.line for item in markers if item.depth <= depth + 1}, source, 0, cleanup=False)


def read_cleanup(blocks: list[Block], source: Source, before: int) -> list[Step]:
    if any(block.kind == "heading" for block in blocks):
        return _headed(blocks, source, before, cleanup=True)
    if not blocks or (len(blocks) == 1 and re.fullmatch(r"none( required| needed)?\.?", blocks[0].text, re.I)):
        return []
    line = blocks[0].line
    return [Step(before + 1, "Cleanup", line, read_parts(blocks), source(line, None), cleanup=True)]


def _headed(blocks: list[Block], source: Source, before: int, *, cleanup: bool) -> list[Step]:
    starts: set[int] = set()
    for block in (block for block in blocks if block.kind == "heading"):
        due = before + len(starts) + 1
        if match := STEP_HEADING.fullmatch(block.text):
            if int(match[1]) != due and not cleanup:
                remedy = "number the steps from 1, without gaps"
                raise AssayError(f"step {match[1]} stands where step {due} is due", line=block.line, help=remedy)
            starts.add(block.line)
        elif cleanup:
            starts.add(block.line)
        elif block.depth <= 3 or not starts:
            raise AssayError("this heading is no step", line=block.line, help=f"write ### Step {due}: TITLE")
    return _split(blocks, starts, source, before, cleanup=cleanup)


def _split(blocks: list[Block], starts: set[int], source: Source, before: int, *, cleanup: bool) -> list[Step]:
    places = [index for index, block in enumerate(blocks) if block.line in starts]
    stray = read_parts(blocks[: places[0]]) if places else ()
    if stray and not cleanup:
        remedy = "move it into a step, or begin it with **Note**:"
        raise AssayError("this stands before the first step", line=blocks[0].line, help=remedy)
    steps: list[Step] = []
    for start, end in zip(places, [*places[1:], None], strict=False):
        head, body = blocks[start], blocks[start + 1 : end]
        title = match[2] if head.kind == "heading" and (match := STEP_HEADING.fullmatch(head.text)) else head.text
        # Quoted text is the application's, not a mark.
        marks = re.sub(r'"[^"]*"|`[^`]*`', "_", title)
        is_cleanup, is_optional = bool(_CLEANUP.search(marks)), bool(_OPTIONAL.search(marks))
        if head.kind == "item":
            text = _CLEANUP.sub("", title, count=1) if is_cleanup else title
            text = _OPTIONAL.sub("", text, count=1) if is_optional else text
            body = [replace(head, text=text.strip()), *body]
        parts = (*(() if steps else stray), *read_parts(body))
        if not (title or parts):
            raise AssayError("this step is empty", line=head.line, help="say what it does, or remove it")
        text = source(head.line, blocks[end].line if end else None)
        steps.append(Step(before + len(steps) + 1, title, head.line, parts, text, cleanup or is_cleanup))
    return steps
