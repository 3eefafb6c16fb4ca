"""What the terminal shows at the end of a run."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

from assay.files.durations import show_duration
from assay.files.paths import from_here
from assay.files.terminal import Styler, fit, one_line, plural
from assay.model.problems import Problem
from assay.model.report import Report, iso_time
from assay.model.results import RETRIED, Key, Result, changes
from assay.model.status import ExitStatus, Status
from assay.report.result_text import result_line, suite_table

MOST_LISTED = 30
MOST_BLOCKED_ALIKE = 2
_SLOWEST = 3
_MOST_FLAKY = 10


def summary_lines(report: Report, styler: Styler, verbosity: int, *, highlights: bool) -> Iterator[str]:
    limit = None if verbosity > 0 else MOST_LISTED
    if not report.targets:
        yield from _suites(report, styler, limit, only_troubled=verbosity < 0)
    masked = [entry for entry in report.masked if not entry.filtered]
    if masked and verbosity >= 0:
        yield ""
        for entry in masked[:limit]:
            yield f"{styler('   MASKED', 'dim')} {one_line(entry.spec.name)}: {one_line(entry.reason)}"
    yield from _bad(report, styler, limit)
    if highlights and verbosity >= 0:
        yield from highlight_lines(report.results, report.history, styler, report.untimed)
    if report.notes and verbosity >= 0:
        yield from ("", *map(one_line, report.notes))
    # Last, so that it is what stays on the screen.
    if report.targets and report.results:
        from assay.model.report import Matrix
        from assay.report.matrix import matrix_lines

        yield from matrix_lines(Matrix(report.targets, report.results), report.suites, styler, limit)
    yield ""
    yield from file_lines(report, styler) if verbosity >= 0 else ()
    line = identity(report)
    yield styler(line if len(line) <= styler.width else line.replace(", mode ", "\nmode "), "dim")
    yield verdict(report, styler)


def file_lines(report: Report, styler: Styler) -> Iterator[str]:
    for kind, path in report.files:
        yield f"{styler(f'{kind} report:', 'dim')} {one_line(from_here(path))}"


def highlight_lines(
    results: Sequence[Result], history: Mapping[Key, str], styler: Styler, untimed: Container[str] = ()
) -> Iterator[str]:
    timed = (result for result in results if result.format not in untimed)
    if len(results) > _SLOWEST and (slowest := slowest_of(timed, _SLOWEST)):
        yield from ("", styler("slowest", "bold"))
        for result in slowest:
            name = fit(one_line(result.label), styler.width - 11, styler)
            yield f"{styler(f'{show_duration(result.duration_ms / 1000):>9}', 'dim')}  {name}"
    if flaky := flaky_of(results, history):
        yield from ("", styler("flaky", "bold"))
        for result, why in flaky[:_MOST_FLAKY]:
            yield f"  {one_line(result.label)}  {styler(why, 'yellow')}"
        if len(flaky) > _MOST_FLAKY:
            yield styler(f"  and {len(flaky) - _MOST_FLAKY} more", "dim")


def group_lines(groups: Iterable[list[Result]], styler: Styler) -> Iterator[str]:
    for group in groups:
        reason = styler(one_line(group[0].reason), "dim")
        yield f"{styler.status(group[0].status.value)} {'':>8}  {one_line(group_label(group))}  {reason}"


def _suites(report: Report, styler: Styler, limit: int | None, *, only_troubled: bool) -> Iterator[str]:
    states = report.suite_states
    if limit and (len(states) > limit or only_troubled):
        troubled = {result.suite for result in report.results if result.bad}
        states = [state for state in states if state.suite.error or state.suite.path in troubled]
    if states:
        yield from ("", *suite_table(states[:limit], styler))
    if unlisted := len(report.suite_states) - len(states[:limit]):
        yield styler(f"{plural(unlisted, 'suite')} not listed; -v lists all", "dim")


def _bad(report: Report, styler: Styler, limit: int | None) -> Iterator[str]:
    """A long run repeats what was bad. Any run counts the blocked cases that it did not list."""
    own, groups = bad_of(report.results)
    groups = [group for group in groups if group[0].status is Status.BLOCKED]
    if len(report.results) <= MOST_LISTED:
        own, groups = [], [group for group in groups if len(group) > MOST_BLOCKED_ALIKE]
    if own or groups:
        lines = (result_line(result, styler, untimed=report.untimed) for result in own[:limit])
        yield from ("", *lines, *group_lines(groups[:limit], styler))
    if limit and (more := len(own[limit:]) + sum(map(len, groups[limit:]))):
        yield styler(f"and {more} more; `assay status` lists them", "dim")


def identity(report: Report) -> str:
    started = f", started {iso_time(report.started)}" if report.started else ""
    shard = ", shard {}/{}".format(*report.shard) if report.shard else ""
    return (
        f"run {one_line(report.run_id)}{started}{shard}, mode {report.mode},"
        f" {plural(len(report.suites), 'suite')}, parallelism {report.parallelism}"
    )


def verdict(report: Report, styler: Styler) -> str:
    counts = report.counts
    word = styler(report.status, "green" if report.status == "success" else "red", "bold")
    parts = [
        f"{counts['pass']} passed",
        f"{counts['fail']} failed",
        plural(counts["error"], "error"),
        plural(counts["timeout"], "timeout"),
        styler.counts(Counter({s: n for s, n in counts.items() if s not in ("pass", "fail", "error", "timeout")})),
    ]
    notes = [
        (sum(result.flaky for result in report.results), "flaky"),
        (sum(bool(result.warnings) for result in report.results), "with warnings"),
        (sum(not entry.filtered for entry in report.masked), "masked"),
        (sum(entry.filtered for entry in report.masked), "left out"),
    ]
    took = "" if report.untimed and not report.timed_results else f" in {show_duration(report.duration_ms / 1000)}"
    line = f"{word}: {plural(len(report.results), 'case')}{took}: "
    line += ", ".join(filter(None, parts)) + "".join(f"; {count} {what}" for count, what in notes if count)
    if report.errors:
        line += styler(f"; {plural(len(report.errors), 'problem')} with files or settings", "red")
    if report.signal:
        line += styler("; interrupted", "red")
    elif report.exit_code == ExitStatus.NOTHING_RAN:
        unselected = "nothing was selected" if report.masked else "no tests were found"
        line += styler(f"; nothing ran: {'every case was skipped' if report.results else unselected}", "red")
    return line


def slowest_of(results: Iterable[Result], count: int) -> list[Result]:
    timed = (result for result in results if result.duration_ms and not result.is_fixture)
    return heapq.nlargest(count, timed, key=lambda result: result.duration_ms)


def flaky_of(results: Iterable[Result], history: Mapping[Key, str]) -> list[tuple[Result, str]]:
    """Each with the grounds for calling it so."""
    found = []
    for result in results:
        letters = history.get(result.key, "")
        if letters or result.flaky:
            why = "passed on a retry"
            if changes(letters) > 1:
                why = f"changed verdict {changes(letters)} times in {len(letters)} runs"
            elif len(letters) > 1:
                why += f" in {letters.count(RETRIED)} of {len(letters)} runs"
            found.append((result, why))
    return found


def bad_of(results: Iterable[Result]) -> tuple[list[Result], list[list[Result]]]:
    """The bad results that each have their own story, and those that were not run, grouped by target and cause."""
    own = []
    unrun = defaultdict[tuple[str | None, Status, str], list[Result]](list)
    for result in results:
        if result.bad and result.status in (Status.BLOCKED, Status.CANCELLED):
            unrun[result.target, result.status, result.reason].append(result)
        elif result.bad:
            own.append(result)
    return own, sorted(unrun.values(), key=len, reverse=True)


def warnings_of(results: Iterable[Result]) -> list[Problem]:
    """The cases' warnings, each under its case's name."""
    return [Problem(f"{result.label}: {warning}") for result in results for warning in result.warnings]


def group_label(group: list[Result]) -> str:
    first = group[0]
    return first.label if len(group) == 1 else plural(len(group), "case") + f" [{first.target}]" * bool(first.target)
