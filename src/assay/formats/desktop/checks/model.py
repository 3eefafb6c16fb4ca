"""What a sentence claims or asks for. Plain data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple


class Check(NamedTuple):
    kind: str
    arguments: Mapping[str, Any]
    negated: bool = False
    after_step: int | None = None
    """When to decide it, if not where it stands."""

    @property
    def is_vacuous(self) -> bool:
        """Whether it comes out the same whatever the desktop does."""
        named = self.arguments
        if named.get("fallback") or (named.get("bound") == "at least" and named["count"] == 0):
            return True
        if self.kind == "reply_field" and named["field"] == "success" and "value" not in named:
            return True
        return any(not named[key].strip(" ") for key in ("text", "fragment", "title", "element") if key in named)

    @property
    def is_about_calls(self) -> bool:
        """Its arguments `tool`, `action` and `step`, where given, say which."""
        return self.kind in ("call_succeeds", "call_fails", "reply_field", "reply_count")


class Action(NamedTuple):
    kind: str
    arguments: Mapping[str, Any]
    until: Check | None = None
    """What a wait is for."""


class Undecided(Exception):
    """Nothing could be observed, so neither a check nor its negation holds."""


class Missing(Exception):
    """The window or element that a sentence speaks of is not there, so both a check and its negation are false."""


class NotYet(Undecided):
    """Another look may succeed: a program that has just started, for one, shows no elements."""


class Seen(NamedTuple):
    """Whether a check's affirmative form is true, and how that is known."""

    true: bool
    evidence: str
