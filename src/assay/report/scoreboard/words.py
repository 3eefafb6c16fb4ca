"""What the scoreboard says, in any form. It gives no reason, output or path, so that it can be published."""

import time
from collections.abc import Iterator

from assay.files.terminal import one_line, plural
from assay.report.scoreboard.scores import KNOWN, OUTCOMES, PASSED, Change, Column, Scoreboard, Tally

TITLE = "Compatibility scoreboard"
ALL_CASES = "all cases"
METHOD = (
    "Each share is the cases that passed, out of all the cases in its row, rounded down. "
    "Known failures and blocked, skipped or unrun cases are not passes. A case may be in several rows."
)
_LONGEST_VERSION = 40


def heading(column: Column) -> str:
    return one_line(column.target or "default target")


def version(column: Column) -> str:
    return ", ".join(one_line(text[:_LONGEST_VERSION]) for text in column.versions)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def fraction(tally: Tally) -> str:
    return f"{tally.passed}/{tally.total}"


def shortfall(tally: Tally) -> str:
    """How the cases that did not pass ended."""
    counts = [(tally.outcomes[outcome], outcome) for outcome in OUTCOMES if outcome != PASSED]
    return ", ".join(plural(count, word) if word == KNOWN else f"{count} {word}" for count, word in counts if count)


def movement(tally: Tally) -> str:
    """Gains and losses are both given, so that one cannot hide the other."""
    return " ".join(f"{sign}{count}" for sign, count in (("+", tally.gained), ("-", tally.lost)) if count)


def change_summary(column: Column) -> str:
    if not column.compared:
        return "There is no earlier run to compare with."
    when = f"the run of {_date(column.earlier_start, '%Y-%m-%d %H:%M UTC')}" if column.earlier_start else "before"
    counts = f"{len(column.gained)} newly passing, {len(column.lost)} no longer passing"
    return f"Since {when}, of the {plural(column.compared, 'case')} that both ran: {counts}."


def changes(column: Column) -> list[Change]:
    return [*sorted(column.lost), *sorted(column.gained)]


def extent(board: Scoreboard) -> str:
    cases = plural(board.columns[0].overall.total, "case")
    if not board.last_start:
        return f"{cases}."
    first, last = _date(board.first_start), _date(board.last_start)
    return f"{cases}, run on {last}." if first == last else f"{cases}, run between {first} and {last}."


def caveats(board: Scoreboard) -> Iterator[str]:
    if not board.is_complete:
        yield "These results are incomplete: the run was cut short, had errors or lacks a shard. Cases may be missing."
    if board.left_out:
        yield f"Not counted: {plural(board.left_out, 'case')} that no target was asked to run."


def fixture_caveat(column: Column) -> str:
    return f"{plural(column.failed_fixtures, 'set-up failure')}" if column.failed_fixtures else ""


def _date(seconds: float, form: str = "%Y-%m-%d") -> str:
    return time.strftime(form, time.gmtime(seconds))
