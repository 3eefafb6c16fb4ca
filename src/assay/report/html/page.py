"""The page: its markup, styles and scripts, joined around the run's data."""

import base64
import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from importlib.resources import files
from itertools import islice
from string import Template

from assay.compare.matcher import MAX_DIFFERENCES
from assay.files.terminal import PLAIN, one_line, plural, sanitize
from assay.model.problems import Problem
from assay.model.report import Matrix, Report
from assay.model.status import ExitStatus
from assay.report.html.cases import CaseTable, Images
from assay.report.summary import all_warnings, why_nothing_ran

_STYLES = ("base", "overview", "causes", "tables", "case", "pictures")
# They share one scope, in this order.
_SCRIPTS = (
    *("dom", "words", "data", "theme", "address", "filters", "tables"),
    *("summary", "causes", "matrix", "list", "timeline"),
    *("diff", "pictures", "evidence", "measurements", "case", "main"),
)
# Browsers limit the length of one string, so a long list is spread over several elements.
_ITEMS_PER_BLOCK = 200


def render_html(report: Report) -> Iterator[str]:
    style = "".join(asset(f"styles/{name}.css") for name in _STYLES)
    script = "".join(asset(f"scripts/{name}.js") for name in _SCRIPTS)
    policy = (
        f"default-src 'none'; img-src data:; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    yield Template(asset("page.html")).substitute(policy=policy, style=style)

    images = Images(report.root)
    table = CaseTable(report, images)
    yield from _blocks("results", map(table.row, report.results))
    yield from _blocks("retried", map(table.row, report.retried))
    yield from _blocks("masked", map(table.masked_row, sorted(report.masked, key=lambda masked: masked.filtered)))
    yield from _blocks("scores", table.score_rows(Matrix(report.targets, report.results)))
    yield from _blocks("causes", table.cause_rows())
    # The rows have filled these.
    yield from _blocks("cases", table.cases)
    yield from _blocks("suites", table.suites)
    yield from _blocks("targets", table.targets)
    yield from _blocks("differences", table.differences)
    yield from _blocks("runs", table.runs)
    yield from _blocks("texts", table.texts)
    yield from (_block("image", image) for image in images.inlined())
    yield _block("run", _summary(report))
    yield f'<script type="module">{script}</script>\n</body>\n</html>\n'


def asset(path: str) -> str:
    return files("assay.report.html").joinpath(path).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _blocks(name: str, items: Iterable[object]) -> Iterator[str]:
    remaining = iter(items)
    while batch := list(islice(remaining, _ITEMS_PER_BLOCK)):
        yield _block(name, batch)


def _block(name: str, value: object) -> str:
    # Without a "<", nothing in the data can close its element or open a comment.
    text = json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return f'<script type="application/json" data-block="{name}">{text}</script>\n'


def _summary(report: Report) -> dict[str, object]:
    """What the top of the page says of the run as a whole."""
    tone, verdict, explanation = _verdict(report)
    return {
        "project": one_line(os.path.basename(report.root)),
        "id": one_line(report.run_id),
        "started": report.started,
        "duration": report.duration_ms,
        "shard": report.shard,
        "exitCode": report.exit_code,
        "tone": tone,
        "verdict": verdict,
        "explanation": explanation,
        "mostDifferences": MAX_DIFFERENCES,
        "errors": [_problem(problem) for problem in report.errors],
        "warnings": [_problem(problem) for problem in all_warnings(report)],
    }


def _verdict(report: Report) -> tuple[str, str, str]:
    """A tone, a word and its explanation. They follow the exit status: the page is green only if the command was."""
    code = report.exit_code
    counts = PLAIN.counts(report.counts)
    if reused := sum(result.reused for result in report.results):
        counts += f"; {reused} reused"
    if code == ExitStatus.GOOD:
        return "good", "Passed", counts
    if code == ExitStatus.BAD_CASE:
        return "bad", "Failed", counts
    if code == ExitStatus.BAD_INPUT:
        return "bad", "Error", f"{plural(len(report.errors), 'error')} outside the cases"
    if code == ExitStatus.NOTHING_RAN:
        return "warn", "Nothing ran", counts or why_nothing_ran(report)
    return "warn", "Interrupted", f"signal {report.signal} ended the run"


def _problem(problem: Problem) -> list[str]:
    return [sanitize(problem.headline), sanitize(problem.help or "")]
