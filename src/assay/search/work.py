"""The parts of a search that workers are given, and what they send back."""

import base64
import pickle
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from assay.search.interface import Answer, Fault


class Slice(NamedTuple):
    """The inputs that one seed gives."""

    fuzzer: int
    number: int
    seed: int
    size: int


class Sighting(NamedTuple):
    """An input on which a target went wrong."""

    input: Any
    fault: Fault
    target: str | None
    actual: Answer
    expected: tuple[Answer, ...] = ()
    lost_service: bool = False
    was_hurried: bool = False
    """It had less than the full time limit."""
    drawn_in: Slice | None = None
    """None for an input that Hypothesis did not draw, and so cannot shrink."""
    holds_secret: bool = False
    earlier: tuple[Any, ...] = ()
    """The inputs just before a crash, latest first, since a program may die some time after its answer."""

    @property
    def cause(self) -> tuple[str, str, str]:
        return self.target or "", self.fault.kind, self.fault.cause

    @property
    def family(self) -> tuple[str, str, str]:
        return self.target or "", self.fault.kind, self.fault.family or self.fault.cause

    @property
    def size(self) -> tuple[int, str]:
        text = repr(self.input)
        return len(text), text


class Suspects(NamedTuple):
    """Sightings of one cause. The first that comes again is shrunk."""

    fuzzer: int
    sightings: tuple[Sighting, ...]


@dataclass
class Explored:
    tried: int = 0
    accepted: int = 0
    """By the first target."""
    accepted_by_other: int = 0
    not_compared: int = 0
    why_not_compared: str = ""
    refusal: str = ""
    """Why one of the inputs was not accepted."""
    parts: dict[str, bool] = field(default_factory=dict)
    """Whether each has ever accepted."""
    sightings: list[Sighting] = field(default_factory=list)


@dataclass
class Examined:
    smallest: Sighting | None = None
    """None if the fault did not come again."""
    is_finished: bool = False
    is_noise: bool = False
    """There was no fault: the target was only slow, or the reference's own answers vary."""


def packed(value: Any) -> str:
    """As text, which a result's details can hold."""
    return base64.b64encode(pickle.dumps(value)).decode()


def unpacked(text: str) -> Any:
    return pickle.loads(base64.b64decode(text))
