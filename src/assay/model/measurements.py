"""Measurements: which of them are numbers, and the bounds that a test or assay.toml sets for them."""

import fnmatch
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from assay.model.results import Difference

# The least and the greatest value that is allowed. None leaves that side open.
Bounds = tuple[float | None, float | None]
# By a measurement's name, oldest first: a run's id, its start and the value.
MeasurementHistory = dict[str, list[tuple[str, float, float]]]
REMEMBERED_RUNS = 50
_LONGEST_VALUE = 200


def is_number(value: object) -> bool:
    """Whether it is a finite number. True and False are none."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= sys.float_info.max


def numbers_in(measurements: Mapping[str, Any]) -> dict[str, float]:
    return {name: value for name, value in measurements.items() if is_number(value)}


def checked_bounds(least: Any, most: Any) -> Bounds:
    """Raises ValueError for bounds that are no numbers, or that allow nothing."""
    for word, bound in (("min", least), ("max", most)):
        if bound is not None and not is_number(bound):
            raise ValueError(f"{word} must be a finite number, not {bound!r}")
    if least is not None and most is not None and least > most:
        raise ValueError(f"min, {least}, is above max, {most}")
    return least, most


def narrowed(one: Bounds, other: Bounds) -> Bounds:
    """The bounds of what both allow."""
    least = max((bound for bound in (one[0], other[0]) if bound is not None), default=None)
    most = min((bound for bound in (one[1], other[1]) if bound is not None), default=None)
    return least, most


class DeclaredBounds(NamedTuple):
    """One table under `[bounds]` in assay.toml."""

    pattern: str
    by_name: Mapping[str, Bounds]
    line: int | None

    def applies_to(self, case_name: str) -> bool:
        return case_name == self.pattern or fnmatch.fnmatchcase(case_name, self.pattern)


def bounds_for(case_name: str, declared: Sequence[DeclaredBounds]) -> dict[str, Bounds]:
    """By measurement, what all the tables that apply to the case allow."""
    found: dict[str, Bounds] = {}
    for table in declared:
        if table.applies_to(case_name):
            for name, bounds in table.by_name.items():
                found[name] = narrowed(found.get(name, bounds), bounds)
    return found


def violations(measurements: Mapping[str, Any], bounds: Mapping[str, Bounds]) -> Iterator[Difference]:
    for name, (least, most) in bounds.items():
        path, allowed = f"measurement {name}", _in_words(least, most)
        if name not in measurements:
            yield Difference(path, allowed, None, kind="is missing")
        elif kind := _what_is_wrong(measurements[name], least, most):
            yield Difference(path, allowed, json.dumps(measurements[name])[:_LONGEST_VALUE], kind=kind)


def _what_is_wrong(value: Any, least: float | None, most: float | None) -> str:
    if not is_number(value):
        return "is not a finite number"
    if least is not None and value < least:
        return "is below its minimum"
    if most is not None and value > most:
        return "is above its maximum"
    return ""


def _in_words(least: float | None, most: float | None) -> str:
    if most is None:
        return f"at least {least}"
    if least is None:
        return f"at most {most}"
    return f"from {least} to {most}"
