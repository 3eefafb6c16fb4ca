"""What the terminal shows at the end of a run."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

from assay.files.durations import show_duration
from assay.files.paths import from_here
from assay.files.terminal import Styler, fit, one_line, plural
from assay.model.report import Report, iso_time
from assay.model.results import Key, Result
from assay.model.status import ExitStatus, Status
from assay.report.highlights import bad_of, flaky_of, group_label, slowest_of
from assay.report.tables import result_line, suite_table

MOST_LISTED = 30
MOST_BLOCKED_ALIKE = 2
_SLOWEST = 3
_MOST_FLAKY = 10


def summary_lines(report: Report, paint: Styler, verbosity: int, *, highlights: bool) -> Iterator[str]:
    limit = None if verbosity > 0 else MOST_LISTED
    if not report.targets:
        yield from _suites(report, paint, limit, only_troubled=verbosity < 0)
    masked = [entry for entry in report.masked if not entry.filtered]
    if masked and verbosity >= 0:
        yield ""
        for entry in masked[:limit]:
            yield f"{paint('   MASKED', 'dim')} {one_line(entry.spec.name)}: {one_line(entry.reason)}"
    yield from _bad(report, paint, limit)
    if highlights and verbosity >= 0:
        yield from highlight_lines(report.results, report.history, paint, report.untimed)
    if report.notes and verbosity >= 0:
        yield from ("", *map(one_line, report.notes))
    # Last, so that it is what stays on the screen.
    if report.targets and report.results:
        from assay.model.report import Matrix
        from assay.report.matrix import matrix_lines

        yield from matrix_lines(Matrix(report.targets, report.results), report.suites, paint, limit)
    yield ""
    yield from file_lines(report, paint) if verbosity >= 0 else ()
    line = identity(report)
    yield paint(line if len(line) <= paint.width else line.replace(", mode ", "\nmode "), "dim")
    yield verdict(report, paint)


def file_lines(report: Report, paint: Styler) -> Iterator[str]:
    for kind, path in report.files:
        yield f"{paint(f'{kind} report:', 'dim')} {one_line(from_here(path))}"


def highlight_lines(
    results: Sequence[Result], history: Mapping[Key, str], paint: Styler, untimed: Container[str] = ()
) -> Iterator[str]:
    timed = (result for result in results if result.format not in untimed)
    if len(results) > _SLOWEST and (slowest := slowest_of(timed, _SLOWEST)):
        yield from ("", paint("slowest", "bold"))
        for result in slowest:
            name = fit(one_line(result.label), paint.width - 11, paint)
            yield f"{paint(f'{show_duration(result.duration_ms / 1000):>9}', 'dim')}  {name}"
    if flaky := flaky_of(results, history):
        yield from ("", paint("flaky", "bold"))
        for result, why in flaky[:_MOST_FLAKY]:
            yield f"  {one_line(result.label)}  {paint(why, 'yellow')}"
        if len(flaky) > _MOST_FLAKY:
            yield paint(f"  and {len(flaky) - _MOST_FLAKY} more", "dim")


def group_lines(groups: Iterable[list[Result]], paint: Styler) -> Iterator[str]:
    for group in groups:
        reason = paint(one_line(group[0].reason), "dim")
        yield f"{paint.status(group[0].status.value)} {'':>8}  {one_line(group_label(group))}  {reason}"


def _suites(report: Report, paint: Styler, limit: int | None, *, only_troubled: bool) -> Iterator[str]:
    states = report.suite_states
    if limit and (len(states) > limit or only_troubled):
        troubled = {result.suite for result in report.results if result.bad}
        states = [state for state in states if state.suite.error or state.suite.path in troubled]
    if states:
        yield from ("", *suite_table(states[:limit], paint))
    if unlisted := len(report.suite_states) - len(states[:limit]):
        yield paint(f"{plural(unlisted, 'suite')} not listed; -v lists all", "dim")


def _bad(report: Report, paint: Styler, limit: int | None) -> Iterator[str]:
    """A long run repeats what was bad. Any run counts the blocked cases that it did not list."""
    own, groups = bad_of(report.results)
    groups = [group for group in groups if group[0].status is Status.BLOCKED]
    if len(report.results) <= MOST_LISTED:
        own, groups = [], [group for group in groups if len(group) > MOST_BLOCKED_ALIKE]
    if own or groups:
        lines = (result_line(result, paint, untimed=report.untimed) for result in own[:limit])
        yield from ("", *lines, *group_lines(groups[:limit], paint))
    if limit and (more := len(own[limit:]) + sum(map(len, groups[limit:]))):
        yield paint(f"and {more} more; `assay status` lists them", "dim")


def identity(report: Report) -> str:
    started = f", started {iso_time(report.started)}" if report.started else ""
    shard = ", shard {}/{}".format(*report.shard) if report.shard else ""
    return (
        f"run {one_line(report.run_id)}{started}{shard}, mode {report.mode},"
        f" {plural(len(report.suites), 'suite')}, parallelism {report.parallelism}"
    )


def verdict(report: Report, paint: Styler) -> str:
    counts = report.counts
    word = paint(report.status, "green" if report.status == "success" else "red", "bold")
    parts = [
        f"{counts['pass']} passed",
        f"{counts['fail']} failed",
        plural(counts["error"], "error"),
        plural(counts["timeout"], "timeout"),
        paint.counts(Counter({s: n for s, n in counts.items() if s not in ("pass", "fail", "error", "timeout")})),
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
        line += paint(f"; {plural(len(report.errors), 'problem')} with files or settings", "red")
    if report.signal:
        line += paint("; interrupted", "red")
    elif report.exit_code == ExitStatus.NOTHING_RAN:
        unselected = "nothing was selected" if report.masked else "no tests were found"
        line += paint(f"; nothing ran: {'every case was skipped' if report.results else unselected}", "red")
    return line
