"""The scoreboard for a terminal."""

import textwrap
from collections.abc import Iterator, Sequence

from assay.files.terminal import Styler, columns_of, fit, one_line, plural
from assay.report.scoreboard import words
from assay.report.scoreboard.scores import BLOCKED, FAILED_CASE, KNOWN, NOT_RUN, SKIPPED, Rows, Scoreboard, Tally

_LETTERS = {FAILED_CASE: "f", KNOWN: "k", BLOCKED: "b", SKIPPED: "s", NOT_RUN: "n"}
_LEGEND = "f failed, k known failure, b blocked, s skipped, n not run; +newly passing, -no longer passing"
_WIDEST_NAME = 40
_GAP = "   "


def scoreboard_lines(board: Scoreboard, styler: Styler, limit: int | None) -> Iterator[str]:
    """Past `limit` rows, a table leaves out those in which everything passes as before."""
    for dimension, rows in board.dimensions.items():
        listed = rows
        if limit and len(rows) > limit:
            listed = {name: row for name, row in rows.items() if not all(tally.is_settled for tally in row)}
        yield from _table(board, dimension, listed, styler)
        if unlisted := len(rows) - len(listed):
            yield styler(f"and {plural(unlisted, 'row')} at 100%; -v lists all", "dim")
        yield ""
    yield from (styler(line, "dim") for line in textwrap.wrap(f"{words.METHOD} {_LEGEND}.", styler.width))
    for column in board.columns:
        overall = column.overall
        title = styler(words.heading(column), "bold")
        if column.versions:
            title += f" (version {words.version(column)})"
        share = styler(f"{overall.percent}%", _colour(overall), "bold")
        facts = [f"{words.fraction(overall)} passed", words.shortfall(overall), words.fixture_caveat(column)]
        yield from ("", f"{title}: {share}, {', '.join(filter(None, facts))}", f"  {words.change_summary(column)}")
        changes = words.changes(column)
        for change in changes[:limit]:
            yield f"  {one_line(change.name)}: {change.before} -> {change.after}"
        if limit and len(changes) > limit:
            yield styler(f"  and {len(changes) - limit} more; -v lists all", "dim")
    yield from ("", words.extent(board))
    yield from (styler(caveat, "yellow") for caveat in words.caveats(board))


def _table(board: Scoreboard, dimension: str, rows: Rows, styler: Styler) -> Iterator[str]:
    """Targets that do not fit side by side go on in a further table."""
    names = _padded([fit(one_line(name), _WIDEST_NAME, styler) for name in (dimension, *rows)])
    lines = [styler(names[0], "bold"), *names[1:]]
    bare, used = lines, columns_of(names[0])
    for index, column in enumerate(board.columns):
        tallies = [row[index] for row in rows.values()]
        digits = max((len(words.fraction(tally)) for tally in tallies), default=0)
        head, *cells = _padded([words.heading(column), *(_cell(tally, digits) for tally in tallies)])
        width = len(_GAP) + columns_of(head)
        if index and used + width > styler.width:
            yield from (*map(str.rstrip, lines), "")
            lines, used = bare, columns_of(names[0])
        styled = [styler(head, "bold"), *map(styler, cells, map(_colour, tallies))]
        lines = [line + _GAP + cell for line, cell in zip(lines, styled, strict=True)]
        used += width
    yield from map(str.rstrip, lines)


def _padded(texts: Sequence[str]) -> list[str]:
    width = max(map(columns_of, texts))
    return [text + " " * (width - columns_of(text)) for text in texts]


def _cell(tally: Tally, digits: int) -> str:
    counts = [f"{tally.outcomes[outcome]}{letter}" for outcome, letter in _LETTERS.items() if tally.outcomes[outcome]]
    return " ".join([f"{tally.percent:>3}%", words.fraction(tally).rjust(digits), *counts, words.movement(tally)])


def _colour(tally: Tally) -> str:
    if tally.passed == tally.total:
        return "green"
    return "yellow" if tally.passed else "red"
