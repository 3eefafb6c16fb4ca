"""`assay status`, `log` and `gc`."""

import sys
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from typing import Any

import click

from assay.api.history import Standing, gc, log, read_case_file, read_log, read_standing, whole_results
from assay.api.workspace import log_file
from assay.cli.command import Command, open_project, paths_argument
from assay.files.durations import show_duration
from assay.files.terminal import STATUS_COLOURS, Styler, one_line, plural, print_lines, print_problems, sanitize
from assay.model.problems import suggestion
from assay.model.report import Matrix, PlainPass, iso_time
from assay.model.results import Result
from assay.model.specs import Job, TestSpec
from assay.model.status import ExitStatus
from assay.report.json_report import document, result_entry, spec_entry, suite_state_entry
from assay.report.matrix import matrix_lines
from assay.report.result_text import explain_result, first_line, job_label, plain_pass_line, result_line, slowest
from assay.report.summary import flaky_lines, slowest_lines, suite_table

_SHORT_ID = 7


def _statuses(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> set[str]:
    wanted = {word.strip().lower() for text in texts for word in text.split(",")}
    known = [*STATUS_COLOURS, "bad"]
    for word in wanted.difference(known):
        raise click.BadParameter(f"{word!r} is no status; " + suggestion(word, known, f"use {', '.join(known)}"))
    return wanted


@click.command("status", cls=Command, takes=["select", "durations"])
@paths_argument
@click.option(
    "-s",
    "--status",
    "wanted",
    metavar="STATUS",
    multiple=True,
    callback=_statuses,
    help="Show only these: fail, error, not_run, ... or bad.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--full-ids", is_flag=True, help="Show each case's whole id.")
def status_command(
    paths: tuple[str, ...], wanted: set[str], as_json: bool, full_ids: bool, options: dict[str, Any]
) -> int:
    """Show the latest result of each case."""
    durations = options.pop("durations", 0)
    project = open_project(paths, options)
    standing = read_standing(project, paths, options, brief=not as_json)
    print_problems(standing.errors, ())
    code = ExitStatus.BAD_INPUT if standing.errors else ExitStatus.GOOD

    results, not_run = standing.entries, standing.not_run
    if wanted:
        results = [result for result in results if result.status in wanted or (result.bad and "bad" in wanted)]
        if "not_run" not in wanted:
            not_run = []
    if as_json:
        cases = [result_entry(result) for result in whole_results(results)]
        cases += [spec_entry(spec, target) | {"status": "not_run"} for spec, target in not_run]
        sys.stdout.writelines(document(cases=cases, suites=map(suite_state_entry, standing.suites)))
        return code

    styler = Styler(sys.stdout)
    with_ids = {format.name for format in project.plugins.formats if format.shows_ids}
    print_lines(_case_lines(results, not_run, styler, with_ids, full_ids=full_ids))
    if not wanted:
        print_lines(_overview(standing, styler))
    counts = Counter[str](result.status for result in results) + Counter(not_run=len(not_run))
    print(f"{plural(counts.total(), 'case')}: {styler.counts(counts)}" if counts else "no cases to show")
    if durations:
        print_lines(slowest(whole_results(results), durations, styler))
    return code


def _case_lines(
    results: Sequence[Result | PlainPass],
    not_run: Sequence[Job],
    styler: Styler,
    with_ids: Container[str],
    *,
    full_ids: bool,
) -> Iterator[str]:
    """`with_ids` names the formats whose cases are known by the start of their ids."""

    def shown_id(case: Result | PlainPass | TestSpec) -> str:
        if full_ids:
            return styler(f"  {one_line(case.id)}", "dim")
        if case.format in with_ids and case.id.isalnum():
            return styler(f"  {case.id[:_SHORT_ID]}", "dim")
        return ""

    for result in results:
        if isinstance(result, PlainPass):
            yield plain_pass_line(result, styler) + shown_id(result)
            continue
        line = result_line(result, styler) + shown_id(result)
        if result.bad:
            line += styler(f"  {one_line(first_line(result.reason))}", "dim")
        yield line
    for spec, target in not_run:
        yield f"{styler.status('not_run')} {'':>8}  {one_line(job_label(spec, target))}{shown_id(spec)}"


def _overview(standing: Standing, styler: Styler) -> Iterator[str]:
    """The matrix if there are targets, and else the table of suites."""
    if any(result.target for result in standing.entries) or any(target for _, target in standing.not_run):
        matrix = Matrix((), standing.results, standing.not_run)
        yield from slowest_lines(standing.results, styler)
        yield from flaky_lines(standing.results, standing.history, styler)
        yield from matrix_lines(matrix, [state.suite for state in standing.suites], styler, limit=None)
        yield ""
    elif standing.suites:
        yield from ["", *suite_table(standing.suites, styler), ""]


@click.command("log", cls=Command, takes=["targets"])
@click.argument("name")
@click.option("-e", "--error", "errors", is_flag=True, help="Print only its stderr.")
@click.option("-f", "--file", metavar="FILE", help="Print this file of its directory.")
@click.option("--tail", metavar="N", type=click.IntRange(0), help="Print only the last lines of its log.")
def log_command(name: str, errors: bool, file: str | None, tail: int | None, options: dict[str, Any]) -> None:
    """Show a case's latest result in full, with its output."""
    styler = Styler(sys.stdout)
    project = open_project([name], options)
    root, formats = project.root, project.plugins.formats
    for index, result in enumerate(log(name, **options)):
        if file:
            print_lines(map(sanitize, read_case_file(result, root, file, tail)))
        elif errors or tail is not None:
            print_lines(map(sanitize, read_log(result, root, formats, errors=errors, tail=tail)))
        else:
            if index:
                print()
            print_lines(_whole_result(result, log_file(result, root, formats), styler))


def _whole_result(result: Result, whole_log: str | None, styler: Styler) -> Iterator[str]:
    yield result_line(result, styler).lstrip()
    yield styler(one_line(", ".join(_figures(result))), "dim")
    yield from explain_result(result, styler, whole=True)
    for warning in result.warnings:
        yield f"{styler('warning:', 'yellow')} {sanitize(warning)}"
    if whole_log:
        yield f"{styler('whole log:', 'dim')} {one_line(whole_log)}"


def _figures(result: Result) -> Iterator[str]:
    if result.started:
        yield f"started {iso_time(result.started)}"
    if result.exit_code is not None:
        yield f"exit status {result.exit_code}"
    if result.cpu_ms:
        yield f"CPU {show_duration(result.cpu_ms / 1000)}"
    if result.peak_memory_bytes:
        yield f"peak memory {result.peak_memory_bytes / (1 << 20):.0f} MiB"
    if result.directory:
        yield f"directory {result.directory}"
    for name, value in result.measurements.items():
        yield f"{name} {value}"


@click.command("gc", cls=Command)
@click.option("--keep", metavar="N", type=click.IntRange(0), default=1, show_default=True, help="Runs to keep whole.")
def gc_command(keep: int, options: dict[str, Any]) -> None:
    """Remove old runs. Latest results stay."""
    pruned = gc(keep=keep, **options)
    print(f"removed {plural(pruned.runs, 'run')} and {plural(pruned.results, 'result')}")
