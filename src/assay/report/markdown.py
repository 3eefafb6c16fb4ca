"""The Markdown report. Users' text stands only in code spans and fences, where nothing is markup or a link."""

import html
from collections.abc import Iterator, Sequence

from assay.files.durations import show_duration
from assay.files.markdown import code, fenced, short, table
from assay.files.terminal import PLAIN, one_line, sanitize
from assay.model.problems import Problem
from assay.model.report import Matrix, Report, Score
from assay.model.results import Result
from assay.report.matrix import NO_TARGET, TALLIES, fraction, percentage, rows_of
from assay.report.rerun import RerunCommands
from assay.report.result_text import explain_result
from assay.report.summary import bad_of, flaky_of, group_label, identity, slowest_of, verdict, warnings_of

_MARKS = {"passed": "✅ ", "known": "🟡 ", "failed": "❌ ", "not_run": "⛔ ", "empty": ""}
_MOST_SUITES = 200
_MOST_ROWS = 50
_SLOWEST = 5
_CUT = "*The rest is left out for lack of room.*\n"


def render_markdown(report: Report) -> Iterator[str]:
    """Each piece is whole, and the more important come first."""
    mark = _MARKS["passed" if report.status == "success" else "failed"]
    yield f"## {mark}assay: {report.status}\n\n{verdict(report, PLAIN).partition(': ')[2]}\n\n"
    yield from _problems("Errors", report.errors)
    if report.results:
        yield _matrix(report)
    own, groups = bad_of(report.results)
    if own:
        yield "### Failures\n\n"
        commands = RerunCommands(report.root, report.suites, report.rerun_options)
        yield from (_failure(result, commands) for result in own[:_MOST_ROWS])
        yield _more(len(own))
    unrun = [(code(group_label(group)), group[0].status.value, code(group[0].reason)) for group in groups]
    yield _section("Not run", ("Cases", "Status", "Reason"), unrun)
    yield from _problems("Warnings", [*report.warnings, *warnings_of(report.results)])
    known = [(code(r.label), code(r.reason)) for r in report.results if r.good and r.status != "pass"]
    yield _section("Known failures", ("Case", "Reason"), known)
    flaky = [(code(result.label), why) for result, why in flaky_of(report.results, report.history)]
    yield _section("Flaky cases", ("Case", "History"), flaky)
    slow = [(code(r.label), show_duration(r.duration_ms / 1000)) for r in slowest_of(report.timed_results, _SLOWEST)]
    yield _section("Slowest cases", ("Case", "Time"), slow)
    masked = [(code(entry.spec.name), code(entry.reason)) for entry in report.masked if not entry.filtered]
    skipped = [(code(r.label), r.status.value, code(r.reason)) for r in report.results if not (r.good or r.bad)]
    yield _section("Skipped", ("Case", "Status", "Reason"), skipped)
    yield _section("Masked", ("Case", "Reason"), masked)
    yield from (f"{code(note)}\n\n" for note in report.notes)
    yield f"{code(identity(report))}\n"


def markdown_within(report: Report, room: int) -> bytes:
    """At most `room` bytes, cut between pieces."""
    kept: list[bytes] = []
    room -= len(_CUT)
    for piece in render_markdown(report):
        room -= len(data := piece.encode())
        if room < 0:
            return b"".join([*kept, _CUT.encode()]) if kept else b""
        kept.append(data)
    return b"".join(kept)


def _matrix(report: Report) -> str:
    matrix = Matrix(report.targets, report.results)
    rows, unlisted = rows_of(matrix, report.suites, _MOST_SUITES)
    totals = matrix.totals.values()
    heads = [code(target) if target else NO_TARGET if report.targets else "Passed" for target in matrix.totals]

    def cell(score: Score) -> str:
        return _MARKS[score.grade] + fraction(score)

    body = [
        [code(suite.name), *(_MARKS["failed"] + "not loaded" if suite.error else cell(score) for score in scores)]
        for suite, scores in rows
    ]
    if unlisted:
        body.append([f"*{unlisted} more*", *[""] * len(heads)])
    body.append(["**Score**", *(f"{_MARKS[total.grade]}**{percentage(total)}**" for total in totals)])
    for field, label in TALLIES.items():
        if any(counts := [getattr(total, field) for total in totals]):
            body.append([_MARKS.get(field, "") + label, *map(str, counts)])
    return table(["Suite", *heads], body, "--:")


def _failure(result: Result, commands: RerunCommands) -> str:
    # Inside an HTML block, Markdown is not read.
    title = f"<b>{result.status}</b> <code>{html.escape(short(result.label))}</code>"
    lines = [*explain_result(result, PLAIN), f"rerun: {one_line(commands.rerun(result))}"]
    return f"<details><summary>{title}</summary>\n\n{fenced(lines)}</details>\n\n"


def _problems(title: str, problems: Sequence[Problem]) -> Iterator[str]:
    if problems:
        yield f"### {title}\n\n{fenced(sanitize(str(problem)) for problem in problems[:_MOST_ROWS])}"
        yield _more(len(problems))


def _section(title: str, heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return f"### {title}\n\n{table(heads, rows[:_MOST_ROWS], ':--')}{_more(len(rows))}" if rows else ""


def _more(count: int) -> str:
    return f"And {count - _MOST_ROWS} more.\n\n" if count > _MOST_ROWS else ""
