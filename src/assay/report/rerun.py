"""The command that runs one case again."""

import contextlib
import functools
import os
import re
import shlex
from collections.abc import Iterable, Sequence

from assay.files.paths import CASE_SEPARATOR, absolute, address, name_in_suite, within
from assay.model.results import Result
from assay.model.specs import Suite

_SELECTION_OR_ID = r"\w[\w.+:-]*"


def options_for(result: Result, of_the_run: Sequence[str]) -> list[str]:
    """A result that was read from a JSON report holds its run's options itself, so parts may differ."""
    return [*result.details.get("rerun_options", ()), *of_the_run]


class RerunCommands:
    """The commands that name one case, as typed in the folder `here`, which is by default the current one."""

    def __init__(
        self, root: str, suites: Iterable[Suite], options: Sequence[str], *, moved: bool = False, here: str = ""
    ) -> None:
        self._root = root
        self._here = here or os.getcwd()
        self._suites = {suite.path: suite for suite in suites}
        self._options = options
        self._folder = ["-C", self._here] if moved else []
        self._entries = functools.cache(_entries_by_stem)

    def rerun(self, result: Result) -> str:
        return " ".join(filter(None, self.in_two(result)))

    def in_two(self, result: Result) -> tuple[str, str]:
        """The command up to its target, and its options, which may end in `--` and arguments."""
        start = ["assay", "run", *self._arguments(result), *self._folder]
        return " ".join(map(_quoted, start)), " ".join(map(_quoted, options_for(result, self._options)))

    def _arguments(self, result: Result) -> list[str]:
        target = ["--target", result.target] if result.target else []
        suite = self._suites.get(result.suite)
        if suite is None:
            return target
        suite_path = absolute(suite.path, self._root)
        if result.is_fixture:
            return [self._typed(suite_path), *target]
        own = address(self._root, suite, result.name)
        if not result.name_is_shared and self._is_plain(own, suite_path):
            return [self._typed(own), *target]
        case = name_in_suite(self._root, suite, result.name) if _can_be_typed(result.name) else result.id
        return [self._typed(suite_path, CASE_SEPARATOR + case), *target]

    def _is_plain(self, own: str, suite_path: str) -> bool:
        """Whether a search for this address finds the case's suite, and nothing else that could answer to it."""
        if own != os.path.normpath(own) or CASE_SEPARATOR in own or not _can_be_typed(own) or os.path.exists(own):
            return False
        folder, step = os.path.split(own)
        while not os.path.isdir(folder):
            folder, step = os.path.split(folder)
        rivals = [os.path.join(folder, entry) for entry in self._entries(folder).get(_stem(step), ())]
        return within(suite_path, folder) and all(rival == suite_path for rival in rivals)

    def _typed(self, path: str, rest: str = "") -> str:
        """A path that does not begin with `./` is also tried as a selection, a tag, and from other folders."""
        if not (within(path, self._root) or within(path, self._here)):
            return path + rest
        word = os.path.relpath(path, self._here) + rest
        is_special = word.startswith(("-", "@", "=", "git@")) or re.fullmatch(_SELECTION_OR_ID, word)
        elsewhere = {self._root, os.path.join(self._here, "tests")} - {self._here}
        first = _stem(word.partition("/")[0].partition(CASE_SEPARATOR)[0])
        is_elsewhere = first and any(first in self._entries(folder) for folder in elsewhere)
        return f"./{word}" if is_special or is_elsewhere else word


def _stem(entry: str) -> str:
    return entry.partition(".")[0]


def _entries_by_stem(folder: str) -> dict[str, list[str]]:
    entries: dict[str, list[str]] = {}
    with contextlib.suppress(OSError):
        for entry in os.listdir(folder):
            entries.setdefault(_stem(entry), []).append(entry)
    return entries


def _can_be_typed(name: str) -> bool:
    return "\0" not in name and os.fsdecode(_bytes_of(name)) == name


def _quoted(word: str) -> str:
    """What a terminal cannot show is spelled in the $'...' of bash and zsh."""
    if word.isprintable() and "##[" not in word:
        return shlex.quote(word)
    return (
        "$'" + "".join(chr(b) if 32 <= b < 127 and b not in b"'\\#!" else f"\\x{b:02x}" for b in _bytes_of(word)) + "'"
    )


def _bytes_of(word: str) -> bytes:
    try:
        return os.fsencode(word)
    except UnicodeEncodeError:
        # A name from another machine's report.
        return word.encode(errors="surrogatepass")
