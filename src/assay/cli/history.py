"""`assay status`, `log` and `gc`."""

import sys
from collections import Counter
from typing import Any

import click

from assay.api.history import gc, log, read_log, status
from assay.cli.command import Command, paths_argument
from assay.files.durations import show_duration
from assay.files.terminal import STATUS_COLOURS, Styler, one_line, plural, print_lines, print_problems, sanitize
from assay.model.problems import suggestion
from assay.model.report import Matrix, iso_time
from assay.model.results import Result
from assay.model.status import ExitStatus
from assay.project.config import find_root
from assay.report.json_report import document, result_entry, spec_entry, suite_state_entry
from assay.report.matrix import matrix_lines
from assay.report.result_text import explain_result, result_line, slowest, suite_table
from assay.report.summary import highlight_lines
from assay.workspace.artifacts import ERROR_LOG_NAME, LOCK_NAME, log_file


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
@click.option("--failed", is_flag=True, hidden=True)
@click.option("-a", "--all", "everything", is_flag=True, expose_value=False, hidden=True)
@click.option("--full-ids", is_flag=True, hidden=True)
def status_command(
    paths: tuple[str, ...],
    wanted: set[str],
    as_json: bool,
    failed: bool,
    full_ids: bool,
    options: dict[str, Any],
) -> int:
    """Show the latest result of each case."""
    durations = options.pop("durations", 0)
    standing = status(*paths, **options)
    wanted |= {"bad", "not_run"} if failed else set()
    print_problems(standing.errors, ())
    code = ExitStatus.BAD_INPUT if standing.errors else ExitStatus.GOOD
    results = [r for r in standing.results if not wanted or r.status in wanted or (r.bad and "bad" in wanted)]
    not_run = standing.not_run if not wanted or "not_run" in wanted else []
    if as_json:
        cases = [*map(result_entry, results), *({**spec_entry(*job), "status": "not_run"} for job in not_run)]
        sys.stdout.writelines(document(cases=cases, suites=map(suite_state_entry, standing.suites)))
        return code
    styler = Styler(sys.stdout)

    def shown_id(identity: str) -> str:
        # Users of the formats whose ids are a whole SHA-256 know their cases by them.
        return styler(f"  {identity if full_ids else identity[:7]}", "dim") if full_ids or len(identity) == 64 else ""

    def reason(result: Result) -> str:
        return styler(f"  {one_line(result.reason.partition(chr(10))[0])}", "dim") if result.bad else ""

    print_lines(result_line(result, styler) + shown_id(result.id) + reason(result) for result in results)
    print_lines(
        f"{styler.status('not_run')} {'':>8}  {one_line(spec.name)}{f' [{target}]' if target else ''}"
        + shown_id(spec.id)
        for spec, target in not_run
    )
    matrix = Matrix((), standing.results, standing.not_run)
    if any(matrix.totals) and not wanted:
        print_lines(highlight_lines(results, standing.history, styler))
        print_lines([*matrix_lines(matrix, (state.suite for state in standing.suites), styler, None), ""])
    elif standing.suites and not wanted:
        print_lines(["", *suite_table(standing.suites, styler), ""])
    counts = Counter[str](result.status.value for result in results) + Counter(not_run=len(not_run))
    print(f"{plural(counts.total(), 'case')}: {styler.counts(counts)}" if counts else "no cases to show")
    print_lines(slowest(results, durations, styler))
    return code


@click.command("log", cls=Command, takes=["targets"])
@click.argument("name")
@click.option("-e", "--error", "file", flag_value=ERROR_LOG_NAME, hidden=True)
@click.option("-l", "--lock", "file", flag_value=LOCK_NAME, hidden=True)
@click.option("-f", "--file", "named", hidden=True)
@click.option("--tail", type=click.IntRange(0), hidden=True)
def log_command(name: str, file: str | None, named: str | None, tail: int | None, options: dict[str, Any]) -> None:
    """Show a case's latest result in full, with its output."""
    styler = Styler(sys.stdout)
    root = find_root([name])
    for index, result in enumerate(log(name, **options)):
        if file or named or tail is not None:
            print_lines(map(sanitize, read_log(result, root, named or file, tail)))
            continue
        print("\n" * bool(index) + result_line(result, styler).lstrip())
        print_lines([styler(_figures(result), "dim"), *explain_result(result, styler, whole=True)])
        print_lines(f"{styler('warning:', 'yellow')} {sanitize(warning)}" for warning in result.warnings)
        if whole := log_file(result, root):
            print(f"{styler('whole log:', 'dim')} {one_line(whole)}")


def _figures(result: Result) -> str:
    figures = {
        "started": result.started and iso_time(result.started),
        "exit code": result.exit_code is not None and str(result.exit_code),
        "CPU": result.cpu_ms and show_duration(result.cpu_ms / 1000),
        "peak memory": result.peak_memory_bytes and f"{result.peak_memory_bytes / (1 << 20):.0f} MiB",
        "directory": result.directory,
        **{name: str(value) for name, value in result.measurements.items()},
    }
    return one_line(", ".join(f"{label} {value}" for label, value in figures.items() if value))


@click.command("gc", cls=Command)
@click.option("--keep", metavar="N", type=click.IntRange(0), default=1, show_default=True, help="Runs to keep whole.")
def gc_command(keep: int, options: dict[str, Any]) -> None:
    """Remove old runs. Latest results stay."""
    pruned = gc(keep=keep, **options)
    print(f"removed {plural(pruned.runs, 'run')} and {plural(pruned.results, 'result')}")
