"""What differs between the replies to one request: the order of arrays, and values."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from assay.compare.matcher import Judge
from assay.compare.rules import Rules
from assay.compare.update import align
from assay.formats.docdb.paths import Steps, covers
from assay.formats.docdb.patterns import CURSOR_ID, narrowest_pattern
from assay.formats.docdb.saved import SAVED, with_leaves
from assay.protocols.mongo.bson import Int64

_ANY_ORDER = Rules(patterns=None, unordered=True)
# With `subset`, items that match nothing are paired by the values that they share.
_BY_LIKENESS = Rules(patterns=None, unordered=True, subset=True)


class Varying(NamedTuple):
    written: Any
    """A pattern, or a reference to a saved value."""
    values: Sequence[Any]


class Variation:
    """Walks the replies side by side. Places are those of the first."""

    def __init__(
        self,
        unordered: Sequence[Steps],
        saved: Sequence[Mapping[str, Any]],
        is_fresh: Callable[[Any], bool],
        is_a_part: bool,
    ) -> None:
        """`saved` has one mapping for each reply. `is_fresh` knows values that will differ even if they agree now."""
        self.values: dict[Steps, Varying] = {}
        self.shuffled: list[Steps] = []
        """The arrays, beyond `unordered`, whose items changed places."""
        self._unordered = unordered
        self._saved = saved
        self._is_fresh = is_fresh
        self._is_a_part = is_a_part

    def walk(self, values: Sequence[Any], place: Steps = ()) -> None:
        first = values[0]
        if type(first) is dict and all(type(one) is dict and one.keys() == first.keys() for one in values):
            for name in first:
                self.walk([one[name] for one in values], (*place, name))
        elif type(first) is list and all(type(one) is list and len(one) == len(first) for one in values):
            self._walk_items(values, place)
        elif _is_open_cursor(first, place) or self._is_fresh(first) or any(one != first for one in values):
            self.values[place] = Varying(self._written(values, place), values)

    def _walk_items(self, arrays: Sequence[list[Any]], place: Steps) -> None:
        first, *others = [with_leaves(array, self._masked) for array in arrays]
        is_unordered = any(covers(steps, place) for steps in (*self._unordered, *self.shuffled))
        if not is_unordered and any(_is_shuffled(first, other) for other in others):
            self.shuffled.append(tuple(step if isinstance(step, str) else None for step in place))
            is_unordered = True
        if is_unordered:
            if self._is_a_part and not all(Judge(_ANY_ORDER, first, other).matches(first, other) for other in others):
                self._walk_pooled(arrays, place)
                return
            pairings = [align(first, other, Judge(_BY_LIKENESS, first, other)) for other in others]
            moved = zip(arrays[1:], pairings, strict=True)
            arrays = [arrays[0], *([array[pairs[index]] for index in range(len(first))] for array, pairs in moved)]
        for index, items in enumerate(zip(*arrays, strict=True)):
            self.walk(items, (*place, index))

    def _walk_pooled(self, arrays: Sequence[list[Any]], place: Steps) -> None:
        """The server chose some items of many. One that it chose every time may be left out the next."""
        pooled = Variation(self._unordered, [], self._is_fresh, is_a_part=False)
        pooled.walk([item for array in arrays for item in array], (*place, 0))
        self.shuffled += pooled.shuffled
        for index in range(len(arrays[0])):
            self.values |= {(*place, index, *found[len(place) + 1 :]): one for found, one in pooled.values.items()}

    def _masked(self, leaf: Any) -> Any:
        return type(leaf).__name__ if self._is_fresh(leaf) else leaf

    def _written(self, values: Sequence[Any], place: Steps) -> Any:
        for name in self._saved[0] if self._saved else ():
            if all(saved.get(name, ...) == value for saved, value in zip(self._saved, values, strict=True)):
                return {SAVED: name}
        return CURSOR_ID if all(_is_open_cursor(value, place) for value in values) else narrowest_pattern(values)


def _is_open_cursor(value: Any, place: Steps) -> bool:
    return place == ("cursor", "id") and type(value) is Int64 and value.value != 0


def _is_shuffled(first: list[Any], other: list[Any]) -> bool:
    judge = Judge(_ANY_ORDER, first, other)
    return first != other and not all(map(judge.matches, first, other)) and judge.matches(first, other)
