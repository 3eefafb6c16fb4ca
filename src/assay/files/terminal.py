"""Text for a terminal: colour when it is wanted, and users' text made harmless."""

import io
import itertools
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TextIO
from unicodedata import category, east_asian_width

from assay.model.problems import Problem

_CODES = {"bold": 1, "dim": 2, "inverse": 7, "red": 31, "green": 32, "yellow": 33, "magenta": 35, "cyan": 36}

STATUS_COLOURS = {
    "pass": "green",
    "xfail": "green",
    "xdiff": "green",
    "skip": "yellow",
    "fail": "red",
    "diff": "red",
    "error": "magenta",
    "timeout": "magenta",
    "blocked": "yellow",
    "cancelled": "yellow",
    "not_run": "dim",
}

_COUNT_WORDS = {
    "pass": "passed",
    "fail": "failed",
    "diff": "diffed",
    "skip": "skipped",
    "timeout": "timed out",
    "not_run": "not run",
}

# Compiled on use: most runs print nothing that needs them.
_COLOUR_SEQUENCE = r"\x1b\[[0-9;]*m"
# Controls, the characters that reorder text, and the stand-ins for bytes that were not text.
_UNSAFE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"

_COMMAND_START = r"(?m)^([^\S\n]*)::"
_WIDTH_OF_A_LOG = 120


def without_controls(text: str) -> str:
    """The text with its controls spelled out, so that it cannot move the cursor, recolour or hide a line."""
    if text.isprintable():
        return text
    text = re.sub(_COLOUR_SEQUENCE, "", text.replace("\r\n", "\n"))
    return re.sub(_UNSAFE, lambda match: match[0].encode("unicode_escape").decode(), text)


def sanitize(text: str, *, prefixed: bool = False) -> str:
    """The text without controls, and without commands to a CI server.

    A CI server looks for `##[` anywhere, and for `::` at the start of a line.
    `prefixed` promises that something of ours will begin each line.
    """
    text = without_controls(text).replace("##[", "##\\[")
    if prefixed or "::" not in text:
        return text
    return re.sub(_COMMAND_START, r"\1\\::", text)


def one_line(text: str) -> str:
    if not text.isprintable():
        text = text.replace("\x1b", "\\x1b").replace("\n", "\\n").replace("\t", "\\t")
    return sanitize(text)


def columns_of(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(map(_columns_of_character, text))


def _columns_of_character(character: str) -> int:
    if category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if east_asian_width(character) in ("W", "F") else 1


def fit(text: str, width: int, styler: "Styler") -> str:
    """The text within `width` columns. It is cut in the middle, since names tend to differ at their ends."""
    if columns_of(text) <= width:
        return text
    dots = "…" if styler.unicode else "..."
    for kept in range(width - len(dots), 0, -1):
        head = kept // 3
        short = text[:head] + dots + text[head - kept :]
        if columns_of(short) <= width:
            return short
    return dots


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def in_brief(names: Sequence[str], most: int = 3) -> str:
    more = f" and {len(names) - most} more" if names[most:] else ""
    return ", ".join(map(one_line, names[:most])) + more


def in_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")


def in_github_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def is_terminal(stream: TextIO) -> bool:
    return bool(stream) and stream.isatty() and os.environ.get("TERM") != "dumb"


class Styler:
    """Colours text for one stream, if that stream wants colour."""

    def __init__(self, stream: TextIO, colour: bool | None = None) -> None:
        """With `colour` None, NO_COLOR decides, then FORCE_COLOR, then whether the stream is a terminal."""
        if colour is None:
            forced = os.environ.get("FORCE_COLOR", "") not in ("", "0")
            colour = not os.environ.get("NO_COLOR") and (forced or is_terminal(stream))
        self.has_colour = colour
        self._stream = stream
        self.unicode = (getattr(stream, "encoding", None) or "").lower().startswith("utf")

    @property
    def width(self) -> int:
        try:
            return os.get_terminal_size(self._stream.fileno()).columns or _WIDTH_OF_A_LOG
        except (OSError, ValueError):
            return _WIDTH_OF_A_LOG

    def __call__(self, text: str, *styles: str) -> str:
        if not (self.has_colour and text):
            return text
        return f"\x1b[{';'.join(str(_CODES[style]) for style in styles)}m{text}\x1b[0m"

    def status(self, status: str, word: str | None = None) -> str:
        return self(f"{word or status.upper():>9}", STATUS_COLOURS[status], "bold")

    def counts(self, counts: Counter[str]) -> str:
        parts = []
        for status, colour in STATUS_COLOURS.items():
            if counts[status]:
                parts.append(self(_count_in_words(counts[status], status), colour))
        return ", ".join(parts)

    def problem(self, problem: Problem, *, is_error: bool) -> str:
        label = self("error:", "red", "bold") if is_error else self("warning:", "yellow", "bold")
        return f"{label} {sanitize(str(problem))}"


def _count_in_words(count: int, status: str) -> str:
    if status == "error":
        return plural(count, "error")
    return f"{count} {_COUNT_WORDS.get(status, status)}"


PLAIN = Styler(io.StringIO(), colour=False)


def print_lines(lines: Iterable[str]) -> None:
    """Print many lines with each write, since stdout may be flushed after each."""
    rest = iter(lines)
    while some := list(itertools.islice(rest, 1000)):
        sys.stdout.write("\n".join(some) + "\n")


def print_problems(errors: Iterable[Problem], warnings: Iterable[Problem]) -> None:
    sys.stdout.flush()
    styler = Styler(sys.stderr)
    for warning in warnings:
        print(styler.problem(warning, is_error=False), file=sys.stderr)
    for error in errors:
        print(styler.problem(error, is_error=True), file=sys.stderr)
