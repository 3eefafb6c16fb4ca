"""The Steps and Cleanup sections, and the body of each step. What is not understood stays as a Sentence."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, Literal

from assay import AssayError
from assay.formats.desktop.parse import parameters
from assay.formats.desktop.parse.blocks import Block
from assay.formats.desktop.parse.captions import is_caption, is_remark
from assay.formats.desktop.scenario import CallArgument, Fence, Part, ScenarioStep, Sentence, ToolCall, Verification

STEP_HEADING = re.compile(r"\**Step\s+([0-9]{1,6})\b\**\s*[:.)\u2013\u2014-]?\**\s*(.*)", re.I)

# The word must stand apart: a step that checks "the optional field" is no optional step.
_MARK = r"^\**{0}(?:\**\s*(?::|$|[\u2013\u2014-]\s)\**\s*|\s(?=\())|\({0}\)\s*"
_CLEANUP = re.compile(_MARK.format("clean[ -]?up"), re.I)
_OPTIONAL = re.compile(_MARK.format("optional"), re.I)

_SourceText = Callable[[int, int | None], str]
"""The text from one line up to another, or to the section's end."""

MOST_PIECES_IN_A_STEP = 1000

_BOLD_LABEL = re.compile(r"(\*\*|__)([A-Za-z][A-Za-z -]{0,40})(?::\1|\1(?: \*)?(?: ?\([^()]*\))?\s?:|\1$)\s*(.*)")
_PLAIN_LABEL = re.compile(
    r"()(Verify(?: that)?|Expected(?: Error| Result)?|Note|Remark|Purpose|MCP Tool|Action|Parameters"
    r"|Save As|Save Metadata)(?:\s?:|(?<=Save As)(?= `[^`]*`\.?$))\s*(.*)",
    re.I,
)
_CHECK_WITHIN = re.compile(
    r'`[^`]*`|\\"|"(?:[^"\\]|\\.)*+"|(?<=[.;] )(?P<check>(?:\*\*)?(?:Verify|Expected(?: Error)?)(?:\*\*)?:)'
)
_COMPACT_CALL = re.compile(r"(?:Then,? )?Call\s+`([\w.-]+)`(?:\s+with\b:?\s*(.*)|\.?)", re.I)
_CONDITION = re.compile(r"(If\b[^,]*?)(?:,? then|, (?:use|try) [\w -]{1,30})?:|(If\b.*):", re.I)
_CHECKS: dict[str, Literal["verify", "expected", "expected error"]] = {
    "verify": "verify",
    "verify that": "verify",
    "verification": "verify",
    "expected": "expected",
    "expected result": "expected",
    "expected error": "expected error",
}
_REMARKS = ("note", "notes", "purpose", "example", "remark", "caption", "tip", "why")
_TOOL = ("mcp tool", "tool")
_SAVED = {"save as": ("save_as", ".png"), "save metadata": ("save_metadata", ".json")}
_SELECTORS = frozenset(("name", "controlType", "automationId", "elementId"))


def read_steps(blocks: list[Block], source: _SourceText) -> list[ScenarioStep]:
    if any(block.kind == "heading" for block in blocks):
        return _headed(blocks, source, 0, cleanup=False)
    items = [block for block in blocks if block.kind == "item"]
    if blocks and not items:
        raise AssayError("this is no step", line=blocks[0].line, help="number it, or head it ### Step 1: TITLE")
    markers = [item for item in items if item.numbered] or items
    depth = min((item.depth for item in markers), default=0)
    return _split(blocks, {item.line for item in markers if item.depth <= depth + 1}, source, 0, cleanup=False)


def read_cleanup(blocks: list[Block], source: _SourceText, before: int) -> list[ScenarioStep]:
    if any(block.kind == "heading" for block in blocks):
        return _headed(blocks, source, before, cleanup=True)
    if not blocks or (len(blocks) == 1 and re.fullmatch(r"none( required| needed)?\.?", blocks[0].text, re.I)):
        return []
    line = blocks[0].line
    return [ScenarioStep(before + 1, "Cleanup", line, read_parts(blocks), source(line, None), cleanup=True)]


def _headed(blocks: list[Block], source: _SourceText, before: int, *, cleanup: bool) -> list[ScenarioStep]:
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


def _split(
    blocks: list[Block], starts: set[int], source: _SourceText, before: int, *, cleanup: bool
) -> list[ScenarioStep]:
    places = [index for index, block in enumerate(blocks) if block.line in starts]
    stray = read_parts(blocks[: places[0]]) if places else ()
    if stray and not cleanup:
        remedy = "move it into a step, or begin it with **Note**:"
        raise AssayError("this stands before the first step", line=blocks[0].line, help=remedy)
    steps: list[ScenarioStep] = []
    for start, end in zip(places, [*places[1:], None], strict=False):
        head, body = blocks[start], blocks[start + 1 : end]
        match = STEP_HEADING.fullmatch(head.text) if head.kind == "heading" else None
        title = match[2] if match else head.text
        # Quoted text is the application's, not a mark.
        marks = re.sub(r'"[^"]*"|`[^`]*`', "_", title)
        is_cleanup, is_optional = bool(_CLEANUP.search(marks)), bool(_OPTIONAL.search(marks))
        if head.kind == "item":
            text = _CLEANUP.sub("", title, count=1) if is_cleanup else title
            text = _OPTIONAL.sub("", text, count=1) if is_optional else text
            body = [replace(head, text=text.strip()), *body]
        parts = read_parts(body)
        if not steps:
            parts = (*stray, *parts)
        if not (title or parts):
            raise AssayError("this step is empty", line=head.line, help="say what it does, or remove it")
        text = source(head.line, blocks[end].line if end else None)
        number = before + len(steps) + 1
        steps.append(ScenarioStep(number, title, head.line, parts, source=text, cleanup=cleanup or is_cleanup))
    return steps


def read_parts(blocks: Iterable[Block]) -> tuple[Part, ...]:
    return _StepBodyReader(blocks).read()


def starts_call(block: Block) -> bool:
    return block.kind != "fence" and (_label(block)[0] in _TOOL or bool(_COMPACT_CALL.fullmatch(block.text)))


def _label(block: Block) -> tuple[str, str]:
    """A block's label in small letters, or an empty one, and the text after it."""
    if block.kind in ("text", "item"):
        match = _BOLD_LABEL.fullmatch(block.text) or _PLAIN_LABEL.fullmatch(block.text)
        if match:
            return match[2].strip().lower(), match[3]
    return "", block.text


def _checks_apart(block: Block) -> Iterator[Block]:
    """A block, cut before each check in it: `Click "OK". Verify: ...` is an action and a check."""
    cuts = []
    if block.kind in ("text", "item"):
        cuts = [match.start() for match in _CHECK_WITHIN.finditer(block.text) if match["check"]]
    if not cuts:
        yield block
        return
    yield replace(block, text=block.text[: cuts[0]].rstrip("; "))
    for start, end in pairwise([*cuts, len(block.text)]):
        yield replace(block, text=block.text[start:end].strip(), after_blank=False)


def _word(text: str) -> str:
    span = parameters.code_span(text)
    return (span[0] if span else text.partition(" (")[0]).strip().strip('"')


class _StepBodyReader:
    def __init__(self, blocks: Iterable[Block]) -> None:
        self._blocks = deque(piece for block in blocks for piece in _checks_apart(block))
        self._parts: list[Part] = []
        self._call_at: int | None = None
        self._condition: str | None = None

    def read(self) -> tuple[Part, ...]:
        taken = 0
        while self._blocks:
            # Reading a block may put a part of it back.
            if taken + len(self._blocks) > MOST_PIECES_IN_A_STEP:
                message = f"this step has more than the limit of {MOST_PIECES_IN_A_STEP:,} paragraphs and bullets"
                raise AssayError(message, line=self._blocks[0].line, help="split it into several steps")
            block = self._blocks.popleft()
            taken += 1
            try:
                self._take(block)
            except AssayError as error:
                problem = error.problem
                raise AssayError(problem.message, line=problem.line or block.line, help=problem.help) from None
        return tuple(map(_with_default_action, self._parts))

    def _take(self, block: Block) -> None:
        if block.kind == "fence":
            self._parts.append(Fence(block.language, block.text, block.line))
        elif not (self._labelled(block, *_label(block)) or self._unlabelled(block)):
            self._parts.append(Sentence(self._with_quoted_text(block), block.line))

    def _with_quoted_text(self, block: Block) -> str:
        """A sentence, and the fence of plain text that it introduces."""
        if not (block.text.endswith(":") and self._blocks):
            return block.text
        following = self._blocks[0]
        if following.kind != "fence" or following.language.lower() not in ("", "text"):
            return block.text
        return f"{block.text}\n{self._blocks.popleft().text}"

    @property
    def _call(self) -> ToolCall | None:
        part = None if self._call_at is None else self._parts[self._call_at]
        return part if isinstance(part, ToolCall) else None

    def _update_call(self, **fields: Any) -> None:
        assert self._call is not None
        assert self._call_at is not None
        self._parts[self._call_at] = replace(self._call, **fields)

    def _unlabelled(self, block: Block) -> bool:
        text = block.text
        if call := _COMPACT_CALL.fullmatch(text):
            self._begin_call(call[1], block.line)
            self._inline(block, call[2] or "")
            if text.endswith(":"):
                self._bullets(block)
            return True
        if self._blocks and starts_call(self._blocks[0]):
            if re.fullmatch(r"(and )?then[:,]?", text, re.I):
                self._condition = self._call.condition if self._call else None
                return True
            if condition := _CONDITION.fullmatch(text):
                self._condition = condition[1] or condition[2]
                return True
        return not text or is_remark(block) or is_caption(block, self._blocks[0] if self._blocks else None)

    def _labelled(self, block: Block, label: str, text: str) -> bool:
        if label in _TOOL:
            tool = _word(text)
            if not re.fullmatch(r"[\w.-]+", tool):
                raise AssayError("this names no tool", line=block.line, help="write **MCP Tool**: `mouse_control`")
            self._begin_call(tool, block.line)
            self._rest_of(block, text)
        elif label in _CHECKS:
            self._verification(block, label, text)
        elif label in _REMARKS:
            if not text or text.endswith(":"):
                self._take_list_under(block, fences=label == "example" or not text)
        elif label == "parameters":
            if not self._call:
                raise AssayError("these parameters belong to no call", line=block.line, help="add **MCP Tool**: above")
            self._inline(block, text)
            self._bullets(block)
        elif label.startswith("alternative") and self._blocks and starts_call(self._blocks[0]):
            self._condition = block.text
        else:
            return self._call is not None and self._about_the_call(self._call, block, label, text)
        return True

    def _about_the_call(self, call: ToolCall, block: Block, label: str, text: str) -> bool:
        # After a check or a sentence, an Action is something more to do, not a field of the call.
        if label == "action" and self._parts[-1] is call and re.fullmatch(r"[\w.-]*", _word(text)):
            self._add_arguments([CallArgument("action", _word(text))], block.line)
            self._rest_of(block, text)
        elif label in _SAVED:
            field, suffix = _SAVED[label]
            name = _word(text)
            if not re.fullmatch(rf"[^/\\\0]+\{suffix}", name):
                remedy = f"give a name that ends in {suffix}, without a folder"
                raise AssayError(f"nothing can be saved as {name!r}", line=block.line, help=remedy)
            if getattr(call, field):
                raise AssayError("this call is already saved", line=block.line, help="keep one name")
            self._update_call(**{field: name})
        elif label in ("record", "store") and re.fullmatch(r"(`\w+`(,| and)* ?)+\.?", text):
            self._update_call(record=(*call.record, *re.findall(r"`(\w+)`", text)))
        elif label in ("alternative", "alternative parameters") and call.alternative is None:
            return self._alternative(call, block, text)
        else:
            return False
        return True

    def _rest_of(self, block: Block, text: str) -> None:
        """Keep what follows a field's value, unless it is a remark in parentheses."""
        span = parameters.code_span(text)
        rest = text[span[1] :].strip(" .,") if span else ""
        if rest and not re.fullmatch(r"\([^()]*\)", rest):
            self._blocks.appendleft(replace(block, text=rest))

    def _begin_call(self, tool: str, line: int) -> None:
        self._call_at = len(self._parts)
        self._parts.append(ToolCall(tool, (), line, condition=self._condition))
        self._condition = None

    def _add_arguments(self, arguments: list[CallArgument], line: int) -> None:
        known = {argument.name: argument for argument in self._call.arguments} if self._call else {}
        for argument in arguments:
            if known.setdefault(argument.name, argument).text.strip('"') != argument.text.strip('"'):
                remedy = "keep one; a further call begins with its own **MCP Tool** line"
                raise AssayError(f"this call is given {argument.name!r} twice", line=line, help=remedy)
        parameters.check_count(len(known))
        self._update_call(arguments=tuple(known.values()))

    def _add_unreadable(self, text: str) -> None:
        earlier = self._call.unreadable if self._call else None
        self._update_call(unreadable=f"{earlier}; {text}" if earlier else text)

    def _inline(self, block: Block, text: str) -> None:
        if parameters.says_none(text):
            return
        arguments, rest = parameters.from_inline(text)
        if not arguments and (whole := parameters.from_json(text.strip("`"))) is not None:
            arguments, rest = whole, ""
        self._add_arguments(arguments, block.line)
        if rest and (not arguments or "=" in rest or rest[0] in "+-*/"):
            self._add_unreadable(rest)
        elif rest:
            self._parts.append(Sentence(rest, block.line))

    def _bullets(self, label: Block) -> None:
        for block in self._take_list_under(label, fences=True, loose=True):
            read = parameters.from_json if block.kind == "fence" else parameters.from_bullet
            if (arguments := read(block.text)) is not None:
                self._add_arguments(arguments, block.line)
            elif not parameters.says_none(block.text):
                self._add_unreadable(block.text)

    def _alternative(self, call: ToolCall, label: Block, text: str) -> bool:
        blocks = self._take_list_under(label, fences=False)
        found = [parameters.from_bullet(line, loosely=True) for line in (text, *(b.text for b in blocks)) if line]
        if not found or None in found:
            self._blocks.extendleft(reversed(blocks))
            return False
        given = {argument.name: argument for arguments in found for argument in arguments or ()}
        # Another way to find an element replaces the first; the action, window and so on stay.
        replaced = set(given)
        if replaced & _SELECTORS:
            replaced |= _SELECTORS
        self._update_call(alternative=(*(old for old in call.arguments if old.name not in replaced), *given.values()))
        return True

    def _verification(self, block: Block, label: str, text: str) -> None:
        under = self._take_list_under(block, fences=not text or text.endswith(":"))
        sentences = []
        if text and not is_caption(replace(block, text=text), under[0] if under else None):
            sentences.append(Sentence(text, block.line))
        for each, following in pairwise([*under, None]):
            if each and each.text and not is_caption(each, following):
                sentences.append(Sentence(each.text, each.line))
        if not sentences and self._blocks and self._blocks[0].kind == "text" and not _label(self._blocks[0])[0]:
            following = self._blocks.popleft()
            sentences = [Sentence(following.text, following.line)]
        if not sentences:
            raise AssayError("this asks for a check, and names none", line=block.line, help="say what must hold")
        self._parts.append(Verification(_CHECKS[label], tuple(sentences)))

    def _take_list_under(self, label: Block, *, fences: bool, loose: bool = False) -> list[Block]:
        """Take the list, or the fence, that a label introduces."""
        text = _label(label)[1]
        introduces = not text or text.endswith(":")
        if fences and introduces and self._blocks and self._blocks[0].kind == "fence":
            return [self._blocks.popleft()]
        taken: list[Block] = []
        while self._blocks and self._blocks[0].kind == "item":
            block = self._blocks[0]
            is_sibling = label.kind == "item" and block.depth <= label.depth
            is_apart = block.after_blank and (bool(taken) or not introduces)
            if is_apart and loose and parameters.from_bullet(block.text):
                is_apart = False
            if is_sibling or is_apart or starts_call(block) or _label(block)[0] in _CHECKS:
                break
            taken.append(self._blocks.popleft())
        return taken


def _with_default_action(part: Part) -> Part:
    if not isinstance(part, ToolCall) or part.tool != "screenshot_control":
        return part
    if any(argument.name == "action" for argument in part.arguments):
        return part
    return replace(part, arguments=(CallArgument("action", "capture"), *part.arguments))
