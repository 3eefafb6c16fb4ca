"""A difference as the page shows it: its two sides or its line diff, with the changed words set apart."""

from collections.abc import Sequence
from itertools import chain, pairwise

from assay.compare.line_diff import Span, changed_words
from assay.files.terminal import one_line, sanitize
from assay.model.results import Difference


def difference_row(difference: Difference) -> dict[str, object]:
    """Each side and each line is a list of texts, of which every second one is a change."""
    row: dict[str, object] = {"path": one_line(difference.path), "note": sanitize(difference.note or difference.kind)}
    if difference.diff:
        lines = sanitize(difference.diff, prefixed=True).split("\n")
        row["lines"] = list(zip([line[:1] for line in lines], _marked(lines), strict=True))
        return row
    expected, actual = _marked([f"-{sanitize(difference.expected or '')}", f"+{sanitize(difference.actual or '')}"])
    if difference.expected is not None:
        row["expected"] = expected
    if difference.actual is not None:
        row["actual"] = actual
    return row


def _marked(lines: Sequence[str]) -> list[list[str]]:
    changed = changed_words(lines)
    return [_pieces(line, changed.get(index, [])) for index, line in enumerate(lines)]


def _pieces(line: str, spans: Sequence[Span]) -> list[str]:
    """The line without its sign. It is cut up here because JavaScript counts characters differently."""
    cuts = [1, *chain.from_iterable(spans), len(line)]
    return [line[start:stop] for start, stop in pairwise(cuts)]
