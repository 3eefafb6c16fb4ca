"""A check's results as the terminal shows them: what is wrong, what was not checked, and the score."""

import itertools
import textwrap
from collections.abc import Iterator, Sequence

from assay import Report, Result, Status
from assay.files.terminal import Styler, in_brief, one_line, plural, sanitize
from assay.formats.mcp.check.cases import NEEDS_CALL, NEEDS_SESSION
from assay.formats.mcp.check.survey import CALL_PREFIX
from assay.process.capture import shorten

_EXCERPT_LENGTH = 4000
_WIRE_LINES = 8
# The user can do something about these. Most other rules that are skipped belong to another revision or transport.
_WORTH_SAYING = (NEEDS_CALL, NEEDS_SESSION, "needs a command", "switched off")


def report_lines(report: Report, styler: Styler, *, verbose: bool) -> Iterator[str]:
    for target in dict.fromkeys(result.target for result in report.results):
        results = [result for result in report.results if result.target == target]
        if target:
            yield styler(f"[{one_line(target)}]", "bold")
        for _, of_a_revision in itertools.groupby(results, lambda result: result.name.partition("@20")[2]):
            yield from _survey_lines(list(of_a_revision), styler, verbose)
        yield _score_line(results)
    for kind, path in report.files:
        yield f"{kind} report: {one_line(path)}"
    errors = sum(len(_problems(result)) for result in report.results if _is_error(result))
    warnings = sum(len(result.warnings) for result in report.results)
    verdict = styler("passed", "green", "bold") if report.exit_code == 0 else styler("failed", "red", "bold")
    yield f"{verdict}: {plural(errors, 'error')}, {plural(warnings, 'warning')}"


def _is_error(result: Result) -> bool:
    return result.bad and result.status not in (Status.BLOCKED, Status.CANCELLED)


def _problems(result: Result) -> Sequence[str]:
    return result.details.get("check", {}).get("problems") or [result.reason]


def _survey_lines(results: Sequence[Result], styler: Styler, verbose: bool) -> Iterator[str]:
    for result in results:
        if heading := result.details.get("check", {}).get("heading"):
            yield one_line(heading)
    if all(result.status is Status.SKIP for result in results):
        yield one_line(results[0].reason)
        return
    for result in results:
        if verbose and not (result.bad or result.warnings):
            yield one_line(f"{result.status:>5}  {result.name}  {result.reason}".rstrip())
        elif result.name.startswith(CALL_PREFIX) and result.status is Status.PASS:
            yield f"called {one_line(result.details['check']['key'].removeprefix(CALL_PREFIX))}"
    for result in results:
        yield from _finding_lines(styler("warning:", "yellow", "bold"), result.warnings, result, styler)
    for result in results:
        if result.status is Status.XFAIL:
            yield from _finding_lines(styler("known:", "yellow"), _problems(result), result, styler)
    errors = list(filter(_is_error, results))
    for result in errors:
        yield from _finding_lines(styler("error:", "red", "bold"), _problems(result), result, styler)
    yield from _evidence_lines(errors, styler)
    yield from _unchecked_lines(results)


def _finding_lines(label: str, texts: Sequence[str], result: Result, styler: Styler) -> Iterator[str]:
    for text in texts:
        yield f"{label} {sanitize(text)} {styler(f'[{one_line(result.name)}]', 'dim')}"
    if texts and (link := result.details.get("check", {}).get("link")):
        yield styler(f"    {link}", "dim")


def _evidence_lines(errors: Sequence[Result], styler: Styler) -> Iterator[str]:
    blocks = {"stderr": next((result.stderr for result in errors if result.stderr), "")}
    for result in errors:
        if excerpt := result.details.get("excerpt"):
            blocks[f"wire, for {one_line(result.name)}"] = "\n".join(excerpt["text"].splitlines()[-_WIRE_LINES:])
    for title, text in blocks.items():
        if text.strip():
            yield styler(f"{title}:", "bold")
            yield textwrap.indent(sanitize(shorten(text.rstrip(), _EXCERPT_LENGTH)), "    ")


def _unchecked_lines(results: Sequence[Result]) -> Iterator[str]:
    names: dict[str, list[str]] = {}
    for result in results:
        is_skipped = result.status is Status.SKIP and result.reason in _WORTH_SAYING
        if is_skipped or (result.bad and not _is_error(result)):
            names.setdefault(result.reason, []).append(result.name)
    for reason, which in names.items():
        yield one_line(f"not checked: {in_brief(which)} ({reason})")


def _score_line(results: Sequence[Result]) -> str:
    counted = [result for result in results if result.status is not Status.SKIP and not result.is_fixture]
    passed = [result for result in counted if result.status is Status.PASS]
    warned = sum(bool(result.warnings) for result in passed)
    percent = 100 * len(passed) // max(len(counted), 1)
    skipped = len(results) - len(counted)
    return (
        f"score {percent}%: {len(passed)} of {len(counted)} passed, {warned} of them with warnings; {skipped} skipped"
    )
