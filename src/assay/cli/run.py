"""`assay run`."""

import contextlib
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, TextIO

import click

from assay.api.keywords import Cases
from assay.api.options import COLOURS, check_options
from assay.api.request import build_request
from assay.api.run import run_request
from assay.cli.command import Command, has_moved, open_project, paths_argument
from assay.files.terminal import Styler, in_github_actions, print_problems
from assay.model.events import CaseFinished, Event, Listener, RunFinished
from assay.model.problems import AssayError
from assay.model.report import Report
from assay.model.status import ExitStatus
from assay.plugins.formats import Format
from assay.plugins.manager import built_in_formats
from assay.project.project import Project
from assay.report.files import takes_stdout
from assay.report.terminal import Style, Terminal

RUN_STAGES = ("collect", "select", "plan", "run", "show")


@click.command("run", cls=Command, takes=RUN_STAGES)
@paths_argument
@click.option("--watch-iteration", type=int, hidden=True)
def run_command(paths: tuple[str, ...], watch_iteration: int | None, options: dict[str, Any]) -> int:
    """Run tests, and report what they found.

    A PATH is searched for tests, and a NAME is a case as `assay list` shows it.
    """
    if watch_iteration is None:
        return run_as_command(*paths, **options)
    from assay.watch.iterations import WatchIteration

    with WatchIteration.received(watch_iteration) as iteration:
        project = Project(iteration.paths, iteration.given)
        _run(project, iteration.paths, iteration.given, [], iteration)
    return ExitStatus.GOOD


def run_as_command(*paths: Cases, listener: Listener | None = None, **options: Any) -> int:
    """What `assay run` does, with all that it prints, for a format's own command. Gives the exit status."""
    if options.get("watch"):
        from assay.watch.loop import keep_watch

        return keep_watch(paths, options, has_moved())
    formats = built_in_formats()
    try:
        project = open_project(paths, options)
        formats = project.plugins.formats
        report = _run(project, paths, options, [listener] if listener else [], None)
        assert report
    except AssayError as error:
        status = _other_status(formats, options, None)
        if status is None:
            raise
        print_problems([error.problem], ())
        return status
    if options.get("empty_ok") and not report.results and report.exit_code == ExitStatus.NOTHING_RAN:
        return ExitStatus.GOOD
    status = _other_status(formats, options, report)
    return report.exit_code if status is None else status


def _other_status(formats: Sequence[Format], options: Mapping[str, Any], report: Report | None) -> int | None:
    statuses = (format.exit_status(options, report) for format in formats if format.exit_status)
    return next((status for status in statuses if status is not None), None)


def _run(
    project: Project, paths: Sequence[Cases], given: Mapping[str, Any], listeners: list[Listener], iteration: Any
) -> Report | None:
    """`iteration` is the WatchIteration that this run is, if it is one. Only such a run may give no report."""
    request = build_request(project, paths, given)
    options = check_options(given, project.plugins.formats, allow_extra=True)
    style = _style(options, project.defaults)
    output = options.get("output") or project.defaults.get("output", "human")
    if takes_stdout(request.reports) and output != "human":
        raise AssayError(f"a report and --output {output} would both go to stdout", help="give the report a file")
    stream = sys.stdout if output == "human" and not takes_stdout(request.reports) else sys.stderr
    moved = iteration.moved if iteration else has_moved()
    terminal = Terminal(stream, sys.stderr, style, moved=moved, workspace=os.fspath(given.get("workspace") or ""))
    printers = {"human": [], "json": [_print_document], "jsonl": [_print_line]}[output]
    listeners = [terminal, *printers, *listeners]
    styler = Styler(stream, style.colour)

    run = iteration.run if iteration else run_request
    report = run(project, request, listeners)

    if report is None:
        print("Nothing to run: all that the cases read is as it was.", file=stream, flush=True)
    else:
        if in_github_actions():
            from assay.report.github import tell_github

            tell_github(report, stream)
        _print_appendices(report, options, stream, styler)
    if iteration:
        for line in iteration.standing(report.results if report else [], styler):
            print(line, file=stream, flush=True)
    return report


def _style(options: Mapping[str, Any], defaults: Mapping[str, Any]) -> Style:
    verbosity = defaults.get("verbosity", 0)
    if "verbose" in options or "quiet" in options:
        verbosity = options.get("verbose", 0) - options.get("quiet", 0)
    return Style(
        colour=COLOURS[options["color"]] if "color" in options else defaults.get("color"),
        live=defaults.get("live"),
        animate=defaults.get("animate", True),
        verbosity=verbosity,
    )


def _print_appendices(report: Report, options: Mapping[str, Any], stream: TextIO, styler: Styler) -> None:
    streams = options.get("show_capture", "no").removeprefix("no")
    durations = options.get("durations", 0)
    if streams or durations:
        from assay.report.result_text import captures, slowest

        bad = [result for result in report.results if result.bad]
        lines = [*captures(bad, streams, styler), *slowest(report.results, durations, styler)]
        with contextlib.suppress(OSError):
            stream.writelines(f"{line}\n" for line in lines)


def _print_document(event: Event) -> None:
    if isinstance(event, RunFinished):
        from assay.report.json_report import render_json

        sys.stdout.writelines(render_json(event.report))


def _print_line(event: Event) -> None:
    if isinstance(event, CaseFinished) and event.final:
        from assay.report.json_report import encode, result_entry

        print(encode(result_entry(event.result)), flush=True)
