"""`assay location`, `exec` and `rebaseline`: going back to cases that have run."""

import sys
from typing import Any

import click

from assay.api.revisiting import Location, execute, locate, rebaseline
from assay.cli.options import (
    MOVED,
    filter_options,
    generation_options,
    pool_options,
    project_options,
    target_option,
    timeout_option,
)
from assay.files.terminal import Styler, one_line, plural, print_lines, print_problems
from assay.model.status import ExitStatus, Status
from assay.report.appendices import captures
from assay.report.failures import explain_result
from assay.report.tables import result_line
from assay.report.terminal import Style, Terminal


@click.command("location")
@click.argument("name")
@click.option("-i", "what", flag_value="input", help="Its test file.")
@click.option("-l", "what", flag_value="log", help="Its log.")
@click.option("-s", "what", flag_value="source", help="Its test file's folder.")
@click.option("-x", "what", flag_value="directory", help="The directory that it ran in.  [default]")
@target_option
@project_options
def location_command(name: str, what: Location | None, **options: Any) -> None:
    """Print where a case's files are."""
    print_lines(map(one_line, locate(name, what or "directory", **options)))


@click.command("exec")
@click.argument("name")
@target_option
@generation_options
@pool_options("-r")
@timeout_option
@project_options
def exec_command(name: str, **options: Any) -> int:
    """Run one case and show its output, reusing its dependencies' good results."""
    moved = click.get_current_context().meta[MOVED]
    report = execute(name, Terminal(sys.stdout, sys.stderr, Style(), moved=moved), **options)
    print_lines(captures((result for result in report.results if not result.bad), "oe", Styler(sys.stdout)))
    return report.exit_code


@click.command("rebaseline")
@filter_options
@generation_options
@project_options
def rebaseline_command(paths: tuple[str, ...], **options: Any) -> int:
    """Update baselines from what each case's last run left."""
    paint = Styler(sys.stdout)
    codes = []
    for report in rebaseline(*paths, **options):
        skipped = sum(result.status is Status.SKIP for result in report.results)
        for result in (result for result in report.results if result.status is not Status.SKIP):
            detail = explain_result(result, paint) if result.bad else map(one_line, result.reason.splitlines())
            print_lines([result_line(result, paint), *(" " * 10 + line for line in detail)])
        if skipped:
            print(f"{plural(skipped, 'case')} had nothing to update")
        masked = [entry for entry in report.masked if not entry.filtered]
        print_lines(f"   MASKED {one_line(entry.spec.name)}: {one_line(entry.reason)}" for entry in masked)
        print_problems(report.errors, report.warnings)
        if report.signal:
            return report.exit_code
        codes.append(report.exit_code)
    worst_first = (ExitStatus.BAD_INPUT, ExitStatus.BAD_CASE, ExitStatus.GOOD, ExitStatus.NOTHING_RAN)
    return next(code for code in worst_first if code in codes)
