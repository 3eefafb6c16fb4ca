"""Causes as lines of text, for the terminal and for Markdown."""

from collections import Counter
from collections.abc import Iterator, Sequence

from assay.files.terminal import STATUS_COLOURS, Styler, fit, in_brief, one_line, plural
from assay.model.report import Report
from assay.model.results import Result
from assay.report.causes import Cause, causes_of
from assay.report.rerun import RerunCommands
from assay.report.result_text import explain_result

# Up to so many failures are each shown in full. Of more, only each cause's smallest case is.
FEW_FAILURES = 10
MOST_IN_FULL = 10
MOST_LISTED = 30
_SCREEN_LINES = 40
_INDENT = "   "


def headline(causes: Sequence[Cause]) -> str:
    return f"{plural(len(causes), 'cause')} of {plural(sum(cause.count for cause in causes), 'bad case')}"


def extent(cause: Cause) -> str:
    """How many cases it has, and on which targets."""
    text = plural(cause.count, "case")
    if cause.targets:
        text += f" on {in_brief(cause.targets, 6)}"
    return text


def fact_lines(cause: Cause) -> Iterator[str]:
    """What its cases have in common, and which it kept from running."""
    if cause.common:
        yield f"in common: {one_line('; '.join(cause.common))}"
    counts = Counter(result.status for result in cause.stopped)
    for status, count in sorted(counts.items()):
        names = [result.label for result in cause.stopped if result.status is status]
        yield f"{count} {status} by it: {in_brief(names)}"


def examples_of(causes: Sequence[Cause], *, every_case: bool = False) -> Iterator[tuple[Cause, list[Result]]]:
    """Each cause, with those of its results that are shown in full."""
    are_few = sum(len(cause.failed) for cause in causes if cause.smallest.was_run) <= FEW_FAILURES
    for cause in causes:
        shown = [cause.smallest]
        if (are_few or every_case) and cause.smallest.was_run:
            shown += [result for result in cause.failed if result is not cause.smallest]
        yield cause, shown


def example_lines(
    cause: Cause, shown: Sequence[Result], commands: RerunCommands, styler: Styler, *, whole: bool = False
) -> Iterator[str]:
    """The results in full, and the commands that run them again."""
    for result in shown:
        title = f"{styler(f'{result.status}:', STATUS_COLOURS[result.status])} {one_line(result.label)}"
        if len(shown) < len(cause.failed) and result.was_run:
            title += styler(f"  (the smallest of {len(cause.failed)})", "dim")
        yield title
        lines = explain_result(result, styler, whole=whole, log_command=commands.log(result))
        if lines[:1] == [one_line(cause.summary)]:
            del lines[0]
        if len(cause.failed) > 1 and result.was_run:
            lines.append(f"{styler('rerun:', 'dim')} {one_line(commands.rerun(result))}")
        yield from ("  " + line for line in lines)
    word = "rerun all:" if cause.count > 1 else "rerun:"
    yield f"{styler(word, 'dim')} {one_line(commands.rerun_all(cause))}"


def cause_lines(report: Report, commands: RerunCommands, styler: Styler, verbosity: int) -> Iterator[str]:
    """The end of a run in the terminal."""
    causes = causes_of(report)
    verbose = verbosity > 0
    in_full = list(examples_of(causes, every_case=verbose))
    if not verbose:
        del in_full[MOST_IN_FULL:]
    lines = []
    for number, (cause, shown) in enumerate(in_full, 1):
        title = styler(f"{number}. {extent(cause)}:", "red", "bold")
        lines += ["", f"{title} {styler(one_line(cause.summary), 'bold')}"]
        body = [*fact_lines(cause), *example_lines(cause, shown, commands, styler, whole=verbosity > 1)]
        lines += [_INDENT + line for line in body]
    yield from ("", styler(headline(causes), "bold"), *lines)
    # The largest has by now left the screen.
    if len(causes) > len(in_full) or (len(causes) > 1 and len(lines) > _SCREEN_LINES):
        yield from _short_list(causes, styler)


def _short_list(causes: Sequence[Cause], styler: Styler) -> Iterator[str]:
    yield from ("", styler(f"{'cause':<8}  {'cases':>6}  summary", "dim"))
    for cause in causes[:MOST_LISTED]:
        count = styler(f"{cause.count:>6}", "red")
        yield f"{styler(cause.id, 'dim')}  {count}  {fit(one_line(cause.summary), styler.width - 18, styler)}"
    if rest := causes[MOST_LISTED:]:
        yield styler(f"and {headline(rest)}; `assay report -v` shows all", "dim")
