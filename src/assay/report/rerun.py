"""The commands that run one case again, or all the cases of a cause."""

import contextlib
import dataclasses
import functools
import itertools
import os
import re
import shlex
from collections.abc import Iterable, Sequence

from assay.files.paths import CASE_SEPARATOR, absolute, address, name_in_suite, within
from assay.model.problems import AssayError
from assay.model.report import Report
from assay.model.results import Result
from assay.model.specs import Suite
from assay.plugins.manager import built_in_formats
from assay.report.causes import Cause

# Names work on any machine, and `--cause` only where the run is stored. So what others read has more room for them.
LONGEST_IN_A_FILE = 2000
LONGEST_ON_A_SCREEN = 200
_SELECTION_OR_ID = r"\w[\w.+:-]*"


def options_for(result: Result, of_the_run: Sequence[str]) -> list[str]:
    """The options that bore on a verdict. A result from a JSON report holds its run's too."""
    return _before_the_rest(result.details.get("rerun_options", ()), of_the_run)


class RerunCommands:
    """The commands that name a report's cases, as typed in the folder `here`, which is by default the current one."""

    def __init__(
        self,
        report: Report,
        *,
        moved: bool = False,
        workspace: str = "",
        here: str = "",
        longest: int = LONGEST_IN_A_FILE,
    ) -> None:
        """`longest` is the length up to which a command lists a cause's cases by name."""
        root = report.root
        self._report = report
        self._longest = longest
        self._root = root
        self._here = here or os.getcwd()
        # A stored or merged run may hold results of suites that it does not describe.
        formats = {result.suite: result.format for result in report.results if result.suite}
        self._suites = {path: Suite(path, path, format) for path, format in formats.items()}
        self._suites |= {suite.path: suite for suite in report.suites}
        self._options = report.rerun_options
        self._change_folder = ["-C", self._here] if moved else []
        self._workspace = ["--workspace", workspace] if workspace else []
        self._entries = functools.cache(_entries_by_stem)
        self._formats = built_in_formats()
        tried = [os.path.join(self._here, folder) for format in self._formats for folder in format.search_folders]
        self._other_start_folders = {root, *tried} - {self._here}

    def rerun(self, result: Result) -> str:
        command, options = self.command_and_options(result)
        return f"{command} {options}" if options else command

    def command_and_options(self, result: Result) -> tuple[str, str]:
        """The command up to its target, and its options, which may end in `--` and arguments."""
        if own := _own_command(result):
            return own, ""
        start = ["assay", "run", *self._arguments(result), *self._change_folder]
        return _joined(start), _joined(options_for(result, self._options))

    def log(self, result: Result) -> str:
        """The command that shows a result in full."""
        if self._report.sources:
            return _joined(["assay", "report", "-vv", *self._report.sources])
        if own := _own_command(result):
            return own
        arguments = [result.name] if result.is_fixture else self._arguments(result)
        plugins = [word for pair in itertools.pairwise(self._options) if pair[0] == "--plugin" for word in pair]
        return _joined(["assay", "log", *arguments, *self._change_folder, *self._workspace, *plugins])

    def rerun_all(self, cause: Cause) -> str:
        results = cause.results
        if own := _own_command(results[0]):
            return own
        targets = [word for target in cause.targets for word in ("--target", target)]
        # Each format's options once, and whatever follows `--` last.
        choices = dict.fromkeys(tuple(options_for(result, ())) for result in results)
        options = [word for words in sorted(choices, key=lambda words: "--" in words) for word in words]
        ending = [*targets, *self._change_folder, *_before_the_rest(options, self._options)]
        names = self._names(results)
        return _joined(["assay", "run", *(self._by_id(cause) if names is None else names), *ending])

    def _names(self, results: Sequence[Result]) -> list[str] | None:
        """The arguments for these cases, or None if they are too long. A target's service needs none."""
        cases = [result for result in results if not result.is_fixture] or results
        words: dict[str, None] = {}
        length = 0
        for result in {case.id: case for case in cases}.values():
            for word in self._arguments(dataclasses.replace(result, target=None)):
                words[word] = None
                length += len(word) + 1
            if length > self._longest and len(words) > 1:
                return None
        return list(words)

    def _by_id(self, cause: Cause) -> list[str]:
        values = [f"{cause.id}@{source}" for source in self._report.sources] or [cause.id]
        return [*(word for value in values for word in ("--cause", value)), *self._workspace]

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
        """An absolute path as an argument. It begins with `./` if it could else be taken for something different."""
        if not (within(path, self._root) or within(path, self._here)):
            return path + rest
        word = os.path.relpath(path, self._here) + rest
        if self._is_special(word) or self._is_also_elsewhere(word):
            return f"./{word}"
        return word

    def _is_special(self, word: str) -> bool:
        """Whether it reads as an option, a selection, an id, a format's own kind of argument, or a command to zsh."""
        if word.startswith(("-", "=")) or re.fullmatch(_SELECTION_OR_ID, word):
            return True
        try:
            return any(format.argument(word) for format in self._formats if format.argument)
        except AssayError:
            return True

    def _is_also_elsewhere(self, word: str) -> bool:
        first_step = word.partition("/")[0].partition(CASE_SEPARATOR)[0]
        stem = _stem(first_step)
        return bool(stem) and any(stem in self._entries(folder) for folder in self._other_start_folders)


def _own_command(result: Result) -> str:
    """The command of a case that comes from no file, and so cannot be named to `assay run`."""
    return _joined(result.details.get("rerun_command", ()))


def _before_the_rest(words: Sequence[str], more: Sequence[str]) -> list[str]:
    """The words, with more options ahead of any `--`."""
    end = words.index("--") if "--" in words else len(words)
    return [*words[:end], *more, *words[end:]]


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


def _joined(words: Iterable[str]) -> str:
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    """A word for a shell. What a terminal cannot show is spelled in the $'...' of bash and zsh."""
    if word.isprintable() and "##[" not in word:
        return shlex.quote(word)
    return f"$'{''.join(map(_spelled, _bytes_of(word)))}'"


def _spelled(byte: int) -> str:
    is_plain = 32 <= byte < 127 and byte not in b"'\\#!"
    return chr(byte) if is_plain else f"\\x{byte:02x}"


def _bytes_of(word: str) -> bytes:
    try:
        return os.fsencode(word)
    except UnicodeEncodeError:
        # A name from another machine's report.
        return word.encode(errors="surrogatepass")
