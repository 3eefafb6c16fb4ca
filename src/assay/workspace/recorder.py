"""Storing a run as it goes. A workspace that fails costs the history, never the verdicts."""

import time
from collections.abc import Callable, Mapping, Sequence

from assay.model.events import CaseFinished, Event, RunEnding, RunFinished, RunStarted, Tick
from assay.model.measurements import MeasurementHistory
from assay.model.problems import AssayError, Problem
from assay.model.report import Report
from assay.model.results import Key
from assay.model.specs import Plan
from assay.workspace.cleanup import prune
from assay.workspace.database import workspace_errors
from assay.workspace.layout import VIEW_NAME, mark_gap
from assay.workspace.measurements import measurement_history
from assay.workspace.store import Store
from assay.workspace.view import ViewSettings, refresh_view

# Each write touches pages all over the table of latest results, so a flood of good ones is written less often.
_FLOOD = 50
_FLOOD_WAIT_S = 0.5


def not_recorded(error: AssayError) -> Problem:
    """The warning for a run that the workspace cannot take."""
    problem = error.problem
    return Problem(f"{problem.message}; this run's results are not stored", problem.path, help=problem.help)


class Recorder:
    """The listener that stores a run, refreshes the view and prunes old runs."""

    def __init__(
        self,
        store: Store,
        keep_runs: int,
        view: ViewSettings,
        *,
        warn: Callable[[Problem], None],
        set_history: Callable[[Mapping[Key, str]], None],
        set_measurement_history: Callable[[dict[Key, MeasurementHistory]], None] | None,
    ) -> None:
        """Without `set_measurement_history`, earlier measurements are not read."""
        self._store = store
        self._keep_runs = keep_runs
        self._view = view
        self._warn = warn
        self._set_history = set_history
        self._set_measurement_history = set_measurement_history
        self._unsaved: list[CaseFinished] = []
        self._uncached: Plan | None = None
        self._targets: Sequence[str | None] = ()
        self._saved_at = 0.0
        self._jobs_left = 0
        self._run = 0
        self._broken = False

    def __call__(self, event: Event) -> None:
        if self._broken:
            return
        if isinstance(event, CaseFinished):
            self._unsaved.append(event)
            if event.final:
                self._jobs_left -= 1
            return
        try:
            with workspace_errors(self._store.directory):
                self._handle(event)
        except AssayError as error:
            self._broken = True
            mark_gap(self._store.directory)
            self._warn(not_recorded(error))

    def _handle(self, event: Event) -> None:
        if isinstance(event, RunStarted):
            self._uncached = event.plan
            self._targets = event.report.targets or [None]
            self._jobs_left = len(event.jobs)
            self._run = self._store.begin_run(event.report, event.jobs)
        elif isinstance(event, Tick):
            self._cache_plan()
            if not self._is_flooded():
                self._save_results()
        elif isinstance(event, RunEnding):
            self._cache_plan()
            self._save_results()
            self._set_history(self._store.flaky_histories())
            if self._set_measurement_history:
                measured = measurement_history(self._store.connection, event.report.results, self._run)
                self._set_measurement_history(measured)
            self._refresh_view(event.report)
            prune(self._store, event.report.root, self._keep_runs)
        elif isinstance(event, RunFinished):
            # Only now are all its errors known: a report may have failed to be written.
            self._store.end_run(self._run, event.report)

    def _cache_plan(self) -> None:
        """Done after the start, so that the first cases run meanwhile."""
        if self._uncached:
            self._store.cache(self._uncached, self._targets)
            self._uncached = None

    def _is_flooded(self) -> bool:
        is_recent = time.monotonic() - self._saved_at < _FLOOD_WAIT_S
        # Near the end, waiting would leave the writing until the workers are done.
        are_many = _FLOOD < len(self._unsaved) < self._jobs_left
        return is_recent and are_many and all(result.good for result, _ in self._unsaved)

    def _save_results(self) -> None:
        if self._unsaved:
            self._store.add_results(self._run, self._unsaved)
            self._unsaved = []
            self._saved_at = time.monotonic()

    def _refresh_view(self, report: Report) -> None:
        superseded = self._store.superseded(self._run)
        latest = [result for result in report.results if result.key not in superseded]
        try:
            refresh_view(report.root, latest, self._view, succeeded=report.status == "success")
        except OSError as error:
            self._warn(Problem(f"cannot be brought up to date: {error.strerror}", VIEW_NAME))
