"""The lines that the run's summary and `assay status` have in common."""

from collections.abc import Container, Iterator, Sequence

from assay.files.durations import show_duration
from assay.files.terminal import Styler, one_line
from assay.model.report import SuiteState
from assay.model.results import Result

_SUITE_COLOURS = {"completed": "dim", "error": "red", "running": "cyan", "pending": "yellow"}
_WIDEST_NAME = 60


def result_line(result: Result, paint: Styler, word: str | None = None, untimed: Container[str] = ()) -> str:
    duration = "" if result.format in untimed else show_duration(result.duration_ms / 1000)
    line = f"{paint.status(result.status, word)} {paint(f'{duration:>8}', 'dim')}  "
    line += one_line(result.label)
    if result.flaky:
        line += paint(f"  (flaky: good on attempt {result.attempt})", "yellow")
    return line


def suite_table(states: Sequence[SuiteState], paint: Styler) -> Iterator[str]:
    names = [one_line(state.suite.name) for state in states]
    width = min(max(map(len, [*names, "suite"])), _WIDEST_NAME)
    yield paint(f"{'suite':<{width}}  {'status':<9}  {'last run':<20}  cases", "dim")
    for name, state in zip(names, states, strict=True):
        status = paint(f"{state.status:<9}", _SUITE_COLOURS[state.status])
        cases = (
            paint(f"not loaded: {one_line(state.suite.error)}", "red")
            if state.suite.error
            else paint.counts(state.counts)
        )
        last_run = paint((state.last_run or "never").ljust(20), "dim")
        yield f"{name:<{width}}  {status}  {last_run}  {cases}"
