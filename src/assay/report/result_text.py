"""A result as lines of text, for every report that prints one: its line, what differs, and what the program said."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from assay.files.durations import show_duration
from assay.files.terminal import Styler, columns_of, one_line, plural, sanitize
from assay.model.report import PlainPass
from assay.model.results import Difference, Key, Result
from assay.model.specs import Job, TestSpec

if TYPE_CHECKING:
    from assay.compare.line_diff import Span

SHOWN_DIFFERENCES = 10
SHOWN_LINES = 20
SHOWN_DIFF_LINES = 40
SHOWN_COLUMNS = 400
_SANITIZER = re.compile(r"(ERROR|WARNING): \w+Sanitizer")
# What explains a result begins below its duration.
INDENT = " " * 10


def first_line(text: str) -> str:
    return text.partition("\n")[0]


def job_label(spec: TestSpec | PlainPass, target: str | None) -> str:
    """The label that a result of this case would have."""
    return f"{spec.name} [{target}]" if target else spec.name


def reason_lines(jobs: Iterable[Job], reasons: Mapping[Key, str], styler: Styler) -> Iterator[str]:
    """Why each of these cases runs again."""
    for spec, target in jobs:
        if reason := reasons.get((spec.id, target)):
            yield f"{styler('RUNS'.rjust(9), 'cyan')} {one_line(job_label(spec, target))}: {one_line(reason)}"


def is_timed(result: Result) -> bool:
    """Whether its duration is to be printed."""
    return not result.details.get("untimed")


def result_line(result: Result, styler: Styler, word: str | None = None) -> str:
    """Its status, or else `word`, then its duration and its name."""
    duration = show_duration(result.duration_ms / 1000) if is_timed(result) else ""
    line = _case_line(styler.status(result.status, word), duration, result.label, styler)
    if result.reused:
        line += styler("  (reused)", "dim")
    if result.flaky:
        line += styler(f"  (flaky: good on attempt {result.attempt})", "yellow")
    return line


def plain_pass_line(case: PlainPass, styler: Styler) -> str:
    duration = show_duration(case.duration_ms / 1000)
    return _case_line(styler.status(case.status), duration, job_label(case, case.target), styler)


def _case_line(status: str, duration: str, label: str, styler: Styler) -> str:
    return f"{status} {styler(duration.rjust(8), 'dim')}  {one_line(label)}"


def explain_result(result: Result, styler: Styler, *, whole: bool = False, log_command: str = "assay log") -> list[str]:
    """Its reason, input, differences and output, without indentation.

    Unless `whole`, long parts are cut, and the last line says that `log_command` shows the rest.
    """
    text = _ResultText(styler, whole=whole)
    text.lines += sanitize(result.reason).splitlines()
    text.add_block(result.input_title, result.input, from_the_end=False)
    text.add_differences(result.differences)
    # A diff already says what matters of the output.
    if whole or not result.differences:
        text.add_block("stdout", result.stdout)
    text.add_block("stderr", result.stderr)
    if excerpt := result.details.get("excerpt"):
        text.add_block(excerpt["title"], excerpt["text"])
    if text.is_cut:
        text.lines.append(f"{styler('the rest:', 'dim')} {one_line(log_command)}")
    return text.lines


class _ResultText:
    def __init__(self, styler: Styler, *, whole: bool) -> None:
        self.lines: list[str] = []
        self.is_cut = False
        self._styler = styler
        self._whole = whole

    def add_differences(self, differences: Sequence[Difference]) -> None:
        styler = self._styler
        shown = differences if self._whole else differences[:SHOWN_DIFFERENCES]
        for difference in shown:
            heading = styler(one_line(difference.path), "bold")
            if difference.note:
                heading += styler(f"  {one_line(difference.note)}", "dim")
            if difference.diff:
                self.lines.append(f"{heading}  {styler('- expected', 'green')} {styler('+ actual', 'red')}")
                self._add_diff(difference.diff)
            else:
                self.lines.append(heading)
                self.lines.append("  " + styler(f"expected: {_side(difference.expected)}", "green"))
                self.lines.append("  " + styler(f"  actual: {_side(difference.actual)}", "red"))
        self._add_cut(len(differences) - len(shown), "more difference")

    def _add_diff(self, diff: str) -> None:
        from assay.compare.line_diff import changed_words

        lines = sanitize(diff, prefixed=True).expandtabs().split("\n")
        shown = lines if self._whole else lines[:SHOWN_DIFF_LINES]
        changed = changed_words(shown)
        for index, line in enumerate(shown):
            self.lines += [self._bar + part for part in _diff_line(line, changed.get(index, []), self._styler)]
        self._add_cut(len(lines) - len(shown), "more line")

    def add_block(self, title: str, text: str, *, from_the_end: bool = True) -> None:
        if not text.strip():
            return
        title = one_line(title)
        lines = sanitize(text, prefixed=True).rstrip("\n").split("\n")
        if not self._whole and len(lines) > SHOWN_LINES:
            self.is_cut = True
            which, start = _telling_part(lines) if from_the_end else (f"first {SHOWN_LINES} lines", 0)
            title += f" ({which})"
            lines = lines[start : start + SHOWN_LINES]
        self.lines.append(self._styler(f"{title}:", "dim"))
        for line in lines:
            if not self._whole and len(line) > SHOWN_COLUMNS:
                self.is_cut = True
                line = line[:SHOWN_COLUMNS] + "..."
            self.lines.append(self._bar + line)

    @property
    def _bar(self) -> str:
        """It keeps a test's output from passing for ours, or for a command to a CI server."""
        return self._styler("  | ", "dim")

    def _add_cut(self, count: int, noun: str) -> None:
        if count:
            self.is_cut = True
            self.lines.append(self._styler(f"... {plural(count, noun)}", "dim"))


def _telling_part(lines: Sequence[str]) -> tuple[str, int]:
    """Which lines of an output to show, in words, and where they start. A sanitizer's report ends in a legend."""
    for index, line in enumerate(lines[:-SHOWN_LINES]):
        if _SANITIZER.search(line):
            return f"{SHOWN_LINES} lines from line {index + 1}", index
    return f"last {SHOWN_LINES} lines", len(lines) - SHOWN_LINES


def _side(excerpt: str | None) -> str:
    return one_line(excerpt or "(absent)")


def _diff_line(line: str, spans: Sequence[Span], styler: Styler) -> list[str]:
    """The line, with its changed words in inverse. Without colour, a second line points at them."""
    if line.startswith(" "):
        return [line]
    colour = {"-": "green", "+": "red"}.get(line[:1], "dim")
    painted = marks = ""
    done = 0
    for start, stop in spans:
        same, changed = line[done:start], line[start:stop]
        painted += styler(same, colour) + styler(changed, colour, "inverse")
        marks += " " * columns_of(same) + "^" * columns_of(changed)
        done = stop
    painted += styler(line[done:], colour)
    return [painted, marks] if marks and not styler.has_colour else [painted]


def captures(results: Iterable[Result], streams: str, styler: Styler) -> Iterator[str]:
    """The whole output of each result. `streams` holds o for stdout and e for stderr."""
    for result in results:
        stdout = result.stdout if "o" in streams else ""
        stderr = result.stderr if "e" in streams else ""
        if (stdout + stderr).strip():
            bare = dataclasses.replace(result, reason="", differences=(), input="", stdout=stdout, stderr=stderr)
            yield from ["", result_line(result, styler).lstrip(), *explain_result(bare, styler, whole=True)]


def slowest(results: Iterable[Result], count: int, styler: Styler) -> Iterator[str]:
    """What `--durations` prints: the slowest results, or all of them if `count` is negative."""
    if count == 0:
        return
    ordered = sorted(results, key=lambda result: -result.duration_ms)
    if count > 0:
        ordered = ordered[:count]
    if ordered:
        yield from ["", styler("slowest cases:", "bold")]
    for result in ordered:
        # These times were asked for.
        yield result_line(dataclasses.replace(result, details={}), styler)
