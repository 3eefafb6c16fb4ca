"""What a search found, and how far it got."""

from dataclasses import dataclass, field
from typing import NamedTuple

from assay.model.problems import Problem
from assay.search.interface import Finding


class Reported(NamedTuple):
    finding: Finding
    suite: str
    shown_input: str
    files: tuple[str, ...] = ()
    """Absolute. Empty if it was not written."""
    note: str = ""
    """Why it was not written, or not checked."""


@dataclass
class FuzzReport:
    seed: int
    out: str
    targets: tuple[str, ...] = ()
    stage: str = "searching"
    """Then `shrinking`, `checking` and `done`."""
    tried: int = 0
    accepted: int = 0
    """By the first target."""
    not_compared: int = 0
    """Inputs of which it could not be told whether the two targets differ."""
    search_s: float = 0.0
    causes: int = 0
    """Seen while searching. Several may shrink to one finding."""
    examined: int = 0
    findings: list[Reported] = field(default_factory=list)
    unconfirmed: list[Reported] = field(default_factory=list)
    """Faults that were seen, and did not come again."""
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    signal: int | None = None

    @property
    def exit_code(self) -> int:
        if self.signal:
            return 128 + self.signal
        if self.errors:
            return 2
        if self.findings:
            return 1
        return 2 if self.unconfirmed or not self.tried else 0
