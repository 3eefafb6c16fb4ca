"""A scenario as it was written. Data only; text is Markdown, with its backticks and quotes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, asdict, dataclass
from typing import Any, Literal

TOOLS = ("mouse_control", "keyboard_control", "window_management", "screenshot_control", "ui_automation")
_LONGEST_QUOTE = 100


@dataclass(frozen=True, slots=True)
class Sentence:
    """A precondition, a criterion, or one bullet or paragraph of a step."""

    text: str
    line: int


@dataclass(frozen=True, slots=True)
class CallArgument:
    name: str
    text: str
    """Without its backticks and any remark. A JSON string keeps its quotes."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    tool: str
    arguments: tuple[CallArgument, ...]
    """`action` is among them."""
    line: int
    condition: str | None = None
    """Such as "If not found"."""
    alternative: tuple[CallArgument, ...] | None = None
    """What to try in place of `arguments` if the call fails."""
    unreadable: str | None = None
    """Parameters that were given as prose."""
    save_as: str | None = None
    save_metadata: str | None = None
    record: tuple[str, ...] = ()

    @property
    def action(self) -> str | None:
        for argument in self.arguments:
            if argument.name == "action":
                return argument.text.strip('"')
        return None


@dataclass(frozen=True, slots=True)
class Fence:
    language: str
    code: str
    line: int


@dataclass(frozen=True, slots=True)
class Verification:
    """What Verify, Expected or Expected Error says. It is about the call before it, if there is one."""

    label: Literal["verify", "expected", "expected error"]
    sentences: tuple[Sentence, ...]


Part = ToolCall | Sentence | Fence | Verification


@dataclass(frozen=True, slots=True)
class ScenarioStep:
    number: int
    title: str
    line: int
    parts: tuple[Part, ...]
    """In the order written. Notes, purposes and examples ask for nothing, and are only in `source`."""
    source: str
    cleanup: bool = False

    @property
    def body(self) -> tuple[Part, ...]:
        """Its parts. A step that has none is its title."""
        return self.parts or (Sentence(self.title, self.line),)

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]


@dataclass(frozen=True, slots=True)
class Scenario:
    _: KW_ONLY
    id: str
    category: str
    priority: str
    objective: str
    preconditions: tuple[Sentence, ...]
    steps: tuple[ScenarioStep, ...]
    """Those of a Cleanup section come last, and go on with the numbering."""
    expected_result: str
    criteria: tuple[Sentence, ...]
    tags: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    target_app: str | None = None
    target_monitor: Literal["primary", "secondary", "any"] = "secondary"
    dependencies: tuple[str, ...] = ()
    timeout_s: float = 30.0
    failure_indicators: tuple[str, ...] = ()
    notes: str = ""

    def as_data(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Scenario:
        lists = {
            "preconditions": _sentences(data["preconditions"]),
            "criteria": _sentences(data["criteria"]),
            "steps": tuple(
                ScenarioStep(**{**step, "parts": tuple(map(_part, step["parts"]))}) for step in data["steps"]
            ),
            **{name: tuple(data[name]) for name in ("tags", "tools", "dependencies", "failure_indicators")},
        }
        return cls(**{**data, **lists})


def shorten(sentence: str) -> str:
    """A sentence as a message quotes it."""
    if len(sentence) <= _LONGEST_QUOTE:
        return sentence
    return sentence[:_LONGEST_QUOTE] + "..."


def snake_case(name: str) -> str:
    """The one spelling of a variable's name."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).lower().replace("centre", "center")


def _sentences(data: Any) -> tuple[Sentence, ...]:
    return tuple(Sentence(**item) for item in data)


def _part(data: Mapping[str, Any]) -> Part:
    if "tool" in data:
        given = [key for key in ("arguments", "alternative") if data[key] is not None]
        arguments = {key: tuple(CallArgument(**item) for item in data[key]) for key in given}
        return ToolCall(**{**data, **arguments, "record": tuple(data["record"])})
    if "label" in data:
        return Verification(data["label"], _sentences(data["sentences"]))
    return Fence(**data) if "code" in data else Sentence(**data)
