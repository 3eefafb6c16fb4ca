"""Comparing an expected value with an actual one: the verdict, and the list of differences."""

from dataclasses import dataclass
from typing import Any

from assay.compare.excerpts import ABSENT, excerpt, excerpts, path_text, unseen_difference
from assay.compare.numbers import NUMBER_TYPES, same_number, within
from assay.compare.rules import Rules
from assay.model.problems import AssayError
from assay.model.results import Difference

MAX_DIFFERENCES = 50
# So many of them get a line diff.
MAX_DIFFS = 10
# The budget for pairing the items of unordered arrays.
BASE_STEPS = 5_000_000
STEPS_PER_VALUE = 20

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


class Judge:
    """Applies the rules during one comparison. The size of `inputs` sets the budget for unordered arrays."""

    def __init__(self, rules: Rules, *inputs: Any) -> None:
        self.rules = rules
        self._steps_left = BASE_STEPS
        self._uncounted = list(inputs)

    def matches(self, expected: Any, actual: Any) -> bool:
        kind = type(expected)
        if kind is str:
            if check := self.rules.pattern(expected):
                return check(actual)
            return type(actual) is str and expected == actual
        if kind in NUMBER_TYPES:
            return type(actual) in NUMBER_TYPES and self._numbers_match(expected, actual)
        if kind is not type(actual):
            return False
        if kind is dict:
            return self._objects_match(expected, actual)
        if kind is list:
            return self._arrays_match(expected, actual)
        return bool(expected == actual)

    def pair(self, expected: list[Any], actual: list[Any]) -> dict[int, int]:
        """As many one-to-one matches as there can be, from expected index to actual index."""
        from assay.compare.unordered import assign

        return assign(expected, actual, self)

    def counterparts(self, expected: list[Any], actual: list[Any]) -> dict[int, int]:
        """The actual index that stands for each expected one, matching or not, until one side runs out."""
        pairs = self.pair(expected, actual) if self.rules.unordered else {}
        pairs.update(zip(*unpaired(pairs, expected, actual), strict=False))
        return pairs

    def keys_are_misplaced(self, expected: dict[Any, Any], actual: dict[Any, Any]) -> bool:
        """Whether order counts, and the keys that both sides have stand in different orders."""
        if not self.rules.ordered_keys:
            return False
        return [key for key in expected if key in actual] != [key for key in actual if key in expected]

    def spend(self, steps: int) -> None:
        self._steps_left -= steps
        # Most comparisons never need the part of the budget that takes a walk to work out.
        while self._steps_left < 0 and self._uncounted:
            value = self._uncounted.pop()
            self._steps_left += STEPS_PER_VALUE
            if type(value) is dict:
                self._uncounted.extend(value.values())
            elif type(value) is list:
                self._uncounted.extend(value)
        if self._steps_left < 0:
            raise AssayError(
                "too many items of an unordered array look alike to pair them within the limit of "
                f"{BASE_STEPS:,} steps and {STEPS_PER_VALUE} more for each value",
                help="give each expected item a literal field that sets it apart, or compare in order",
            )

    def _numbers_match(self, expected: float, actual: float) -> bool:
        if same_number(expected, actual):
            return True
        rules = self.rules
        return rules.is_tolerant and within(expected, actual, rules.tolerance, rules.relative_tolerance)

    def _objects_match(self, expected: dict[Any, Any], actual: dict[Any, Any]) -> bool:
        if len(expected) != len(actual) and not self.rules.subset:
            return False
        for key, value in expected.items():
            self._steps_left -= 1
            if key not in actual or not self.matches(value, actual[key]):
                return False
        return not self.keys_are_misplaced(expected, actual)

    def _arrays_match(self, expected: list[Any], actual: list[Any]) -> bool:
        if len(expected) != len(actual):
            return False
        if self.rules.unordered:
            return len(self.pair(expected, actual)) == len(expected)
        return all(map(self.matches, expected, actual))


def unpaired(pairs: dict[int, int], expected: list[Any], actual: list[Any]) -> tuple[list[int], list[int]]:
    """The indexes on each side that `pairs` leaves out."""
    taken = set(pairs.values())
    return (
        [index for index in range(len(expected)) if index not in pairs],
        [index for index in range(len(actual)) if index not in taken],
    )


def matches(expected: Any, actual: Any, rules: Rules) -> bool:
    return Judge(rules, expected, actual).matches(expected, actual)


def compare(expected: Any, actual: Any, rules: Rules) -> Comparison:
    return compare_sequences([expected], [actual], rules)


def compare_sequences(expected_values: list[Any], actual_values: list[Any], rules: Rules) -> Comparison:
    """Compare values in a row, always in order. Where there are several, paths begin `#1`, `#2` and so on."""
    # Most values match, which is quicker to see than where they differ. Pairing is too dear to be done twice.
    are_as_many = len(expected_values) == len(actual_values)
    if are_as_many and not rules.unordered and all(map(Judge(rules).matches, expected_values, actual_values)):
        return Comparison()
    finder = _DifferenceFinder(Judge(rules, expected_values, actual_values))
    count = max(len(expected_values), len(actual_values))
    for index in range(count):
        finder.root = f"#{index + 1}" if count > 1 else ""
        finder.visit(_at(expected_values, index), _at(actual_values, index))
    return Comparison(tuple(finder.differences), finder.total)


def _at(values: list[Any], index: int) -> Any:
    return values[index] if index < len(values) else ABSENT


class _DifferenceFinder:
    """Walks two values side by side, and notes where they differ."""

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
        elif actual is ABSENT or not self._judge.matches(expected, actual):
            self._add(expected, actual, note)

    def _add(self, expected: Any, actual: Any, note: str = "", kind: str = "") -> None:
        self.total += 1
        if self.total <= MAX_DIFFERENCES:
            self.differences.append(self._difference(expected, actual, note, kind))

    def _step(self, step: Any, expected: Any, actual: Any, note: str = "") -> None:
        self._steps.append(step)
        self.visit(expected, actual, note)
        self._steps.pop()

    def _visit_objects(self, expected: dict[Any, Any], actual: dict[Any, Any]) -> None:
        if self._judge.keys_are_misplaced(expected, actual):
            self._add(
                list(expected), list(actual), "the fields are in another order", "has its fields in another order"
            )
        for key, value in expected.items():
            self._step(key, value, actual.get(key, ABSENT))
        if not self._judge.rules.subset:
            for key in actual:
                if key not in expected:
                    self._step(key, ABSENT, actual[key])

    def _visit_in_order(self, expected: list[Any], actual: list[Any]) -> None:
        start = end = 0
        if len(expected) != len(actual):
            # Without what both begin and end with, an inserted item is one difference, not one for each that follows.
            shorter = min(len(expected), len(actual))
            matches = self._judge.matches
            while start < shorter and matches(expected[start], actual[start]):
                start += 1
            while start + end < shorter and matches(expected[-1 - end], actual[-1 - end]):
                end += 1
            expected = expected[: len(expected) - end]
            actual = actual[: len(actual) - end]
            if gaps := self._gaps(expected, actual, start):
                for index, wanted, got in gaps:
                    self._step(index, wanted, got)
                return
        total_before = self.total
        differing = []
        for index in range(start, max(len(expected), len(actual))):
            total = self.total
            self._step(index, _at(expected, index), _at(actual, index))
            if self.total > total:
                differing.append(index)
        if len(expected) == len(actual) and self._are_shuffled(expected, actual, differing):
            self.total = total_before
            del self.differences[total_before:]
            self._add(expected, actual, "the same items, in another order", "is in another order")

    def _gaps(self, expected: list[Any], actual: list[Any], start: int) -> list[tuple[int, Any, Any]]:
        """The longer array's items that the shorter lacks, as (index, expected, actual), if nothing else differs."""
        lacks_items = len(actual) < len(expected)
        longer, shorter = (expected, actual) if lacks_items else (actual, expected)
        gaps = []
        waiting = start
        for index in range(start, len(longer)):
            item, other = longer[index], _at(shorter, waiting)
            pair = (item, other) if lacks_items else (other, item)
            if other is not ABSENT and self._judge.matches(*pair):
                waiting += 1
            else:
                gaps.append((index, item, ABSENT) if lacks_items else (index, ABSENT, item))
        return gaps if waiting == len(shorter) else []

    def _are_shuffled(self, expected: list[Any], actual: list[Any], indexes: list[int]) -> bool:
        """Whether the documents at these places have only changed places, which would show in all their fields."""
        if len(indexes) < 2 or type(expected[indexes[0]]) not in (dict, list):
            return False
        wanted, got = ([items[index] for index in indexes] for items in (expected, actual))
        judge = Judge(self._judge.rules, wanted, got)
        try:
            return any(judge.matches(wanted[0], item) for item in got) and len(judge.pair(wanted, got)) == len(got)
        except AssayError:
            return False

    def _visit_unordered(self, expected: list[Any], actual: list[Any]) -> None:
        missing, extra = unpaired(self._judge.pair(expected, actual), expected, actual)
        if len(missing) == len(extra) == 1:
            self._step(missing[0], expected[missing[0]], actual[extra[0]])
            return
        for index in missing:
            self._step(index, expected[index], ABSENT, "no actual item is left that matches this one")
        for index in extra:
            self._step(index, ABSENT, actual[index], "no expected item is left that matches this one")

    def _difference(self, expected: Any, actual: Any, note: str, kind: str) -> Difference:
        from assay.compare.line_diff import diff_of

        if not (kind or expected is ABSENT or actual is ABSENT):
            note, kind = self._note_and_kind(expected, actual)
        expected, actual = self._as_json(expected), self._as_json(actual)
        sides: tuple[str | None, str | None]
        if expected is ABSENT:
            sides = None, excerpt(actual)
        elif actual is ABSENT:
            sides = excerpt(expected), None
        elif self._judge.rules.pattern(expected):
            sides = excerpt(expected), excerpt(actual)
        else:
            sides = excerpts(expected, actual)
        diff = diff_of(expected, actual) if self.total <= MAX_DIFFS else ""
        return Difference(path_text(self._steps, self.root), sides[0], sides[1], note, kind, diff)

    def _note_and_kind(self, expected: Any, actual: Any) -> tuple[str, str]:
        rules = self._judge.rules
        wanted, got = self._type_name(expected), self._type_name(actual)
        if rules.pattern(expected):
            note = f"does not fit the pattern {expected}"
            is_other_notation = expected == "<timestamp>" and type(actual) is str
            return f"{note}, which begins like 2026-01-31T09:30:00" if is_other_notation else note, note
        if wanted != got:
            return f"expected {wanted}, got {got}", f"is {got}, which is the wrong type"
        if type(expected) in NUMBER_TYPES and rules.is_tolerant:
            return "outside the tolerance", ""
        if type(expected) is str and type(actual) is str:
            return unseen_difference(expected, actual), kind_of_edit(expected, actual)
        return "", ""

    def _as_json(self, value: Any) -> Any:
        notation = self._judge.rules.notation
        return notation.as_json(value) if notation and value is not ABSENT else value

    def _type_name(self, value: Any) -> str:
        notation = self._judge.rules.notation
        if notation and value is not ABSENT:
            return notation.type_name(value)
        return _TYPE_NAMES.get(type(value), type(value).__name__)


def kind_of_edit(expected: str, actual: str) -> str:
    if expected.casefold() == actual.casefold():
        return "differs in letter case"
    if expected.split() == actual.split():
        return "differs in white space"
    return ""
