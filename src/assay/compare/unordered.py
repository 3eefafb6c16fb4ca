"""Pair the items of two arrays one to one, whatever their order.

Taking the first fit is wrong: in `["<string>", "a"]` against `["a", "b"]` the pattern would take the only
item that the literal can have. So this is a maximum bipartite matching. Items first take what is free; each
one left over then looks for a chain of items that can all move along to make room for it.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from assay.compare.numbers import EXACT_BELOW, NUMBER_TYPES, as_double, exact_form, is_whole
from assay.compare.rules import Rules

# So few candidates that judging them all is cheaper than narrowing further.
_FEW = 4
# Arrays inside items are unordered too, so all their items share one place.
_ITEM = object()
_NO_KEY = object()


class ItemMatcher(Protocol):
    """What pairing needs of the matcher, which in turn calls it for the arrays inside an item."""

    rules: Rules

    def matches(self, expected: Any, actual: Any) -> bool: ...

    def spend(self, steps: int) -> None: ...


@dataclass(slots=True, eq=False)
class _Kind:
    """Expected items that are identical, and so share one search."""

    value: Any
    candidates: Sequence[int]
    indexes: list[int] = field(default_factory=list)
    # Without these, arrays nested in arrays would cost twice as much with each level.
    verdicts: dict[int, bool] = field(default_factory=dict)
    # An item once taken may change hands but is never free again, so this only moves forward.
    next_free: int = 0
    next_taken: int = 0
    is_stuck: bool = False


def assign(expected: list[Any], actual: list[Any], judge: ItemMatcher) -> dict[int, int]:
    """A largest set of matching pairs, from expected index to actual index."""
    judge.spend(len(expected))
    in_place = list(map(judge.matches, expected, actual))
    if all(in_place) and len(expected) == len(actual):
        return {index: index for index in range(len(expected))}
    kinds = _kinds(expected, actual, judge)
    assignment = _Assignment(actual, judge)
    waiting = []
    for kind in sorted(kinds, key=lambda kind: len(kind.candidates)):
        for index in kind.indexes:
            if index < len(in_place):
                kind.verdicts[index] = in_place[index]
            if kind.verdicts.get(index):
                assignment.owners[index] = kind
            else:
                waiting.append(kind)
    left_over = [kind for kind in waiting if not assignment.take_free(kind)]
    for kind in left_over:
        assignment.make_room(kind)
    holders = {kind: iter(kind.indexes) for kind in kinds}
    return {next(holders[kind]): index for index, kind in sorted(assignment.owners.items())}


def _kinds(expected: list[Any], actual: list[Any], judge: ItemMatcher) -> list[_Kind]:
    if len(actual) <= _FEW:
        return [_Kind(value, range(len(actual)), [index]) for index, value in enumerate(expected)]
    identical: dict[Hashable, list[int]] = {}
    for index, value in enumerate(expected):
        identical.setdefault(_identity(value), []).append(index)
    values = [expected[indexes[0]] for indexes in identical.values()]
    candidates = _CandidateIndex(judge.rules, judge.spend).search(values, actual)
    return list(map(_Kind, values, candidates, identical.values()))


def _identity(value: Any) -> Hashable:
    kind = type(value)
    if kind is dict:
        return frozenset(zip(value, map(_identity, value.values()), strict=True))
    if kind is list:
        return list, *map(_identity, value)
    if kind is str or kind in NUMBER_TYPES:
        return kind.__name__, getattr(value, "text", value)
    return id(value)


class _Assignment:
    """Which kind of expected item owns each actual item so far."""

    def __init__(self, actual: list[Any], judge: ItemMatcher) -> None:
        self.owners: dict[int, _Kind] = {}
        self._actual = actual
        self._judge = judge

    def take_free(self, kind: _Kind) -> bool:
        while kind.next_free < len(kind.candidates):
            self._judge.spend(1)
            index = kind.candidates[kind.next_free]
            kind.next_free += 1
            if index not in self.owners and self._fits(kind, index):
                self.owners[index] = kind
                return True
        return False

    def make_room(self, start: _Kind) -> None:
        """Search breadth first for an owner that can take a free item instead of one that it holds."""
        if start.is_stuck:
            return
        yields_to: dict[_Kind, tuple[int, _Kind] | None] = {start: None}
        queue = [start]
        for kind in queue:
            for _ in kind.candidates:
                self._judge.spend(1)
                # Go on from where the last search stopped: what lies before is likely to be ours already.
                kind.next_taken = (kind.next_taken + 1) % len(kind.candidates)
                index = kind.candidates[kind.next_taken]
                owner = self.owners.get(index)
                if owner is None or owner.is_stuck or owner in yields_to or not self._fits(kind, index):
                    continue
                yields_to[owner] = index, kind
                if self.take_free(owner):
                    while move := yields_to[owner]:
                        index, owner = move
                        self.owners[index] = owner
                    return
                queue.append(owner)
        # These hold every item that any of them fits, so no later chain can pass through them either.
        for kind in queue:
            kind.is_stuck = True

    def _fits(self, kind: _Kind, index: int) -> bool:
        if index not in kind.verdicts:
            kind.verdicts[index] = self._judge.matches(kind.value, self._actual[index])
        return kind.verdicts[index]


# Narrow down which actual items an expected item could match, without trying every pair.
#
# Each leaf of an expected item is a clue: a match must hold that value at that place. The index may offer too
# many candidates, since each is judged afterwards, but never too few.
@dataclass(slots=True, eq=False)
class _Place:
    """One path inside the items, and which actual items have what there."""

    rank: int
    children: dict[Any, "_Place"] = field(default_factory=dict)
    present: list[int] = field(default_factory=list)
    by_value: dict[Hashable, list[int]] = field(default_factory=dict)
    by_size: list[tuple[float, int]] = field(default_factory=list)
    has_unkeyed_number: bool = False


@dataclass(slots=True, eq=False)
class _Pool:
    """Indexes of actual items, and the smaller pools that further clues have made of them."""

    members: dict[int, None]
    in_order: list[int] = field(default_factory=list)
    narrowed: dict["_Pool", "_Pool"] = field(default_factory=dict)


class _CandidateIndex:
    """Narrows down which actual items an expected item could match, without trying every pair.

    Each leaf of an expected item is a clue: a match must hold that value at that place. The index may offer too
    many candidates, since each is judged afterwards, but never too few.
    """

    def __init__(self, rules: Rules, spend: Callable[[int], None]) -> None:
        self._rules = rules
        self._spend = spend
        self._places = [_Place(0)]
        self._pools: dict[Hashable, _Pool] = {}

    def search(self, expected: list[Any], actual: list[Any]) -> list[Sequence[int]]:
        """For each expected item, the indexes of the actual items that it might match."""
        root = self._places[0]
        clues = [self._clues(item, root, []) for item in expected]
        for index, item in enumerate(actual):
            self._add_actual(item, root, index)
        for place in self._places:
            place.by_size.sort()
        return [self._candidates(item_clues) for item_clues in clues]

    def _clues(self, value: Any, place: _Place, found: list[tuple[_Place, Any]]) -> list[tuple[_Place, Any]]:
        self._spend(1)
        if type(value) not in (dict, list) or not value:
            found.append((place, value))
            return found
        children = value.items() if type(value) is dict else [(_ITEM, item) for item in value]
        for key, child in children:
            if key not in place.children:
                place.children[key] = _Place(len(self._places))
                self._places.append(place.children[key])
            self._clues(child, place.children[key], found)
        return found

    def _add_actual(self, value: Any, place: _Place, index: int) -> None:
        self._spend(1)
        place.present.append(index)
        if type(value) is dict:
            for key in value.keys() & place.children.keys():
                self._add_actual(value[key], place.children[key], index)
        elif type(value) is list:
            if _ITEM in place.children:
                for item in value:
                    self._add_actual(item, place.children[_ITEM], index)
        elif self._rules.is_tolerant and type(value) in NUMBER_TYPES:
            size = as_double(value)
            if math.isfinite(size):
                place.by_size.append((size, index))
            else:
                place.has_unkeyed_number = True
        elif (key := _key(value)) is not _NO_KEY:
            place.by_value.setdefault(key, []).append(index)
        elif type(value) in NUMBER_TYPES:
            place.has_unkeyed_number = True

    def _candidates(self, clues: list[tuple[_Place, Any]]) -> Sequence[int]:
        # Rare clues first, and like ones in a fixed order, so that items share the pools on their way.
        ranked = sorted((self._evidence(place, value) for place, value in clues), key=lambda clue: clue[:2])
        rarest, *others = [holders for _, _, holders in ranked]
        pool = rarest()
        for holders in others:
            if len(pool.members) <= _FEW:
                break
            other = holders()
            if other not in pool.narrowed:
                self._spend(len(pool.members) // 16)
                shared = filter(other.members.__contains__, pool.members)
                pool.narrowed[other] = _Pool(dict.fromkeys(shared))
            pool = pool.narrowed[other]
        pool.in_order = pool.in_order or list(pool.members)
        return pool.in_order

    def _evidence(self, place: _Place, value: Any) -> tuple[int, int, Callable[[], _Pool]]:
        """Roughly how common a clue is, its place's rank, and a way to get the items that fit it."""
        is_number = type(value) in NUMBER_TYPES
        holders = place.present
        if self._rules.pattern(value) or (is_number and place.has_unkeyed_number):
            pass
        elif is_number and self._rules.is_tolerant:
            if window := self._window(place, as_double(value)):
                start, stop = window
                return (stop - start).bit_length(), place.rank, lambda: self._sized_pool(place, start, stop)
        elif (key := _key(value)) is not _NO_KEY:
            holders = place.by_value.setdefault(key, [])
        return len(holders).bit_length(), place.rank, lambda: self._pool(holders)

    def _window(self, place: _Place, size: float) -> tuple[int, int] | None:
        reach = max(self._rules.tolerance, self._rules.relative_tolerance * abs(size))
        # Widened past any rounding, since the verdict is not reached in doubles.
        reach += 4 * math.ulp(reach) + 4 * math.ulp(size) * (1 + self._rules.relative_tolerance)
        if not math.isfinite(reach):
            return None
        sizes = place.by_size
        return bisect_left(sizes, (size - reach, -1)), bisect_right(sizes, (size + reach, math.inf))

    def _pool(self, holders: list[int]) -> _Pool:
        if id(holders) not in self._pools:
            self._pools[id(holders)] = _Pool(dict.fromkeys(holders))
        return self._pools[id(holders)]

    def _sized_pool(self, place: _Place, start: int, stop: int) -> _Pool:
        name = place, start, stop
        if name not in self._pools:
            self._spend(stop - start)
            self._pools[name] = _Pool({index: None for _, index in place.by_size[start:stop]})
        return self._pools[name]


def _key(value: Any) -> Hashable:
    """Equal for literals that match each other; _NO_KEY where no such key exists."""
    if type(value) in NUMBER_TYPES:
        size = as_double(value)
        if abs(size) < EXACT_BELOW:
            return size
        return exact_form(value) if is_whole(value) else _NO_KEY
    if value is None or isinstance(value, (str, bool)):
        return value
    return _NO_KEY
