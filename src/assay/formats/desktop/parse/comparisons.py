"""Sentences of the form VALUE RELATION VALUE.

A value is a mapping of slots. Its moment is `after`, a step's number or 0 for the start, or else it is read now.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from assay.formats.desktop.parse.nouns import (
    CALL,
    ELEMENT,
    MONITOR,
    SCREENSHOT,
    THE,
    WINDOW,
    as_written,
    with_element,
)
from assay.formats.desktop.parse.templates import PhraseTemplate, without_quotes

Value = Mapping[str, Any]
Comparison = Mapping[str, Any]
"""`left`, `relation` and `right`; perhaps `distance` and `any_case`."""

SPATIAL = ("inside", "left of", "right of", "above", "below", "overlaps", "in front of")
_ORDER = ("greater than", "less than", "at least", "at most")

_REPLY = f"{{path}} (of|in|from) (call {{call}} of step {{step}}|{CALL})"
_ON_SCREEN = f"({THE}screen{{desktop!}}|{THE}(mouse |)pointer{{pointer!}}|{MONITOR}|{ELEMENT}|{WINDOW})"
_SOURCE = (
    f"({THE}{{property}} of ({_ON_SCREEN}|{SCREENSHOT}{{picture!}}|{_REPLY})"
    f"|{THE}{{items}} (of|in) {ELEMENT}"
    f"|{THE}cell in row {{row}}(,| and|) column ({{column}}|{{heading}}) of {ELEMENT}"
    f"|{THE}number of {{counted!}}(monitors{{monitors!}}|[open ][{{app}} |{{title}} ]windows{{windows!}}|{_REPLY}"
    f"|{{items}} (of|in) {ELEMENT}|{{kinds}} in {WINDOW})"
    f"|{THE}duration of {{duration!}}{CALL}"
    f"|{THE}clipboard{{clipboard!}}|{THE}[(content|text) of {THE}]file {{file}}"
    f"|{_REPLY}|{{variable}}|{_ON_SCREEN})"
)
_MOMENT = "(after step {after}|before step {before}|at the start{start!})"
_VALUE = PhraseTemplate(
    f"[{{quantifier}} [of ]|{THE}length of {{length!}}|{THE}number of lines (in|of) {{lines!}}|line {{line}} of ]"
    f"{_SOURCE}[ {_MOMENT}][ (plus {{plus}}|minus {{minus}})]"
)
_LITERAL = PhraseTemplate("({literal}[ pixels]|empty{empty!})")
_EARLIER = PhraseTemplate(f"[it was ]({_MOMENT}|before{{start!}})[ (plus {{plus}}|minus {{minus}})]")
_CHANGE = PhraseTemplate(
    "(changed|has changed|(did not change|has not changed|is unchanged){same!})"
    "[ (in|during) step {step}| since step {since}| between steps {since} and {until}]"
)
_WITHIN = r"within\s+(?P<distance>[0-9]{1,9}(?:\.[0-9]{1,9})?)\s+(?:pixels?\s+)?of"
_VERBS = {
    "contains": "contain",
    "matches": "match",
    "starts with": "start with",
    "ends with": "end with",
    "overlaps": "overlap",
    "equals": "equal",
}
_SYNONYMS = {"equals": "is", "more than": "greater than", "over": "inside"}


def _any_of(*wordings: str) -> str:
    return "|".join(wording.replace(" ", r"\s+") for wording in wordings)


_RELATION = re.compile(
    rf"(?<=\s)(?:(?P<verb>{_any_of(*_VERBS)})|does\s+not\s+(?P<denied>{_any_of(*_VERBS.values())})"
    r"|(?:is|are)(?:\s+(?:now|still))?(?P<not>\s+not)?"
    rf"(?:\s+(?:(?:to\s+the\s+)?(?P<adjective>{_any_of(*SPATIAL, *_ORDER, 'more than', 'over')})|{_WITHIN}"
    r"|the\s+same\s+as|equal\s+to|exactly))?)\s",
    re.IGNORECASE,
)
_CHANGED = re.compile(r"(?<=\s)(?:changed|has\s+changed|did\s+not|has\s+not|is\s+unchanged)\b", re.IGNORECASE)
_ANY_CASE = re.compile(r"(?:,\s?|\s)ignoring\s+case\Z", re.IGNORECASE)
# Outside quotes no value has a relation's words in it, but for an application that is named like one.
_MOST_SPLITS = 3
_NOT_A_THING = {"property", "items", "row", "counted", "duration", "clipboard", "file", "path", "variable", "literal"}
_OF_TEXT = {"quantifier", "length", "lines", "line", "plus", "minus"}
_NEVER_NEGATIVE = ("width", "height", "monitor", "caret")
_WIDER_THAN_A_DESKTOP = 10_000
_UNLIKE_TEXTS = ("", "x", " ", "\n§ 9\nZ")


def read_comparison(sentence: str) -> tuple[dict[str, Any], bool] | None:
    """The comparison, and whether it is negated."""
    any_case = _ANY_CASE.search(sentence)
    if any_case:
        sentence = sentence[: any_case.start()]
    for comparison, negated in _readings(sentence):
        if _is_well_formed(comparison):
            return comparison | ({"any_case": True} if any_case else {}), negated
    return None


def read_value(text: str) -> dict[str, Any] | None:
    value = _VALUE.read(text.strip())
    return None if value is None else _normal(value)


def write_comparison(comparison: Comparison, *, negated: bool) -> str:
    relation = comparison["relation"]
    if relation in _VERBS:
        words = f"does not {_VERBS[relation]}" if negated else relation
    else:
        adjective = {"is": "", "within": f" within {comparison.get('distance')} of"}.get(relation, f" {relation}")
        words = ("is not" if negated else "is") + adjective
    sentence = f"{write_value(comparison['left'])} {words} {write_value(comparison['right'])}"
    return sentence + (", ignoring case" if comparison.get("any_case") else "")


def write_value(value: Value) -> str:
    slots = as_written(dict(value))
    if slots.get("after") == 0:
        del slots["after"]
        slots["start"] = True
    return _LITERAL.write(slots) or _VALUE.write(slots) or ""


def sides(comparison: Comparison) -> tuple[Value, Value]:
    return comparison["left"], comparison["right"]


def is_thing(value: Value) -> bool:
    """Whether it is a window, an element, a monitor, the screen or the pointer itself."""
    return not value.keys() & {*_NOT_A_THING, "empty"}


def is_of_a_call(value: Value) -> bool:
    return bool(value.keys() & {"path", "picture", "duration"})


def is_on_the_desktop(value: Value) -> bool:
    """Whether it depends on when it is read."""
    return not is_of_a_call(value) and not value.keys() & {"literal", "empty", "variable"}


def is_one_value_twice(comparison: Comparison) -> bool:
    """Whether its sides differ in nothing but their moments and what is added to them."""
    left, right = (_without(side, "after", "plus", "minus") for side in sides(comparison))
    return left == right


def due_after(comparison: Comparison) -> int | None:
    """The step after which it is best decided, so that what that step sets going can still be waited for."""
    seen = [side for side in sides(comparison) if is_on_the_desktop(side)]
    if not seen or any("after" not in side for side in seen):
        return None
    last: int = max(side["after"] for side in seen)
    others = [side for side in sides(comparison) if is_of_a_call(side) or "variable" in side]
    if any(side.get("step", last + 1) > last for side in others):
        return None
    return last or None


def cannot_fail(comparison: Comparison, after_step: int | None) -> bool:
    """Whether it comes out the same whatever the desktop does."""
    left, right = sides(comparison)
    relation, literal = comparison["relation"], right.get("literal")
    if is_one_value_twice(comparison) and left.get("after", after_step) == right.get("after", after_step):
        return True
    if relation == "within":
        is_in_pixels = "property" in left or is_thing(left)
        return is_in_pixels and comparison["distance"] >= _WIDER_THAN_A_DESKTOP
    if relation == "inside" and "pointer" in left and "desktop" in right:
        return True
    if relation in ("contains", "starts with", "ends with"):
        return literal == "" or "empty" in right
    if relation == "matches" and isinstance(literal, str):
        return _matches_anything(literal)
    is_size = bool(left.keys() & {"counted", "length", "lines", "duration"}) or left.get("property") in _NEVER_NEGATIVE
    if not is_size or not isinstance(literal, int | float):
        return False
    limit = literal - left.get("plus", 0) + left.get("minus", 0)
    return bool(limit < 0 or (limit == 0 and relation in ("at least", "less than")))


def _matches_anything(pattern: str) -> bool:
    try:
        return all(re.search(pattern, text) for text in _UNLIKE_TEXTS)
    except (re.error, OverflowError, RecursionError):
        return False


def _readings(sentence: str) -> Iterator[tuple[dict[str, Any], bool]]:
    masked = without_quotes(sentence)
    for found in islice(_CHANGED.finditer(masked), _MOST_SPLITS):
        change = _CHANGE.read(sentence[found.start() :])
        value = read_value(sentence[: found.start()])
        if change is not None and value and "after" not in value and not is_thing(value):
            yield _as_comparison(value, change), not change.get("same")
    for found in islice(_RELATION.finditer(masked), _MOST_SPLITS):
        left = read_value(sentence[: found.start()])
        right = left and _read_right(sentence[found.end() :].strip(), left)
        if right:
            yield {"left": left, **_relation(found), "right": right}, bool(found["not"] or found["denied"])


def _as_comparison(value: Value, change: Mapping[str, Any]) -> dict[str, Any]:
    first = change["step"] - 1 if "step" in change else change.get("since", 0)
    last = change.get("step", change.get("until"))
    later = {**value, "after": last} if last else value
    return {"left": later, "relation": "is", "right": {**value, "after": first}}


def _relation(found: re.Match[str]) -> dict[str, Any]:
    if distance := found["distance"]:
        return {"relation": "within", "distance": float(distance) if "." in distance else int(distance)}
    words = " ".join((found["verb"] or found["denied"] or found["adjective"] or "is").lower().split())
    words = {plain: verb for verb, plain in _VERBS.items()}.get(words, words)
    return {"relation": _SYNONYMS.get(words, words)}


def _read_right(text: str, left: Value) -> dict[str, Any] | None:
    if earlier := _EARLIER.read(text):
        return _without(left, "after", "plus", "minus") | _normal(earlier)
    return _LITERAL.read(text) or read_value(text)


def _normal(value: dict[str, Any]) -> dict[str, Any]:
    if value.pop("start", False):
        value["after"] = 0
    if "before" in value:
        value["after"] = value.pop("before") - 1
    return with_element(value)


def _is_well_formed(comparison: Comparison) -> bool:
    left, right = sides(comparison)
    if "quantifier" in right or any("every" in side for side in (left, right)):
        return False
    if "quantifier" in left and not (is_of_a_call(left) or "items" in left):
        return False
    if any("after" in side and not is_on_the_desktop(side) for side in (left, right)):
        return False
    if comparison["relation"] == "in front of":
        return all(is_thing(side) and side.keys() - {"after"} in ({"app"}, {"title"}) for side in (left, right))
    things = [side for side in (left, right) if is_thing(side)]
    if comparison["relation"] in SPATIAL:
        return not any(side.keys() & _OF_TEXT for side in things)
    # An element stands for its value, and the pointer for its place. A window has no one value.
    return all("element" in side or "pointer" in side for side in things)


def _without(value: Value, *keys: str) -> dict[str, Any]:
    return {key: slot for key, slot in value.items() if key not in keys}
