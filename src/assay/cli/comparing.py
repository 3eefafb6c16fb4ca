"""`assay compare`: the matcher, for any script."""

import math
import os
import sys

import click

from assay.compare.files import ChecksNothing, Content, compare_files, updated_file
from assay.compare.matcher import Comparison
from assay.compare.rules import BUILT_IN, Patterns, Rules
from assay.files.terminal import Styler, one_line, plural, print_lines
from assay.files.text import MAX_FILE_BYTES, decode, read_bytes
from assay.files.writing import record, replacing
from assay.model.problems import AssayError
from assay.model.results import Result
from assay.model.secrets import Secrets
from assay.model.status import ExitStatus, Status
from assay.project.config import secrets_here
from assay.report.result_text import explain_result

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


def _tolerance(context: click.Context, parameter: click.Parameter, value: float) -> float:
    if not 0 <= value < math.inf:
        raise click.BadParameter("give a finite number that is not negative")
    return value


def _diff_exit_code(context: click.Context, parameter: click.Parameter, value: int) -> int:
    if not 0 < value < 126 or value == ExitStatus.BAD_INPUT:
        raise click.BadParameter("give 1, or 3 to 125: 0 means the same, and 2 an error")
    return value


def _patterns(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> Patterns:
    custom = {}
    for value in values:
        name, _, expression = value.partition(":")
        if not (name and expression) or "<" in name or ">" in name:
            raise click.BadParameter(f"{value!r} is not NAME:REGEX")
        if name in BUILT_IN:
            raise click.BadParameter(f"<{name}> is built in; give yours another name")
        custom[name] = expression
    return Patterns(custom)


@click.command("compare", short_help="Compare two files, with patterns and tolerances.")
@click.argument("expected")
@click.argument("actual")
@click.option("--as", "form", type=click.Choice(["json", "text", "bytes"]), help="By default, the suffixes decide.")
@click.option("--tolerance", default=0.0, metavar="X", callback=_tolerance, help="Numbers may differ by this much.")
@click.option(
    "--relative-tolerance", default=0.0, metavar="X", callback=_tolerance, help="Or by this part of the expected one."
)
@click.option("--unordered-arrays", is_flag=True, help="Items of JSON arrays may stand in any order.")
@click.option("--subset", is_flag=True, help="JSON objects in ACTUAL may have extra keys.")
@click.option("--pattern", "patterns", multiple=True, metavar="NAME:REGEX", callback=_patterns, help="Define <NAME>.")
@click.option("--update", is_flag=True, help="Rewrite the parts of EXPECTED that do not match.")
@click.option(
    "--diff-exit-code", default=1, metavar="N", callback=_diff_exit_code, help="Exit with N, not 1, if they differ."
)
def compare_command(
    *,
    expected: str,
    actual: str,
    form: str | None,
    tolerance: float,
    relative_tolerance: float,
    unordered_arrays: bool,
    subset: bool,
    patterns: Patterns,
    update: bool,
    diff_exit_code: int,
) -> int:
    """Compare ACTUAL, which may be - for stdin, with EXPECTED, which may hold patterns.

    Exits with 0 if they match, 1 if they differ, and 2 on an error.
    """
    if expected == "-":
        raise AssayError("EXPECTED must be a file", help="give it first, and - for ACTUAL")
    if not form:
        form = "json" if any(path.lower().endswith(_JSON_SUFFIXES) for path in (expected, actual)) else "text"
    if form != "json" and (subset or unordered_arrays):
        raise AssayError("--subset and --unordered-arrays are for JSON", help="add --as json, or leave them out")
    rules = Rules(patterns, tolerance, relative_tolerance, unordered=unordered_arrays, subset=subset)
    if update:
        _update(expected, _read(actual), form, rules)
        return 0
    wanted, got = _read(expected), _read(actual)
    comparison = compare_files(wanted, got, form, rules)
    if not comparison.total:
        return 0
    _print_differences(comparison, wanted, got, secrets_here())
    return diff_exit_code


def _read(path: str) -> Content:
    """A pipe is read too, for `<(command)`."""
    if path != "-" and (os.path.isfile(path) or os.path.isdir(path) or not os.path.exists(path)):
        return Content(read_bytes(path, path), path)
    shown = "stdin" if path == "-" else path
    with open(0 if path == "-" else path, "rb") as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise AssayError(f"is larger than the limit of {MAX_FILE_BYTES >> 20} MiB", shown, help="compare a part of it")
    return Content(data, shown)


def _update(path: str, actual: Content, form: str, rules: Rules) -> None:
    saved = read_bytes(path, path) if os.path.lexists(path) else None
    old = Content(saved or b"", path)
    is_blank = saved is None or (form == "json" and not decode(*old).strip())
    try:
        if not is_blank and not compare_files(old, actual, form, rules).total:
            return
    except ChecksNothing:
        old = Content(b"", path)
    record(path, replacing(saved, updated_file(old, actual, form, rules)), secrets_here())
    print("created" if saved is None else "updated", one_line(path))


def _print_differences(comparison: Comparison, expected: Content, actual: Content, secrets: Secrets) -> None:
    reason = one_line(f"{actual.shown} differs from {expected.shown} in {plural(comparison.total, 'place')}")
    if comparison.total > len(comparison.differences):
        reason += f", of which these are the first {len(comparison.differences)}"
    # As a result, it is hidden and shown as any other failure is.
    result = Result(
        id="",
        name="",
        format="",
        suite="",
        target=None,
        status=Status.DIFF,
        reason=reason,
        differences=comparison.differences,
    )
    print_lines(explain_result(secrets.hide_in_result(result), Styler(sys.stdout), whole=True))
