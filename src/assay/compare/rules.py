"""How strictly values are compared."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from assay.compare.patterns import Check, Patterns

_BUILT_IN_PATTERNS = Patterns()


@dataclass(frozen=True, slots=True)
class Notation:
    """How differences show values that have more types than JSON has."""

    as_json: Callable[[Any], Any]
    type_name: Callable[[Any], str]


@dataclass(frozen=True, slots=True)
class Rules:
    """The default is exact but for the built-in patterns. With `patterns=None` every string is a literal."""

    patterns: Patterns | None = _BUILT_IN_PATTERNS
    tolerance: float = 0.0
    relative_tolerance: float = 0.0
    unordered: bool = False
    subset: bool = False
    ordered_keys: bool = False
    notation: Notation | None = None

    @property
    def is_tolerant(self) -> bool:
        return self.tolerance > 0 or self.relative_tolerance > 0

    def pattern(self, expected: object) -> Check | None:
        """What `expected` asks of a value, if it is a pattern."""
        return self.patterns.check_for(expected) if self.patterns and type(expected) is str else None
