"""The matrix of suites and targets: its rows for any report, and its layout for a terminal."""

import math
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
    """The rows, and how many were left out. Past the limit, failures come first and rows that all pass go."""
    nothing = Score()
    rows = [Row(suite, [matrix.cells.get((suite.path, t), nothing) for t in matrix.totals]) for suite in suites]
    if limit is None or len(rows) <= limit:
        return rows, 0
    failed, doubtful = [], []
    for row in rows:
        grades = {score.grade for score in row.scores}
        if row.suite.error or "failed" in grades:
            failed.append(row)
        elif grades - {"passed", "empty"}:
            doubtful.append(row)
    listed = (failed + doubtful)[:limit]
    return listed, len(rows) - len(listed)


def fraction(score: Score) -> str:
    if score.total or score.broken:
        return f"{score.passed}/{score.total}"
    return "skip" if score.skipped else "-"


def percentage(score: Score) -> str:
    return "-" if score.percent is None else f"{score.percent}%"


def matrix_lines(matrix: Matrix, suites: Iterable[Suite], styler: Styler, limit: int | None) -> Iterator[str]:
    """The matrix for a terminal. Targets that do not fit side by side go on in a further table."""
    rows, unlisted = rows_of(matrix, suites, limit)
    table = _Table(matrix, rows, styler)
    for band in table.bands:
        yield ""
        yield table.heading(band)
        yield table.rule(band)
        for row in rows:
            yield table.suite_line(row, band)
        if unlisted:
            yield styler(f"{plural(unlisted, 'suite')} not listed; `assay report -v` lists all", "dim")
        yield table.rule(band)
        yield from table.tally_lines(band)
        yield table.score_line(band)


class _Table:
    """The widths of the matrix's columns, and its lines. A band is the columns that stand side by side."""

    def __init__(self, matrix: Matrix, rows: Sequence[Row], styler: Styler) -> None:
        self._styler = styler
        self._marks = _MARKS if styler.unicode else _PLAIN_MARKS
        self._totals = list(matrix.totals.values())
        self._heads = [one_line(target or NO_TARGET) for target in matrix.totals]
        if sum(_widths(self._heads, self._totals)) > styler.width - _NARROWEST_NAME:
            self._heads = _shortened(self._heads, styler)
        self._widths = _widths(self._heads, self._totals)

        tallies = [label for field, label in TALLIES.items() if any(getattr(total, field) for total in self._totals)]
        names = ["suite", *tallies, *(one_line(row.suite.name) for row in rows)]
        longest_name = max(map(columns_of, names))
        self.bands = _bands(self._widths, styler.width - min(longest_name, _NARROWEST_NAME))
        room = styler.width - max(map(self._width_of, self.bands))
        self._name_width = max(min(longest_name, _WIDEST_NAME, room), len("score"))

    def heading(self, band: range) -> str:
        cells = (self._cell(column, self._heads[column], "bold") for column in band)
        return self._styler(self._name("suite"), "dim") + "".join(cells)

    def rule(self, band: range) -> str:
        dash = "─" if self._styler.unicode else "-"
        return self._styler(dash * (self._name_width + self._width_of(band)), "dim")

    def suite_line(self, row: Row, band: range) -> str:
        name = self._name(one_line(row.suite.name))
        if row.suite.error:
            return name + " " * _GAP + self._styler("not loaded", "red")
        scores = row.scores
        return name + "".join(self._graded(column, fraction(scores[column]), scores[column].grade) for column in band)

    def tally_lines(self, band: range) -> Iterator[str]:
        for field, label in TALLIES.items():
            counts = {column: getattr(self._totals[column], field) for column in band}
            if not any(counts.values()):
                continue
            if field in self._marks and len(label) + 2 <= self._name_width:
                label += f" {self._marks[field]}"
            line = self._styler(self._name(label), "dim")
            for column, count in counts.items():
                if count:
                    line += self._cell(column, f"{count}  ", _COLOURS.get(field, "dim"))
                else:
                    line += self._cell(column, "-  ", "dim")
            yield line

    def score_line(self, band: range) -> str:
        totals = self._totals
        cells = (self._graded(column, percentage(totals[column]), totals[column].grade, "bold") for column in band)
        return self._styler(self._name("score"), "bold") + "".join(cells)

    def _width_of(self, band: range) -> int:
        return sum(self._widths[column] for column in band)

    def _name(self, text: str) -> str:
        text = fit(text, self._name_width, self._styler)
        return text + " " * (self._name_width - columns_of(text))

    def _cell(self, column: int, text: str, *styles: str) -> str:
        return " " * (self._widths[column] - columns_of(text)) + self._styler(text, *styles)

    def _graded(self, column: int, text: str, grade: Grade, *styles: str) -> str:
        return self._cell(column, f"{text} {self._marks[grade]}", _COLOURS.get(grade, "dim"), *styles)


def _widths(heads: Sequence[str], totals: Sequence[Score]) -> list[int]:
    pairs = zip(heads, totals, strict=True)
    return [max(columns_of(head), len("100% x"), len(fraction(total)) + 2) + _GAP for head, total in pairs]


def _shortened(heads: list[str], styler: Styler) -> list[str]:
    """The heads cut short, if they can still be told apart."""
    short = [fit(head, _SHORT_TARGET, styler) for head in heads]
    return short if len(set(short)) == len(heads) else heads


def _bands(widths: Sequence[int], room: int) -> list[range]:
    """The fewest runs of columns, as even as can be, that each fit."""
    for count in range(1, len(widths)):
        size = math.ceil(len(widths) / count)
        bands = [range(start, min(start + size, len(widths))) for start in range(0, len(widths), size)]
        if all(sum(widths[index] for index in band) <= room for band in bands):
            return bands
    return [range(index, index + 1) for index in range(len(widths))] or [range(0)]
