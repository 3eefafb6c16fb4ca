"""The scoreboard as one HTML page, which has no script and fetches nothing."""

from collections.abc import Iterator
from html import escape

from assay.files.terminal import one_line
from assay.report.html.page import asset
from assay.report.scoreboard import words
from assay.report.scoreboard.scores import OUTCOMES, Column, Rows, Scoreboard, Tally

BEGINNING = "<!doctype html>\n<!-- assay scoreboard -->\n"
_TONES = dict(zip(OUTCOMES, ("good", "bad", "known", "warn", "neutral", "absent"), strict=True))
_MOST_SHOWN_AT_ONCE = 10


def render_html(board: Scoreboard) -> Iterator[str]:
    yield f"""{BEGINNING}<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{words.TITLE}</title>
<link rel="icon" href="data:,">
<style>{asset("styles/base.css")}{asset("styles/scoreboard.css")}</style>
</head>
<body>
<main>
<h1>{words.TITLE}</h1>
<p class="quiet">{words.extent(board)} {words.METHOD}</p>
"""
    yield from (f'<p class="caveat warn">{caveat}</p>\n' for caveat in words.caveats(board))
    yield f'<div class="targets">{"".join(map(_card, board.columns))}</div>\n'
    keys = "".join(f'<li class="{tone}">{outcome}</li>' for outcome, tone in _TONES.items())
    yield f'<ul class="legend">{keys}</ul>\n'
    for dimension, rows in board.dimensions.items():
        yield from _section(board, dimension, rows)
    yield "</main>\n</body>\n</html>\n"


def _text(text: str) -> str:
    return escape(one_line(text))


def _card(column: Column) -> str:
    overall = column.overall
    version = f' <span class="quiet">reports version {escape(words.version(column))}</span>' if column.versions else ""
    facts = ", ".join(filter(None, [words.shortfall(overall), words.fixture_caveat(column)]))
    return (
        f'<section class="card"><h2>{escape(words.heading(column))}{version}</h2>'
        f'<p><b class="share">{overall.percent}%</b> {words.fraction(overall)} passed</p>{_bar(overall)}'
        f'<p class="quiet">{facts}</p>{_changes(column)}</section>\n'
    )


def _changes(column: Column) -> str:
    summary, changes = words.change_summary(column), words.changes(column)
    if not changes:
        return f'<p class="quiet">{summary}</p>'
    items = "".join(
        f'<li class="{_TONES[after]}"><code>{_text(name)}</code> <span>{before} → {after}</span></li>'
        for name, before, after in changes
    )
    state = " open" if len(changes) <= _MOST_SHOWN_AT_ONCE else ""
    return f"<details{state}><summary>{summary}</summary><ul>{items}</ul></details>"


def _section(board: Scoreboard, dimension: str, rows: Rows) -> Iterator[str]:
    heads = "".join(f'<th scope="col">{escape(words.heading(column))}</th>' for column in board.columns)
    yield f'<h2 class="dimension">By {_text(dimension)}</h2>\n<div class="card scroller"><table>\n'
    yield f'<thead><tr><th scope="col">{_text(words.capitalised(dimension))}</th>{heads}</tr></thead>\n<tbody>\n'
    for name, row in rows.items():
        yield f'<tr><th scope="row"><code>{_text(name)}</code></th>{"".join(map(_cell, row))}</tr>\n'
    yield "</tbody></table></div>\n"


def _cell(tally: Tally) -> str:
    notes = words.shortfall(tally)
    if tally.gained:
        notes += f' <b class="good" title="newly passing">+{tally.gained}</b>'
    if tally.lost:
        notes += f' <b class="bad" title="no longer passing">-{tally.lost}</b>'
    figures = f"<b>{tally.percent}%</b> {_bar(tally)} <span>{words.fraction(tally)}</span>"
    return f'<td><div class="cell">{figures} <span class="quiet">{notes}</span></div></td>'


def _bar(tally: Tally) -> str:
    counts = [(tone, tally.outcomes[outcome]) for outcome, tone in _TONES.items()]
    parts = "".join(f'<i class="{tone}" style="flex:{count}"></i>' for tone, count in counts if count)
    return f'<span class="bar" aria-hidden="true">{parts}</span>'
