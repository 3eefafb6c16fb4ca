"""A run as the terminal shows it: verdicts and the summary on stdout, warnings and errors on stderr."""

from __future__ import annotations

import contextlib
import os
import time
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TextIO

from assay.files.durations import show_duration
from assay.files.terminal import Styler, in_ci, is_terminal, one_line, plural, sanitize
from assay.model.events import CaseFinished, Event, Notice, RunFinished, Running, RunStarted, Tick
from assay.model.report import Report
from assay.model.results import Result
from assay.model.status import Status
from assay.report.result_text import result_line
from assay.report.summary import MOST_BLOCKED_ALIKE, summary_lines

if TYPE_CHECKING:
    from assay.report.rerun import RerunCommands

_INDENT = " " * 10
_SLOW_EVERY_S = 60


class Style(NamedTuple):
    colour: bool | None = None
    live: bool | None = None
    """None: on a terminal, outside CI."""
    animate: bool = True
    verbosity: int = 0
    """Below 0, only what is bad, and warnings. Above, every case, mask and suite."""


class Terminal:
    def __init__(self, out: TextIO, err: TextIO, style: Style, *, moved: bool = False) -> None:
        """`moved`: the user's shell is in another folder than this process."""
        self._out = out
        self._err = err
        self._verbosity = style.verbosity
        self._paint = Styler(out, style.colour)
        self._paint_err = Styler(err, style.colour)
        live = is_terminal(out) and not in_ci() if style.live is None else style.live
        self._progress: Progress | None = None
        if live:
            self._progress = Progress(out, self._paint, animate=style.animate)
        self._lists_good = style.verbosity > 0 or (style.verbosity == 0 and not live)
        self._moved = moved
        self._lines: list[str] = []
        self._counts = Counter[str]()
        self._blocked = Counter[tuple[str | None, str]]()
        self._slow: dict[str, int] = {}

    def __call__(self, event: Event) -> None:
        if isinstance(event, CaseFinished):
            self._case(*event)
        elif isinstance(event, Tick):
            self._tick(event.running)
        elif isinstance(event, RunStarted):
            self._start(event)
        elif isinstance(event, Notice):
            self._flush()
            _write(self._err, self._paint_err.problem(event.problem, is_error=event.is_error) + "\n")
        elif isinstance(event, RunFinished):
            self._summarise(event.report, highlights=bool(event.report.targets))

    def show(self, report: Report) -> None:
        """A run that is over. Unless verbose, only the cases that have something to say are listed."""
        self._report = report
        self._lists_good = self._verbosity > 0
        for result in report.results:
            self._case(result, True)
        for is_error, problems in ((False, report.warnings), (True, report.errors)):
            for problem in problems:
                self(Notice(problem, is_error))
        self._summarise(report, highlights=True)

    def _flush(self, footer: str = "", erase: str | None = None) -> None:
        if erase is None:
            erase = self._progress.erase() if self._progress else ""
        _write(self._out, erase + "".join(line + "\n" for line in self._lines) + footer)
        self._lines.clear()

    def _start(self, event: RunStarted) -> None:
        report = self._report = event.report
        self._total = len(event.jobs)
        if self._total and self._verbosity >= 0:
            what = f"{plural(self._total, 'case')} from {plural(len(report.suites), 'suite')}"
            self._lines.append(self._paint(f"Running {what} on {plural(report.parallelism, 'worker')}", "bold"))
            self._flush()

    def _tick(self, running: Sequence[Running]) -> None:
        if self._progress:
            erase = self._progress.erase()
            self._flush(
                self._progress.draw(self._counts, self._total, running, time.time() - self._report.started),
                erase,
            )
            return
        for label, seconds in running:
            if (periods := int(seconds // _SLOW_EVERY_S)) > self._slow.get(label, 0):
                self._slow[label] = periods
                self._lines.append(f"{'SLOW':>9} {show_duration(seconds):>8}  {one_line(label)} is still running")
        self._flush()

    def _case(self, result: Result, final: bool) -> None:
        styler, untimed = self._paint, self._report.untimed
        if not final:
            self._lines.append(result_line(result, styler, "RETRY", untimed) + styler(f"  ({result.status})", "dim"))
            return
        self._counts[result.status] += 1
        if result.reason and self._verbosity <= 0 and self._is_one_of_many(result):
            return
        noteworthy = result.bad or result.flaky or result.warnings or (result.reason and self._verbosity >= 0)
        if not (noteworthy or self._lists_good):
            return
        self._lines.append(result_line(result, styler, untimed=untimed))
        if not noteworthy:
            return
        from assay.report.result_text import explain_result

        detail = explain_result(result, styler) if result.bad else sanitize(result.reason).splitlines()
        for warning in result.warnings:
            detail += f"{styler('warning:', 'yellow')} {sanitize(warning)}".splitlines()
        if result.bad and result.status not in (Status.CANCELLED, Status.BLOCKED):
            detail += [f"{styler('rerun:', 'dim')} {one_line(self._commands.rerun(result))}"]
        self._lines += [_INDENT + line for line in detail]

    @cached_property
    def _commands(self) -> RerunCommands:
        from assay.report.rerun import RerunCommands

        report = self._report
        return RerunCommands(report.root, report.suites, report.rerun_options, moved=self._moved)

    def _is_one_of_many(self, result: Result) -> bool:
        """The summary counts these."""
        if result.status is Status.BLOCKED and result.bad:
            self._blocked[result.target, result.reason] += 1
            return self._blocked[result.target, result.reason] > MOST_BLOCKED_ALIKE
        return result.status is Status.CANCELLED and not result.duration_ms

    def _summarise(self, report: Report, *, highlights: bool) -> None:
        self._lines += summary_lines(report, self._paint, self._verbosity, highlights=highlights)
        self._flush()


def _write(stream: TextIO, text: str) -> None:
    # A reader that has gone, as with `| head`, must not cost the results.
    if text:
        with contextlib.suppress(OSError):
            stream.write(text)
            stream.flush()


_SPINNER = "|/-\\"
_BAR_WIDTH = 24
_MOST_RUNNING = 8


class Progress:
    def __init__(self, stream: TextIO, styler: Styler, *, animate: bool) -> None:
        self._stream = stream
        self._paint = styler
        self._animate = animate
        self._height = 0
        self._frame = 0

    def erase(self) -> str:
        """What to write to take the lines away again."""
        height, self._height = self._height, 0
        return f"\x1b[{height}F\x1b[J" if height else ""

    def draw(self, counts: Counter[str], total: int, running: Sequence[Running], elapsed_s: float) -> str:
        styler = self._paint
        self._frame += 1
        done = min(counts.total(), total)
        filled = _BAR_WIDTH * done // max(total, 1)
        bar = styler("=" * filled, "cyan") + styler("." * (_BAR_WIDTH - filled), "dim")
        spinner = f"{_SPINNER[self._frame % len(_SPINNER)]} " if self._animate else ""
        lines = [f"{spinner}[{bar}] {done}/{total}  {show_duration(elapsed_s)}  {styler.counts(counts)}"]
        room = max(min(_MOST_RUNNING, self._rows() - 4), 0)
        for label, seconds in sorted(running, key=lambda case: -case.seconds)[:room]:
            lines.append(
                f"{styler('  running', 'cyan')} {styler(f'{show_duration(seconds):>8}', 'dim')}  {one_line(label)}"
            )
        if len(running) > room:
            lines.append(styler(f"  and {len(running) - room} more", "dim"))
        self._height = len(lines)
        # With wrapping off the terminal cuts long lines itself, so each takes exactly one row.
        return "\x1b[?7l" + "\n".join(lines) + "\x1b[?7h\n"

    def _rows(self) -> int:
        try:
            return os.get_terminal_size(self._stream.fileno()).lines or 24
        except (OSError, ValueError):
            return 24
