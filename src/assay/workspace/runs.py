"""Whole runs in the workspace: what is kept beside their results, and reading them back."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

from assay.model.problems import Problem
from assay.model.records import each
from assay.model.report import Report
from assay.model.results import Result
from assay.model.specs import Masked, Suite, TestSpec
from assay.model.status import Status
from assay.workspace.store import Store

State = Literal["whole", "running", "killed", "pruned"]


@dataclass(frozen=True, slots=True)
class StoredRun:
    number: int
    run_id: str
    state: State
    summary: dict[str, Any]
    """Empty unless the run came to its end."""


def stored_runs(store: Store) -> list[StoredRun]:
    """Newest first."""
    live = store.live_runs()
    runs = []
    for number, run_id, summary, pruned in store.connection.execute(
        "SELECT number, run_id, summary, pruned FROM runs ORDER BY number DESC"
    ):
        state: State = "pruned" if pruned else "whole" if summary else "running" if number in live else "killed"
        runs.append(StoredRun(number, run_id, state, json.loads(summary or "{}")))
    return runs


def read_run(store: Store, number: int, root: str) -> Report | None:
    """A run that is not whole says so in an error, so that it never looks green."""
    connection = store.connection
    # One snapshot: the run may be going on, or being pruned.
    connection.execute("BEGIN")
    with connection:
        run = next((run for run in stored_runs(store) if run.number == number), None)
        if run is None:
            return None
        query = "SELECT opening, selection, ending FROM runs WHERE number = ?"
        opening, selection, ending = (json.loads(t or "{}") for t in connection.execute(query, (number,)).fetchone())
        report = _report(run.run_id, root, opening | selection | ending)
        last: dict[tuple[str, str | None], Result] = {}
        for final, data in connection.execute(
            "SELECT final, data FROM results WHERE run = ? ORDER BY number", (number,)
        ):
            result = Result.from_data(json.loads(data))
            # A failure whose retry never came is stored twice: as an attempt, and as the verdict.
            if (earlier := last.get(result.key)) and not (final and earlier == result):
                report.retried.append(earlier)
            last[result.key] = result
    cause = "the run is still going" if run.state == "running" else "the run was killed"
    owed = [
        last.pop((identity, target))
        if (identity, target) in last
        else Result(identity, name, form, suite, target, Status.CANCELLED, cause)
        for identity, name, form, suite, target in selection.get("jobs", ())
    ]
    report.results = [*last.values(), *owed]
    if run.state == "pruned":
        of = run.summary.get("total_scenarios", "its")
        message = f"run {run.run_id} was partly pruned: {len(report.results)} of {of} results are left"
        report.errors.append(Problem(message, help="raise keep_runs in assay.toml, or keep runs as --report json=FILE"))
    elif run.state != "whole":
        unfinished = Counter(result.reason for result in owed)[cause]
        message = f"{cause.replace('the run', f'run {run.run_id}')}: {unfinished} of {len(owed)} cases have no result"
        report.errors.append(Problem(message))
    return report


def _report(run_id: str, root: str, data: dict[str, Any]) -> Report:
    return Report(
        run_id,
        root,
        data["started"],
        data["mode"],
        data["parallelism"],
        each(Suite)(data["suites"]),
        data["targets"],
        masked=[
            Masked(TestSpec(identity, name, form, suite, suite), reason, filtered)
            for identity, name, form, suite, reason, filtered in data.get("masked", ())
        ],
        errors=list(each(Problem)(data.get("errors", ()))),
        warnings=list(each(Problem)(data.get("warnings", ()))),
        duration_ms=data.get("duration_ms", 0.0),
        signal=data.get("signal"),
        notes=list(data.get("notes", ())),
        rerun_options=data.get("rerun_options", ()),
        shard=data["shard"] and tuple(data["shard"]),
        places={identity: (path, line) for identity, (path, line) in data.get("places", {}).items()},
        history={(identity, target): letters for identity, target, letters in data.get("history", ())},
    )
