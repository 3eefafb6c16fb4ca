"""Comparing as text: with any amount of white space, or by a fuzzy score from the edit distance."""

import re
from collections import Counter
from typing import Any

from assay.compare.excerpts import common_prefix_length, excerpts
from assay.compare.matcher import Comparison, Judge, unpaired
from assay.compare.rules import Rules
from assay.files.json_text import dump_json
from assay.model.problems import AssayError
from assay.model.results import Difference

# ASCII only: a non-breaking space is content.
_SPACE = re.compile(r"\s+", re.ASCII)

# Finding a distance of d between texts of length n fills about n * d cells of a table.
MAX_CELLS = 20_000_000_000
# rapidfuzz's own tables take up to 64 bytes for each character.
MAX_EXACT_LENGTH = 4_000_000


def compare_whitespace_normalised(expected_text: str, actual_text: str) -> Comparison:
    expected, actual = (_SPACE.sub(" ", text).strip(" ") for text in (expected_text, actual_text))
    if expected == actual:
        return Comparison()
    note = "compared as text, with each run of white space as one space"
    return Comparison((Difference("$", *excerpts(expected, actual), note),), 1)


def fuzzy_score(expected_values: list[Any], actual_values: list[Any], rules: Rules, threshold: float) -> float:
    """How alike two rows of values are, from 0 to 1. It is 1.0 for a match, and only for a match.

    Where the exact score costs too much, this is a bound that lies on the same side of `threshold`.
    """
    judge = Judge(rules, expected_values, actual_values)
    if len(expected_values) == len(actual_values) and all(map(judge.matches, expected_values, actual_values)):
        return 1.0
    in_order = {index: index for index in range(min(len(expected_values), len(actual_values)))}
    wanted, got = _reconcile_items(expected_values, actual_values, in_order, judge)
    expected = _canonical_text(wanted)
    actual = _canonical_text(got)
    longer = max(len(expected), len(actual))
    # A mismatch can have equal texts: the string "<uuid>" where the pattern <uuid> is expected.
    best, worst = ((longer - max(edits, 1)) / longer for edits in _distance_bounds(expected, actual))
    if worst >= threshold:
        return worst
    if best < threshold:
        return best
    raise AssayError(
        f"the values are too large and too different for an exact fuzzy score: it lies between {worst:.4f} "
        f"and {best:.4f}, and the threshold is {threshold}",
        help="compare a smaller output, or compare exactly and use patterns for the parts that vary",
    )


def _canonical_text(values: list[Any]) -> str:
    return "\n".join(dump_json(value, sort_keys=True) for value in values)


def _reconcile(expected: Any, actual: Any, judge: Judge) -> tuple[Any, Any]:
    """Both sides without the differences that the rules allow."""
    if type(expected) is dict and type(actual) is dict:
        wanted = dict(expected)
        got = {} if judge.rules.subset else dict(actual)
        for key in expected:
            if key in actual:
                wanted[key], got[key] = _reconcile(expected[key], actual[key], judge)
        return wanted, got
    if type(expected) is list and type(actual) is list:
        return _reconcile_items(expected, actual, judge.counterparts(expected, actual), judge)
    if judge.matches(expected, actual):
        return actual, actual
    return expected, actual


def _reconcile_items(
    expected: list[Any], actual: list[Any], pairs: dict[int, int], judge: Judge
) -> tuple[list[Any], list[Any]]:
    wanted = list(expected)
    got = []
    for index, counterpart in sorted(pairs.items()):
        wanted[index], item = _reconcile(expected[index], actual[counterpart], judge)
        got.append(item)
    _, extra = unpaired(pairs, expected, actual)
    return wanted, got + [actual[index] for index in extra]


def _distance_bounds(first: str, second: str) -> tuple[int, int]:
    """The least and the most that the edit distance can be; the same number where it is affordable."""
    from rapidfuzz.distance import Levenshtein

    start = common_prefix_length(first, second)
    end = common_prefix_length(first[start:][::-1], second[start:][::-1])
    first, second = first[start : len(first) - end], second[start : len(second) - end]
    longer = max(len(first), len(second))
    if not first or not second:
        return longer, longer
    band = MAX_CELLS // longer
    least = 0
    if longer <= MAX_EXACT_LENGTH:
        least = Levenshtein.distance(first, second, score_cutoff=min(band, longer), score_hint=64)
        if least <= band:
            return least, least
    # Each edit supplies at most one character that a side lacks.
    ours, theirs = Counter(first), Counter(second)
    least = max(least, (ours - theirs).total(), (theirs - ours).total())
    # Editing piece by piece is one way to edit the whole, though seldom the shortest.
    count = longer // band + 1
    return least, sum(map(Levenshtein.distance, _split(first, count), _split(second, count)))


def _split(text: str, count: int) -> list[str]:
    return [text[len(text) * piece // count : len(text) * (piece + 1) // count] for piece in range(count)]
