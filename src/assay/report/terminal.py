"""A run as the terminal shows it: verdicts and the summary on stdout, warnings and errors on stderr."""

import contextlib
import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TextIO

from assay.files.durations import show_duration
from assay.files.terminal import Styler, in_ci, is_terminal, one_line, plural, sanitize
from assay.model.events import CaseFinished, Event, Notice, RunFinished, Running, RunStarted, Tick
from assay.model.report import Report
from assay.model.results import Key, Result
from assay.model.status import Status
from assay.report.result_text import INDENT, reason_lines, result_line
from assay.report.summary import closing_lines, overview_lines

_MOST_BLOCKED_ALIKE = 2
_SLOW_EVERY_S = 60
_SPINNER = "|/-\\"
_BAR_WIDTH = 24
_MOST_RUNNING = 8
_USUAL_ROWS = 24


class Style(NamedTuple):
    colour: bool | None = None
    live: bool | None = None
    """None: on a terminal, outside CI."""
    animate: bool = True
    verbosity: int = 0
    """Below 0, only what is bad, and warnings. Above, every case, mask and suite. Above 1, nothing is cut."""


class Terminal:
    """The listener that prints a run."""

    def __init__(self, out: TextIO, err: TextIO, style: Style, *, moved: bool = False, workspace: str = "") -> None:
        """`moved`: the user's shell is in another folder than this process. `workspace` is the one that they named."""
        self._workspace = workspace
        self._out = out
        self._err = err
        self._verbosity = style.verbosity
        self._styler = Styler(out, style.colour)
        self._err_styler = Styler(err, style.colour)
        live = style.live
        if live is None:
            live = is_terminal(out) and not in_ci()
        self._progress = Progress(out, self._styler, animate=style.animate) if live else None
        self._lists_good = style.verbosity > 0 or (style.verbosity == 0 and not live)
        self._moved = moved
        self._lines: list[str] = []
        self._notes_shown = 0
        self._blocked = Counter[tuple[str | None, str]]()
        self._slow_periods: dict[str, int] = {}

    def __call__(self, event: Event) -> None:
        if isinstance(event, CaseFinished):
            if event.final:
                self._show_case(event.result)
            else:
                self._show_retry(event.result)
        elif isinstance(event, Tick):
            self._tick(event.running)
        elif isinstance(event, RunStarted):
            self._start(event)
        elif isinstance(event, Notice):
            self._flush()
            _write(self._err, self._err_styler.problem(event.problem, is_error=event.is_error) + "\n")
        elif isinstance(event, RunFinished):
            self._summarise(event.report, highlights=bool(event.report.targets))

    def show(self, report: Report) -> None:
        """Print a run that is over. Unless verbose, only the cases that have something to say are listed."""
        self._report = report
        self._lists_good = self._verbosity > 0
        for result in report.results:
            self._show_case(result)
        for problem in report.warnings:
            self(Notice(problem))
        for problem in report.errors:
            self(Notice(problem, is_error=True))
        self._summarise(report, highlights=True)

    def _start(self, event: RunStarted) -> None:
        report = self._report = event.report
        self._total = len(event.jobs)
        if self._total and self._verbosity >= 0:
            what = f"{plural(self._total, 'case')} from {plural(len(report.suites), 'suite')}"
            self._lines.append(self._styler(f"Running {what} on {plural(report.parallelism, 'worker')}", "bold"))
            # Now, in case the run is killed: a note may say how to repeat it.
            self._lines += map(one_line, report.notes)
            self._notes_shown = len(report.notes)
            if self._verbosity > 0:
                self._lines += reason_lines(event.jobs, report.reasons_to_run, self._styler)
            self._flush()

    def _tick(self, running: Sequence[Running]) -> None:
        if self._progress:
            erase = self._progress.erase()
            footer = self._progress.draw(self._total, running, time.time() - self._report.started)
            _write(self._out, erase + self._take_lines() + footer)
            return
        for label, seconds in running:
            periods = int(seconds // _SLOW_EVERY_S)
            if periods > self._slow_periods.get(label, 0):
                self._slow_periods[label] = periods
                self._lines.append(f"{'SLOW':>9} {show_duration(seconds):>8}  {one_line(label)} is still running")
        self._flush()

    def _show_retry(self, result: Result) -> None:
        self._lines.append(result_line(result, self._styler, "RETRY") + self._styler(f"  ({result.status})", "dim"))

    def _show_case(self, result: Result) -> None:
        if self._progress:
            self._progress.count(result)
        if result.bad:
            self._show_bad_case(result)
            return
        if result.reused and self._verbosity <= 0 and not result.warnings:
            return
        noteworthy = result.flaky or result.warnings or (result.reason and self._verbosity >= 0)
        if noteworthy or self._lists_good:
            self._lines.append(result_line(result, self._styler))
        if noteworthy:
            self._lines += [INDENT + line for line in sanitize(result.reason).splitlines()]
            self._show_warnings(result)

    def _show_bad_case(self, result: Result) -> None:
        """One line. What went wrong comes at the end, once for each cause."""
        if self._verbosity <= 0 and self._is_one_of_many(result):
            return
        self._lines.append(result_line(result, self._styler))
        self._show_warnings(result)

    def _is_one_of_many(self, result: Result) -> bool:
        """Whether to leave it to its cause, which counts such results."""
        if result.status is Status.BLOCKED:
            self._blocked[result.target, result.reason] += 1
            return self._blocked[result.target, result.reason] > _MOST_BLOCKED_ALIKE
        return result.status is Status.CANCELLED and not result.duration_ms

    def _show_warnings(self, result: Result) -> None:
        for warning in result.warnings:
            text = f"{self._styler('warning:', 'yellow')} {sanitize(warning)}"
            self._lines += [INDENT + line for line in text.splitlines()]

    def _summarise(self, report: Report, *, highlights: bool) -> None:
        styler, verbosity = self._styler, self._verbosity
        notes = report.notes[self._notes_shown :]
        self._lines += overview_lines(report, styler, verbosity, highlights=highlights, notes=notes)
        if any(result.bad for result in report.results):
            self._lines += self._cause_lines(report)
        self._lines += closing_lines(report, styler, verbosity)
        self._flush()

    def _cause_lines(self, report: Report) -> Iterator[str]:
        # A run that passes need not load these.
        from assay.report.cause_text import cause_lines
        from assay.report.rerun import LONGEST_IN_A_FILE, LONGEST_ON_A_SCREEN, RerunCommands

        longest = LONGEST_IN_A_FILE if in_ci() else LONGEST_ON_A_SCREEN
        commands = RerunCommands(report, moved=self._moved, workspace=self._workspace, longest=longest)
        return cause_lines(report, commands, self._styler, self._verbosity)

    def _flush(self) -> None:
        erase = self._progress.erase() if self._progress else ""
        _write(self._out, erase + self._take_lines())

    def _take_lines(self) -> str:
        text = "".join(line + "\n" for line in self._lines)
        self._lines.clear()
        return text


def _write(stream: TextIO, text: str) -> None:
    # A reader that has gone, as with `| head`, must not cost the results.
    if text:
        with contextlib.suppress(OSError):
            stream.write(text)
            stream.flush()


class Progress:
    """The lines at the foot of a terminal that are redrawn while a run goes on."""

    def __init__(self, stream: TextIO, styler: Styler, *, animate: bool) -> None:
        self._stream = stream
        self._styler = styler
        self._animate = animate
        self._statuses: dict[Key, Status] = {}
        self._counts = Counter[str]()
        self._height = 0
        self._frame = 0

    def count(self, result: Result) -> None:
        """A case's second final result replaces its first."""
        if earlier := self._statuses.get(result.key):
            self._counts[earlier] -= 1
        self._statuses[result.key] = result.status
        self._counts[result.status] += 1

    def erase(self) -> str:
        """What to write to take the lines away again."""
        height, self._height = self._height, 0
        return f"\x1b[{height}F\x1b[J" if height else ""

    def draw(self, total: int, running: Sequence[Running], elapsed_s: float) -> str:
        styler = self._styler
        self._frame += 1
        done = min(self._counts.total(), total)
        filled = _BAR_WIDTH * done // max(total, 1)
        bar = styler("=" * filled, "cyan") + styler("." * (_BAR_WIDTH - filled), "dim")
        spinner = f"{_SPINNER[self._frame % len(_SPINNER)]} " if self._animate else ""
        lines = [f"{spinner}[{bar}] {done}/{total}  {show_duration(elapsed_s)}  {styler.counts(self._counts)}"]
        room = max(min(_MOST_RUNNING, self._rows() - 4), 0)
        for label, seconds in sorted(running, key=lambda case: -case.seconds)[:room]:
            duration = styler(show_duration(seconds).rjust(8), "dim")
            lines.append(f"{styler('  running', 'cyan')} {duration}  {one_line(label)}")
        if len(running) > room:
            lines.append(styler(f"  and {len(running) - room} more", "dim"))
        self._height = len(lines)
        # With wrapping off the terminal cuts long lines itself, so each takes exactly one row.
        return "\x1b[?7l" + "\n".join(lines) + "\x1b[?7h\n"

    def _rows(self) -> int:
        try:
            return os.get_terminal_size(self._stream.fileno()).lines or _USUAL_ROWS
        except (OSError, ValueError):
            return _USUAL_ROWS
