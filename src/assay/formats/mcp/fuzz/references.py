"""Arguments that are known only once a server runs: the ids that it returned, and a test's own variables.

An input holds a placeholder for each, so that it means the same for every target.
"""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from assay.files.variables import escape, mapped
from assay.formats.mcp.outcomes import ExpectationFailed, StepOutcome
from assay.formats.mcp.record.changing import UUID
from assay.formats.mcp.record.generalising import ID_KEY, leaves
from assay.formats.mcp.variables import CaseVariables

_MOST_IDS_OF_A_REPLY = 20
# Where a text has an id. None of them depends on chance, as a test for random letters would.
_IN_A_TEXT = (f"({UUID})", r"\b([0-9a-f]{16,})\b", r"(?i)\bid\b\W{1,4}([\w-]+)", r"\A([\w-]+)\Z")


@dataclass(frozen=True, slots=True)
class ReturnedId:
    """Stands for an id of an earlier reply, counted from the latest, that has the type of `otherwise`."""

    recency: int
    otherwise: str | int

    def __str__(self) -> str:
        return "<an id from an earlier reply>"


@dataclass(frozen=True, slots=True)
class WithVariables:
    """Stands for a text of a test, such as a path below `${tmp}`."""

    text: str

    def __str__(self) -> str:
        return self.text


class _Id(NamedTuple):
    value: str | int
    call: int
    source: str | dict[str, str]
    """As `save` takes it."""


class References:
    """Fills in the placeholders of one sequence."""

    def __init__(self, variables: CaseVariables) -> None:
        self.saves: dict[int, dict[str, Any]] = {}
        """By call: what a test must `save` from it."""
        self.saved: dict[str, str | int] = {}
        self._variables = variables
        self._ids: dict[str | int, _Id] = {}
        self._names: dict[str | int, str] = {}

    def note_reply(self, call: int, outcome: StepOutcome) -> None:
        if outcome.failed:
            return
        found = list(_ids_in(outcome))[:_MOST_IDS_OF_A_REPLY]
        for value, source in found:
            self._ids.setdefault(value, _Id(value, call, source))

    def resolve(self, value: Any) -> tuple[Any, Any]:
        """The value to send, and the same as a test file spells it."""
        if isinstance(value, list):
            pairs = [self.resolve(item) for item in value]
            return [sent for sent, _ in pairs], [written for _, written in pairs]
        if isinstance(value, WithVariables):
            return self._variables.text(value.text), value.text
        if isinstance(value, ReturnedId):
            return self._id(value.recency, value.otherwise)
        if not isinstance(value, dict):
            return value, mapped(value, escape)
        members = {key: self.resolve(item) for key, item in value.items()}
        sent = {key: item for key, (item, _) in members.items()}
        return sent, {written_key(key): item for key, (_, item) in members.items()}

    def _id(self, recency: int, otherwise: str | int) -> tuple[Any, Any]:
        fitting = [found for found in reversed(self._ids.values()) if type(found.value) is type(otherwise)]
        if not fitting:
            return self.resolve(otherwise)
        found = fitting[recency % len(fitting)]
        name = self._names.setdefault(found.value, f"id{len(self._names) + 1}")
        self.saves.setdefault(found.call, {})[name] = found.source
        self.saved[name] = found.value
        return found.value, f"${{{name}}}"


def written_key(key: str) -> str:
    return "$$file" if key == "$file" else escape(key)


def _ids_in(outcome: StepOutcome) -> Iterator[tuple[str | int, str | dict[str, str]]]:
    has_fields = False
    for root in ("structured", "json"):
        with contextlib.suppress(ExpectationFailed):
            # Sorted, since two servers may give the same fields in another order.
            for path, key, value in sorted(leaves(outcome.at(root), root), key=lambda leaf: leaf[0]):
                if path and type(value) in (str, int) and (ID_KEY.search(key) or re.fullmatch(UUID, str(value))):
                    has_fields = True
                    yield value, path
    if has_fields:
        return
    for pattern in _IN_A_TEXT:
        if match := re.search(pattern, outcome.message):
            yield match[1], {"matches": pattern}
