"""The matrix of suites and targets: its rows for any report, and its layout for a terminal."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from assay.files.terminal import Styler, columns_of, fit, one_line, plural
from assay.model.report import Grade, Matrix, Score
from assay.model.specs import Suite

NO_TARGET = "(no target)"
TALLIES = {
    "passed": "passed",
    "known": "known failures",
    "failed": "failed",
    "not_run": "not run",
    "skipped": "skipped",
    "broken": "failed fixtures",
}

_MARKS = {"passed": "✓", "known": "~", "failed": "✗", "not_run": "?", "empty": " "}
_PLAIN_MARKS = _MARKS | {"passed": "+", "failed": "x"}
_COLOURS = {"passed": "green", "known": "yellow", "failed": "red", "not_run": "magenta", "broken": "red"}
_GAP = 3
_SHORT_TARGET = 16
_NARROWEST_NAME = 20
_WIDEST_NAME = 56


class Row(NamedTuple):
    suite: Suite
    scores: list[Score]
    """In the order of the matrix's targets."""


def rows_of(matrix: Matrix, suites: Iterable[Suite], limit: int | None) -> tuple[list[Row], int]:
    """And how many were left out. Past the limit, those with failures come first and those that all pass go."""
    nothing = Score()
    rows = [Row(suite, [matrix.cells.get((suite.path, t), nothing) for t in matrix.totals]) for suite in suites]
    if limit is None or len(rows) <= limit:
        return rows, 0
    notable = [row for row in rows if row.suite.error or any(s.grade not in ("passed", "empty") for s in row.scores)]
    notable.sort(key=lambda row: not (row.suite.error or any(score.grade == "failed" for score in row.scores)))
    return notable[:limit], len(rows) - len(notable[:limit])


def fraction(score: Score) -> str:
    return f"{score.passed}/{score.total}" if score.total or score.broken else "skip" if score.skipped else "-"


def percentage(score: Score) -> str:
    return "-" if score.percent is None else f"{score.percent}%"


def matrix_lines(matrix: Matrix, suites: Iterable[Suite], styler: Styler, limit: int | None) -> Iterator[str]:
    """Targets that do not fit side by side go on in a further table."""
    rows, unlisted = rows_of(matrix, suites, limit)
    totals = list(matrix.totals.values())
    heads = [one_line(target or NO_TARGET) for target in matrix.totals]
    widths = _widths(heads, totals)
    if sum(widths) > styler.width - _NARROWEST_NAME:
        heads = _shortened(heads, styler)
        widths = _widths(heads, totals)
    tallies = {field: label for field, label in TALLIES.items() if any(getattr(total, field) for total in totals)}
    longest = max(map(columns_of, ["suite", *tallies.values(), *(one_line(row.suite.name) for row in rows)]))
    bands = _bands(widths, styler.width - min(longest, _NARROWEST_NAME))
    first = max(
        min(longest, _WIDEST_NAME, styler.width - max(sum(widths[i] for i in band) for band in bands)), len("score")
    )
    marks = _MARKS if styler.unicode else _PLAIN_MARKS

    def left(text: str) -> str:
        text = fit(text, first, styler)
        return text + " " * (first - columns_of(text))

    def cell(index: int, text: str, *styles: str) -> str:
        return " " * (widths[index] - columns_of(text)) + styler(text, *styles)

    def graded(index: int, text: str, grade: Grade, *styles: str) -> str:
        return cell(index, f"{text} {marks[grade]}", _COLOURS.get(grade, "dim"), *styles)

    for band in bands:
        rule = styler(("─" if styler.unicode else "-") * (first + sum(widths[i] for i in band)), "dim")
        yield ""
        yield styler(left("suite"), "dim") + "".join(cell(i, heads[i], "bold") for i in band)
        yield rule
        for suite, scores in rows:
            cells = "".join(graded(i, fraction(scores[i]), scores[i].grade) for i in band)
            yield left(one_line(suite.name)) + (" " * _GAP + styler("not loaded", "red") if suite.error else cells)
        if unlisted:
            yield styler(f"{plural(unlisted, 'suite')} not listed; `assay report -v` lists all", "dim")
        yield rule
        for field, label in tallies.items():
            counts = {i: getattr(totals[i], field) for i in band}
            if not any(counts.values()):
                continue
            colour = _COLOURS.get(field, "dim")
            key = f"{label} {marks[field]}" if field in marks and len(label) + 2 <= first else label
            yield styler(left(key), "dim") + "".join(
                cell(i, f"{count or '-'}  ", colour if count else "dim") for i, count in counts.items()
            )
        scored = (graded(i, percentage(totals[i]), totals[i].grade, "bold") for i in band)
        yield styler(left("score"), "bold") + "".join(scored)


def _widths(heads: Sequence[str], totals: Sequence[Score]) -> list[int]:
    pairs = zip(heads, totals, strict=True)
    return [max(columns_of(head), len("100% x"), len(fraction(total)) + 2) + _GAP for head, total in pairs]


def _shortened(heads: list[str], styler: Styler) -> list[str]:
    """Only if they can still be told apart."""
    short = [fit(head, _SHORT_TARGET, styler) for head in heads]
    return short if len(set(short)) == len(heads) else heads


def _bands(widths: Sequence[int], room: int) -> list[range]:
    """The fewest runs of columns, as even as can be, that each fit."""
    for count in range(1, len(widths)):
        size = -(-len(widths) // count)
        bands = [range(start, min(start + size, len(widths))) for start in range(0, len(widths), size)]
        if all(sum(widths[index] for index in band) <= room for band in bands):
            return bands
    return [range(index, index + 1) for index in range(len(widths))] or [range(0)]
