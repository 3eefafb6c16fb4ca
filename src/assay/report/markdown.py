"""The Markdown report. Users' text stands only in code spans and fences, where nothing is markup or a link."""

import html
from collections.abc import Iterator, Sequence

from assay.files.durations import show_duration
from assay.files.markdown import code, fenced, short, table
from assay.files.terminal import PLAIN, in_brief, sanitize
from assay.model.problems import Problem
from assay.model.report import Matrix, Report, Score
from assay.model.results import Result
from assay.model.specs import Suite
from assay.report.cause_text import example_lines, examples_of, extent, fact_lines, headline
from assay.report.causes import Cause, causes_of
from assay.report.matrix import NO_TARGET, TALLIES, fraction, percentage, rows_of
from assay.report.rerun import RerunCommands
from assay.report.summary import (
    all_warnings,
    flaky_results,
    run_settings,
    run_title,
    slowest_results,
    totals,
)

_MARKS = {"passed": "✅ ", "known": "🟡 ", "failed": "❌ ", "not_run": "⛔ ", "empty": ""}
_MOST_SUITES = 200
_MOST_ROWS = 50
_SLOWEST = 5
_CUT = "*The rest is left out for lack of room.*\n"


def render_markdown(report: Report) -> Iterator[str]:
    """The report in pieces. Each is whole, and the more important come first."""
    mark = _MARKS["passed" if report.status == "success" else "failed"]
    yield f"## {mark}assay: {report.status}\n\n{totals(report, PLAIN)}\n\n"
    yield from _problems("Errors", report.errors)
    causes = causes_of(report)
    yield _cause_table(causes)
    if report.results:
        yield _matrix(report)
    if causes:
        yield "### Failures\n\n"
        commands = RerunCommands(report)
        for number, (cause, shown) in enumerate(list(examples_of(causes))[:_MOST_ROWS], 1):
            yield _cause(number, cause, shown, commands)
        yield _more(len(causes))
    yield from _problems("Warnings", all_warnings(report))
    yield from _further_sections(report)
    yield from (f"{code(note)}\n\n" for note in report.notes)
    yield code(f"{run_title(report)}, {run_settings(report)}") + "\n"


def markdown_within(report: Report, room: int) -> bytes:
    """The report in at most `room` bytes, cut between pieces."""
    kept = b""
    for piece in render_markdown(report):
        longer = kept + piece.encode()
        if len(longer) + len(_CUT) > room:
            return kept + _CUT.encode() if kept else b""
        kept = longer
    return kept


def _further_sections(report: Report) -> Iterator[str]:
    """Those about cases that are not bad."""
    results = report.results
    known = [(code(r.label), code(r.reason)) for r in results if r.good and r.status != "pass"]
    yield _section("Known failures", ("Case", "Reason"), known)
    flaky = [(code(result.label), why) for result, why in flaky_results(results, report.history)]
    yield _section("Flaky cases", ("Case", "History"), flaky)
    slow = [(code(r.label), show_duration(r.duration_ms / 1000)) for r in slowest_results(results, _SLOWEST)]
    yield _section("Slowest cases", ("Case", "Time"), slow)
    skipped = [(code(r.label), r.status.value, code(r.reason)) for r in results if not (r.good or r.bad)]
    yield _section("Skipped", ("Case", "Status", "Reason"), skipped)
    masked = [(code(entry.spec.name), code(entry.reason)) for entry in report.masked if not entry.filtered]
    yield _section("Masked", ("Case", "Reason"), masked)


def _matrix(report: Report) -> str:
    matrix = Matrix(report.targets, report.results)
    rows, unlisted = rows_of(matrix, report.suites, _MOST_SUITES)
    scores = matrix.totals.values()
    without_a_target = NO_TARGET if report.targets else "Passed"
    heads = [code(target) if target else without_a_target for target in matrix.totals]
    body = [[code(row.suite.name), *(_cell(row.suite, score) for score in row.scores)] for row in rows]
    if unlisted:
        body.append([f"*{unlisted} more*", *("" for _ in heads)])
    body.append(["**Score**", *(f"{_MARKS[score.grade]}**{percentage(score)}**" for score in scores)])
    for field, label in TALLIES.items():
        counts = [getattr(score, field) for score in scores]
        if any(counts):
            body.append([_MARKS.get(field, "") + label, *map(str, counts)])
    return table(["Suite", *heads], body, "--:")


def _cell(suite: Suite, score: Score) -> str:
    if suite.error:
        return _MARKS["failed"] + "not loaded"
    return _MARKS[score.grade] + fraction(score)


def _cause_table(causes: Sequence[Cause]) -> str:
    columns = {
        "Cause": [f"{number}. {code(cause.summary)}" for number, cause in enumerate(causes, 1)],
        "Cases": [str(cause.count) for cause in causes],
        "Targets": [code(", ".join(cause.targets)) for cause in causes],
        "In common": [code("; ".join(cause.common)) for cause in causes],
    }
    columns = {head: cells for head, cells in columns.items() if any(cells)}
    return _section(headline(causes), list(columns), list(zip(*columns.values(), strict=True)))


def _cause(number: int, cause: Cause, shown: Sequence[Result], commands: RerunCommands) -> str:
    # Inside an HTML block, Markdown is not read.
    title = f"<b>{number}. {html.escape(short(extent(cause)))}</b> <code>{html.escape(short(cause.summary))}</code>"
    lines = [*fact_lines(cause), *example_lines(cause, shown, commands, PLAIN)]
    if others := [result.label for result in cause.failed if all(result is not one for one in shown)]:
        lines.insert(-1, f"also: {in_brief(others, _MOST_ROWS)}")
    return f"<details><summary>{title}</summary>\n\n{fenced(lines[:-1])}{fenced(lines[-1:])}</details>\n\n"


def _problems(title: str, problems: Sequence[Problem]) -> Iterator[str]:
    if problems:
        yield f"### {title}\n\n{fenced(sanitize(str(problem)) for problem in problems[:_MOST_ROWS])}"
        yield _more(len(problems))


def _section(title: str, heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    if not rows:
        return ""
    return f"### {title}\n\n{table(heads, rows[:_MOST_ROWS], ':--')}{_more(len(rows))}"


def _more(count: int) -> str:
    return f"And {count - _MOST_ROWS} more.\n\n" if count > _MOST_ROWS else ""
