"""The scoreboard as Markdown. Users' text stands only in code spans."""

from collections.abc import Iterator

from assay.files.markdown import code, table
from assay.report.scoreboard import words
from assay.report.scoreboard.scores import Scoreboard, Tally

BEGINNING = "<!-- assay scoreboard -->\n"
_MOST_CHANGES = 100


def render_markdown(board: Scoreboard) -> Iterator[str]:
    yield f"{BEGINNING}# {words.TITLE}\n\n{words.extent(board)} {words.METHOD}\n\n"
    yield from (f"**{caveat}**\n\n" for caveat in words.caveats(board))
    heads = [code(words.heading(column)) for column in board.columns]
    summary = {
        words.ALL_CASES: [_cell(column.overall) for column in board.columns],
        "reported version": [code(words.version(column)) for column in board.columns],
        "besides": [words.fixture_caveat(column) for column in board.columns],
    }
    yield table(["", *heads], ([words.capitalised(name), *row] for name, row in summary.items() if any(row)), ":--")
    for dimension, rows in board.dimensions.items():
        yield f"## By {code(dimension)}\n\n"
        yield table(["", *heads], ([code(name), *map(_cell, row)] for name, row in rows.items()), ":--")
    yield "## Changes\n\n"
    for head, column in zip(heads, board.columns, strict=True):
        yield f"{head}: {words.change_summary(column)}\n\n"
        changes = words.changes(column)
        if listed := [(code(name), before, after) for name, before, after in changes[:_MOST_CHANGES]]:
            yield table(["Case", "Before", "Now"], listed, ":--")
        if len(changes) > _MOST_CHANGES:
            yield f"And {len(changes) - _MOST_CHANGES} more.\n\n"


def _cell(tally: Tally) -> str:
    mark = "✅" if tally.passed == tally.total else "🟡" if tally.passed else "❌"
    text = f"{mark} **{tally.percent}%** {words.fraction(tally)}"
    if shortfall := words.shortfall(tally):
        text += f" ({shortfall})"
    if movement := words.movement(tally):
        text += f" **{movement}**"
    return text
