"""`assay report`."""

import os
import pathlib
import sys
import webbrowser
from collections.abc import Iterator, Sequence
from typing import Any

import click

from assay.api.options import COLOURS
from assay.api.reporting import LATEST, is_file, latest_results, load_report, read_source
from assay.cli.command import Command
from assay.files.durations import show_duration
from assay.files.terminal import Styler, in_github_actions, one_line, plural, print_lines, print_problems
from assay.model.problems import AssayError, Problem
from assay.model.report import Report
from assay.model.status import ExitStatus
from assay.project.project import Project
from assay.report.comparison import compare, comparison_lines
from assay.report.files import (
    STDOUT,
    ReportFile,
    default_file,
    discard_reports,
    prepare_reports,
    takes_stdout,
    write_reports,
)
from assay.report.github import tell_github
from assay.report.summary import MOST_LISTED, all_warnings, file_lines, verdict
from assay.report.terminal import Style, Terminal
from assay.workspace.runs import StoredRun, stored_runs
from assay.workspace.store import reading

_STATES = {"running": "still going", "killed": "killed", "pruned": "partly pruned"}


@click.command("report", cls=Command, takes=["reports", "color", "verbose", "quiet"])
@click.argument("sources", metavar="[RUN | FILE.json]...", nargs=-1)
@click.option("--open", "in_browser", is_flag=True, help="Write the HTML report and open it.")
@click.option("--compare", "comparing", is_flag=True, help="Show what changed from A to B, or to the latest run.")
@click.option("--list", "listing", is_flag=True, help="List the stored runs.")
@click.option("--across-runs", is_flag=True, help="Take the latest result of every case, from whichever run.")
def report_command(
    sources: tuple[str, ...],
    in_browser: bool,
    comparing: bool,
    listing: bool,
    across_runs: bool,
    options: dict[str, Any],
) -> int:
    """Show, compare or merge runs that are over.

    A RUN is an id, the start of one, or how many runs back: 1 is the one before the latest. Without any, the latest.
    Several, such as the JSON reports of shards, are merged into one.
    """
    verbosity = options.pop("verbose", 0) - options.pop("quiet", 0)
    style = Style(colour=COLOURS[options.pop("color", "auto")], live=False, verbosity=verbosity)
    wanted = list(options.pop("reports", ()))
    project = Project((), options)
    asks_for_a_report = wanted or in_browser or across_runs
    if (listing and (asks_for_a_report or comparing or sources)) or (comparing and asks_for_a_report):
        raise AssayError("--list and --compare only print, and go with no other request", help="use one command each")
    if across_runs and sources:
        raise AssayError("--across-runs takes no run and no file", help="leave out one or the other")
    if listing:
        return _list_runs(project, style)
    if comparing:
        return _compare(project, sources, style)

    if in_browser and not any(kind == "html" and path != STDOUT for kind, path in wanted):
        wanted.append(("html", _own_page(project)))
    wanted = prepare_reports(wanted)
    inputs = {os.path.realpath(source) for source in sources if is_file(source)}
    for _, path in wanted:
        if os.path.realpath(path) in inputs:
            raise AssayError("would be both read and replaced", path, help="write the merged report somewhere else")
    if inputs and all(map(os.path.isfile, inputs)):
        # The command stands even if a part turns out to be cut short, and then no green report may remain.
        discard_reports(wanted)
    report = latest_results(**options) if across_runs else load_report(*sources, **options)
    discard_reports(wanted)
    write_reports(
        report, wanted, fail=report.errors.append, written=lambda kind, path: report.files.append((kind, path))
    )
    _show(report, style, wanted, in_full=bool(inputs) or not wanted)
    if in_browser:
        _open_in_browser(report)
    return report.exit_code


def _own_page(project: Project) -> str:
    """Where `--open` puts the page. Making a workspace just for it would make the current folder a project's root."""
    if os.access(project.workspace, os.W_OK):
        return os.path.join(project.workspace, "report.html")
    return default_file("html")


def _show(report: Report, style: Style, wanted: Sequence[ReportFile], *, in_full: bool) -> None:
    stream = sys.stderr if takes_stdout(wanted) else sys.stdout
    if in_full:
        Terminal(stream, sys.stderr, style).show(report)
        if in_github_actions():
            tell_github(report, stream)
    else:
        # The run itself has shown its cases.
        print_problems(report.errors, all_warnings(report))
        styler = Styler(stream, style.colour)
        print(*file_lines(report, styler), verdict(report, styler), sep="\n", file=stream, flush=True)


def _open_in_browser(report: Report) -> None:
    path = next((path for kind, path in report.files if kind == "html"), None)
    if path and not webbrowser.open(pathlib.Path(path).as_uri()):
        warning = Problem("no browser could be started", path, help="open the file yourself, or set BROWSER")
        print_problems((), [warning])


def _compare(project: Project, sources: Sequence[str], style: Style) -> int:
    if len(sources) > 2:
        raise AssayError("--compare takes two runs: the earlier, then the later", help="merge shards into a file first")
    earlier = sources[0] if sources else "1"
    later = sources[1] if len(sources) == 2 else LATEST
    before, after = read_source(project, earlier), read_source(project, later)
    if len(sources) < 2 and before.run_id == after.run_id:
        raise AssayError(f"{earlier} is the latest run itself", help="name an earlier one: 1 is the one before it")
    comparison = compare(before, after)
    print_problems([*after.errors, *comparison.errors], [*before.errors, *all_warnings(after)])
    limit = None if style.verbosity > 0 else MOST_LISTED
    print_lines(comparison_lines(comparison, Styler(sys.stdout, style.colour), limit))
    return comparison.exit_code


def _list_runs(project: Project, style: Style) -> int:
    with reading(project.workspace) as store:
        runs = stored_runs(store) if store else []
    if runs:
        print_lines(_run_lines(runs, Styler(sys.stdout, style.colour)))
    else:
        print("no runs are stored")
    return ExitStatus.GOOD


def _run_lines(runs: Sequence[StoredRun], styler: Styler) -> Iterator[str]:
    yield styler(f"back  {'run':<22}  {'status':<13}  cases", "dim")
    for back, run in enumerate(runs):
        summary = run.summary
        if run.state != "whole":
            status = _STATES[run.state]
        elif summary["signal"]:
            status = "interrupted"
        else:
            status = summary["status"]
        colour = "green" if status == "success" else "red"
        line = f"{back:>4}  {run.run_id}  {styler(status.ljust(13), colour)}"
        if summary:
            line += f"  {summary['passed']} good of {plural(summary['total_scenarios'], 'case')}"
            line += f" in {show_duration(summary['duration_ms'] / 1000)}"
            if summary["targets"]:
                line += styler(f"  {one_line(', '.join(summary['targets']))}", "dim")
        yield line.rstrip()
