"""`assay scoreboard`."""

import os
import sys
from collections.abc import Sequence
from typing import Any

import click

from assay.api.options import COLOURS
from assay.api.scoreboard import load_scoreboard
from assay.cli.command import Command
from assay.files.terminal import Styler, one_line, print_lines, print_problems
from assay.files.writing import check_replaceable, write_atomically
from assay.model.problems import AssayError, suggestion
from assay.report.files import STDOUT, ReportFile, print_pieces
from assay.report.scoreboard import markdown, page
from assay.report.scoreboard.scores import Scoreboard
from assay.report.scoreboard.terminal import scoreboard_lines
from assay.report.summary import MOST_LISTED

_RENDERERS = {"html": page.render_html, "markdown": markdown.render_markdown}
_BEGINNINGS = {"html": page.BEGINNING, "markdown": markdown.BEGINNING}


@click.command("scoreboard", cls=Command, takes=["color", "verbose"])
@click.argument("sources", metavar="[RUN | FILE.json]...", nargs=-1)
@click.option("--since", multiple=True, metavar="RUN|FILE.json", help="Compare with this; repeat it for several parts.")
@click.option("--by", "dimensions", multiple=True, metavar="DIMENSION", help="Show only this table, such as operator.")
@click.option("--report", "reports", multiple=True, metavar="KIND=FILE", help="Write html or markdown; - is stdout.")
def scoreboard_command(
    sources: Sequence[str],
    since: Sequence[str],
    dimensions: Sequence[str],
    reports: Sequence[str],
    options: dict[str, Any],
) -> int:
    """Show the share that each target passes, by feature.

    Without a RUN or a JSON report, it counts the latest result of every case. Several are merged into one.
    """
    limit = None if options.pop("verbose", 0) else MOST_LISTED
    styler = Styler(sys.stdout, COLOURS[options.pop("color", "auto")])
    wanted = [_checked(word) for word in reports]
    if len({os.path.realpath(path) for _, path in wanted}) < len(wanted):
        raise AssayError("two scoreboards would be written to the same file", help="give each its own")
    report, board = load_scoreboard(sources, since, **options)
    if dimensions:
        _keep_dimensions(board, dimensions)
    print_problems(report.errors, ())
    for kind, path in wanted:
        _write(board, kind, path)
    if all(path != STDOUT for _, path in wanted):
        print_lines(scoreboard_lines(board, styler, limit))
        print_lines(f"{styler(f'{kind} scoreboard:', 'dim')} {one_line(path)}" for kind, path in wanted)
    return report.exit_code


def _checked(word: str) -> ReportFile:
    kind, _, path = word.partition("=")
    if kind not in _RENDERERS or not path or os.path.isdir(path):
        raise AssayError(f"a scoreboard cannot be written as {word!r}", help="write html=FILE or markdown=FILE")
    if path != STDOUT:
        beginning = _BEGINNINGS[kind].encode()
        check_replaceable(path, f"{kind} scoreboard", lambda file: file.read(len(beginning)) == beginning)
    return kind, path


def _keep_dimensions(board: Scoreboard, dimensions: Sequence[str]) -> None:
    known = list(board.dimensions)
    for dimension in dimensions:
        if dimension not in known:
            remedy = suggestion(dimension, known, f"the dimensions are {', '.join(known)}")
            raise AssayError(f"these cases have no dimension {dimension!r}", help=remedy)
    board.dimensions = {dimension: board.dimensions[dimension] for dimension in dimensions}


def _write(board: Scoreboard, kind: str, path: str) -> None:
    pieces = _RENDERERS[kind](board)
    if path == STDOUT:
        print_pieces(pieces)
        return
    try:
        os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
        write_atomically(os.path.abspath(path), (piece.encode() for piece in pieces), durable=False)
    except OSError as error:
        raise AssayError(f"the {kind} scoreboard could not be written: {error.strerror}", path) from None
