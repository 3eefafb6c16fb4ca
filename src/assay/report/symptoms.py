"""What went wrong in one bad result, with all that differs from case to case set aside.

Results with the same symptom have one cause. In doubt, two symptoms differ: a split costs the reader a line, while a
merge would hide a bug.
"""

import functools
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from assay.model.results import Difference, Result
from assay.model.status import Status
from assay.report.tool_output import Fault, read_faults

# Stands for a number or an id.
_ANY = "#"
_MOST_NAMED = 3
_LONGEST_LINE = 300
_SEARCHED_CHARACTERS = 20_000

_TEMPORARY_PATH = re.compile(
    r"""(?<![^\s'"`(\[=:,])[^\s'"`(\[=:,]*/(?:tmp|temp|var/folders|\.assay/runs)/[^\s'"`:,)\]]*"""
)
_TEMPORARY_NAME = re.compile(r"\btmp[._]?\w{6,10}\b")
_UUID = re.compile(r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b")
_ID_OR_DIGITS = re.compile(
    r"""
    \b0[xX][0-9a-fA-F]+
    | (?<![a-zA-Z0-9])(?:
        [0-9a-f]{8,}
        | (?=[a-f]*\d)[0-9a-f]{4,}
        | [a-zA-Z]*(?:\d+[a-zA-Z]+){2,}\d*
        | [a-zA-Z]+\d+[a-zA-Z]+\d+
    )(?![a-zA-Z0-9])
    | \d+
    """,
    re.VERBOSE,
)
# A number that names a thing, such as an error's code or a type's width, is no changing value.
_NAMING_NUMBER = (
    r"(?i:\b(?:HTTP|status|code|errno|signal)[ :=]{1,2}-?\d{1,8})\b"
    r"|(?i:\b(?:u?int|[uif]|float|utf-?|sha-?|md|base|ipv)\d{1,3})\b"
    r"|\b[A-Z]{1,2}\d{3,4}\b"
)
# What is left of a number with a sign, a fraction or an exponent, or of a list of such.
_SIGNED = rf"(?:(?<![\w){_ANY}])[-+])?{_ANY}"
_NUMBERS = re.compile(rf"{_SIGNED}(?:(?:\.|, ?|[eE]?[-+]?){_SIGNED})*")

_LINE_NUMBERS = re.compile(r"\blines? \d+(?:-\d+)?$")
_POSITION = re.compile(r"\[\d+\]")
_KEY_THAT_IS_AN_ID = re.compile(r'\["[0-9a-fA-F-]*\d[0-9a-fA-F-]*"\]|\.[0-9a-f]{8}[0-9a-f-]*(?![\w-])')
_PLACE_OF_AN_ERROR = re.compile(r"(?<![a-z])(?:std)?err(?:ors?|msg)?(?![a-z])|Errors?(?![a-z])|[eE]xception")
_KEY_OF_A_MESSAGE = re.compile(r"(?i)msg|message|reason")

_SPEAKS_OF_A_FAULT = re.compile(
    r"(?i)error|exception|fail|fatal|panic|assert|abort|segmentation|denied|not found|no such|mismatch|cannot|can't"
    r"|unable|invalid|expected|wrong|not ok"
)
# Stack frames, and what test frameworks print of the checks that held.
_SAYS_NOTHING = re.compile(r"^\s+at |^During handling|^The above exception|\b(?:PASS|PASSED|OK)\b|^ok\b|^\[ *RUN *\]")
# Open MPI, for one, ends each complaint with a line of dashes.
_HAS_WORDS = re.compile(r"[^\W_]")
_PYTHON_FRAME = re.compile(r'  File ".*", line \d+(?:, in (\w+))?')
_ASSERTION_WITHOUT_WORDS = re.compile(r"AssertionError(?:: [^a-zA-Z]*)?")
_SAYS_THAT_A_PROGRAM_FAILED = re.compile(r"ProcessError|(?i:\bfailed\b|exit status|exit code|exited|return ?code)")
# Not one that says only that a program failed: what that program printed tells more.
_EXCEPTION = re.compile(r"(?![\w.]*ProcessError)[\w.]*(?:Error|Exception)\b")


class Symptom(NamedTuple):
    key: tuple[str, ...]
    """What results with one cause have in common."""
    general: str
    """One line that holds for all of them."""
    exact: str
    """That line, with this result's own numbers and ids."""


def symptom_of(result: Result, root: str, path: str = "") -> Symptom:
    """`path` is the case's file or folder, from the project's root."""
    own = _OwnWords(result, root, path)
    if result.status is Status.CANCELLED:
        return Symptom((result.status,), "the run was stopped", result.reason)
    subject, message = _told_by_policy(result)
    if result.differences and not message:
        symptom = _of_differences(result, own)
    else:
        symptom = _of_messages(result, own, message or result.reason)
    if subject:
        return Symptom((*symptom.key, subject), f"{subject}: {symptom.general}", f"{subject}: {symptom.exact}")
    if result.is_fixture and result.name not in symptom.exact:
        return symptom._replace(exact=f"{result.name}: {symptom.exact}")
    return symptom


def _told_by_policy(result: Result) -> tuple[str, str]:
    """What `details["symptom"]` holds, of which either part may be empty.

    Results with different subjects, such as two tools, never share a cause. A message is compared in place of the
    reason and the differences.
    """
    told = result.details.get("symptom")
    if not isinstance(told, dict):
        return "", ""
    return str(told.get("subject", "")), str(told.get("message", ""))


class _OwnWords:
    """Sets aside what a message says of the case itself, and whatever else changes between cases."""

    def __init__(self, result: Result, root: str, path: str) -> None:
        self._root = root.rstrip("/") + "/"
        names = {result.directory or "", path, result.name, path.rpartition("/")[2]}
        # A name that is a plain word may be the very word that tells two messages apart.
        self._names = sorted((name for name in names if len(name) > 2 and not name.isalpha()), key=_longest_first)

    def without_root(self, message: str) -> str:
        return message if self._root == "/" else message.replace(self._root, "")

    def __call__(self, message: str) -> str:
        message = self.without_root(message)
        for name in self._names:
            if name in message:
                message = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "CASE", message)
        return generalised(_shortened(message))


def _shortened(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else line[:_LONGEST_LINE] + "..."


def _longest_first(name: str) -> tuple[int, str]:
    return -len(name), name


@functools.lru_cache(maxsize=4096)
def generalised(message: str) -> str:
    """The message without its numbers, ids and temporary paths."""
    message = _TEMPORARY_PATH.sub("TMP", message)
    message = _TEMPORARY_NAME.sub("TMP", message)
    message = _UUID.sub(_ANY, message)
    # Of what the split gives, every second part is a number that names a thing.
    parts = re.split(f"({_NAMING_NUMBER})", message)
    parts[::2] = [_ID_OR_DIGITS.sub(_ANY, part) for part in parts[::2]]
    message = _NUMBERS.sub(_ANY, "".join(parts))
    return " ".join(message.split())


# Results with differences.


def _of_differences(result: Result, own: _OwnWords) -> Symptom:
    phrases = list(dict.fromkeys(map(_phrase, result.differences)))
    for difference in result.differences:
        # An error that the program answered with explains all else that differs. Mere wording is like any value.
        is_mere_wording = len(phrases) == 1 and difference.expected is not None
        if not is_mere_wording and (message := _error_in(difference)):
            place = general_path(difference.path)
            general = f"{place}: {own(message)}"
            return Symptom((result.status, general), general, f"{place}: {message}")
    summary = "; ".join(phrases[:_MOST_NAMED])
    if more := len(phrases[_MOST_NAMED:]):
        summary += f"; and {more} more"
    return Symptom((result.status, *sorted(phrases)), summary, summary)


def general_path(path: str) -> str:
    """The path without positions in arrays or texts, and without keys that are ids."""
    path = re.sub(r"^#\d+", "#", path)
    if lines := _LINE_NUMBERS.search(path):
        text = path[: lines.start()].strip()
        path = f"a line of {text}" if text else "a line"
    return _KEY_THAT_IS_AN_ID.sub(f".{_ANY}", _POSITION.sub("[]", path))


def _phrase(difference: Difference) -> str:
    place = general_path(difference.path)
    if place == "$":
        place = "the output"
    if _LINE_NUMBERS.search(difference.path):
        return f"{place} {_change_of_line(difference)}"
    if difference.kind:
        return f"{place} {difference.kind}"
    if difference.actual is None:
        return f"{place} is missing"
    if difference.expected is None:
        return f"{place} is not expected"
    return f"{place} differs"


def _change_of_line(difference: Difference) -> str:
    """A line's number says little, so the words that changed tell one cause from another."""
    expected, actual = (
        generalised(_shortened(side[1:-1])).split() if side else [] for side in (difference.expected, difference.actual)
    )
    if difference.actual is None:
        return f'is missing: "{" ".join(expected)}"'
    if difference.expected is None:
        return f'is not expected: "{" ".join(actual)}"'
    if difference.kind and difference.kind != "has another number":
        return difference.kind
    # Counted, since a word may change in one place of the line and stay in another.
    removed = " ".join((Counter(expected) - Counter(actual)).elements())
    added = " ".join((Counter(actual) - Counter(expected)).elements())
    if removed and added:
        return f'has "{added}" for "{removed}"'
    if removed:
        return f'lacks "{removed}"'
    if added:
        return f'has an extra "{added}"'
    return f'differs: "{" ".join(expected)}"'


def _error_in(difference: Difference) -> str:
    """The first line of the actual value, if that is an error's message."""
    if difference.actual is None or not _PLACE_OF_AN_ERROR.search(difference.path):
        return ""
    try:
        value = json.loads(difference.actual)
    except ValueError:
        return ""
    message = value if isinstance(value, str) else next(_messages_in(value), "")
    return message.strip().partition("\n")[0]


def _messages_in(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from [item] if isinstance(item, str) else _messages_in(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if isinstance(item, str) and _KEY_OF_A_MESSAGE.search(key):
                yield item
            else:
                yield from _messages_in(item)


# Results without.


def _of_messages(result: Result, own: _OwnWords, message: str) -> Symptom:
    reason = message.strip().partition("\n")[0] or str(result.status)
    faults, lines = _telling_lines(result)
    exit_code = "" if result.status is Status.TIMEOUT else str(result.exit_code or "")
    key = (result.status, exit_code, own(reason), *sorted(set(map(own, lines))))
    if faults:
        key += tuple(sorted({f"{fault.place} {own(fault.message)}" for fault in faults}))
        said, place = faults[0]
        where = f", at {place}" if place else ""
        return Symptom(key, f"{own(reason)}: {own(said)}{where}", f"{reason}: {_shortened(said)}{where}")
    if result.is_fixture and not lines:
        # Nothing shows that two fixtures failed alike.
        key += (result.name,)
    if not lines:
        return Symptom(key, own(reason), reason)
    exceptions = [line for line in lines if _EXCEPTION.match(line)]
    line = exceptions[-1] if exceptions else lines[0]
    if line in reason:
        return Symptom(key, own(reason), reason)
    return Symptom(key, f"{own(reason)}: {own(line)}", f"{reason}: {_shortened(own.without_root(line))}")


def _telling_lines(result: Result) -> tuple[list[Fault], list[str]]:
    """What known tools and the program itself said of its failure, where the reason says only that it failed."""
    has_crashed = result.status is Status.ERROR or bool(result.exit_code)
    # One pattern, such as CTest's PASS_REGULAR_EXPRESSION "All tests passed", may judge every test of a project.
    failed_by_pattern = result.reason.startswith("its output ") and "_REGULAR_EXPRESSION" in result.reason
    if not (has_crashed or failed_by_pattern) or result.status not in (Status.FAIL, Status.DIFF, Status.ERROR):
        return [], []
    outputs = [_last_lines(text) for text in (result.stderr, result.stdout) if text.strip()]
    readings = [read_faults(lines) for lines in outputs]
    faults = [fault for found, _ in readings for fault in found]
    for _, lines in readings:
        if complaints := list(_faults(lines)):
            return faults, complaints
    if faults:
        return faults, []
    # What a program printed last before a signal is chance, and a document is an answer, not a complaint.
    has_exited = failed_by_pattern or (result.exit_code or 0) > 0
    if outputs and has_exited and not re.match(r'\s*[]}{"]|\s*\[[^a-zA-Z]', outputs[0][-1]):
        with_words = [line for line in outputs[0] if _HAS_WORDS.search(line)] or outputs[0]
        return [], [with_words[-1].strip()]
    return [], []


def _last_lines(text: str) -> list[str]:
    text = text.rstrip()
    lines = re.sub(r"\x1b\[[0-9;]*m", "", text[-_SEARCHED_CHARACTERS:]).split("\n")
    is_cut = len(text) > _SEARCHED_CHARACTERS and len(lines) > 1
    return lines[1:] if is_cut else lines


def _faults(lines: Sequence[str]) -> Iterator[str]:
    """The lines that speak of a fault. Of a Python traceback, that is the exception and where it came from."""
    frames: list[_Frame] = []
    last_words = ""
    for line in lines:
        if frame := _PYTHON_FRAME.match(line):
            frames.append(_Frame(frame[1] or "", is_unittest="/unittest/" in line))
        elif frames and line.startswith(("    ", "  [Previous line repeated")):
            frames[-1] = frames[-1]._replace(statement=frames[-1].statement or line.strip())
        elif frames:
            said = _exception_lines(line.strip(), frames)
            if last_words and _SAYS_THAT_A_PROGRAM_FAILED.search(said[0]):
                yield last_words
            yield from said
            frames, last_words = [], ""
        elif _HAS_WORDS.search(line) and not (line.startswith("Traceback (") or _SAYS_NOTHING.search(line)):
            last_words = line.strip()
            if _SPEAKS_OF_A_FAULT.search(line):
                yield last_words


class _Frame(NamedTuple):
    function: str
    is_unittest: bool
    statement: str = ""


def _exception_lines(exception: str, frames: Sequence[_Frame]) -> list[str]:
    frame = next((frame for frame in reversed(frames) if not frame.is_unittest), frames[-1])
    if _ASSERTION_WITHOUT_WORDS.fullmatch(exception):
        # Only its statement tells it from any other.
        return [f"AssertionError: {frame.statement}"]
    is_deliberate = frame.statement.startswith("raise ") or exception.startswith("AssertionError")
    if frame.function and not is_deliberate:
        # Python's own messages, such as "list index out of range", are the same wherever they arise.
        return [exception, f"in {frame.function}()"]
    return [exception]
