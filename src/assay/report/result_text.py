"""A result as lines of text, for every report that prints one: its line, what differs, and what the program said."""

import dataclasses
from collections.abc import Iterable, Iterator

from assay.files.durations import show_duration
from assay.files.terminal import Styler, one_line, plural, sanitize
from assay.model.results import Difference, Result
from assay.model.specs import TestSpec

SHOWN_DIFFERENCES = 10
SHOWN_LINES = 20
SHOWN_COLUMNS = 400
# What explains a result begins below its duration.
INDENT = " " * 10


def first_line(text: str) -> str:
    return text.partition("\n")[0]


def job_label(spec: TestSpec, target: str | None) -> str:
    """The label that a result of this case would have."""
    return f"{spec.name} [{target}]" if target else spec.name


def is_timed(result: Result) -> bool:
    """Whether its duration is to be printed."""
    return not result.details.get("untimed")


def result_line(result: Result, styler: Styler, word: str | None = None) -> str:
    """Its status, or else `word`, then its duration and its name."""
    duration = show_duration(result.duration_ms / 1000) if is_timed(result) else ""
    line = f"{styler.status(result.status, word)} {styler(duration.rjust(8), 'dim')}  {one_line(result.label)}"
    if result.flaky:
        line += styler(f"  (flaky: good on attempt {result.attempt})", "yellow")
    return line


def explain_result(result: Result, styler: Styler, *, whole: bool = False) -> list[str]:
    """Its reason, differences and output, without indentation. Unless `whole`, long parts are cut."""
    lines = sanitize(result.reason).splitlines()
    differences = result.differences if whole else result.differences[:SHOWN_DIFFERENCES]
    for difference in differences:
        lines += _difference_lines(difference, styler)
    if hidden := len(result.differences) - len(differences):
        lines.append(styler(f"... {plural(hidden, 'more difference')} in the log", "dim"))
    # A diff already says what matters of the output.
    if whole or not result.differences:
        lines += _output_lines("stdout", result.stdout, styler, whole=whole)
    lines += _output_lines("stderr", result.stderr, styler, whole=whole)
    if excerpt := result.details.get("excerpt"):
        lines += _output_lines(one_line(excerpt["title"]), excerpt["text"], styler, whole=whole)
    return lines


def _difference_lines(difference: Difference, styler: Styler) -> list[str]:
    heading = styler(one_line(difference.path), "bold")
    if difference.note:
        heading += styler(f"  {one_line(difference.note)}", "dim")
    return [
        heading,
        "  " + styler(f"expected: {one_line(difference.expected or '(absent)')}", "green"),
        "  " + styler(f"  actual: {one_line(difference.actual or '(absent)')}", "red"),
    ]


def _output_lines(title: str, text: str, styler: Styler, *, whole: bool) -> Iterator[str]:
    if not text.strip():
        return
    lines = sanitize(text, prefixed=True).rstrip("\n").split("\n")
    if not whole and len(lines) > SHOWN_LINES:
        title += f" (last {SHOWN_LINES} lines)"
        lines = lines[-SHOWN_LINES:]
    yield styler(f"{title}:", "dim")
    for line in lines:
        if not whole and len(line) > SHOWN_COLUMNS:
            line = line[:SHOWN_COLUMNS] + "..."
        # The bar keeps a test's output from passing for ours, or for a command to a CI server.
        yield styler("  | ", "dim") + line


def captures(results: Iterable[Result], streams: str, styler: Styler) -> Iterator[str]:
    """The whole output of each result. `streams` holds o for stdout and e for stderr."""
    for result in results:
        stdout = result.stdout if "o" in streams else ""
        stderr = result.stderr if "e" in streams else ""
        if (stdout + stderr).strip():
            bare = dataclasses.replace(result, reason="", differences=(), stdout=stdout, stderr=stderr)
            yield from ["", result_line(result, styler).lstrip(), *explain_result(bare, styler, whole=True)]


def slowest(results: Iterable[Result], count: int, styler: Styler) -> Iterator[str]:
    """What `--durations` prints: the slowest results, or all of them if `count` is negative."""
    if count == 0:
        return
    ordered = sorted(results, key=lambda result: -result.duration_ms)
    if count > 0:
        ordered = ordered[:count]
    if ordered:
        yield from ["", styler("slowest cases:", "bold")]
    for result in ordered:
        # These times were asked for.
        yield result_line(dataclasses.replace(result, details={}), styler)
