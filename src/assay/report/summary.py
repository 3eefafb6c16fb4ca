"""The summary of a run: what is worth picking out of its results, and how the terminal shows that at the end."""

import heapq
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from assay.files.durations import show_duration
from assay.files.paths import from_here
from assay.files.terminal import Styler, fit, one_line, plural
from assay.model.problems import Problem
from assay.model.report import Matrix, Report, SuiteState, iso_time
from assay.model.results import RETRIED, Key, Result, changes
from assay.model.status import ExitStatus
from assay.report.result_text import is_timed

MOST_LISTED = 30
_FEW = 5
_SLOWEST = 3
_MOST_FLAKY = 10
_WIDEST_NAME = 60
_SUITE_COLOURS = {"completed": "dim", "error": "red", "running": "cyan", "pending": "yellow"}


# What every kind of report picks out.


def slowest_results(results: Iterable[Result], count: int) -> list[Result]:
    timed = (
        result
        for result in results
        if result.duration_ms and is_timed(result) and not (result.is_fixture or result.reused)
    )
    return heapq.nlargest(count, timed, key=lambda result: result.duration_ms)


def flaky_results(results: Iterable[Result], history: Mapping[Key, str]) -> list[tuple[Result, str]]:
    """The flaky ones, each with the grounds for calling it so."""
    found = []
    for result in results:
        letters = history.get(result.key, "")
        if letters or result.flaky:
            why = "passed on a retry"
            if changes(letters) > 2:
                why = f"changed verdict {changes(letters)} times in {len(letters)} runs"
            elif len(letters) > 1:
                why += f" in {letters.count(RETRIED)} of {len(letters)} runs"
            found.append((result, why))
    return found


def all_warnings(report: Report) -> list[Problem]:
    """The run's warnings, then the cases', each under its case's name."""
    of_cases = [Problem(f"{result.label}: {warning}") for result in report.results for warning in result.warnings]
    return [*report.warnings, *of_cases]


def why_nothing_ran(report: Report) -> str:
    if report.results:
        return "every case was skipped"
    return "nothing was selected" if report.masked else "no tests were found"


def run_title(report: Report) -> str:
    """Which run it is."""
    title = f"run {one_line(report.run_id)}"
    if report.started:
        title += f", started {iso_time(report.started)}"
    if report.shard:
        title += f", shard {report.shard[0]}/{report.shard[1]}"
    return title


def run_settings(report: Report) -> str:
    return f"mode {report.mode}, {plural(len(report.suites), 'suite')}, parallelism {report.parallelism}"


def verdict(report: Report, styler: Styler) -> str:
    """The last line of a run."""
    colour = "green" if report.status == "success" else "red"
    return f"{styler(report.status, colour, 'bold')}: {totals(report, styler)}"


def totals(report: Report, styler: Styler) -> str:
    """How many cases ended in each way, and what else bears on the verdict."""
    line = plural(len(report.results), "case")
    if _shows_its_duration(report):
        line += f" in {show_duration(report.duration_ms / 1000)}"
    line += f": {_status_counts(report.counts, styler)}"
    further = {
        "reused": sum(result.reused for result in report.results),
        "flaky": sum(result.flaky for result in report.results),
        "with warnings": sum(bool(result.warnings) for result in report.results),
        "masked": sum(not entry.filtered for entry in report.masked),
        "left out": sum(entry.filtered for entry in report.masked),
    }
    line += "".join(f"; {count} {what}" for what, count in further.items() if count)
    if report.errors:
        line += styler(f"; {plural(len(report.errors), 'problem')} with files or settings", "red")
    if report.signal:
        line += styler("; interrupted", "red")
    elif report.exit_code == ExitStatus.NOTHING_RAN:
        line += styler(f"; nothing ran: {why_nothing_ran(report)}", "red")
    return line


def _shows_its_duration(report: Report) -> bool:
    """Not if its time went only to cases that keep theirs from being printed."""
    took_time = [result for result in report.results if result.duration_ms and not result.is_fixture]
    return not took_time or any(map(is_timed, took_time))


def _status_counts(counts: Counter[str], styler: Styler) -> str:
    """Four of them are there even when they are 0."""
    others = Counter(counts)
    parts = [
        f"{others.pop('pass', 0)} passed",
        f"{others.pop('fail', 0)} failed",
        plural(others.pop("error", 0), "error"),
        plural(others.pop("timeout", 0), "timeout"),
    ]
    if others:
        parts.append(styler.counts(others))
    return ", ".join(parts)


# The terminal's layout.


def overview_lines(
    report: Report, styler: Styler, verbosity: int, *, highlights: bool, notes: Sequence[str]
) -> Iterator[str]:
    """What comes before the causes. `notes` are those of the run's that have not been shown yet."""
    limit = None if verbosity > 0 else MOST_LISTED
    quiet = verbosity < 0
    has_passed = report.status == "success"
    # Of a run that passed, there is little to know.
    few = _FEW if limit and has_passed else limit
    if not report.targets:
        yield from _suite_lines(report, styler, few, only_troubled=quiet)
    if not quiet:
        yield from _masked_lines(report, styler, few)
    if highlights and not quiet and (verbosity > 0 or not has_passed):
        yield from slowest_lines(report.results, styler)
    if not quiet:
        yield from flaky_lines(report.results, report.history, styler)
    if notes and not quiet:
        yield from ("", *map(one_line, notes))
    if report.targets and report.results:
        from assay.report.matrix import matrix_lines

        yield from matrix_lines(Matrix(report.targets, report.results), report.suites, styler, few)


def _masked_lines(report: Report, styler: Styler, limit: int | None) -> Iterator[str]:
    masked = [entry for entry in report.masked if not entry.filtered]
    if masked:
        yield ""
    for entry in masked[:limit]:
        yield f"{styler('   MASKED', 'dim')} {one_line(entry.spec.name)}: {one_line(entry.reason)}"
    if limit and len(masked) > limit:
        yield styler(f"{'':>9} and {len(masked) - limit} more; -v lists all", "dim")


def closing_lines(report: Report, styler: Styler, verbosity: int) -> Iterator[str]:
    """What comes after the causes."""
    yield ""
    if verbosity >= 0:
        yield from file_lines(report, styler)
        if report.status != "success" and any(result.features for result in report.results):
            command = one_line(shlex.join(["assay", "scoreboard", *report.sources]))
            yield styler(f"`{command}` shows the share that passes, feature by feature", "dim")
    line = f"{run_title(report)}, {run_settings(report)}"
    if len(line) > styler.width:
        line = f"{run_title(report)}\n{run_settings(report)}"
    yield styler(line, "dim")
    yield verdict(report, styler)


def _suite_lines(report: Report, styler: Styler, limit: int | None, *, only_troubled: bool) -> Iterator[str]:
    states = report.suite_states
    if limit and (len(states) > limit or only_troubled):
        troubled = {result.suite for result in report.results if result.bad}
        states = [state for state in states if state.suite.error or state.suite.path in troubled][:limit]
    if states:
        yield from ("", *suite_table(states, styler))
    if unlisted := len(report.suite_states) - len(states):
        yield styler(f"{plural(unlisted, 'suite')} not listed; -v lists all", "dim")


def suite_table(states: Sequence[SuiteState], styler: Styler) -> Iterator[str]:
    names = [one_line(state.suite.name) for state in states]
    width = min(max(map(len, [*names, "suite"])), _WIDEST_NAME)
    yield styler(f"{'suite':<{width}}  {'status':<9}  {'last run':<20}  cases", "dim")
    for name, state in zip(names, states, strict=True):
        status = styler(f"{state.status:<9}", _SUITE_COLOURS[state.status])
        last_run = styler((state.last_run or "never").ljust(20), "dim")
        if state.suite.error:
            cases = styler(f"not loaded: {one_line(state.suite.error)}", "red")
        else:
            cases = styler.counts(state.counts)
        yield f"{name:<{width}}  {status}  {last_run}  {cases}"


def slowest_lines(results: Sequence[Result], styler: Styler) -> Iterator[str]:
    slowest = slowest_results(results, _SLOWEST)
    if slowest and len(results) > _SLOWEST:
        yield from ("", styler("slowest", "bold"))
        for result in slowest:
            duration = show_duration(result.duration_ms / 1000).rjust(9)
            name = fit(one_line(result.label), styler.width - 11, styler)
            yield f"{styler(duration, 'dim')}  {name}"


def flaky_lines(results: Sequence[Result], history: Mapping[Key, str], styler: Styler) -> Iterator[str]:
    if flaky := flaky_results(results, history):
        yield from ("", styler("flaky", "bold"))
        for result, why in flaky[:_MOST_FLAKY]:
            yield f"  {one_line(result.label)}  {styler(why, 'yellow')}"
        if len(flaky) > _MOST_FLAKY:
            yield styler(f"  and {len(flaky) - _MOST_FLAKY} more", "dim")


def file_lines(report: Report, styler: Styler) -> Iterator[str]:
    """Where its reports were written."""
    for kind, path in report.files:
        yield f"{styler(f'{kind} report:', 'dim')} {one_line(from_here(path))}"
