"""A scenario file's sections."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field, replace

from assay import AssayError, Problem
from assay.files.text import read_text
from assay.formats.desktop.parse import metadata
from assay.formats.desktop.parse.blocks import Block, read_blocks
from assay.formats.desktop.parse.metadata import Warn, plain_name
from assay.formats.desktop.parse.phrases import read_check
from assay.formats.desktop.parse.steps import STEP_HEADING, read_cleanup, read_steps, starts_call
from assay.formats.desktop.scenario import Scenario, Sentence

MOST_BYTES = 1024 * 1024

_RUN = ("preconditions", "steps", "cleanup", "pass criteria")
_KNOWN = (*_RUN, "metadata", "objective", "priority", "expected result", "failure indicators", "notes")
_SPELLINGS = {
    "clean-up": "cleanup",
    "clean up": "cleanup",
    "teardown": "cleanup",
    "test steps": "steps",
    "precondition": "preconditions",
    "pre-conditions": "preconditions",
    "prerequisites": "preconditions",
    "expected results": "expected result",
}


@dataclass(slots=True)
class _Section:
    line: int
    lines: list[str]
    """The whole file's."""
    end: int
    blocks: list[Block] = field(default_factory=list)

    def source(self, start: int, end: int | None) -> str:
        return "\n".join(self.lines[start - 1 : (end or self.end) - 1]).strip()

    @property
    def text(self) -> str:
        return re.sub(r"<!--.*?(-->|\Z)", "", self.source(self.line + 1, None), flags=re.S).strip()


def read_scenario(path: str, shown: str, warn: Warn) -> Scenario:
    """The scenario in a file. Raises AssayError, with the line, for whatever cannot be read."""
    text = read_text(path, shown, MOST_BYTES)
    stem = os.path.splitext(os.path.basename(path))[0]
    try:
        return _scenario(text.split("\n"), stem, lambda problem: warn(replace(problem, path=shown)))
    except AssayError as error:
        raise AssayError(error.problem.message, shown, error.problem.line, help=error.problem.help) from None


def _scenario(lines: list[str], stem: str, warn: Warn) -> Scenario:
    _refuse_damage(lines)
    blocks = read_blocks(lines)
    title = next((block for block in blocks if block.kind == "heading" and block.depth == 1), None)
    found = _sections(blocks, lines)
    absent = _Section(1, [], 1)
    sections = {name: found.get(name, absent) for name in _KNOWN}
    steps = read_steps(sections["steps"].blocks, sections["steps"].source)
    if all(step.cleanup for step in steps):
        remedy = "under ## Steps, write a numbered list or ### Step 1: TITLE"
        raise AssayError("a scenario needs a step", line=sections["steps"].line, help=remedy)
    steps += read_cleanup(sections["cleanup"].blocks, sections["cleanup"].source, len(steps))
    criteria = _sentences(sections["pass criteria"])
    if not criteria:
        remedy = "under ## Pass Criteria, write - [ ] WHAT MUST HOLD"
        raise AssayError("a scenario needs a pass criterion", line=sections["pass criteria"].line, help=remedy)
    fields = metadata.read_fields(sections["metadata"].blocks, warn)
    identity, category = metadata.identify(stem, title, fields, warn)
    dependencies, conditions = metadata.dependencies(fields.get("dependencies"))
    if missing := [name.title() for name in ("objective", "expected result") if not sections[name].text]:
        warn(Problem(f"there is no {' and no '.join(missing)}", line=1, help=f"add ## {missing[0]}"))
    priority = fields.get("priority") or next(iter(_sentences(sections["priority"])), None)
    return Scenario(
        id=identity,
        category=category,
        priority=metadata.priority(priority, warn),
        objective=sections["objective"].text,
        preconditions=(*conditions, *filter(metadata.value, _sentences(sections["preconditions"]))),
        steps=tuple(steps),
        expected_result=sections["expected result"].text,
        criteria=criteria,
        tags=metadata.words(fields.get("tags")),
        tools=metadata.words(fields.get("tools")),
        target_app=metadata.value(fields.get("target app")),
        target_monitor=metadata.monitor(fields.get("target monitor")),
        dependencies=dependencies,
        timeout_s=metadata.timeout_s(fields.get("timeout")),
        failure_indicators=tuple(block.text for block in sections["failure indicators"].blocks),
        notes=sections["notes"].text,
    )


def _refuse_damage(lines: list[str]) -> None:
    if not any(map(str.strip, lines)):
        raise AssayError("the file is empty", line=1, help="`assay new --format desktop` writes a scenario")
    if lines[0].startswith(("```markdown", "```md")):
        raise AssayError("the scenario is inside a code fence", line=1, help="remove the fence's two lines")
    for number, line in enumerate(lines, 1):
        if line.startswith("<<<<<<< "):
            raise AssayError("this is a merge conflict marker", line=number, help="resolve the conflict")
        if "\0" in line:
            raise AssayError("this line holds a NUL byte", line=number, help="save the file as UTF-8 text")


def _sections(blocks: list[Block], lines: list[str]) -> dict[str, _Section]:
    sections: dict[str, _Section] = {}
    name, section = "", _Section(1, lines, len(lines) + 1)
    for block in blocks:
        if block.kind == "heading" and block.depth <= 2 and not STEP_HEADING.fullmatch(block.text):
            section.end = block.line
            name = _SPELLINGS.get(plain_name(block.text), plain_name(block.text))
            if name in _KNOWN and name in sections:
                raise AssayError(f"there is already a section {block.text!r}", line=block.line, help="join the two")
            section = sections[name] = _Section(block.line, lines, len(lines) + 1)
            continue
        if name not in _RUN:
            _refuse_misplaced(block, name)
        section.blocks.append(block)
    return sections


def _refuse_misplaced(block: Block, section: str) -> None:
    """Nothing would act on these."""
    is_heading = block.kind == "heading"
    if (is_heading and STEP_HEADING.fullmatch(block.text)) or (starts_call(block) and section != "notes"):
        raise AssayError("this step would never run", line=block.line, help="put it under ## Steps or ## Cleanup")
    if is_heading and plain_name(block.text) in _RUN and section != "notes":
        raise AssayError("this section would never be read", line=block.line, help="begin its heading with ##")
    if block.checkbox and section not in ("notes", "failure indicators"):
        remedy = "put it under ## Pass Criteria or ## Preconditions, or remove its box"
        raise AssayError("this would never be checked", line=block.line, help=remedy)
    if block.kind == "item" and section not in _KNOWN and read_check(block.text):
        remedy = "put it under ## Pass Criteria or ## Preconditions, or under ## Notes if it is only for readers"
        raise AssayError("this would never be checked", line=block.line, help=remedy)


def _sentences(section: _Section) -> tuple[Sentence, ...]:
    for block in section.blocks:
        if block.kind in ("fence", "row") or not block.text:
            raise AssayError("this is no sentence", line=block.line, help="write - [ ] WHAT MUST HOLD, one to a line")
    return tuple(Sentence(block.text, block.line) for block in section.blocks)
