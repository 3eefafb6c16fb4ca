"""Compare an expected value with an actual one, and list where they differ."""

from dataclasses import dataclass
from typing import Any

from assay.compare.excerpts import excerpt, excerpts, path_text, unseen_difference
from assay.compare.judge import Judge, unpaired
from assay.compare.numbers import NUMBER_TYPES
from assay.compare.rules import Rules
from assay.model.results import Difference

__all__ = ["MAX_DIFFERENCES", "Comparison", "Rules", "compare", "compare_sequences", "matches"]

MAX_DIFFERENCES = 50
_ABSENT = object()
_TYPE_NAMES = {
    dict: "an object",
    list: "an array",
    str: "a string",
    bool: "a boolean",
    type(None): "null",
} | dict.fromkeys(NUMBER_TYPES, "a number")


@dataclass(frozen=True, slots=True)
class Comparison:
    """The first differences, and how many there are in all. The values match when `total` is 0."""

    differences: tuple[Difference, ...] = ()
    total: int = 0


def matches(expected: Any, actual: Any, rules: Rules) -> bool:
    return Judge(rules, expected, actual).matches(expected, actual)


def compare(expected: Any, actual: Any, rules: Rules) -> Comparison:
    return compare_sequences([expected], [actual], rules)


def compare_sequences(expected_values: list[Any], actual_values: list[Any], rules: Rules) -> Comparison:
    """Compare values in a row, always in order. Where there are several, paths begin `#1`, `#2` and so on."""
    walk = _Walk(Judge(rules, expected_values, actual_values))
    count = max(len(expected_values), len(actual_values))
    for index in range(count):
        walk.root = f"#{index + 1}" if count > 1 else ""
        walk.visit(_at(expected_values, index), _at(actual_values, index))
    return Comparison(tuple(walk.differences), walk.total)


def _at(values: list[Any], index: int) -> Any:
    return values[index] if index < len(values) else _ABSENT


class _Walk:
    def __init__(self, judge: Judge) -> None:
        self.root = ""
        self.differences: list[Difference] = []
        self.total = 0
        self._judge = judge
        self._steps: list[Any] = []

    def visit(self, expected: Any, actual: Any, note: str = "") -> None:
        if type(expected) is dict and type(actual) is dict:
            self._visit_objects(expected, actual)
        elif type(expected) is list and type(actual) is list:
            if self._judge.rules.unordered:
                self._visit_unordered(expected, actual)
            else:
                self._visit_in_order(expected, actual)
        elif actual is _ABSENT or not self._judge.matches(expected, actual):
            self.total += 1
            if self.total <= MAX_DIFFERENCES:
                self.differences.append(self._difference(expected, actual, note))

    def _step(self, step: Any, expected: Any, actual: Any, note: str = "") -> None:
        self._steps.append(step)
        self.visit(expected, actual, note)
        self._steps.pop()

    def _visit_objects(self, expected: dict[Any, Any], actual: dict[Any, Any]) -> None:
        if self._judge.keys_are_misplaced(expected, actual):
            self.total += 1
            if self.total <= MAX_DIFFERENCES:
                path, orders = path_text(self._steps, self.root), excerpts(list(expected), list(actual))
                self.differences.append(Difference(path, *orders, "the fields are in another order"))
        for key, value in expected.items():
            self._step(key, value, actual.get(key, _ABSENT))
        if not self._judge.rules.subset:
            for key in actual:
                if key not in expected:
                    self._step(key, _ABSENT, actual[key])

    def _visit_in_order(self, expected: list[Any], actual: list[Any]) -> None:
        start = end = 0
        if len(expected) != len(actual):
            # Without what both begin and end with, an inserted item is one difference, not one for each that follows.
            shorter, matches = min(len(expected), len(actual)), self._judge.matches
            while start < shorter and matches(expected[start], actual[start]):
                start += 1
            while start + end < shorter and matches(expected[-1 - end], actual[-1 - end]):
                end += 1
            expected, actual = expected[: len(expected) - end], actual[: len(actual) - end]
        for index in range(start, max(len(expected), len(actual))):
            self._step(index, _at(expected, index), _at(actual, index))

    def _visit_unordered(self, expected: list[Any], actual: list[Any]) -> None:
        missing, extra = unpaired(self._judge.pair(expected, actual), expected, actual)
        if len(missing) == len(extra) == 1:
            self._step(missing[0], expected[missing[0]], actual[extra[0]])
            return
        for index in missing:
            self._step(index, expected[index], _ABSENT, "no actual item is left that matches this one")
        for index in extra:
            self._step(index, _ABSENT, actual[index], "no expected item is left that matches this one")

    def _difference(self, expected: Any, actual: Any, note: str) -> Difference:
        path = path_text(self._steps, self.root)
        notation = self._judge.rules.notation
        wanted, got = map(self._type_name, (expected, actual))
        if notation:
            expected, actual = (side if side is _ABSENT else notation.as_json(side) for side in (expected, actual))
        if expected is _ABSENT:
            return Difference(path, None, excerpt(actual), note)
        if actual is _ABSENT:
            return Difference(path, excerpt(expected), None, note)
        if self._judge.rules.pattern(expected):
            return Difference(path, excerpt(expected), excerpt(actual), f"does not fit the pattern {expected}")
        if wanted != got:
            note = f"expected {wanted}, got {got}"
        elif type(expected) in NUMBER_TYPES and self._judge.rules.is_tolerant:
            note = "outside the tolerance"
        elif type(expected) is str and type(actual) is str:
            note = note or unseen_difference(expected, actual)
        return Difference(path, *excerpts(expected, actual), note)

    def _type_name(self, value: Any) -> str:
        notation = self._judge.rules.notation
        if notation and value is not _ABSENT:
            return notation.type_name(value)
        return _TYPE_NAMES.get(type(value), type(value).__name__)
