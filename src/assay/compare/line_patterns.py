"""Matching one line of text, which may hold patterns and numbers with a tolerance.

A line is a row of steps. Each takes all the places that the steps before it can have reached, and gives the places
where it can end. So nothing is tried twice, as it would be by one regular expression with several `.*`.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from assay.compare.rules import BUILT_IN, LITERAL, TIMESTAMP, UUID, Rules
from assay.compare.text_numbers import NUMBER, number_pairs, numbers_agree
from assay.model.problems import AssayError

# The budget for one line.
BASE_PLACES = 1_000_000
PLACES_PER_CHARACTER = 20
_REMEMBERED_LINES = 1000

WHOLE_TIMESTAMP = rf"{TIMESTAMP}(?:[.,][0-9]+)?(?:Z|[-+][0-9]{{2}}(?::?[0-9]{{2}})?)?"
_MARKER = re.compile(r"<literal (?:[^<>]|<[^<>]*+>)*+>|<[^<>]++>")
_NEEDS_ESCAPE = re.compile(r"<[^<>]++>|<literal ")
# A pattern may end where any of its groups does: `<number>.<number>` fits `1.2`.
_SHAPES = {
    "<uuid>": re.compile(f"({UUID})"),
    "<timestamp>": re.compile(rf"((({TIMESTAMP})(?:[.,][0-9]+)?)(?:Z|[-+][0-9]{{2}}(?::?[0-9]{{2}})?)?)"),
    "<number>": re.compile(r"(?!(?<=[0-9])[0-9])((([-+]?(?:[0-9]+|(?=\.[0-9])))(?:\.[0-9]*)?)(?:[eEdD][-+]?[0-9]+)?)"),
    "<boolean>": re.compile("(true|false|True|False|TRUE|FALSE)"),
    "<null>": re.compile("(null)"),
}
_LEAST_LENGTHS = {"<any>": 0, "<string>": 1}
_SPACES = re.compile(" *")


class Piece(NamedTuple):
    """A part of an expected line, as it is written."""

    text: str
    is_pattern: bool


def pieces_of(line: str, rules: Rules) -> list[Piece]:
    """Plain texts, which may be empty, with a pattern between each two."""
    pieces = []
    position = 0
    for found in _MARKER.finditer(line):
        if _is_pattern(found[0], rules):
            pieces += [Piece(line[position : found.start()], False), Piece(found[0], True)]
            position = found.end()
    return [*pieces, Piece(line[position:], False)]


def _is_pattern(marker: str, rules: Rules) -> bool:
    if not rules.patterns:
        return False
    name = marker[1:-1]
    return name in BUILT_IN or marker.startswith(LITERAL) or rules.patterns.expression(name) is not None


def escaped(text: str, rules: Rules) -> str:
    """The expected text that stands for `text` itself."""

    def escape(found: re.Match[str]) -> str:
        if found[0] == LITERAL:
            # It has no `>` of its own to be wrapped with, and must not find one further on.
            return f"<{LITERAL}literal> "
        return f"{LITERAL}{found[0]}>" if _is_pattern(found[0], rules) else found[0]

    return _NEEDS_ESCAPE.sub(escape, text) if rules.patterns else text


def without_line_end(line: str) -> str:
    return line[:-2] if line.endswith("\r\n") else line.removesuffix("\n")


class _Subject:
    """An actual line, and what is left of the budget for matching it."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._left = BASE_PLACES + PLACES_PER_CHARACTER * len(text)

    def spend(self, places: int) -> None:
        self._left -= places
        if self._left < 0:
            raise AssayError(
                f"the patterns of an expected line can lie in too many ways on a line of {len(self.text):,} characters",
                help="use fewer patterns in that line, or put text between them that sets them apart",
            )


# From the places where it may start, in order, to those where it can end.
_Step = Callable[[_Subject, Sequence[int]], Sequence[int]]


class LineMatcher:
    """Applies the rules to lines, and remembers how it read the latest expected ones."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._steps_of = lru_cache(maxsize=_REMEMBERED_LINES)(self._read)

    def matches(self, expected: str, actual: str) -> bool:
        """For lines with their ends. An editor or git may have put CRLF in the expected one, so that allows either."""
        if expected == actual and "<" not in expected:
            return True
        if expected.endswith("\n") != actual.endswith("\n"):
            return False
        if expected.endswith("\r\n"):
            return self.fits(expected[:-2], without_line_end(actual))
        if actual.endswith("\r\n"):
            # Or a pattern at the end of the line would take the CR for a character of its own.
            return False
        return self.fits(expected.removesuffix("\n"), actual.removesuffix("\n"))

    def fits(self, expected: str, actual: str) -> bool:
        """For lines without their ends, or parts of lines."""
        if "<" in expected and (steps := self._steps_of(expected, self.rules.is_tolerant)):
            if _reaches_the_end(steps, actual):
                return True
            # Digits that touch a pattern may be a number on one side only, and a tolerance must only add matches.
            return self.rules.is_tolerant and _reaches_the_end(self._steps_of(expected, False), actual)
        if expected == actual:
            return True
        pairs = self.rules.is_tolerant and number_pairs(expected, actual)
        return bool(pairs and all(numbers_agree(wanted, got, self.rules) for wanted, got in pairs))

    def _read(self, line: str, is_tolerant: bool) -> list[_Step]:
        """Empty for a line without patterns."""
        pieces = pieces_of(line, self.rules)
        return list(_steps(pieces, self.rules, is_tolerant=is_tolerant)) if len(pieces) > 1 else []


def _reaches_the_end(steps: list[_Step], line: str) -> bool:
    subject = _Subject(line)
    places: Sequence[int] = (0,)
    for step in steps:
        places = step(subject, places)
        if not places:
            return False
    return places[-1] == len(subject.text)


def _steps(pieces: list[Piece], rules: Rules, *, is_tolerant: bool) -> Iterator[_Step]:
    for index, (text, is_pattern) in enumerate(pieces):
        before = pieces[index - 1].text if index else ""
        after = pieces[index + 1].text if index + 1 < len(pieces) else ""
        if is_pattern:
            yield _pattern_step(text, after, rules, is_last=index + 2 == len(pieces))
            continue
        # A number's width varies, and with it the padding of its column.
        if before == "<number>" and text.startswith(" "):
            text = text.lstrip(" ")
            yield partial(_spaces, 1)
        is_padded = after == "<number>" and text.endswith(" ")
        if is_padded:
            text = text.rstrip(" ")
        if is_tolerant:
            yield from _tolerant_steps(text, rules)
        elif text:
            yield partial(_text, text)
        if is_padded:
            yield partial(_spaces, 1)


def _pattern_step(pattern: str, after: str, rules: Rules, *, is_last: bool) -> _Step:
    if pattern in _SHAPES:
        return partial(_shape, _SHAPES[pattern])
    if pattern in _LEAST_LENGTHS:
        return partial(_anything, _LEAST_LENGTHS[pattern])
    if expression := rules.patterns and rules.patterns.expression(pattern[1:-1]):
        # What follows narrows down where it can end, up to where a tolerance might apply.
        follower = re.split(r"[-+. 0-9nNiI]", after)[0] if rules.is_tolerant else after.rstrip(" ")
        return partial(_custom, expression, follower, is_last and not after)
    return partial(_text, pattern[len(LITERAL) : -1])


def _tolerant_steps(text: str, rules: Rules) -> Iterator[_Step]:
    head, *rest = NUMBER.split(text)
    tail = ""
    if rest:
        head, tail = head.rstrip(" "), rest.pop().lstrip(" ")
    if head:
        yield partial(_text, head)
    if rest:
        yield from (partial(_spaces, 0), partial(_numbers, rest, rules), partial(_spaces, 0))
    if tail:
        yield partial(_text, tail)


def _text(text: str, subject: _Subject, starts: Sequence[int]) -> Sequence[int]:
    if type(starts) is range:
        ends = [start + len(text) for start in _occurrences(text, subject.text, starts[0])]
        subject.spend(len(ends))
        return ends
    subject.spend(len(starts))
    return [start + len(text) for start in starts if subject.text.startswith(text, start)]


def _occurrences(text: str, line: str, start: int) -> Iterator[int]:
    while (start := line.find(text, start)) >= 0:
        yield start
        start += 1


def _anything(least: int, subject: _Subject, starts: Sequence[int]) -> Sequence[int]:
    return range(starts[0] + least, len(subject.text) + 1)


def _spaces(least: int, subject: _Subject, starts: Sequence[int]) -> Sequence[int]:
    """Any number of the spaces that stand there: the next step may want some of them."""
    subject.spend(len(starts))
    ends: list[int] = []
    stop = -1
    for start in starts:
        if start > stop:
            stop = _past_spaces(subject.text, start)
            ends += range(start + least, stop + 1)
    return ends


def _shape(shape: re.Pattern[str], subject: _Subject, starts: Sequence[int]) -> Sequence[int]:
    subject.spend(len(starts))
    ends = set()
    for start in starts:
        if found := shape.match(subject.text, start):
            # The whole part of `-.5` is no number.
            ends |= {start + len(part) for part in found.groups() if part.strip("+-")}
    return sorted(ends)


def _numbers(parts: list[str], rules: Rules, subject: _Subject, starts: Sequence[int]) -> Sequence[int]:
    """`parts` are numbers, with a text between each two."""
    ends = set()
    for start in starts:
        found = NUMBER.match(subject.text, start)
        index = 0
        while found and numbers_agree(parts[index], found[0], rules):
            if index + 1 == len(parts):
                ends.add(found.end())
                break
            found = _number_after(parts[index + 1].strip(" "), subject.text, found.end())
            index += 2
        subject.spend(1 + index)
    return sorted(ends)


def _number_after(text: str, line: str, start: int) -> re.Match[str] | None:
    start = _past_spaces(line, start)
    if not line.startswith(text, start):
        return None
    return NUMBER.match(line, _past_spaces(line, start + len(text)))


def _past_spaces(line: str, start: int) -> int:
    run = _SPACES.match(line, start)
    return run.end() if run else start


def _custom(
    expression: re.Pattern[str], follower: str, ends_the_line: bool, subject: _Subject, starts: Sequence[int]
) -> Sequence[int]:
    """The expression sees only its own stretch, so that its anchors mean what they do for a JSON string."""
    line = subject.text
    stops: Iterable[int] = [len(line)] if ends_the_line else _occurrences(follower, line, starts[0])
    ends = []
    for stop in stops:
        for start in starts:
            if start > stop:
                break
            subject.spend(1 + (stop - start) // 1000)
            if expression.fullmatch(line[start:stop]):
                ends.append(stop)
                break
    return ends
