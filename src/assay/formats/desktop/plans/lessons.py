"""What a plan is made of, and who may add to one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from assay import EMPTY

if TYPE_CHECKING:
    from assay.formats.desktop.outcome import Decision
    from assay.formats.desktop.prose import Kind
    from assay.formats.desktop.scenario import Call, Sentence, Step

Topic = Literal["precondition", "step", "action", "arguments", "condition", "verification", "criterion"]
"""An `action` is one sentence of a step. A `step` stands for all of its actions that have no lesson of their own, and
is replayed in place of the first. `arguments` are those that an explicit call leaves open."""


class PlannedCall(NamedTuple):
    tool: str
    arguments: Mapping[str, Any]
    targets: Mapping[str, Mapping[str, Any]] = EMPTY
    """In place of handles, element ids and pixels, which do not outlast a run."""
    fails: bool = False
    """The sentence asks for a call that the tool refuses."""


class Lesson(NamedTuple):
    calls: tuple[PlannedCall, ...] = ()
    checks: tuple[str, ...] = ()
    """Phrasebook sentences. All must hold, after the calls."""
    by_picture: bool = False
    """Something is left that only a picture decides."""


class Teacher(Protocol):
    """The Lesson is None where nothing worth keeping was learnt."""

    def do(self, step: Step, sentence: Sentence) -> tuple[Decision, Lesson | None]: ...

    def decide(self, sentence: Sentence, kind: Kind) -> tuple[Decision, Lesson | None]:
        """A precondition may be brought about by calls first."""

    def resolve(self, step: Step, call: Call, unresolved: Mapping[str, str]) -> dict[str, Any] | None: ...
