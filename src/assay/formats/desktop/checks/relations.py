"""Deciding a comparison: whether two values stand in a relation."""

from __future__ import annotations

import math
import operator
import re
from typing import Any

from assay.formats.desktop.checks import moments, observer, values
from assay.formats.desktop.checks.calls import calls_named
from assay.formats.desktop.checks.observer import Finding, TargetMissing, Undecided, abbreviate
from assay.formats.desktop.checks.values import number
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.frames import Box, overlap
from assay.formats.desktop.parse import comparisons
from assay.formats.desktop.parse.comparisons import SPATIAL, Comparison, Value, sides, write_value

_ORDER = {"greater than": operator.gt, "less than": operator.lt, "at least": operator.ge, "at most": operator.le}
# A slider keeps 0.3 as a float of its own arithmetic.
_ROUNDING = 1e-9


def compare(context: ScenarioContext, comparison: Comparison) -> Finding:
    if comparisons.cannot_fail(comparison, context.step):
        raise Undecided("this comes out the same whatever the desktop does")
    left, right = sides(comparison)
    if comparison["relation"] == "in front of":
        return _is_in_front(context, left, right)
    first, second = (read_side(context, comparison, side) for side in (left, right))
    evidence = f"{write_value(left)} is {abbreviate(first)}"
    if not right.keys() & {"literal", "empty"}:
        evidence += f"; {write_value(right)} is {abbreviate(second)}"
    if "quantifier" not in left:
        return Finding(_holds(comparison, first, second), evidence)
    if not first:
        raise TargetMissing(f"{evidence}, so there is nothing to compare")
    answers = [_holds(comparison, item, second) for item in first]
    return Finding(all(answers) if left["quantifier"] == "every" else any(answers), evidence)


def compare_negated(context: ScenarioContext, comparison: Comparison) -> Finding:
    """The affirmative's finding. "Every X is not 1" says that none is, and "some X is not 1" that not all are."""
    left = comparison["left"]
    if "quantifier" not in left:
        return compare(context, comparison)
    if left["quantifier"] == "every" and _is_truncated(context, left):
        raise Undecided("the reply is truncated")
    other = "some" if left["quantifier"] == "every" else "every"
    return compare(context, {**comparison, "left": {**left, "quantifier": other}})


def read_side(context: ScenarioContext, comparison: Comparison, side: Value) -> Any:
    is_spatial = comparison["relation"] in SPATIAL
    if is_spatial and observer.names_a_window(side):
        _showing(context, side)
    return values.read(context, side, as_place=is_spatial)


def is_settled(context: ScenarioContext, comparison: Comparison) -> bool:
    """Whether no later look could say otherwise."""
    seen = filter(comparisons.is_on_the_desktop, sides(comparison))
    return all(side.get("after", context.step) != context.step for side in seen)


def claims_absence(comparison: Comparison, *, negated: bool) -> bool:
    """Whether it says that something has not happened, which might yet."""
    relation, right = comparison["relation"], comparison["right"]
    if comparisons.is_one_value_twice(comparison) and not right.keys() & {"plus", "minus"}:
        return (relation in ("is", "within", "at least", "at most")) != negated
    is_nothing = "empty" in right or (relation == "is" and right.get("literal") in ("", 0))
    return negated != is_nothing or relation in ("at most", "less than") or "variable" in right


def _is_truncated(context: ScenarioContext, value: Value) -> bool:
    return "path" in value and any(call.reply.get("truncated") is True for call in calls_named(context, value))


def _holds(comparison: Comparison, left: Any, right: Any) -> bool:
    relation = comparison["relation"]
    if "empty" in comparison["right"]:
        if relation != "is" or not isinstance(left, str | list | dict):
            raise TargetMissing(f"{abbreviate(left)} is no text or list")
        return not left
    if relation in SPATIAL:
        return _lies(relation, _box(left), _box(right))
    if relation in _ORDER:
        return bool(_ORDER[relation](number(left), number(right)))
    if relation == "within":
        return all(abs(one - other) <= comparison["distance"] + _ROUNDING for one, other in _pairs(left, right))
    if relation == "matches":
        return _matches(_text(left), _text(right), any_case=comparison.get("any_case", False))
    if comparison.get("any_case"):
        left, right = _folded(left), _folded(right)
    if relation == "is":
        return _is_same(left, right)
    if relation == "contains" and isinstance(left, list):
        return any(_is_same(item, right) for item in left)
    whole, part = _text(left), _text(right)
    if not part:
        raise TargetMissing("the text to look for is empty")
    if relation == "contains":
        return part in whole
    return whole.startswith(part) if relation == "starts with" else whole.endswith(part)


def _is_same(left: Any, right: Any) -> bool:
    """Values of unlike kinds are neither the same nor different, or a slip in a sentence would make `is not` hold."""
    if left is None or right is None:
        return left is right
    if type(left) is type(right) and isinstance(left, str | bool | list):
        return bool(left == right)
    if isinstance(left, dict) and isinstance(right, dict) and left.keys() == right.keys():
        return left == right
    return math.isclose(number(left), number(right), rel_tol=0, abs_tol=_ROUNDING)


def _pairs(left: Any, right: Any) -> list[tuple[float, float]]:
    if isinstance(left, dict) and isinstance(right, dict) and left and left.keys() == right.keys():
        return [(number(left[key]), number(right[key])) for key in left]
    return [(number(left), number(right))]


def _matches(text: str, pattern: str, *, any_case: bool) -> bool:
    try:
        return bool(re.search(pattern, text, re.IGNORECASE if any_case else 0))
    except (re.error, OverflowError, RecursionError) as error:
        raise Undecided(f"{abbreviate(pattern)} is no regular expression: {error}") from None


def _text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise TargetMissing(f"{abbreviate(value)} is no text")
    return str(value)


def _folded(value: Any) -> Any:
    if isinstance(value, list):
        return [_folded(item) for item in value]
    return value.casefold() if isinstance(value, str) else value


def _box(value: Any) -> Box:
    """A point is a box of one pixel."""
    bounds = value.get("bounds", value) if isinstance(value, dict) else None
    if not isinstance(bounds, dict) or not bounds.keys() >= {"x", "y"}:
        raise TargetMissing(f"{abbreviate(value)} is no place")
    return Box(*(int(number(bounds.get(key, 1))) for key in Box._fields))


def _lies(relation: str, one: Box, other: Box) -> bool:
    if relation == "inside":
        return overlap(one, other) == one
    if relation == "overlaps":
        return overlap(one, other) is not None
    if relation in ("right of", "below"):
        one, other = other, one
    if relation in ("left of", "right of"):
        return one.x + one.width <= other.x
    return one.y + one.height <= other.y


def _showing(context: ScenarioContext, value: Value) -> observer.Window:
    window = observer.one_window(moments.at(context, value.get("after")), value)
    if window["state"] == observer.MINIMIZED:
        raise TargetMissing(f"window {observer.titles([window])} is minimized")
    return window


def _is_in_front(context: ScenarioContext, left: Value, right: Value) -> Finding:
    then = moments.at(context, left.get("after", right.get("after")))
    windows = observer.all_windows(then)
    handles = [window["handle"] for window in windows]
    first, second = (_showing(then, side)["handle"] for side in (left, right))
    if first == second or first not in handles or second not in handles:
        raise observer.NotYet("these are not two open windows")
    return Finding(handles.index(first) < handles.index(second), f"from the front: {observer.titles(windows)}")
