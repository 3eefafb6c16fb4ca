"""Reports of runs that are over: from the workspace, or from JSON files."""

import os
import re
import time
from collections.abc import Sequence
from typing import Unpack

from assay.api.history import status
from assay.api.keywords import Path, ProjectOptions
from assay.model.problems import AssayError, Problem
from assay.model.report import Report
from assay.model.results import Result
from assay.model.specs import Masked
from assay.model.status import Status
from assay.project.project import Project
from assay.report.json_reading import read_report
from assay.report.merging import Part, merge
from assay.workspace.layout import last_gap
from assay.workspace.store import StoredRun, read_run, reading, stored_runs

LATEST = "latest"
_LIST_THEM = "`assay report --list` shows the stored runs"


def load_report(*sources: Path, **options: Unpack[ProjectOptions]) -> Report:
    """What `assay report` shows. Each source is a JSON report's path or a stored run; several are merged.

    Without any, the latest run. Raises AssayError for a source that cannot be read.
    """
    project = Project((), options)
    words = [os.fspath(source) for source in sources] or [LATEST]
    parts = [Part(word, read_source(project, word)) for word in words]
    # One file is checked as a merge too: it may be all that a glob found of several shards.
    return parts[0].report if len(words) == 1 and not is_file(words[0]) else merge(parts)


def is_file(word: str) -> bool:
    return os.path.isfile(word) or not re.fullmatch(rf"{LATEST}|[0-9a-f][0-9a-f-]*", word)


def read_source(project: Project, word: str) -> Report:
    if is_file(word):
        return read_report(word, project.root)
    with reading(project.workspace) as store:
        run = _choose(stored_runs(store) if store else [], word, project.workspace)
        report = store and read_run(store, run.number, project.root)
    if not report:
        raise AssayError(f"the run {word} has just been pruned", help=_LIST_THEM)
    if word in (LATEST, "0") and run.state == "whole" and report.started < last_gap(project.workspace):
        message = f"run {run.run_id} is not the latest: a later one could not be stored"
        report.errors.append(Problem(message, help="run the tests again, or name this run by its id"))
    return report


def _choose(runs: Sequence[StoredRun], word: str, workspace: str) -> StoredRun:
    if not runs:
        raise AssayError("the workspace holds no run", workspace, help="run the tests first, or name a JSON report")
    # An id begins with a year, so a shorter number counts back.
    if word == LATEST or (word.isdigit() and len(word) < 4):
        back = 0 if word == LATEST else int(word)
        if back >= len(runs):
            raise AssayError(f"there is no run {back} back: the oldest is {len(runs) - 1} back", help=_LIST_THEM)
        return runs[back]
    found = [run for run in runs if run.run_id.startswith(word) or run.run_id.endswith(f"-{word}")]
    if len(found) != 1:
        raise AssayError(f"{len(found) or 'no'} stored runs have an id that begins with {word!r}", help=_LIST_THEM)
    return found[0]


def latest_results(**options: Unpack[ProjectOptions]) -> Report:
    """The latest result of every case, whichever run it is from."""
    project = Project((), options)
    standing = status(project.root, **options)
    results, not_run = list(standing.results), list(standing.not_run)
    suites = [state.suite for state in standing.suites]
    with reading(project.workspace) as store:
        begun = store.latest() if store else {}
        # A search from the root does not reach the tests outside the project that have been run.
        outside = store.cached(project.root, lambda suite: suite.base) if store else []
        suites += [suite for suite, _, _ in outside]
        specs = {spec.id: spec for _, own, _ in outside for spec in own}
        paths = {suite.path for suite, _, _ in outside}
        finished = []
        for key, last in begun.items():
            if key[0] in specs and last.unfinished:
                not_run.append((specs[key[0]], key[1]))
            elif key[0] in specs or last.fixture_of in paths:
                finished.append(key)
        results += store.latest_results(finished).values() if store else ()
    # Cases that were selected and never finished count. Those that no run selected are only left out.
    results += [
        Result.of(spec, target, Status.CANCELLED, "not run: its run has not finished")
        for spec, target in not_run
        if (spec.id, target) in begun
    ]
    judged = {result.id for result in results}
    unasked = {spec.id: spec for spec, _ in not_run if spec.id not in judged}
    return Report(
        "latest-results",
        project.root,
        min((result.started for result in results if result.started), default=time.time()),
        "all",
        1,
        suites,
        sorted({result.target for result in results if result.target}),
        results,
        masked=[Masked(spec, "no run has selected it", filtered=True) for spec in unasked.values()],
        errors=[*standing.errors, *(Problem(suite.error, suite.path) for suite in suites if suite.error)],
        duration_ms=sum(result.duration_ms for result in results),
        history=dict(standing.history),
    )
