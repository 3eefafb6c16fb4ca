"""What is wrong with something the user gave us, or missing on this machine: where, what, and what to do next."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

REGEX_ERRORS = (re.error, ValueError, OverflowError, RecursionError)
"""All that `re` raises for a bad pattern: flags that clash, a huge count and deep nesting are no `re.error`."""


@dataclass(frozen=True, slots=True)
class Problem:
    """An error or a warning. `path` is as it should be shown."""

    message: str
    path: str | None = None
    line: int | None = None
    column: int | None = None
    help: str | None = None

    @property
    def headline(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line, self.column) if part is not None)
        return f"{place}: {self.message}" if place else self.message

    def __str__(self) -> str:
        return f"{self.headline}\n  help: {self.help}" if self.help else self.headline


class AssayError(Exception):
    """Bad input or usage. Shown to the user as a message, never as a traceback."""

    def __init__(
        self,
        message: str,
        path: str | None = None,
        line: int | None = None,
        column: int | None = None,
        help: str | None = None,
    ) -> None:
        super().__init__(message, path, line, column, help)
        self.problem = Problem(message, path, line, column, help)

    def __str__(self) -> str:
        return str(self.problem)


class BrokenTest(AssayError):
    """A fault in a test's own files, found as it runs. It says nothing of the target, so nothing excuses it."""


def suggestion(word: str, known: Iterable[str], otherwise: str) -> str:
    """A remedy that names the nearest known word, when one is near."""
    # Only a mistake pays for this import.
    import difflib

    close = difflib.get_close_matches(word, list(known), n=1)
    return f"did you mean {close[0]!r}?" if close else otherwise


@dataclass(frozen=True, slots=True)
class Check:
    """One fact about a subject, such as a format. With a `remedy`, it is about something that is missing."""

    subject: str
    finding: str
    remedy: str | None = None
