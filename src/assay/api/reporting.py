"""Reports of runs that are over: from the workspace, or from JSON files."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from typing import Unpack

from assay.api.history import status
from assay.api.keywords import Path, ProjectOptions
from assay.files.paths import absolute, within
from assay.model.problems import AssayError, Problem
from assay.model.report import Report
from assay.model.results import Key, Latest, Result
from assay.model.specs import Job, Masked, Suite
from assay.model.status import Status
from assay.project.project import Project
from assay.report.json_reading import read_report
from assay.report.merging import Part, merge
from assay.workspace.layout import last_gap
from assay.workspace.measurements import measurement_history
from assay.workspace.runs import StoredRun, read_run, stored_runs
from assay.workspace.store import Store, reading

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
    if len(words) == 1 and not is_file(words[0]):
        return parts[0].report
    return merge(parts)


def is_file(word: str) -> bool:
    """Whether a source is a file's path, rather than a stored run."""
    return os.path.isfile(word) or not re.fullmatch(rf"{LATEST}|[0-9a-f][0-9a-f-]*", word)


def read_source(project: Project, word: str) -> Report:
    if is_file(word):
        return read_report(word, project.root)
    with reading(project.workspace) as store:
        run = _choose(stored_runs(store) if store else [], word, project.workspace)
        report = read_run(store, run.number, project.root) if store else None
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
    search_errors = list(standing.errors)
    with reading(project.workspace) as store:
        begun = store.latest() if store else {}
        if store:
            outside_suites, outside_results, outside_unfinished = _outside_the_project(
                store, project.root, begun, suites
            )
            search_errors = [error for error in search_errors if not _leads_to(error, outside_suites, project.root)]
            suites += outside_suites
            results += outside_results
            not_run += outside_unfinished
        measured = measurement_history(store.connection, results, None) if store else {}
    # Cases that were selected and never finished count. Those that no run selected are only left out.
    results += [
        Result.of(spec, target, Status.CANCELLED, "not run: its run has not finished")
        for spec, target in not_run
        if (spec.id, target) in begun
    ]
    judged = {result.id for result in results}
    unasked = {spec.id: spec for spec, _ in not_run if spec.id not in judged}
    load_errors = [Problem(suite.error, suite.path) for suite in suites if suite.error]
    return Report(
        run_id="latest-results",
        root=project.root,
        started=min((result.started for result in results if result.started), default=time.time()),
        mode="all",
        parallelism=1,
        suites=suites,
        targets=sorted({result.target for result in results if result.target}),
        results=results,
        masked=[Masked(spec, "no run has selected it", filtered=True) for spec in unasked.values()],
        errors=[*search_errors, *load_errors],
        duration_ms=sum(result.duration_ms for result in results),
        history=dict(standing.history),
        measurement_history=measured,
    )


def _leads_to(error: Problem, suites: Sequence[Suite], root: str) -> bool:
    """A search refuses a link out of the project, which is no fault once a run has named it."""
    if not (error.path and os.path.islink(error.path)):
        return False
    return any(within(absolute(suite.path, root), os.path.abspath(error.path)) for suite in suites)


def _outside_the_project(
    store: Store, root: str, latest: Mapping[Key, Latest], reached: Sequence[Suite]
) -> tuple[list[Suite], list[Result], list[Job]]:
    """The suites that have been run but that no search from the root reaches, their results, and unfinished cases."""
    real_root = os.path.realpath(root)
    reached_paths = {suite.path for suite in reached}

    def is_outside(suite: Suite) -> bool:
        return suite.path not in reached_paths and not within(os.path.realpath(absolute(suite.path, root)), real_root)

    outside = store.cached(root, lambda suite: suite.base or is_outside(suite))
    specs = {spec.id: spec for own in outside for spec in own.specs}
    paths = {own.suite.path for own in outside}
    finished, unfinished = [], []
    for (identity, target), last in latest.items():
        if identity in specs and last.unfinished:
            unfinished.append((specs[identity], target))
        elif identity in specs or last.fixture_of in paths:
            finished.append((identity, target))
    results = sorted(store.latest_results(finished).values(), key=lambda result: result.name)
    return [own.suite for own in outside], results, unfinished
