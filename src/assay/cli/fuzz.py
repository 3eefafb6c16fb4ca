"""`assay fuzz`."""

import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

import click

from assay.api.keywords import Cases, Path
from assay.api.options import COLOURS
from assay.cli.command import Command, open_project
from assay.files.durations import show_duration
from assay.files.paths import from_here
from assay.files.terminal import Styler, fit, is_terminal, one_line, plural, print_lines, print_problems, sanitize
from assay.search.outcome import FuzzReport, Reported

_TAKES = (
    "fuzz", "collect", "keywords", "tags", "targets", "jobs", "timeout", "timeouts", "recursive", "resources",
    "pool_file", "cluster", "color",
)  # fmt: skip
_LOG_EVERY_S = 10.0
_DETAIL_LINES = 12
_INPUT_CHARACTERS = 2000


@click.command("fuzz", cls=Command, takes=_TAKES)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--against", metavar="NAME", help="A second target, which must answer as the first does.")
@click.option("--budget", metavar="N|TIME", help="Inputs to try, or a time such as 2m.  [default: 2000]")
@click.option("--seed", metavar="S", type=int, help="Repeat the search that printed this seed.")
@click.option("--out", metavar="DIR", required=True, help="Where findings are written, as a suite.")
def fuzz_command(paths: tuple[str, ...], options: dict[str, Any], **own: Any) -> int:
    """Search for inputs that break a program, or on which two differ.

    Exits 1 with findings, 0 with none, and 2 if it could not search. --timeout is the limit for one input.
    """
    return fuzz_as_command(*paths, **own, **options)


def fuzz_as_command(*paths: Cases, out: Path, run_with: Sequence[str] = (), **options: Any) -> int:
    """What `assay fuzz` does, with all that it prints, for a format's own command. Gives the exit status.

    `run_with` takes the place of `--target NAME` in the line that says how to run the findings.
    """
    # `assay --help` loads every command, and need not load this.
    from assay.api.fuzz import OWN_OPTIONS, fuzz_project

    own = {name: options.pop(name) for name in OWN_OPTIONS if name in options}
    project = open_project(paths, options)
    progress = _Progress()
    try:
        report = fuzz_project(project, paths, options, out=out, progress=progress.show, **own)
    finally:
        progress.clear()
    print_lines(_lines(report, run_with, Styler(sys.stdout, COLOURS[options.get("color", "auto")])))
    hide = project.secrets.hide_in_problem
    print_problems(map(hide, report.errors), map(hide, report.warnings))
    return report.exit_code


class _Progress:
    """One line that is redrawn on a terminal. A log gets a line now and then."""

    def __init__(self) -> None:
        self._is_live = is_terminal(sys.stderr)
        self._styler = Styler(sys.stderr)
        self._stage = ""
        self._due = 0.0

    def show(self, report: FuzzReport) -> None:
        now = time.monotonic()
        if report.stage == self._stage and now < self._due:
            return
        self._stage = report.stage
        self._due = now + (0.1 if self._is_live else _LOG_EVERY_S)
        line = _status(report)
        if self._is_live:
            line = f"\r\x1b[K{fit(line, self._styler.width - 1, self._styler)}"
        print(line, end="" if self._is_live else "\n", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._is_live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _status(report: FuzzReport) -> str:
    if report.stage == "searching":
        return f"searching with seed {report.seed}: {_reach(report)}, {plural(report.causes, 'cause')}"
    if report.stage == "shrinking":
        hint = " (Ctrl-C again writes them as they are)" if report.signal else ""
        return f"shrinking: {report.examined} of {plural(report.causes, 'cause')}{hint}"
    return "checking the written cases"


def _reach(report: FuzzReport) -> str:
    reach = f"{plural(report.tried, 'input')}, {report.accepted / max(report.tried, 1):.0%} accepted"
    if report.not_compared:
        reach += f", {report.not_compared:,} not compared"
    return reach


def _lines(report: FuzzReport, run_with: Sequence[str], styler: Styler) -> Iterator[str]:
    for each in report.findings:
        yield from _finding(each, styler(each.finding.fault.kind.upper(), "red", "bold"))
    for each in report.unconfirmed:
        yield from _finding(each, styler(f"UNCONFIRMED {each.finding.fault.kind}", "yellow", "bold"))
    verdict = plural(len(report.findings), "finding")
    if not report.findings:
        verdict = "Nothing found" if report.exit_code == 0 else "No verdict"
    if report.unconfirmed:
        verdict += f", {len(report.unconfirmed)} unconfirmed"
    if report.signal:
        verdict += " (interrupted)"
    yield f"{styler(verdict, 'bold')}: {_reach(report)}, in {show_duration(report.search_s)}, with --seed {report.seed}"
    if any(each.files for each in report.findings):
        target = ["--target", report.targets[-1]] if report.targets else []
        yield one_line(f"Run them: {shlex.join(['assay', 'run', from_here(report.out), *(run_with or target)])}")


def _finding(reported: Reported, label: str) -> Iterator[str]:
    finding = reported.finding
    where = f"{reported.suite} [{finding.target}]" if finding.target else reported.suite
    yield f"{label} {one_line(where)}: {one_line(finding.fault.cause)}"
    shown = reported.shown_input
    yield f"    input: {one_line(shown[:_INPUT_CHARACTERS])}{'...' if shown[_INPUT_CHARACTERS:] else ''}"
    for line in sanitize(finding.fault.detail).splitlines()[-_DETAIL_LINES:]:
        yield f"    | {line[:_INPUT_CHARACTERS]}"
    if reported.files:
        yield f"    case: {finding.name}"
    if reported.note:
        yield f"    {one_line(reported.note)}"
    yield ""
