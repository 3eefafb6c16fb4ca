"""Rewriting one expected line that no longer matches, with the patterns and numbers of it that still hold."""

import difflib
import itertools
import re
from collections.abc import Iterator

from assay.compare.line_patterns import WHOLE_TIMESTAMP, LineMatcher, Piece, escaped, pieces_of
from assay.compare.rules import UUID
from assay.compare.text_numbers import NUMBER

# difflib's time grows with the square of this.
_MAX_SEARCHED_TOKENS = 400
_TOKEN = re.compile(
    rf"(?P<uuid>{UUID})|(?P<timestamp>{WHOLE_TIMESTAMP})|(?P<number>(?x:{NUMBER.pattern})|[0-9]+(?:\.[0-9]+)?)"
    r"|[^\W\d]+|(?P<spaces> +)|(?s:.)"
)
_WORD = re.compile(r"[^\W\d]+")
# What fits these is seldom anything else, so they need no word to vouch for them.
_UNMISTAKABLE = ("<uuid>", "<timestamp>")


def resembles(expected: str, actual: str) -> bool:
    """Whether `actual` has at least half of the words that stand outside the other's patterns."""
    words = set(_WORD.findall(re.sub("<[^<>]*>", " ", expected)))
    return 2 * len(words.intersection(_WORD.findall(actual))) >= len(words)


def rewritten_line(old: str, actual: str, matcher: LineMatcher) -> str:
    """An expected line for `actual`. Neither has its line end."""
    rules = matcher.rules
    pieces = pieces_of(old, rules)
    if len(pieces) > 1 or rules.is_tolerant:
        parts = []
        # Plain neighbours are escaped as one, since together they may spell a pattern.
        for is_pattern, run in itertools.groupby(_merged(pieces, actual, matcher), lambda piece: piece.is_pattern):
            text = "".join(piece.text for piece in run)
            parts.append(text if is_pattern else escaped(text, rules))
        if matcher.fits(line := "".join(parts), actual):
            return line
    return escaped(actual, rules)


def _tokens(text: str) -> list[tuple[str, str]]:
    """Each token's text, and the key by which it is aligned: values of one kind are all alike."""
    return [(found[0], f"<{found.lastgroup}>" if found.lastgroup else found[0]) for found in _TOKEN.finditer(text)]


def _merged(pieces: list[Piece], actual: str, matcher: LineMatcher) -> Iterator[Piece]:
    old: list[Piece] = []
    old_keys = []
    for piece in pieces:
        for text, key in [(piece.text, piece.text)] if piece.is_pattern else _tokens(piece.text):
            old.append(Piece(text, piece.is_pattern))
            old_keys.append(key)
    new = _tokens(actual)
    stretches = dict(_stretches(old_keys, [key for _, key in new]))
    became = {index: "".join(text for text, _ in new[start:stop]) for index, (start, stop) in stretches.items()}
    is_vouched_for = _vouched_for(old, became, is_same_shape=len(old) == len(new))
    position = 0
    for index, (start, stop) in stretches.items():
        piece = old[index]
        may_stay = not piece.is_pattern or piece.text in _UNMISTAKABLE or is_vouched_for[index]
        if may_stay and matcher.fits(piece.text, became[index]):
            yield Piece("".join(text for text, _ in new[position:start]), False)
            yield piece
            position = stop
    yield Piece("".join(text for text, _ in new[position:]), False)


def _stretches(old: list[str], new: list[str]) -> Iterator[tuple[int, tuple[int, int]]]:
    """For the index of an old token, the new tokens that stand in its place."""
    opcodes = [("equal", 0, len(old), 0, len(new))]
    if len(old) != len(new) and max(len(old), len(new)) > _MAX_SEARCHED_TOKENS:
        return
    if old != new and max(len(old), len(new)) <= _MAX_SEARCHED_TOKENS:
        opcodes = [*difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()]
    for _, start, stop, new_start, new_stop in opcodes:
        if stop - start == new_stop - new_start:
            for index, place in enumerate(range(new_start, new_stop), start):
                yield index, (place, place + 1)
        elif stop - start == 1:
            yield start, (new_start, new_stop)


def _vouched_for(old: list[Piece], became: dict[int, str], *, is_same_shape: bool) -> list[bool]:
    """For each old token, whether its label is still there: the last word before it, or else the line's first.

    `took <number>` must not turn into `errors <number>`. A row without words has only its shape to go by.
    """
    words = [index for index, piece in enumerate(old) if not piece.is_pattern and _WORD.fullmatch(piece.text)]
    stayed = {index: became.get(index) == old[index].text for index in words}
    holds = stayed[words[0]] if words else is_same_shape
    verdicts = []
    for index in range(len(old)):
        holds = stayed.get(index, holds)
        verdicts.append(holds)
    return verdicts
