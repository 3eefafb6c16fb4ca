"""Which lines of two texts go together, where patterns and tolerances make "the same" more than equality.

difflib needs lines that can be hashed, so this is Myers' search, between the lines that are plainly the same.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

# Past so many comparisons in all, and a few for each line, lines go together by their place.
_SPARE_COMPARISONS = 50_000
_COMPARISONS_PER_LINE = 2

Pair = tuple[int, int]
Matches = Callable[[str, str], bool]


class Change(NamedTuple):
    """The indexes of lines in a row that have no match. One side may be empty."""

    expected: range
    actual: range


def matching_lines(expected: Sequence[str], actual: Sequence[str], matches: Matches) -> list[Pair]:
    """Pairs of indexes, rising on both sides."""
    aligner = _Aligner(lambda first, second: matches(expected[first], actual[second]))
    anchors = [pair for pair in _rising(_unique_pairs(expected, actual)) if aligner.fits(*pair)]
    pairs = list(anchors)
    for gap in changes_between(anchors, len(expected), len(actual)):
        pairs += aligner.pairs_in(*gap)
    return sorted(pairs)


def changes_between(pairs: list[Pair], expected_count: int, actual_count: int) -> Iterator[Change]:
    next_expected = next_actual = 0
    for first, second in [*pairs, (expected_count, actual_count)]:
        if first > next_expected or second > next_actual:
            yield Change(range(next_expected, first), range(next_actual, second))
        next_expected, next_actual = first + 1, second + 1


def _unique_pairs(expected: Sequence[str], actual: Sequence[str]) -> list[Pair]:
    """The lines that stand once in each text."""
    wanted, got = ([line.rstrip("\r\n") for line in side] for side in (expected, actual))
    wanted_counts, got_counts = Counter(wanted), Counter(got)
    places = {line: index for index, line in enumerate(got)}
    return [(index, places[line]) for index, line in enumerate(wanted) if wanted_counts[line] == got_counts[line] == 1]


def _rising(pairs: list[Pair]) -> list[Pair]:
    """The most pairs whose second indexes rise too."""
    tails: list[Pair] = []
    previous: dict[Pair, Pair | None] = {}
    for pair in pairs:
        length = bisect_left(tails, pair[1], key=lambda tail: tail[1])
        previous[pair] = tails[length - 1] if length else None
        tails[length : length + 1] = [pair]
    chain = []
    last = tails[-1] if tails else None
    while last:
        chain.append(last)
        last = previous[last]
    return chain[::-1]


class _Path(NamedTuple):
    """A run of matching lines, from `start` to `stop` on the expected side, and the path that led to it."""

    start: int
    stop: int
    shift: int
    before: "_Path | None"


class _Aligner:
    def __init__(self, fits: Callable[[int, int], bool]) -> None:
        self.fits = fits
        self._left = _SPARE_COMPARISONS

    def pairs_in(self, expected: range, actual: range) -> list[Pair]:
        pairs = []
        for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
            while expected and actual and self.fits(expected[end], actual[end]):
                pairs.append((expected[end], actual[end]))
                expected, actual = expected[rest], actual[rest]
        if not (expected and actual):
            return pairs
        in_place = [pair for pair in zip(expected, actual, strict=False) if self.fits(*pair)]
        searched = self._search(expected, actual)
        return pairs + max(in_place, searched, key=len)

    def _search(self, expected: range, actual: range) -> list[Pair]:
        """The most pairs that there can be, or none if the budget runs out."""
        self._left = max(self._left, 0) + _COMPARISONS_PER_LINE * min(len(expected), len(actual))
        # By how far the actual index is ahead of the expected one: the path that has come furthest.
        paths = {0: _Path(0, 0, 0, None)}
        while self._left > 0:
            starts: dict[int, tuple[int, _Path]] = {}
            for path in paths.values():
                for shift, start in ((path.shift - 1, path.stop + 1), (path.shift + 1, path.stop)):
                    is_inside = start <= len(expected) and start + shift <= len(actual)
                    if is_inside and (shift not in starts or start > starts[shift][0]):
                        starts[shift] = start, path
            paths = {}
            for shift, (start, before) in starts.items():
                stop, limit = start, min(len(expected), len(actual) - shift)
                while stop < limit and self.fits(expected[stop], actual[stop + shift]):
                    stop += 1
                self._left -= 1 + stop - start
                paths[shift] = _Path(start, stop, shift, before)
                if stop == len(expected) and stop + shift == len(actual):
                    return list(_pairs_on(paths[shift], expected, actual))
        return []


def _pairs_on(path: _Path | None, expected: range, actual: range) -> Iterator[Pair]:
    while path:
        for index in range(path.start, path.stop):
            yield expected[index], actual[index + path.shift]
        path = path.before
