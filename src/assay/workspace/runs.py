"""Reading whole runs back from the workspace."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from assay.model.problems import Problem
from assay.model.records import each
from assay.model.report import Report
from assay.model.results import Key, Result
from assay.model.specs import Masked, Suite, TestSpec
from assay.model.status import Status
from assay.workspace.measurements import measurement_history
from assay.workspace.store import Store

RunState = Literal["whole", "running", "killed", "pruned"]


@dataclass(frozen=True, slots=True)
class StoredRun:
    number: int
    run_id: str
    state: RunState
    summary: dict[str, Any]
    """Empty unless the run came to its end."""


def stored_runs(store: Store) -> list[StoredRun]:
    """The runs in the workspace, newest first."""
    live = store.live_runs()
    rows = store.connection.execute("SELECT number, run_id, summary, pruned FROM runs ORDER BY number DESC")
    runs = []
    for number, run_id, summary, pruned in rows:
        state: RunState = "killed"
        if pruned:
            state = "pruned"
        elif summary:
            state = "whole"
        elif number in live:
            state = "running"
        runs.append(StoredRun(number, run_id, state, json.loads(summary or "{}")))
    return runs


def read_run(store: Store, number: int, root: str) -> Report | None:
    """A stored run's report. One that is not whole says so in an error, so that it never looks green."""
    # One snapshot: the run may be going on, or being pruned.
    store.connection.execute("BEGIN")
    with store.connection:
        run = next((run for run in stored_runs(store) if run.number == number), None)
        if run is None:
            return None
        query = "SELECT opening, selection, ending FROM runs WHERE number = ?"
        data: dict[str, Any] = {}
        for text in store.connection.execute(query, (number,)).fetchone():
            data |= json.loads(text or "{}")
        last, retried = _attempts(store, number)
        measured = measurement_history(store.connection, last.values(), number)

    what_happened = "is still going" if run.state == "running" else "was killed"
    of_jobs = []
    unfinished = 0
    for identity, name, format, suite, target in data.get("jobs", ()):
        result = last.pop((identity, target), None)
        if result is None:
            result = Result(identity, name, format, suite, target, Status.CANCELLED, f"the run {what_happened}")
            unfinished += 1
        of_jobs.append(result)
    report = _report(run.run_id, root, data, [*last.values(), *of_jobs], retried)
    report.measurement_history = measured

    if run.state == "pruned":
        total = run.summary.get("total_scenarios", "its")
        message = f"run {run.run_id} was partly pruned: {len(report.results)} of {total} results are left"
        report.errors.append(Problem(message, help="raise keep_runs in assay.toml, or keep runs as --report json=FILE"))
    elif run.state != "whole":
        message = f"run {run.run_id} {what_happened}: {unfinished} of {len(of_jobs)} cases have no result"
        report.errors.append(Problem(message))
    return report


def _attempts(store: Store, number: int) -> tuple[dict[Key, Result], list[Result]]:
    """The last result of each case in a run, and the attempts that a retry replaced."""
    last: dict[Key, Result] = {}
    awaiting_retry: dict[Key, Result] = {}
    retried = []
    query = "SELECT final, data FROM results WHERE run = ? ORDER BY number"
    for final, text in store.connection.execute(query, (number,)):
        result = Result.from_data(json.loads(text))
        earlier = awaiting_retry.pop(result.key, None)
        # A failure whose retry never came is stored twice: as an attempt, and as the verdict.
        if earlier and not (final and earlier == result):
            retried.append(earlier)
        if not final:
            awaiting_retry[result.key] = result
        last[result.key] = result
    return last, retried


def _report(run_id: str, root: str, data: dict[str, Any], results: list[Result], retried: list[Result]) -> Report:
    return Report(
        run_id=run_id,
        root=root,
        started=data["started"],
        mode=data["mode"],
        parallelism=data["parallelism"],
        suites=each(Suite)(data["suites"]),
        targets=data["targets"],
        results=results,
        retried=retried,
        masked=[
            Masked(TestSpec(identity, name, format, suite, path=suite), reason, filtered)
            for identity, name, format, suite, reason, filtered in data.get("masked", ())
        ],
        errors=list(each(Problem)(data.get("errors", ()))),
        warnings=list(each(Problem)(data.get("warnings", ()))),
        duration_ms=data.get("duration_ms", 0.0),
        signal=data.get("signal"),
        notes=list(data.get("notes", ())),
        rerun_options=data.get("rerun_options", ()),
        shard=tuple(data["shard"]) if data["shard"] else None,
        places={identity: (path, line) for identity, (path, line) in data.get("places", {}).items()},
        history={(identity, target): letters for identity, target, letters in data.get("history", ())},
    )
