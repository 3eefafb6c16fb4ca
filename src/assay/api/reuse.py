"""`--only changed` and `--watch`: deciding what need not run, and storing what the rest was seen to read."""

import contextlib
import dataclasses
import os
from collections.abc import Callable

from assay.files.paths import absolute
from assay.model.events import Event, Listener, Observed, RunEnding, RunStarted
from assay.model.problems import AssayError, Problem
from assay.model.request import Request
from assay.model.results import Key, Result
from assay.model.specs import Plan
from assay.observe.changes import Changes
from assay.observe.records import Circumstances, RecordMaker
from assay.workspace.database import workspace_errors
from assay.workspace.records import read_records, write_records
from assay.workspace.store import Store


class Reuse:
    def __init__(self, request: Request, plan: Plan, store: Store | None) -> None:
        self.reasons: dict[Key, str] = {}
        """Why each case that is to run does."""
        self._request = request
        self._plan = plan
        self._store = store
        self._circumstances = Circumstances(request, plan)
        for spec in plan.specs if request.declared_inputs else ():
            self._circumstances.declared_inputs(spec)
        self._records = {}
        self._with_other_inputs: list[Key] = []
        latest, flaky = {}, {}
        if store:
            with workspace_errors(store.directory):
                self._records, latest, flaky = read_records(store.connection), store.latest(), store.flaky_histories()
        if request.only == "changed":
            changes = Changes(request, plan, self._circumstances, latest, self._records, flaky)
            for target in request.target_names:
                self.reasons |= {(identity, target): why for identity, why in changes.reasons_to_run(target).items()}
            self._with_other_inputs = list(filter(changes.has_other_inputs, self.reasons))

    def unchanged(self) -> dict[Key, Result]:
        """The latest results of the cases that need not run."""
        if self._request.only != "changed" or self._store is None:
            return {}
        keys = [(spec.id, target) for spec in self._plan.specs for target in self._request.target_names]
        keys = [key for key in keys if key not in self.reasons]
        with workspace_errors(self._store.directory):
            results = self._store.latest_results(keys, reused=True, worker=None, observed_in=())
        # Another run may have stored a result since the records were read.
        standing = {key: result for key, result in results.items() if result.status == self._records[key].status}
        return {key: self._without_lost_directory(result) for key, result in standing.items()}

    def _without_lost_directory(self, result: Result) -> Result:
        if result.directory and not os.path.isdir(absolute(result.directory, self._plan.root)):
            return dataclasses.replace(result, directory=None)
        return result

    def recorder(self, warn: Callable[[Problem], None]) -> Listener:
        """It must hear of the run's end after the results are stored."""
        reused = {key: record for key, record in self._records.items() if key not in self.reasons}
        maker = RecordMaker(self._circumstances, reused if self._request.only == "changed" else {})

        def listen(event: Event) -> None:
            if isinstance(event, RunStarted) and self._store:
                # A verdict that changes with the program is not flaky.
                with contextlib.suppress(AssayError), workspace_errors(self._store.directory):
                    self._store.forget_histories(self._with_other_inputs)
            elif isinstance(event, Observed):
                maker.add(event.observation)
            elif isinstance(event, RunEnding) and self._store:
                records = maker.records(self._plan.specs, event.report.results)
                if not records:
                    return
                try:
                    with workspace_errors(self._store.directory):
                        write_records(self._store.connection, records)
                except AssayError as error:
                    warn(Problem(f"what the cases read is not stored: {error.problem.message}", error.problem.path))

        return listen
