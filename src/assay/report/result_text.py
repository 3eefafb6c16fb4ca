"""A result that explains itself: what differs, and what the program said."""

import dataclasses
from collections.abc import Container, Iterable, Iterator, Sequence

from assay.files.durations import show_duration
from assay.files.terminal import Styler, one_line, plural, sanitize
from assay.model.report import SuiteState
from assay.model.results import Result

SHOWN_DIFFERENCES = 10
SHOWN_LINES = 20
SHOWN_COLUMNS = 400


def explain_result(result: Result, styler: Styler, *, whole: bool = False) -> list[str]:
    """Lines without indentation. Unless `whole`, long parts are cut."""
    lines = sanitize(result.reason).splitlines()
    differences = result.differences if whole else result.differences[:SHOWN_DIFFERENCES]
    for difference in differences:
        note = styler(f"  {one_line(difference.note)}", "dim") if difference.note else ""
        lines += [
            styler(one_line(difference.path), "bold") + note,
            "  " + styler(f"expected: {one_line(difference.expected or '(absent)')}", "green"),
            "  " + styler(f"  actual: {one_line(difference.actual or '(absent)')}", "red"),
        ]
    if hidden := len(result.differences) - len(differences):
        lines.append(styler(f"... {plural(hidden, 'more difference')} in the log", "dim"))
    # A diff already says what matters of the output.
    if whole or not result.differences:
        lines += _stream("stdout", result.stdout, styler, whole)
    lines += _stream("stderr", result.stderr, styler, whole)
    if excerpt := result.details.get("excerpt"):
        lines += _stream(one_line(excerpt["title"]), excerpt["text"], styler, whole)
    return lines


def _stream(name: str, text: str, styler: Styler, whole: bool) -> Iterator[str]:
    if not text.strip():
        return
    lines = sanitize(text, prefixed=True).rstrip("\n").split("\n")
    cut = not whole and len(lines) > SHOWN_LINES
    yield styler(f"{name} (last {SHOWN_LINES} lines):" if cut else f"{name}:", "dim")
    for line in lines[-SHOWN_LINES:] if cut else lines:
        shown = line if whole or len(line) <= SHOWN_COLUMNS else line[:SHOWN_COLUMNS] + "..."
        # The bar keeps a test's output from passing for ours, or for a command to a CI server.
        yield styler("  | ", "dim") + shown


_SUITE_COLOURS = {"completed": "dim", "error": "red", "running": "cyan", "pending": "yellow"}
_WIDEST_NAME = 60


def result_line(result: Result, styler: Styler, word: str | None = None, untimed: Container[str] = ()) -> str:
    duration = "" if result.format in untimed else show_duration(result.duration_ms / 1000)
    line = f"{styler.status(result.status, word)} {styler(f'{duration:>8}', 'dim')}  "
    line += one_line(result.label)
    if result.flaky:
        line += styler(f"  (flaky: good on attempt {result.attempt})", "yellow")
    return line


def suite_table(states: Sequence[SuiteState], styler: Styler) -> Iterator[str]:
    names = [one_line(state.suite.name) for state in states]
    width = min(max(map(len, [*names, "suite"])), _WIDEST_NAME)
    yield styler(f"{'suite':<{width}}  {'status':<9}  {'last run':<20}  cases", "dim")
    for name, state in zip(names, states, strict=True):
        status = styler(f"{state.status:<9}", _SUITE_COLOURS[state.status])
        cases = (
            styler(f"not loaded: {one_line(state.suite.error)}", "red")
            if state.suite.error
            else styler.counts(state.counts)
        )
        last_run = styler((state.last_run or "never").ljust(20), "dim")
        yield f"{name:<{width}}  {status}  {last_run}  {cases}"


def captures(results: Iterable[Result], streams: str, styler: Styler) -> Iterator[str]:
    """`streams` holds o for stdout and e for stderr."""
    for result in results:
        stdout, stderr = result.stdout * ("o" in streams), result.stderr * ("e" in streams)
        if (stdout + stderr).strip():
            bare = dataclasses.replace(result, reason="", differences=(), stdout=stdout, stderr=stderr)
            yield from ["", result_line(result, styler).lstrip(), *explain_result(bare, styler, whole=True)]


def slowest(results: Iterable[Result], count: int, styler: Styler) -> Iterator[str]:
    """All of them if `count` is negative."""
    ordered = sorted(results, key=lambda result: -result.duration_ms)[: None if count < 0 else count]
    if ordered:
        yield from ["", styler("slowest cases:", "bold"), *(result_line(result, styler) for result in ordered)]
