"""`unordered` and `extra_fields`: a reply is put in its response's order and trimmed, and then compared exactly."""

from dataclasses import dataclass, replace
from typing import Any

from assay.compare.matcher import Judge, unpaired
from assay.compare.rules import Rules
from assay.compare.unordered import assign
from assay.formats.docdb.case import Case
from assay.formats.docdb.paths import Steps, covers, steps_of

# A write that failed says so only by these, beside `ok: 1`.
_NEVER_EXTRA = ("writeErrors", "writeConcernError")


def fitted(case: Case, expected: Any, reply: Any, rules: Rules, *, trim: bool = True) -> Any:
    """`reply` as near to `expected` as the case allows. Without `trim`, extra fields stay."""
    if not (case.unordered or case.extra_fields):
        return reply
    return _Fitter(case, Judge(rules, expected, reply)).fit(expected, reply, (), trim)


class _Fitter:
    def __init__(self, case: Case, judge: Judge) -> None:
        self.judge = judge
        self._unordered = [steps_of(text) for text in case.unordered]
        self._is_all_open = case.extra_fields is True
        self._open = [] if isinstance(case.extra_fields, bool) else [steps_of(text) for text in case.extra_fields]

    def fit(self, expected: Any, actual: Any, place: Steps, trim: bool) -> Any:
        if type(expected) is dict and type(actual) is dict:
            return self._fit_fields(expected, actual, place, trim)
        if type(expected) is not list or type(actual) is not list:
            return actual
        if any(covers(steps, place) for steps in self._unordered):
            actual = self._reordered(expected, actual, place)
        pairs = enumerate(zip(expected, actual, strict=False))
        return [self.fit(*pair, (*place, index), trim) for index, pair in pairs] + actual[len(expected) :]

    def _fit_fields(self, expected: dict[str, Any], actual: dict[str, Any], place: Steps, trim: bool) -> Any:
        is_open = trim and (self._is_all_open or any(covers(steps, place) for steps in self._open))
        return {
            name: self.fit(expected.get(name), value, (*place, name), trim)
            for name, value in actual.items()
            if name in expected or not is_open or (not place and name in _NEVER_EXTRA)
        }

    def _reordered(self, expected: list[Any], actual: list[Any], place: Steps) -> list[Any]:
        # These rules only narrow the search, so they must be no stricter than the case.
        rules = replace(self.judge.rules, unordered=True, subset=self._is_all_open or bool(self._open))
        pairs = assign(expected, actual, _Items(self, (*place, None), rules))
        missing, extra = unpaired(pairs, expected, actual)
        pairs.update(zip(missing, extra, strict=False))
        order = [pairs[index] for index in sorted(pairs)] + extra[len(missing) :]
        return [actual[index] for index in order]


@dataclass
class _Items:
    """Matches the items of one unordered array."""

    fitter: _Fitter
    place: Steps
    rules: Rules

    def matches(self, expected: Any, actual: Any) -> bool:
        return self.fitter.judge.matches(expected, self.fitter.fit(expected, actual, self.place, trim=True))

    def spend(self, steps: int) -> None:
        self.fitter.judge.spend(steps)
