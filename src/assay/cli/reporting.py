"""`assay report`."""

import os
import sys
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
    KINDS,
    STDOUT,
    default_file,
    discard_reports,
    prepare_reports,
    takes_stdout,
    write_reports,
)
from assay.report.summary import MOST_LISTED, file_lines, verdict, warnings_of
from assay.report.terminal import Style, Terminal
from assay.workspace.store import StoredRun, reading, stored_runs

_STATES = {"running": "still going", "killed": "killed", "pruned": "partly pruned"}


@click.command("report", cls=Command, takes=["reports", "color", "verbose", "quiet"])
@click.argument("sources", metavar="[RUN | FILE.json]...", nargs=-1)
@click.option("--open", "in_browser", is_flag=True, help="Write the HTML report and open it.")
@click.option("--compare", "comparing", is_flag=True, help="Show what changed from A to B, or to the latest run.")
@click.option("--list", "listing", is_flag=True, help="List the stored runs.")
@click.option("-o", "--output", "--output-dir", "--dest", "output", hidden=True)
def report_command(
    sources: tuple[str, ...],
    in_browser: bool,
    comparing: bool,
    listing: bool,
    output: str | None,
    options: dict[str, Any],
) -> int:
    """Show, compare or merge runs that are over.

    A RUN is an id, the start of one, or how many runs back: 1 is the one before the latest. Without any, the latest.
    Several, such as the JSON reports of shards, are merged into one.
    """
    verbosity = options.pop("verbose", 0) - options.pop("quiet", 0)
    style = Style(COLOURS[options.pop("color", "auto")], live=False, verbosity=verbosity)
    reports = options.pop("reports", ())
    project = Project((), options)
    kind, words = _canary_kind(sources, output)
    wanted = [*reports, *kind]
    if (listing or comparing) and (wanted or in_browser or (listing and (comparing or words))):
        raise AssayError("--list and --compare only print, and go with no other request", help="use one command each")
    if listing:
        with reading(project.workspace) as store:
            print_lines(_run_lines(stored_runs(store) if store else [], Styler(sys.stdout, style.colour)))
        return ExitStatus.GOOD
    if comparing:
        return _compare(project, words, style)
    if in_browser and not any(kind == "html" and path != STDOUT for kind, path in wanted):
        wanted.append(("html", _own_page(project)))
    wanted = prepare_reports(wanted)
    inputs = {os.path.realpath(word) for word in words if is_file(word)}
    for _, path in wanted:
        if os.path.realpath(path) in inputs:
            raise AssayError("would be both read and replaced", path, help="write the merged report somewhere else")
    if inputs and all(map(os.path.isfile, inputs)):
        # The command stands even if a part turns out to be cut short, and then no green report may remain.
        discard_reports(wanted)
    report = latest_results(**options) if kind and not words else load_report(*words, **options)
    discard_reports(wanted)
    write_reports(report, wanted, report.errors.append)
    _show(report, style, wanted, announce=bool(inputs) or not wanted)
    if in_browser:
        _open(next((path for kind, path in report.files if kind == "html"), None))
    return report.exit_code


def _canary_kind(sources: Sequence[str], output: str | None) -> tuple[list[tuple[str, str]], Sequence[str]]:
    """Canary's `report KIND [create] [-o PLACE]`, in which HTML and Markdown go to a folder."""
    if not sources or sources[0] not in KINDS:
        if output:
            raise AssayError("-o needs a kind of report before it", help="write --report KIND=FILE")
        return [], sources
    kind, *words = sources
    folder, name = os.path.split(path := default_file(kind))
    if output:
        is_folder = folder and output != STDOUT and not output.endswith(os.path.splitext(name)[1])
        path = os.path.join(output, name) if is_folder else output
    return [(kind, path)], words[words[:1] == ["create"] :]


def _own_page(project: Project) -> str:
    """Making a workspace just for this would make the current folder a project's root."""
    if os.access(project.workspace, os.W_OK):
        return os.path.join(project.workspace, "report.html")
    return default_file("html")


def _show(report: Report, style: Style, wanted: Sequence[tuple[str, str]], *, announce: bool) -> None:
    stream = sys.stderr if takes_stdout(wanted) else sys.stdout
    if announce:
        Terminal(stream, sys.stderr, style).show(report)
        if in_github_actions():
            from assay.report.github import tell_github

            tell_github(report, stream)
    else:
        # The run itself has shown its cases.
        print_problems(report.errors, [*report.warnings, *warnings_of(report.results)])
        styler = Styler(stream, style.colour)
        print(*file_lines(report, styler), verdict(report, styler), sep="\n", file=stream, flush=True)


def _open(path: str | None) -> None:
    import pathlib
    import webbrowser

    if path and not webbrowser.open(pathlib.Path(path).as_uri()):
        print_problems(
            (), [Problem("no browser could be started", path, help="open the file yourself, or set BROWSER")]
        )


def _compare(project: Project, words: Sequence[str], style: Style) -> int:
    if len(words) > 2:
        raise AssayError("--compare takes two runs: the earlier, then the later", help="merge shards into a file first")
    earlier, later = [*(words or ["1"]), LATEST][:2]
    before, after = read_source(project, earlier), read_source(project, later)
    if len(words) < 2 and before.run_id == after.run_id:
        raise AssayError(f"{earlier} is the latest run itself", help="name an earlier one: 1 is the one before it")
    comparison = compare(before, after)
    print_problems([*after.errors, *comparison.errors], [*before.errors, *after.warnings, *warnings_of(after.results)])
    limit = None if style.verbosity > 0 else MOST_LISTED
    print_lines(comparison_lines(comparison, Styler(sys.stdout, style.colour), limit))
    return comparison.exit_code


def _run_lines(runs: Sequence[StoredRun], styler: Styler) -> Iterator[str]:
    yield styler(f"back  {'run':<22}  {'status':<13}  cases", "dim") if runs else "no runs are stored"
    for back, run in enumerate(runs):
        summary = run.summary
        status = _STATES.get(run.state) or ("interrupted" if summary["signal"] else summary["status"])
        line = f"{back:>4}  {run.run_id}  {styler(f'{status:<13}', 'green' if status == 'success' else 'red')}"
        if summary:
            line += f"  {summary['passed']} good of {plural(summary['total_scenarios'], 'case')}"
            line += f" in {show_duration(summary['duration_ms'] / 1000)}"
            line += styler(f"  {one_line(', '.join(summary['targets']))}", "dim") * bool(summary["targets"])
        yield line.rstrip()
