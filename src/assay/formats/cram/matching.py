"""The lines that a command printed, as a `.t` file writes them, and whether the expected lines hold for them."""

import difflib
import fnmatch
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import assay

from .transcript import to_bytes

_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{2}|[0-7]{1,3}|[abfnrtv\\])")
# What fnmatch would read otherwise than cram does.
_GLOB_LITERAL = re.compile(r"\\([*?\\])|(\[)")
_STATUS = re.compile(r"\[[1-9]\d{0,2}\]")
# How far below its old place a pattern's line is looked for.
_MAX_SHIFT = 200


class Line(NamedTuple):
    raw: bytes
    text: str
    """With escapes and `(esc)`, if it is not printable."""
    is_status: bool = False


def lines_of(printed: bytes, status: int | None, *, ascii_only: bool) -> list[Line]:
    lines = []
    for piece in printed.splitlines(keepends=True):
        raw = piece[:-1] if piece.endswith(b"\n") else piece + b" (no-eol)"
        text = raw.decode("ascii" if ascii_only else "utf-8", "surrogateescape")
        lines.append(Line(raw, text if text.isprintable() else _escaped(text)))
    if status:
        lines.append(Line(b"[%d]" % status, f"[{status}]", is_status=True))
    return lines


def _escaped(text: str) -> str:
    return "".join(map(_escaped_character, text)) + " (esc)"


def _escaped_character(character: str) -> str:
    if "\udc80" <= character <= "\udcff":
        return f"\\x{to_bytes(character).hex()}"
    if character.isprintable() and character != "\\":
        return character
    return character.encode("unicode_escape").decode()


def holds(expected: Sequence[str], actual: Sequence[Line]) -> bool:
    return len(expected) == len(actual) and all(map(_matches, expected, actual))


def _matches(expected: str, line: Line) -> bool:
    if expected == line.text or to_bytes(expected) == line.raw:
        return True
    # `* (glob)` is meant for a line of output, and must not excuse a command that failed without one.
    if line.is_status and not expected.startswith(("[", "\\[")):
        return False
    if expected.endswith(" (esc)"):
        if line.is_status:
            return False
        raw = _ESCAPE.sub(_unescaped, to_bytes(expected.removesuffix(" (esc)")))
        return raw == line.raw or expected == _written(line)
    pattern = _pattern(expected)
    return bool(pattern and pattern.fullmatch(line.text.encode()))


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return bytes([ord(escape[0].decode("unicode_escape")) & 0xFF])


@lru_cache(maxsize=1024)
def _pattern(expected: str) -> re.Pattern[bytes] | None:
    if expected.endswith(" (re)"):
        source = to_bytes(expected.removesuffix(" (re)"))
    elif expected.endswith(" (glob)"):
        # fnmatch's expression does not backtrack, however many stars there are.
        source = to_bytes(fnmatch.translate(_GLOB_LITERAL.sub(r"[\1\2]", expected.removesuffix(" (glob)"))))
    else:
        return None
    try:
        return re.compile(source)
    except assay.REGEX_ERRORS:
        # It may still be the very text that is printed.
        return None


def updated(expected: Sequence[str], actual: Sequence[Line]) -> list[str]:
    """The lines that would hold, with every expected line that still does."""
    lines = [_written(line) for line in actual]
    # Written plainly, a last line of `[1]` would also hold for a command that failed and printed nothing.
    if actual and not actual[-1].is_status and _STATUS.fullmatch(lines[-1]):
        lines[-1] += " (esc)"
    blocks = difflib.SequenceMatcher(None, expected, [line.text for line in actual]).get_opcodes()
    for _, start, stop, first, end in blocks:
        free = first
        for offset, old in enumerate(expected[start:stop]):
            places = list(range(free, min(end, free + _MAX_SHIFT)))
            if stop - start == end - first and first + offset >= free:
                places.insert(0, first + offset)
            place = next((place for place in places if _matches(old, actual[place])), None)
            if place is not None:
                lines[place] = old
                free = place + 1
    return lines


def _written(line: Line) -> str:
    """Escaped too where it would be read back as a command or a pattern."""
    text = line.text
    is_escaped = text.encode() != line.raw
    if not is_escaped and (text.startswith(("$ ", "> ")) or text.endswith((" (re)", " (glob)", " (esc)"))):
        text = _escaped(text)
    if text.startswith(("$ ", "> ")):
        text = f"\\x{ord(text[0]):x}{text[1:]}"
    return text
