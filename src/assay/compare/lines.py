"""Comparing a text with an expected one, line by line, and recording it.

Either text may hold lone surrogates, for bytes that are not UTF-8.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from assay.compare.excerpts import excerpt, excerpts, unseen_difference
from assay.compare.line_alignment import Change, changes_between, matching_lines
from assay.compare.line_diff import CONTEXT_LINES, MAX_DIFF_LINES, MAX_LINE_CHARACTERS
from assay.compare.line_patterns import LineMatcher, escaped, pieces_of, without_line_end
from assay.compare.line_update import resembles, rewritten_line
from assay.compare.matcher import MAX_DIFFERENCES, MAX_DIFFS, Comparison, kind_of_edit
from assay.compare.rules import Rules
from assay.compare.text_numbers import is_written_whole, number_pairs, numbers_agree
from assay.model.results import Difference

# Of a longer change, each line is shown beside its counterpart, or the first screen would show one side only.
_MAX_BLOCK = 5
# The search for lines that have moved tries each with each.
_MAX_MOVE_COMPARISONS = 100_000
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufeff]")


def compare_text(expected: str, actual: str, rules: Rules) -> Comparison:
    """One difference for each run of lines that do not match. Its path is `line 3` or `lines 3-5` of `expected`."""
    wanted, got = _LINE.findall(expected), _LINE.findall(actual)
    matcher = LineMatcher(rules)
    if len(wanted) == len(got) and all(map(matcher.matches, wanted, got)):
        return Comparison()
    changes = list(changes_between(matching_lines(wanted, got, matcher.matches), len(wanted), len(got)))
    differences = []
    for index, change in enumerate(changes[:MAX_DIFFERENCES]):
        difference = _difference(change, wanted, got, matcher)
        if index < MAX_DIFFS:
            # The lines around a change stop short of its neighbours, so that all of them have matched.
            start = changes[index - 1].actual.stop if index else 0
            stop = changes[index + 1].actual.start if index + 1 < len(changes) else len(got)
            difference = replace(difference, diff=_diff(change, wanted, got, range(start, stop)))
        differences.append(difference)
    return Comparison(tuple(differences), len(changes))


def why_text_is_vacuous(expected: str, rules: Rules) -> str | None:
    """Why an expected text checks nothing, or None. An empty one checks that there is no output."""
    if rules.patterns and "<any>" in expected and not expected.replace("<any>", "").strip():
        return "<any> matches every line"
    return None


def updated_text(old: str | None, actual: str, rules: Rules) -> str:
    """An expected text that matches `actual`, with as much of `old` as still holds."""
    old_lines, new_lines = _LINE.findall(old or ""), _LINE.findall(actual)
    line_end = "\r\n" if old_lines and old_lines[0].endswith("\r\n") else "\n"
    kept = {}
    if old and not why_text_is_vacuous(old, rules):
        kept = _kept_lines(old_lines, new_lines, line_end, LineMatcher(rules))
    fresh = (escaped(without_line_end(line), rules) + _end_for(line, line_end) for line in new_lines)
    text = "".join(kept.get(index, line) for index, line in enumerate(fresh))
    return updated_text(None, actual, rules) if why_text_is_vacuous(text, rules) else text


def _end_for(actual: str, usual: str) -> str:
    if actual.endswith("\r\n"):
        return "\r\n"
    return usual if actual.endswith("\n") else ""


def _kept_lines(old: list[str], new: list[str], line_end: str, matcher: LineMatcher) -> dict[int, str]:
    """By the index of a new line, what an old one says of it."""
    pairs = matching_lines(old, new, matcher.matches)
    kept = {place: old[index] for index, place in pairs}
    changes = list(changes_between(pairs, len(old), len(new)))
    moved = _moved_lines(changes, old, new, matcher)
    kept |= {place: old[index] for index, place in moved.items()}
    for change in changes:
        indexes = [index for index in change.expected if index not in moved]
        places = [place for place in change.actual if place not in kept]
        before, after = [old[index] for index in indexes], [new[place] for place in places]
        edits = [(number, number) for number in range(len(before))]
        if len(before) != len(after):
            edits = matching_lines(before, after, resembles)
        for first, second in edits:
            line = without_line_end(before[first])
            if not matcher.fits(line, without_line_end(after[second])):
                line = rewritten_line(line, without_line_end(after[second]), matcher)
            line += _end_for(after[second], line_end)
            if matcher.matches(line, after[second]):
                kept[places[second]] = line
    return kept


def _moved_lines(changes: list[Change], old: list[str], new: list[str], matcher: LineMatcher) -> dict[int, int]:
    """From old index to new, for lines that have a pattern, and a word by which to know them again."""
    indexes = []
    for index in itertools.chain.from_iterable(change.expected for change in changes):
        pieces = pieces_of(old[index], matcher.rules)
        if len(pieces) > 1 and any(re.search(r"\w", piece.text) for piece in pieces if not piece.is_pattern):
            indexes.append(index)
    places = [place for change in changes for place in change.actual]
    moved = {}
    if len(indexes) * len(places) <= _MAX_MOVE_COMPARISONS:
        for index in indexes:
            fitting = [place for place in places if matcher.matches(old[index], new[place])]
            if len(fitting) == 1:
                moved[index] = fitting[0]
                places.remove(fitting[0])
    return moved


def _difference(change: Change, wanted: list[str], got: list[str], matcher: LineMatcher) -> Difference:
    first = change.expected.start + 1
    path = f"lines {first}-{change.expected.stop}" if len(change.expected) > 1 else f"line {first}"
    if not change.actual:
        return Difference(path, excerpt(_visible(without_line_end(wanted[first - 1]))), None, "not in the actual text")
    actual = got[change.actual.start]
    if not change.expected:
        return Difference(path, None, excerpt(_visible(without_line_end(actual))), "not in the expected text")
    expected = wanted[first - 1]
    note, kind = _note_and_kind(expected, actual, matcher)
    sides = excerpts(_visible(without_line_end(expected)), _visible(without_line_end(actual)))
    return Difference(path, *sides, note, kind)


def _note_and_kind(expected_line: str, actual_line: str, matcher: LineMatcher) -> tuple[str, str]:
    expected, actual = without_line_end(expected_line), without_line_end(actual_line)
    rules = matcher.rules
    if matcher.fits(expected, actual):
        if not actual_line.endswith("\n"):
            return "only the expected text ends with a line break", "lacks the final line break"
        if not expected_line.endswith("\n"):
            return "only the actual text ends with a line break", "has a final line break"
        return "the actual line ends with CRLF, and the expected one with LF", "ends with CRLF"
    if len(pieces_of(expected, rules)) > 1:
        return "does not fit the line with its patterns", ""
    for wanted, got in number_pairs(expected, actual) or ():
        if not numbers_agree(wanted, got, rules):
            return _why_numbers_differ(wanted, got, rules), "has another number"
    kind = kind_of_edit(expected, actual)
    return unseen_difference(expected, actual) or kind, kind


def _why_numbers_differ(expected: str, actual: str, rules: Rules) -> str:
    if not rules.is_tolerant or max(len(expected), len(actual)) > 100:
        return ""
    if is_written_whole(expected) and is_written_whole(actual):
        return f"{actual} is not {expected}; to give a whole number the tolerance, write {expected.rstrip('.')}.0"
    return f"{actual} is outside the tolerance of {expected}"


def _diff(change: Change, wanted: list[str], got: list[str], around: range) -> str:
    """In the form of `line_diff.py`. Nothing for very long lines, whose excerpts show where they part."""
    removed = [without_line_end(wanted[index]) for index in change.expected[:MAX_DIFF_LINES]]
    added = [got[index].removesuffix("\n") for index in change.actual[:MAX_DIFF_LINES]]
    if removed and added and max(len(removed[0]), len(added[0])) > MAX_LINE_CHARACTERS:
        return ""
    before = got[max(change.actual.start - CONTEXT_LINES, around.start) : change.actual.start]
    after = got[change.actual.stop : min(change.actual.stop + CONTEXT_LINES, around.stop)]
    if change.expected and wanted[change.expected.start].endswith("\r\n"):
        added = [line.removesuffix("\r") for line in added]
    lines = [f"@@ -{change.expected.start - len(before) + 1} +{change.actual.start - len(before) + 1} @@"]
    lines += [" " + without_line_end(line) for line in before]
    lines += _marked(removed, added)
    lines += [" " + without_line_end(line) for line in after]
    if len(lines) > MAX_DIFF_LINES:
        lines[MAX_DIFF_LINES:] = ["\\ the diff is cut here"]
    return "\n".join(_visible(_shortened(line)) for line in lines)


def _marked(removed: list[str], added: list[str]) -> Iterator[str]:
    minus, plus = ["-" + line for line in removed], ["+" + line for line in added]
    if min(len(minus), len(plus)) <= _MAX_BLOCK:
        return itertools.chain(minus, plus)
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(minus, plus)))


def _shortened(line: str) -> str:
    rest = len(line) - MAX_LINE_CHARACTERS - 1
    return f"{line[:-rest]} [{rest:,} more characters]" if rest > 0 else line


def _visible(line: str) -> str:
    """With escapes for controls, and for the bytes that are not UTF-8."""
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1].replace("\\udc", "\\x"), line)
